"""Taking a fixed list of steps, as a drill does."""

import json
import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

from test_agent.actions.action import OF_STEPS, Needs
from test_agent.actions.steps.interpreter import Interpreter, StepResult
from test_agent.actions.steps.login import LoginResult, log_in
from test_agent.actions.steps.node import Node
from test_agent.actions.steps.tutorial import Tutorial, TutorialVideo
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.attempt.context import AttemptContext
from test_agent.core.errors import SetupError
from test_agent.core.file_names import slug
from test_agent.core.interpolation import CONTAINER_IP, DB_NAMES, URL_NAMES
from test_agent.core.output import Output
from test_agent.core.results import Cause, CheckResult, Step, Verdict, first_failure
from test_agent.core.text import quoted
from test_agent.tools import agent
from test_agent.tools.dialogs import HANDLE_DIALOG
from test_agent.tools.errors import ToolFailed
from test_agent.tools.evidence import Evidence
from test_agent.tools.session import ToolSession, tool_session
from test_agent.tools.state import SessionOptions


@dataclass(frozen=True, kw_only=True)
class RunSteps:
    """The output is that of the last step."""

    nodes: tuple[Node, ...]
    parameters: Mapping[str, str]
    timeout: float
    step_timeout: float
    on_fail: str
    auto_wait: float | None  # in seconds
    has_credentials: bool  # its set-up has
    tutorial: Tutorial | None
    login: "RunSteps | None" = None  # its browser starts with what these steps have left there
    advice: str = ""  # for a failure

    @property
    def needs(self) -> Needs:
        return Needs(agent=any(node.tool.name == agent.START for node in self.nodes))

    @property
    def all_nodes(self) -> tuple[Node, ...]:
        return (*self.login.nodes, *self.nodes) if self.login else self.nodes

    @property
    def assertions(self) -> list[AssertionSpec]:
        return [spec for node in self.all_nodes for spec in node.assertions]

    @property
    def sources(self) -> frozenset[Source]:
        return OF_STEPS | {Source.MODEL_CALLS} if self.needs.agent else OF_STEPS

    @property
    def definition(self) -> object:
        of_the_machine = (CONTAINER_IP, *DB_NAMES, *URL_NAMES)
        own = {name: value for name, value in self.parameters.items() if name not in of_the_machine}
        return own, [(node.tool.name, node.args, node.save) for node in self.all_nodes]

    @asynccontextmanager
    async def perform(self, context: AttemptContext) -> AsyncIterator[Outcome]:
        login = await log_in(self.login, context) if self.login else LoginResult()
        if login.failure:
            yield Outcome(context=context, checks=[login.failure])
            return
        written = json.dumps([self.parameters, *(node.args for node in self.all_nodes)])
        options = SessionOptions(
            step_seconds=context.timeout or self.step_timeout,
            parameters=self.parameters,
            to_be_saved=tuple(name for node in self.nodes for name in node.save),
            element_seconds=self.auto_wait,
            cursor=bool(self.tutorial),
            # A trace has what was typed, and the cookies that a login earned.
            traced=not self.has_credentials and "{{CREDENTIAL:" not in written,
            storage=login.storage,
        )
        async with tool_session(context, options) as session:
            session.saved.update(login.saved)
            yield await _StepRunner(self, session).run()


class _StepRunner:
    def __init__(self, action: RunSteps, session: ToolSession) -> None:
        self._action, self._session, self._context = action, session, session.context
        self._seconds = max(action.timeout, session.context.timeout or 0)
        self._evidence = Evidence(session)
        self._video = TutorialVideo(action.tutorial, session) if action.tutorial else None
        watch = partial(session.within, action.step_timeout, self._video.require_no_secret) if self._video else None
        self._interpreter = Interpreter(session, self._continues_after, watch)

    async def run(self) -> Outcome:
        nodes, session = self._action.nodes, self._session
        if self._video or any(node.uses_browser for node in nodes):
            await session.tabs()  # Chromium's start does not count toward the time limit
        checks: list[CheckResult] = []
        steps: list[Step] = []
        reached: set[AssertionSpec | None] = set()
        output = None
        with session.time_limit(self._seconds):
            for number, node in enumerate(nodes, 1):
                session.dialogs.stay_open = any(each.tool.name == HANDLE_DIALOG for each in nodes[number : number + 1])
                result, step = await self._take_and_report(node, f"steps/{number:02}-{slug(node.name)}")
                output = result.output
                steps.append(step)
                checks += [self._placed(check, node, spec, output) for check, spec in result.checks]
                reached.update(spec for _, spec in result.checks)
                first = next(iter(node.assertions), None)  # its `on_fail` holds for the tool too
                if not all(self._continues_after(check, spec or first) for check, spec in result.checks):
                    output = None
                    break
            await session.dialogs.dismiss()
        steps += [Step(node.name, Verdict.SKIP, line=node.line_in_the_drill) for node in nodes[len(steps) :]]
        if self._video and not first_failure(checks):
            checks += await self._video.finish()
        task = session.agent
        return Outcome(
            context=self._context,
            checks=checks,
            steps=steps,
            output=output,
            session=session,
            agent=task.result() if task and task.done() and not task.exception() else None,
            unreached=[spec for node in nodes for spec in node.assertions if spec not in reached],
            evidence=self._evidence,
            explain=self._explained,
        )

    async def _explained(self, checks: list[CheckResult]) -> list[CheckResult]:
        return await self._evidence.added_to(checks, self._action.advice)

    @property
    def _is_over(self) -> bool:
        return self._session.seconds_left <= 0 or self._context.stop.is_set()

    async def _take(self, node: Node) -> StepResult:
        session = self._session
        try:
            if self._is_over:
                raise ToolFailed("the drill stopped before this step")
            if self._video:
                before = partial(self._video.before, node, session.shown(node.narration))
                await session.within(session.options.step_seconds, before)
        except ToolFailed as error:
            return StepResult([(CheckResult.failed("step", str(error), cause=Cause.SITE), None)])
        except SetupError as error:
            return StepResult([(CheckResult.error("step", str(error), quoted(error.quoted)), None)])
        return await self._interpreter.take(node)

    async def _take_and_report(self, node: Node, name: str) -> tuple[StepResult, Step]:
        """`name` is that of its files."""
        session, files = self._session, self._context.files
        started, earlier_files = time.monotonic(), set(files)
        result = await self._take(node)
        output, failures = result.output, result.failures
        notes = [
            f"{check.verdict}: {spec.type} {spec.file or session.shown(spec.expected)}"
            for check, spec in result.checks
            if spec
        ]
        if output:
            notes += [*output.notes, *self._evidence.keep_image(name, output)]
        notes += [
            line
            for check, spec in result.checks
            if check.verdict.passed and spec and spec.source is Source.APP
            for line in check.evidence
        ]
        if failures and (node.uses_browser or session.agent) and f"{name}.png" not in files:
            notes += await self._evidence.photograph(name)
        if text := output.text if output else result.said:
            files[f"{name}.txt"] = text
        new_files = [each for each in files if each not in earlier_files and (failures or each.startswith("steps/"))]
        return result, Step(
            name=node.name,
            verdict=failures[0].verdict if failures else Verdict.PASS,
            pictures=self._evidence.pictures(new_files, of_a_failure=bool(failures)),
            seconds=round(time.monotonic() - started, 3),
            line=node.line_in_the_drill,
            calls=((self._interpreter.call_of(node), text),),
            notes=tuple(dict.fromkeys(notes)),
        )

    def _continues_after(self, check: CheckResult, spec: AssertionSpec | None) -> bool:
        if self._context.goes_on_after(check):
            return True
        if check.verdict == Verdict.ERROR or self._is_over:
            return False
        return ((spec and spec.on_fail) or self._action.on_fail) == "continue"

    def _placed(self, check: CheckResult, node: Node, spec: AssertionSpec | None, output: Output | None) -> CheckResult:
        """With its step and its line."""
        check = replace(check, name=f"{node.name}: {check.name}")
        if check.verdict.passed:
            return check
        verb = "fails" if check.verdict == Verdict.FAIL else "could not be judged"
        what = check.message
        if self._session.seconds_left <= 0 and spec is None and check.verdict == Verdict.FAIL:
            what = f"the drill timed out after {self._seconds:g} s"
        place = (
            f"At {os.path.relpath(node.document.path, self._context.settings.root)}:{spec.line if spec else node.line}"
        )
        return replace(
            check,
            message=f"{verb} at {node.name}: {what}",
            evidence=(*check.evidence, *(output.notes if output else ()), place),
            cause=Cause.AGENT if node.tool.name == agent.WAIT and check.cause == Cause.SITE else check.cause,
        )
