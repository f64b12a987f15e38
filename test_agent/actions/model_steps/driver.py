"""Taking a model through a scenario's steps. It says how each went, and the results must bear that out."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from test_agent.actions.model_steps import prompt
from test_agent.actions.model_steps.calls import CallResult, ToolCall, ToolCaller
from test_agent.actions.model_steps.instructions import Instructions
from test_agent.actions.model_steps.result_text import Pager, ResultText
from test_agent.actions.model_steps.script_expectations import ScriptExpectations
from test_agent.actions.model_steps.step_state import StepFailed, StepState, step_failure
from test_agent.actions.model_steps.toolbox import LOOK, READ, Refused, Toolbox, own_arguments
from test_agent.actions.model_steps.visual import asks_for_a_look, look
from test_agent.core.errors import SetupError
from test_agent.core.results import Cause, CheckResult, Step, Verdict
from test_agent.core.text import quoted
from test_agent.gateway.scenario_chat import FINISH, LOAD
from test_agent.llm.chat import Chat, ChatCall, chat
from test_agent.llm.clients import NoAnswer
from test_agent.tools.errors import ToolFailed
from test_agent.tools.evidence import Evidence
from test_agent.tools.probe.tool import NAME as PROBE
from test_agent.tools.session import ToolSession

TURNS_A_STEP = 20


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
        turns = self._model.endpoint.turns
        script = None if turns is None else ScriptExpectations(turns, instructions.assertions)
        self._toolbox = Toolbox.of(session.context)
        if any(asks_for_a_look(step.text) for step in instructions.steps):
            self._toolbox.offer(LOOK)
        self._pager = Pager(session.context, self._toolbox)
        self._caller = ToolCaller(session, self._toolbox, answers_dialogs=script is None or script.answers_dialogs)
        self._step_state = StepState(1)
        self._script, self._turns = script, 0
        self._unchecked: list[str] = []  # the calls with an `expect` that were not run
        self.steps: list[Step] = []
        self.calls: list[tuple[int, ToolCall]] = []  # each with its step
        self.visual_checks_off = 0
        self.explains_the_end = False  # its failure is why the turn script has run out

    @property
    def _done(self) -> bool:
        return self._step_state.number > len(self._instructions.steps)

    @property
    def visual_checks(self) -> int:
        return sum(call.startswith(f"{LOOK} ") for step in self.steps for call, _ in step.calls)

    async def run(self, seconds: float) -> CheckResult:
        task = self._context.secrets.redact(prompt.task(self._instructions, self._context))
        try:
            async with chat(self._model.endpoint.model, prompt.SYSTEM, task) as conversation:
                with self._session.time_limit(seconds):
                    while not self._done:
                        await self._turn(conversation, seconds)
        except StepFailed as failure:
            return await self._abort(failure.check)
        if self._script and self._unchecked:
            what = "has a call with `expect` in its turn script that was never made"
            why = f"It follows the last {FINISH}, or a failed or refused call of its turn."
            return CheckResult.failed("steps", what, quoted(self._unchecked[0]), why, cause=Cause.AGENT)
        return CheckResult.passed("steps")

    async def _abort(self, check: CheckResult) -> CheckResult:
        now, name = self._step_state, f"steps/{self._step_state.number:02}"
        self.explains_the_end = self._model.left_the_script and (check.cause == Cause.SITE or bool(now.passed_over_for))
        await self._session.dialogs.dismiss()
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
        self._step_state = StepState(now.number + 1)

    async def _turn(self, conversation: Chat, seconds: float) -> None:
        if self._step_state.turns >= TURNS_A_STEP:
            raise step_failure(f"the model did not finish it within {TURNS_A_STEP} turns")
        self._step_state.turns, self._step_state.unseen = self._step_state.turns + 1, 0
        try:
            async with asyncio.timeout(self._session.seconds_left):
                text, calls = await conversation.next(self._toolbox.definitions)
        except TimeoutError:
            raise step_failure(f"the scenario timed out after {seconds:g} s") from None
        except NoAnswer as error:
            raise self._without_an_answer(error) from None
        self._turns += 1
        if self._context.stop.is_set():  # the gateway's reason comes first
            raise step_failure("it was stopped")
        if not calls:
            self._warn("the model stopped without reporting on it", text)
            nudge = f"Carry this step out with tools, and then call {FINISH}.\n{self._step()}"
            conversation.answer(self._context.secrets.redact(nudge))
        else:
            conversation.answer(*[self._pager.first_page(result) for result in await self._all(calls)])
            if self._step_state.unseen:
                self._step_state.read_by[len(self._step_state.results) - 1] = self._turns

    def _without_an_answer(self, error: NoAnswer) -> StepFailed:
        """A script cannot report that a call failed, or take a correction. It goes on until it has no turn left."""
        now = self._step_state
        if self._model.left_the_script and (failed := next((each for each in now.results if not each.worked), None)):
            first, _, rest = failed.text.partition("\n")
            return step_failure(first.partition(": ")[2], quoted(failed.call), quoted(rest), cause=Cause.SITE)
        if self._model.left_the_script and now.passed_over_for:
            return now.skipped
        return StepFailed(
            CheckResult.error("step", "the model gave no answer", quoted(str(error)), cause=Cause.PROVIDER)
        )

    def _step(self) -> str:
        saved = f"\nSaved so far: {', '.join(self._session.saved)}" if self._session.saved else ""
        return prompt.step_of(self._instructions, self._step_state.number, self._context) + saved

    def _warn(self, what: str, said: str) -> None:
        """The first time in a step, the model is told."""
        if self._step_state.warned:
            raise step_failure(what, quoted(said))
        self._step_state.warned = True

    async def _all(self, calls: Sequence[ChatCall]) -> list[ResultText]:
        answers: list[ResultText] = []
        continues = True
        for at, (tool, args, _) in enumerate(calls):
            if at < len(answers):
                continue
            if not continues or self._done:
                if isinstance(args, dict) and args.get("expect"):
                    self._unchecked.append(f"{tool} {json.dumps(args, ensure_ascii=False)}")
                answers.append(ResultText(["NOT RUN: an earlier call of this reply failed."]))
                continue
            try:
                if tool in (FINISH, READ, LOAD):
                    answers.append(ResultText([await self._own_call(tool, own_arguments(tool, args))]))
                    continue
                results = await self._results_of(calls[at:])
            except Refused as error:
                answers.append(ResultText([f"REFUSED: {error}"]))
                continues = False
                continue
            except SetupError as error:
                raise StepFailed(CheckResult.error("step", str(error), quoted(error.quoted))) from None
            for result in results:
                self._note(result)
                answers.append(result.words)
                continues &= result.worked
        return answers

    async def _own_call(self, tool: str, given: dict[str, Any]) -> str:
        if tool == READ:
            return self._pager.read(given["result"], given["page"])
        return self._toolbox.load(given["names"]) if tool == LOAD else await self._finish(given)

    async def _results_of(self, calls: Sequence[ChatCall]) -> list[CallResult]:
        """Of the first. Probes that follow each other run side by side."""
        first, *later = calls
        if first.tool == PROBE:
            probes = takewhile(lambda each: each.tool == PROBE, calls)
            return await asyncio.gather(*(self._caller.call(PROBE, each.args) for each in probes))
        if first.tool == LOOK:
            return [await self._look(own_arguments(LOOK, first.args)["question"])]
        return [await self._caller.call(first.tool, first.args, later[0].tool if later else None)]

    def _note(self, result: CallResult) -> None:
        self._step_state.results.append(result)
        self._step_state.unseen += 1
        if result.tool_call:
            self.calls.append((self._step_state.number, result.tool_call))
        if result.error:
            raise StepFailed(result.error)

    async def _require_what_the_script_expects(self) -> None:
        if not self._script:
            return
        results, read_by = self._step_state.results, self._step_state.read_by
        for at, result in enumerate(results):
            if what := await self._script.fault_in(result, results[at + 1 :], read_by.get(at), self._session):
                said = result.text if result.worked else result.text.partition("\n")[2]
                raise step_failure(what, quoted(result.call), quoted(said), cause=Cause.SITE)

    async def _finish(self, given: dict[str, Any]) -> str:
        now, note = self._step_state, given.get("note", "")
        if given["step"] > now.number:
            was_corrected, now.passed_over_for = now.passed_over_for, given["step"]
            if was_corrected:
                raise now.skipped
            raise Refused(f"step {now.number} has no accepted report yet. Report on it first.\n{self._step()}")
        if given["step"] < now.number:
            raise Refused(f"step {given['step']} is over.\n{self._step()}")
        if not given["passed"]:
            raise step_failure("the model reports that it failed", quoted(note), cause=Cause.SITE)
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
        if len(acted) == len(now.results) and asks_for_a_look(self._instructions.steps[now.number - 1].text):
            if self._context.settings.app.screenshots:
                self._warn("the model reports a pass, and has not asked its visual question", note)
                raise Refused(f"step {now.number} has a visual check; call {LOOK}.")
            self.visual_checks_off += 1
        await self._require_what_the_script_expects()
        if note:
            now.notes.append(f"The model: {note}")
        if now.number == len(self._instructions.steps):  # no call is left to answer one
            with suppress(ToolFailed):
                await self._session.accept_dialogs()
        await self._after_a_step(now.number)
        self._close(Verdict.PASS)
        return "" if self._done else self._step()

    async def _look(self, question: str) -> CallResult:
        call, session, now = f"{LOOK} {question}", self._session, self._step_state
        name = f"steps/{now.number:02}-{len(now.results) + 1}"
        try:
            await session.accept_dialogs()
            await session.within(5, session.require_tabs().page)
            if not self._context.settings.app.screenshots:
                self.visual_checks_off += not any(result.call == call for result in now.results)
                return CallResult(call, ResultText(["Visual checks are off. Count this one as met."]), True)
            check = await look(question, session, self._evidence, name)
        except ToolFailed as error:
            return CallResult(call, ResultText([f"FAILED: {error}"]), False)
        now.pictures.append(f"{name}.png")
        if not check.verdict.passed:
            now.results.append(CallResult(call, ResultText([check.message]), False))
            raise StepFailed(check)
        return CallResult(call, ResultText(check.evidence), True)
