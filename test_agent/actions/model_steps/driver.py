"""Taking a model through a scenario's steps. It says how each went, and the results must bear that out."""

import asyncio
import json
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from test_agent.actions.model_steps import prompt
from test_agent.actions.model_steps.calls import Caller, CallResult, Refused, ToolCall
from test_agent.actions.model_steps.instructions import Instructions
from test_agent.actions.model_steps.prompt import FINISH, LOOK, OWN, READ
from test_agent.actions.model_steps.script_expectations import ScriptExpectations
from test_agent.core import yaml_file
from test_agent.core.errors import SetupError
from test_agent.core.results import Cause, CheckResult, Step, Verdict
from test_agent.core.text import quoted
from test_agent.llm.chat import Chat, ChatCall, chat
from test_agent.llm.clients import NoAnswer
from test_agent.llm.judge import shows
from test_agent.tools import arguments
from test_agent.tools.errors import ToolFailed
from test_agent.tools.evidence import Evidence
from test_agent.tools.page.inspection import screenshot
from test_agent.tools.probe.tool import NAME as PROBE
from test_agent.tools.session import ToolSession

TURNS_A_STEP = 20
_VISUAL = re.compile(r"(?i)\bvisual(ly)? (check|assert|question|confirm)|\bscreenshot\b")


class _StepFailed(Exception):
    """The current step has failed, or cannot be judged. The check's message follows "at step N:"."""

    def __init__(self, check: CheckResult) -> None:
        self.check = check


def _failure(what: str, *evidence: str, cause: Cause = Cause.AGENT) -> _StepFailed:
    return _StepFailed(CheckResult.failed("step", what, *evidence, cause=cause))


@dataclass
class _StepState:
    number: int
    started: float = field(default_factory=time.monotonic)
    results: list[CallResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    pictures: list[str] = field(default_factory=list)
    read_by: dict[int, int] = field(default_factory=dict)  # for each result that ended a turn, the next turn
    turns: int = 0
    unseen: int = 0  # results of this turn, which the model has yet to read
    warned: bool = False
    reported_early: bool = False  # it was reported on before its results were read


class Driver:
    def __init__(
        self,
        instructions: Instructions,
        session: ToolSession,
        evidence: Evidence,
        after_a_step: Callable[[int], Awaitable[None]],
    ) -> None:
        self._instructions, self._session, self._context = instructions, session, session.context
        self._evidence, self._after_a_step = evidence, after_a_step
        self._model = session.context.model_access
        self._caller = Caller(session, prompt.tool_names(session.context))
        turns = self._model.endpoint.turns
        script = None if turns is None else ScriptExpectations(turns, instructions.assertions)
        self._step_state = _StepState(1)
        self._script, self._turns = script, 0
        self._unchecked: list[str] = []  # the calls with an `expect` that were not run
        self.steps: list[Step] = []
        self.calls: list[tuple[int, ToolCall]] = []  # each with its step
        self.visual_checks_off = 0

    @property
    def _done(self) -> bool:
        return self._step_state.number > len(self._instructions.steps)

    @property
    def visual_checks(self) -> int:
        return sum(call.startswith(f"{LOOK} ") for step in self.steps for call, _ in step.calls)

    async def run(self, seconds: float) -> CheckResult:
        task = self._context.secrets.redact(prompt.task(self._instructions, self._context))
        tools = prompt.tool_definitions(self._context)
        try:
            async with chat(self._model.endpoint.model, prompt.SYSTEM, task, tools) as conversation:
                with self._session.time_limit(seconds):
                    while not self._done:
                        await self._turn(conversation, seconds)
        except _StepFailed as failure:
            return await self._abort(failure.check)
        if self._script and self._unchecked:
            what = "has a call with `expect` in its turn script that was never made"
            why = f"It follows the last {FINISH}, or a failed or refused call of its turn."
            return CheckResult.failed("steps", what, quoted(self._unchecked[0]), why, cause=Cause.AGENT)
        return CheckResult.passed("steps")

    async def _abort(self, check: CheckResult) -> CheckResult:
        now, name = self._step_state, f"steps/{self._step_state.number:02}"
        now.notes += await self._evidence.photograph(name)
        now.pictures.append(f"{name}.png")
        self._close(check.verdict)
        steps = enumerate(self._instructions.steps[now.number :], now.number + 1)
        self.steps += [Step(text, Verdict.SKIP, line=line, number=number) for number, (text, line) in steps]
        verb = "fails" if check.verdict == Verdict.FAIL else "could not be judged"
        place = f"At {self._context.source}:{self._instructions.steps[now.number - 1].line}"
        return CheckResult(
            "steps",
            check.verdict,
            f"{verb} at step {now.number}: {check.message}",
            (*check.evidence, place),
            cause=check.cause,
        )

    def _close(self, verdict: Verdict) -> None:
        now = self._step_state
        text, line = self._instructions.steps[now.number - 1]
        calls = tuple((result.call, result.text) for result in now.results)
        self._context.files[f"steps/{now.number:02}.txt"] = "".join(f"> {call}\n{output}\n\n" for call, output in calls)
        pictures = self._evidence.pictures(now.pictures, of_a_failure=verdict.failed)
        seconds = round(time.monotonic() - now.started, 3)
        self.steps.append(Step(text, verdict, seconds, line, calls[-30:], tuple(now.notes), pictures, now.number))
        self._step_state = _StepState(now.number + 1)

    async def _turn(self, conversation: Chat, seconds: float) -> None:
        if self._step_state.turns >= TURNS_A_STEP:
            raise _failure(f"the model did not finish it within {TURNS_A_STEP} turns")
        self._step_state.turns, self._step_state.unseen = self._step_state.turns + 1, 0
        try:
            async with asyncio.timeout(self._session.seconds_left):
                text, calls = await conversation.next()
        except TimeoutError:
            raise _failure(f"the scenario timed out after {seconds:g} s") from None
        except NoAnswer as error:
            # A script cannot report that a call failed. It just goes on, until it has no turn left.
            if self._model.left_the_script and (
                failed := next((r for r in self._step_state.results if not r.worked), None)
            ):
                first, _, rest = failed.text.partition("\n")
                raise _failure(first.partition(": ")[2], quoted(failed.call), quoted(rest), cause=Cause.SITE) from None
            raise _StepFailed(
                CheckResult.error("step", "the model gave no answer", quoted(str(error)), cause=Cause.PROVIDER)
            ) from None
        self._turns += 1
        if self._context.stop.is_set():  # the gateway's reason comes first
            raise _failure("it was stopped")
        if not calls:
            self._warn("the model stopped without reporting on it", text)
            nudge = f"Carry this step out with tools, and then call {FINISH}.\n{self._step()}"
            conversation.answer(self._context.secrets.redact(nudge))
        else:
            conversation.answer(*[self._caller.for_the_model(result) for result in await self._all(calls)])
            if self._step_state.unseen:
                self._step_state.read_by[len(self._step_state.results) - 1] = self._turns

    def _step(self) -> str:
        saved = f"\nSaved so far: {', '.join(self._session.saved)}" if self._session.saved else ""
        return prompt.step_of(self._instructions, self._step_state.number, self._context) + saved

    def _warn(self, what: str, said: str) -> None:
        """The first time in a step, the model is told."""
        if self._step_state.warned:
            raise _failure(what, quoted(said))
        self._step_state.warned = True

    async def _all(self, calls: Sequence[ChatCall]) -> list[str]:
        answers: list[str] = []
        continues = True
        for at, (tool, args, _) in enumerate(calls):
            if at < len(answers):
                continue
            if not continues or self._done:
                if isinstance(args, dict) and args.get("expect"):
                    self._unchecked.append(f"{tool} {json.dumps(args, ensure_ascii=False)}")
                answers.append("NOT RUN: an earlier call of this reply failed.")
                continue
            if tool == PROBE:  # side by side with those that follow it
                probes = takewhile(lambda each: each.tool == PROBE, calls[at:])
                for result in await asyncio.gather(*(self._caller.call(PROBE, each.args) for each in probes)):
                    self._note(result)
                    answers.append(result.text)
                    continues &= result.worked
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
                continues = False
                continue
            except SetupError as error:
                raise _StepFailed(CheckResult.error("step", str(error), quoted(error.quoted))) from None
            self._note(result)
            answers.append(result.text)
            continues = result.worked
        return answers

    def _note(self, result: CallResult) -> None:
        self._step_state.results.append(result)
        self._step_state.unseen += 1
        if result.tool_call:
            self.calls.append((self._step_state.number, result.tool_call))
        if result.error:
            raise _StepFailed(result.error)

    async def _require_what_the_script_expects(self) -> None:
        if not self._script:
            return
        for at, result in enumerate(self._step_state.results):
            if what := await self._script.fault_in(result, self._step_state.read_by.get(at), self._session):
                said = result.text if result.worked else result.text.partition("\n")[2]
                raise _failure(what, quoted(result.call), quoted(said), cause=Cause.SITE)

    async def _finish(self, given: dict[str, Any]) -> str:
        now, note = self._step_state, given.get("note", "")
        if given["step"] > now.number:
            why = "Its report on this step was refused: it came in the same turn as a call without `expect`."
            raise _failure(
                f"the model skipped it, and reported on step {given['step']}", why if now.reported_early else ""
            )
        if given["step"] < now.number:
            raise Refused(f"step {given['step']} is over.\n{self._step()}")
        if not given["passed"]:
            raise _failure("the model reports that it failed", quoted(note), cause=Cause.SITE)
        acted = [result for result in now.results if not (result.call.startswith(LOOK) and result.worked)]
        if not now.results or (acted and not acted[-1].worked):
            what = "its last call failed" if now.results else "no tool result is behind that"
            self._warn(f"the model reports a pass, and {what}", note)
            raise Refused(f"step {now.number} cannot pass: {what}. Show it with a tool, or report that it failed.")
        unseen = now.results[len(now.results) - now.unseen :]
        doubtful = [
            *unseen[-1:],
            *(result for result in unseen if result.tool_call and result.tool_call.output.trouble),
        ]
        if not all(result.is_checked for result in doubtful):
            now.reported_early = True
            raise Refused("you have not seen these results. Read them and report again, or give a call an `expect`.")
        if len(acted) == len(now.results) and _VISUAL.search(self._instructions.steps[now.number - 1].text):
            if self._context.settings.app.screenshots:
                self._warn("the model reports a pass, and has not asked its visual question", note)
                raise Refused(f"step {now.number} has a visual check; call {LOOK}.")
            self.visual_checks_off += 1
        await self._require_what_the_script_expects()
        if note:
            now.notes.append(f"The model: {note}")
        await self._after_a_step(now.number)
        self._close(Verdict.PASS)
        return "" if self._done else self._step()

    async def _look(self, question: str) -> CallResult:
        call, session = f"{LOOK} {question}", self._session
        try:
            await session.within(5, session.open_page)
            if not self._context.settings.app.screenshots:
                self.visual_checks_off += not any(result.call == call for result in self._step_state.results)
                return CallResult(call, "Visual checks are off. Count this one as met.", True)
            shot = await session.within(30, lambda: screenshot(session, {}))
        except ToolFailed as error:
            return CallResult(call, f"FAILED: {error}", False)
        if shot.private:
            raise _StepFailed(CheckResult.error("step", "the page shows a secret, which no vision model may see"))
        name = f"steps/{self._step_state.number:02}-{len(self._step_state.results) + 1}"
        self._evidence.keep_image(name, shot)
        self._step_state.pictures.append(f"{name}.png")
        try:
            holds, answer = await shows(self._model.vision_model, self._context.secrets.redact(question), shot.image)
        except NoAnswer as error:
            what = "the vision model gave no clear answer"
            raise _StepFailed(CheckResult.error("step", what, quoted(str(error)), cause=Cause.PROVIDER)) from None
        if not holds:
            self._step_state.results.append(CallResult(call, answer, False))
            raise _failure("the vision model says no", quoted(question), quoted(answer), cause=Cause.SITE)
        return CallResult(call, answer, True)


def _read(tool: str, args: Any) -> dict[str, Any]:
    try:
        given = {key: value for key, value in args.items() if value is not None} if isinstance(args, dict) else args
        return dict(arguments.read(OWN[tool][1], yaml_file.from_json(given), lambda text, _: text))
    except arguments.BadArgument as error:
        raise Refused(str(error)) from None
