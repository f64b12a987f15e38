"""One attempt at a drill."""

import asyncio
import json
import time
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from test_agent.core.advice import command_for
from test_agent.core.interpolation import Values
from test_agent.core.results import Cause, CheckResult, Step, Verdict
from test_agent.formats import app as the_app
from test_agent.formats.drill.drill_file import Drill
from test_agent.formats.drill.injecting import environment_of, keyring_of
from test_agent.formats.drill.nodes import Assert, Node, file_name
from test_agent.formats.drill.stepping import Stepper, StepResult
from test_agent.formats.drill.tutorial import TutorialVideo
from test_agent.tools import agent
from test_agent.tools.evidence import Evidence
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import ToolFailed

if TYPE_CHECKING:
    from test_agent.formats.bench import Bench


async def run_drill(drill: Drill, bench: "Bench") -> list[CheckResult]:
    """Take each step, keep the evidence of a failure, and let a model's ceiling or outage outrank the steps."""
    async with AsyncExitStack() as stack:
        stack.enter_context(bench.request_log.in_this_process())
        app = await the_app.prepared(drill.origin.preconditions, bench.grounds, stack) if drill.origin else None
        attempt = _Attempt(drill, bench, stack, app)
        checks = await attempt.take_steps()
        if app:
            app.require_alive()
        working = attempt.session.agent
        asked = working.result() if working and working.done() and not working.exception() else None
    if bench.has_model:
        checks = await bench.with_ending(checks, asked)
    if attempt.video and all(check.verdict.passed for check in checks):
        checks.append(CheckResult.passed("tutorial", *attempt.video.lines(bench.folder)))
    return checks


class _Attempt:
    def __init__(self, drill: Drill, bench: "Bench", stack: AsyncExitStack, app: the_app.App | None) -> None:
        suite, settings = drill.suite, bench.settings
        self._drill, self._bench = drill, bench
        self._seconds = max(drill.timeout, bench.timeout or 0)
        self._source = str(drill.document.path.relative_to(suite.root))
        env = app.environment(settings) if app else environment_of(suite, settings)
        self.session = session = ToolSession(bench, stack, env, keyring_of(suite, settings), suite.base_url)
        session.element_seconds, session.cursor = drill.auto_wait, drill.tutorial
        session.database = app.database if app else settings.scenarios.db
        session.saved |= {name: None for node in drill.nodes for name in node.save}
        # A trace has what was typed, and the cookies that a login earned.
        written = json.dumps([drill.parameters, *(node.args for node in drill.nodes)])
        session.traced = not (suite.credentials or suite.variables or suite.files or "{{CREDENTIAL:" in written)
        self._evidence = Evidence(session)
        self.video = TutorialVideo(drill, session) if drill.tutorial else None
        values = Values({**drill.parameters, **(app.names if app else {})}, session.saved, session.keyring)
        update = command_for(suite.root, "update-golden", self._source)
        self._stepper = Stepper(session, values, bench.timeout or drill.step_timeout, update, goes_on=self._goes_on)
        if self.video:
            self._stepper.after_the_tool = partial(session.within, drill.step_timeout, self.video.require_no_secret)

    async def take_steps(self) -> list[CheckResult]:
        drill, session, steps = self._drill, self.session, self._bench.steps
        if self.video or any(node.uses_browser for node in drill.nodes):
            await session.tabs()  # Chromium's start is not the drill's time
        session.deadline = asyncio.get_running_loop().time() + self._seconds
        checks: list[CheckResult] = []
        for number, node in enumerate(drill.nodes, 1):
            outcomes = await self._step(node, f"steps/{number:02}-{file_name(node.name)}")
            checks += [self._placed(check, node, each) for check, each in outcomes]
            if not all(self._goes_on(check, each or next(iter(node.asserts), None)) for check, each in outcomes):
                break
        steps += [Step(node.name, Verdict.SKIP, line=node.line) for node in drill.nodes[len(steps) :]]
        if self.video and all(check.verdict.passed for check in checks):
            await self.video.finish()
        return await self._evidence.added_to(checks, self._bench.folder)

    async def _take(self, node: Node) -> StepResult:
        try:
            if self.session.seconds_left <= 0 or self._bench.stop.is_set():
                raise ToolFailed("the drill was stopped before it")
            if self.video:
                before = partial(self.video.before, node, self._stepper.shown(node.narration))
                await self.session.within(self._stepper.step_seconds, before)
        except ToolFailed as error:
            return StepResult(outcomes=[(CheckResult.failed("step", str(error), cause=Cause.SITE), None)])
        return await self._stepper.take(node)

    async def _step(self, node: Node, name: str) -> list[tuple[CheckResult, Assert | None]]:
        started, files, before = time.monotonic(), self._bench.files, set(self._bench.files)
        taken = await self._take(node)
        output, failures = taken.output, taken.failures
        notes = [f"{c.verdict}: {a.type} {a.file or self._stepper.shown(a.expected)}" for c, a in taken.outcomes if a]
        notes += self._evidence.keep_image(name, output) if output else []
        if failures and (node.uses_browser or self.session.agent) and f"{name}.png" not in files:
            notes += await self._evidence.photograph(name)
        if text := output.text if output else taken.said:
            files[f"{name}.txt"] = text
        fresh = [each for each in files if each not in before and (failures or each.startswith("steps/"))]
        pictures = self._evidence.pictures(fresh, of_a_failure=bool(failures))
        facts = (failures[0].verdict if failures else Verdict.PASS, round(time.monotonic() - started, 3), node.line)
        calls = ((self._stepper.call_of(node), text),)
        self._bench.steps.append(Step(node.name, *facts, calls, tuple(dict.fromkeys(notes)), pictures))
        return taken.outcomes

    def _goes_on(self, check: CheckResult, each: Assert | None) -> bool:
        if check.verdict.passed or (check.proposal and self._bench.updating):
            return True
        is_over = check.verdict == Verdict.ERROR or self.session.seconds_left <= 0 or self._bench.stop.is_set()
        return ((each and each.on_fail) or self._drill.on_fail) == "continue" and not is_over

    def _placed(self, check: CheckResult, node: Node, each: Assert | None) -> CheckResult:
        if check.verdict.passed:
            return replace(check, name=f"{node.name}: {check.name}")
        verb = "fails" if check.verdict == Verdict.FAIL else "could not be judged"
        what = check.message
        if self.session.seconds_left <= 0 and each is None and check.verdict == Verdict.FAIL:
            what = f"the drill timed out after {self._seconds:g} s"
        return replace(
            check,
            name=f"{node.name}: {check.name}",
            message=f"{verb} at {node.name}: {what}",
            evidence=(*check.evidence, f"At {self._source}:{each.line if each else node.line}"),
            cause=Cause.AGENT if node.tool.name == agent.WAIT and check.cause == Cause.SITE else check.cause,
        )
