"""Taking a model through a scenario's steps. It says how each went, and the results must bear that out."""

import asyncio
import json
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from test_agent.core import yaml_file
from test_agent.core.errors import SetupError
from test_agent.core.results import Cause, CheckResult, Step, Verdict
from test_agent.core.text import quoted
from test_agent.formats.app import App
from test_agent.formats.bench import Bench
from test_agent.formats.drill.stepping import Stepper
from test_agent.formats.scenario import briefing
from test_agent.formats.scenario.briefing import FINISH, LOOK, OWN, READ
from test_agent.formats.scenario.calls import Caller, CallResult, Refused, ToolCall
from test_agent.formats.scenario.scenario_file import Scenario
from test_agent.formats.scenario.scripted import ScriptExpectations
from test_agent.llm.chat import Chat, ChatCall, chat
from test_agent.llm.clients import NoAnswer
from test_agent.llm.judge import shows
from test_agent.tools import arguments
from test_agent.tools.browser.inspection import screenshot
from test_agent.tools.evidence import Evidence
from test_agent.tools.probe.tool import NAME as PROBE
from test_agent.tools.tool import ToolFailed

TURNS_A_STEP = 20
_VISUAL = re.compile(r"(?i)\bvisual(ly)? (check|assert|question|confirm)|\bscreenshot\b")


class _Over(Exception):
    """The current step has failed, or cannot be judged. The check's message follows "at step N:"."""

    def __init__(self, check: CheckResult) -> None:
        self.check = check


def _blame(what: str, *evidence: str, cause: Cause = Cause.AGENT) -> _Over:
    return _Over(CheckResult.failed("step", what, *evidence, cause=cause))


@dataclass
class _Current:
    number: int
    started: float = field(default_factory=time.monotonic)
    results: list[CallResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    pictures: list[str] = field(default_factory=list)
    read_by: dict[int, int] = field(default_factory=dict)  # for each result that ended a turn, the next turn
    turns: int = 0
    unseen: int = 0  # results of this turn, which the model has yet to read
    warned: bool = False
    hasty: bool = False  # it was reported on before its results were read


class Driver:
    def __init__(
        self,
        scenario: Scenario,
        app: App,
        bench: Bench,
        stepper: Stepper,
        evidence: Evidence,
        after_a_step: Callable[[], Awaitable[None]],
        script: ScriptExpectations | None,
    ) -> None:
        self._scenario, self._app, self._bench, self._evidence = scenario, app, bench, evidence
        self._session, self._after_a_step = stepper.session, after_a_step
        self._caller = Caller(stepper, briefing.tool_names(scenario, app))
        self._now = _Current(1)
        self._script, self._turns = script, 0
        self._unchecked: list[str] = []  # the calls with an `expect` that were not run
        self.made: list[tuple[int, ToolCall]] = []  # each with its step
        self.visual_checks_off = 0

    @property
    def _done(self) -> bool:
        return self._now.number > len(self._scenario.steps)

    async def run(self, seconds: float) -> CheckResult:
        scenario, bench = self._scenario, self._bench
        task = bench.secrets.redact(briefing.task(scenario, self._app))
        try:
            async with chat(bench.model, briefing.SYSTEM, task, briefing.offers(scenario, self._app)) as talk:
                self._session.deadline = asyncio.get_running_loop().time() + seconds
                while not self._done:
                    await self._turn(talk, seconds)
        except _Over as over:
            return await self._broken_off(over.check)
        if self._script and self._unchecked:
            what = "has a call with `expect` in its turn script that was never made"
            why = f"It follows the last {FINISH}, or a failed or refused call of its turn."
            return CheckResult.failed("steps", what, quoted(self._unchecked[0]), why, cause=Cause.AGENT)
        return CheckResult.passed("steps")

    async def _broken_off(self, check: CheckResult) -> CheckResult:
        now, name = self._now, f"steps/{self._now.number:02}"
        now.notes += await self._evidence.photograph(name)
        now.pictures += [each for each in [f"{name}.png"] if each in self._bench.files]
        self._close(check.verdict)
        steps = enumerate(self._scenario.steps[now.number :], now.number + 1)
        self._bench.steps += [Step(text, Verdict.SKIP, line=line, number=number) for number, (text, line) in steps]
        verb = "fails" if check.verdict == Verdict.FAIL else "could not be judged"
        place = self._scenario.place(self._scenario.steps[now.number - 1].line)
        return CheckResult(
            "steps",
            check.verdict,
            f"{verb} at step {now.number}: {check.message}",
            (*check.evidence, place),
            cause=check.cause,
        )

    def _close(self, verdict: Verdict) -> None:
        now = self._now
        text, line = self._scenario.steps[now.number - 1]
        calls = tuple((result.call, result.text) for result in now.results)
        self._bench.files[f"steps/{now.number:02}.txt"] = "".join(f"> {call}\n{output}\n\n" for call, output in calls)
        pictures = self._evidence.pictures(now.pictures, of_a_failure=verdict.failed)
        seconds = round(time.monotonic() - now.started, 3)
        self._bench.steps.append(
            Step(text, verdict, seconds, line, calls[-30:], tuple(now.notes), pictures, now.number)
        )
        self._now = _Current(now.number + 1)

    async def _turn(self, talk: Chat, seconds: float) -> None:
        if self._now.turns >= TURNS_A_STEP:
            raise _blame(f"the model had not finished it after {TURNS_A_STEP} turns")
        self._now.turns, self._now.unseen = self._now.turns + 1, 0
        try:
            async with asyncio.timeout_at(self._session.deadline):
                text, calls = await talk.next()
        except TimeoutError:
            raise _blame(f"the scenario timed out after {seconds:g} s") from None
        except NoAnswer as error:
            # A script cannot report that a call failed. It just goes on, until it has no turn left.
            if self._bench.left_the_script and (failed := next((r for r in self._now.results if not r.worked), None)):
                first, _, rest = failed.text.partition("\n")
                raise _blame(first.partition(": ")[2], quoted(failed.call), quoted(rest), cause=Cause.SITE) from None
            raise _Over(
                CheckResult.error("step", "the model gave no answer", quoted(str(error)), cause=Cause.PROVIDER)
            ) from None
        self._turns += 1
        if self._bench.stop.is_set():  # the gateway's reason comes first
            raise _blame("it was stopped")
        if not calls:
            self._warn("the model stopped without reporting on it", text)
            nudge = f"Carry this step out with tools, and then call {FINISH}.\n{self._step()}"
            talk.answer(self._bench.secrets.redact(nudge))
        else:
            talk.answer(*[self._caller.for_the_model(result) for result in await self._all(calls)])
            if self._now.unseen:
                self._now.read_by[len(self._now.results) - 1] = self._turns

    def _step(self) -> str:
        saved = f"\nSaved so far: {', '.join(self._session.saved)}" if self._session.saved else ""
        return briefing.step_of(self._scenario, self._now.number, self._app) + saved

    def _warn(self, what: str, said: str) -> None:
        """The first time in a step, the model is told."""
        if self._now.warned:
            raise _blame(what, quoted(said))
        self._now.warned = True

    async def _all(self, calls: Sequence[ChatCall]) -> list[str]:
        answers: list[str] = []
        goes_on = True
        for at, (tool, args, _) in enumerate(calls):
            if at < len(answers):
                continue
            if not goes_on or self._done:
                if isinstance(args, dict) and args.get("expect"):
                    self._unchecked.append(f"{tool} {json.dumps(args, ensure_ascii=False)}")
                answers.append("NOT RUN: an earlier call of this reply failed.")
                continue
            if tool == PROBE:  # side by side with those that follow it
                probes = takewhile(lambda each: each.tool == PROBE, calls[at:])
                for result in await asyncio.gather(*(self._caller.call(PROBE, each.args) for each in probes)):
                    self._note(result)
                    answers.append(result.text)
                    goes_on &= result.worked
                continue
            try:
                if tool in (FINISH, READ):
                    given = _read(tool, args)
                    answers.append(
                        await self._finish(given)
                        if tool == FINISH
                        else self._caller.read(given["result"], given["page"])
                    )
                    continue
                result = await (
                    self._look(_read(tool, args)["question"]) if tool == LOOK else self._caller.call(tool, args)
                )
            except Refused as error:
                answers.append(f"REFUSED: {error}")
                goes_on = False
                continue
            except SetupError as error:
                raise _Over(CheckResult.error("step", str(error), quoted(error.quoted))) from None
            self._note(result)
            answers.append(result.text)
            goes_on = result.worked
        return answers

    def _note(self, result: CallResult) -> None:
        self._now.results.append(result)
        self._now.unseen += 1
        if result.made:
            self.made.append((self._now.number, result.made))
        if result.error:
            raise _Over(result.error)

    async def _require_what_the_script_expects(self) -> None:
        if not self._script:
            return
        for at, result in enumerate(self._now.results):
            if what := await self._script.fault_in(result, self._now.read_by.get(at), self._session):
                said = result.text if result.worked else result.text.partition("\n")[2]
                raise _blame(what, quoted(result.call), quoted(said), cause=Cause.SITE)

    async def _finish(self, given: dict[str, Any]) -> str:
        now, note = self._now, given.get("note", "")
        if given["step"] > now.number:
            why = "Its report on this step was refused: it came in the same turn as a call without `expect`."
            raise _blame(f"the model skipped it, and reported on step {given['step']}", *[why] * now.hasty)
        if given["step"] < now.number:
            raise Refused(f"step {given['step']} is over.\n{self._step()}")
        if not given["passed"]:
            raise _blame("the model reports that it failed", quoted(note), cause=Cause.SITE)
        acted = [result for result in now.results if not (result.call.startswith(LOOK) and result.worked)]
        if not now.results or (acted and not acted[-1].worked):
            what = "its last call failed" if now.results else "no tool result is behind that"
            self._warn(f"the model reports a pass, and {what}", note)
            raise Refused(f"step {now.number} cannot pass: {what}. Show it with a tool, or report that it failed.")
        unseen = now.results[len(now.results) - now.unseen :]
        doubtful = [*unseen[-1:], *(result for result in unseen if result.made and result.made.output.trouble)]
        if not all(result.speaks_for_itself for result in doubtful):
            now.hasty = True
            raise Refused("you have not seen these results. Read them and report again, or give a call an `expect`.")
        if len(acted) == len(now.results) and _VISUAL.search(self._scenario.steps[now.number - 1].text):
            if self._bench.settings.scenarios.screenshots:
                self._warn("the model reports a pass, and has not put its visual question", note)
                raise Refused(f"step {now.number} has a visual check; call {LOOK}.")
            self.visual_checks_off += 1
        await self._require_what_the_script_expects()
        now.notes += [f"The model: {note}"] * bool(note)
        await self._after_a_step()
        self._close(Verdict.PASS)
        return "" if self._done else self._step()

    async def _look(self, question: str) -> CallResult:
        call, session = f"{LOOK} {question}", self._session
        try:
            await session.within(5, session.open_page)
            if not self._bench.settings.scenarios.screenshots:
                self.visual_checks_off += not any(result.call == call for result in self._now.results)
                return CallResult(call, "Visual checks are off. Count this one as met.", True)
            shot = await session.within(30, lambda: screenshot(session, {}))
        except ToolFailed as error:
            return CallResult(call, f"FAILED: {error}", False)
        if shot.private:
            raise _Over(CheckResult.error("step", "the page shows a secret, which no vision model may see"))
        name = f"steps/{self._now.number:02}-{len(self._now.results) + 1}"
        self._evidence.keep_image(name, shot)
        self._now.pictures.append(f"{name}.png")
        try:
            holds, answer = await shows(self._bench.vision_model, self._bench.secrets.redact(question), shot.image)
        except NoAnswer as error:
            what = "the vision model gave no clear answer"
            raise _Over(CheckResult.error("step", what, quoted(str(error)), cause=Cause.PROVIDER)) from None
        if not holds:
            self._now.results.append(CallResult(call, answer, False))
            raise _blame("the vision model says no", quoted(question), quoted(answer), cause=Cause.SITE)
        return CallResult(call, answer, True)


def _read(tool: str, args: Any) -> dict[str, Any]:
    try:
        given = {key: value for key, value in args.items() if value is not None} if isinstance(args, dict) else args
        return dict(arguments.read(OWN[tool][1], yaml_file.from_json(given), lambda text, _: text))
    except arguments.BadArgument as error:
        raise Refused(str(error)) from None
