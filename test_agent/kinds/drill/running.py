"""One attempt at a drill."""

import asyncio
import json
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from test_agent.checks import jq_filter
from test_agent.core.advice import command_for
from test_agent.core.errors import SetupError
from test_agent.core.exact_json import map_strings
from test_agent.core.isolation import Unfinished, isolated
from test_agent.core.results import Cause, Check, Step, Verdict
from test_agent.core.text import quoted
from test_agent.kinds.drill.drill_file import Drill
from test_agent.kinds.drill.injecting import environment_of, keyring_of
from test_agent.kinds.drill.nodes import Assert, Node, file_name
from test_agent.kinds.drill.tutorial import Film
from test_agent.tools import agent, arguments, assertions
from test_agent.tools.evidence import Evidence
from test_agent.tools.filling import Values
from test_agent.tools.session import Session
from test_agent.tools.tool import Output, ToolFailed

if TYPE_CHECKING:
    from test_agent.kinds.bench import Bench


async def run_drill(drill: Drill, bench: "Bench") -> list[Check]:
    """Take each step, keep the evidence of a failure, and let a model's ceiling or outage outrank the steps."""
    async with AsyncExitStack() as stack:
        stack.enter_context(bench.visitor.in_person())
        attempt = _Attempt(drill, bench, stack)
        checks = await attempt.take_steps()
        working = attempt.session.agent
        asked = working.result() if working and working.done() and not working.exception() else None
    if bench.has_model:
        checks = await bench.with_ending(checks, asked)
    if attempt.film and all(check.verdict.passed for check in checks):
        checks.append(Check.passed("tutorial", *attempt.film.lines(bench.folder)))
    return checks


class _Attempt:
    def __init__(self, drill: Drill, bench: "Bench", stack: AsyncExitStack) -> None:
        suite, keyring = drill.suite, keyring_of(drill.suite, bench.settings)
        self._drill, self._bench = drill, bench
        self._step_seconds = bench.timeout or drill.step_timeout
        self._seconds = max(drill.timeout, bench.timeout or 0)
        self._saved: dict[str, str | None] = {name: None for node in drill.nodes for name in node.save}
        self._values = Values(drill.parameters, self._saved, keyring)
        self.session = Session(bench, stack, environment_of(suite, bench.settings), keyring, suite.base_url)
        self.session.element_seconds, self.session.cursor = drill.auto_wait, drill.tutorial
        # A trace has what was typed, and the cookies that a login earned.
        written = json.dumps([drill.parameters, *(node.args for node in drill.nodes)])
        self.session.traced = not (suite.credentials or suite.variables or suite.files or "{{CREDENTIAL:" in written)
        self._evidence = Evidence(self.session)
        self.film = Film(drill, self.session) if drill.tutorial else None

    async def take_steps(self) -> list[Check]:
        drill, session, steps = self._drill, self.session, self._bench.steps
        if self.film or any(node.uses_browser for node in drill.nodes):
            await session.tabs()  # Chromium's start is not the drill's time
        session.deadline = asyncio.get_running_loop().time() + self._seconds
        checks: list[Check] = []
        for number, node in enumerate(drill.nodes, 1):
            found, goes_on = await self._step(node, f"steps/{number:02}-{file_name(node.name)}")
            checks += found
            if not goes_on:
                break
        steps += [Step(node.name, Verdict.SKIP, line=node.line) for node in drill.nodes[len(steps) :]]
        if failure := next((check for check in checks if not check.verdict.passed), None):
            lines = await self._evidence.after_a_failure()
            kept = [name for name in self._bench.files if name.endswith((".png", ".zip", ".log"))][-6:]
            lines += [f"In the run's {self._bench.folder}: {', '.join(kept)}"] * bool(kept)
            checks[checks.index(failure)] = replace(failure, evidence=(*failure.evidence, *lines))
        elif self.film:
            await self.film.finish()
        return checks

    def _fill(self, text: str, language: str = "text") -> str:
        if (filled := self._values.fill(text, language)) is None:
            raise ValueError("needs a value that an earlier step failed to save")
        return filled

    async def _step(self, node: Node, name: str) -> tuple[list[Check], bool]:
        """Its checks, and whether the drill goes on."""
        started, files, before = time.monotonic(), self._bench.files, set(self._bench.files)
        outcomes: list[tuple[Check, Assert | None]] = []
        output, notes = None, []
        try:
            output = await self._act(node)
            notes += self._evidence.keep_image(name, output)
            if output.trouble and not any(each.is_about_the_code for each in node.asserts):
                raise ToolFailed(output.trouble, output.text if not node.tool.uses_browser else "")
            await self._hold(node)
            for each in node.asserts:
                outcomes.append((check := await self._judge(each, output), each))
                notes.append(f"{check.verdict}: {each.type} {each.file or self._shown(each.expected)}")
                if not self._goes_on(check, each):
                    break
            else:
                await self._save(node, output)
        except (ToolFailed, ValueError) as error:
            said = error.quoted if isinstance(error, ToolFailed) else ""
            outcomes.append((Check.failed("step", str(error), quoted(said), cause=Cause.SITE), None))
            output = output or Output(said)
        except SetupError as error:
            what = error.problems[0].shown(self._drill.suite.root)
            outcomes.append((Check.error("step", what, quoted(error.quoted)), None))
        failures = [check for check, _ in outcomes if not check.verdict.passed]
        if failures and (node.uses_browser or self.session.agent) and f"{name}.png" not in files:
            notes += (withheld := await self._evidence.photograph(name))
            outcomes[-1] = replace(outcomes[-1][0], evidence=(*outcomes[-1][0].evidence, *withheld)), outcomes[-1][1]
        if output and output.text:
            files[f"{name}.txt"] = output.text
        fresh = [each for each in files if each not in before and (failures or each.startswith("steps/"))]
        self._bench.steps.append(
            Step(
                node.name,
                failures[0].verdict if failures else Verdict.PASS,
                round(time.monotonic() - started, 3),
                node.line,
                ((self._call_of(node), output.text if output else ""),),
                tuple(dict.fromkeys(notes)),
                self._evidence.pictures(fresh, of_a_failure=bool(failures)),
            )
        )
        goes_on = all(self._goes_on(check, each or next(iter(node.asserts), None)) for check, each in outcomes)
        return [self._placed(check, node, each) for check, each in outcomes], goes_on

    def _shown(self, text: str) -> str:
        with suppress(ValueError, SetupError):
            return self._bench.secrets.redact(self._values.fill(text) or text)
        return text

    def _call_of(self, node: Node) -> str:
        args = map_strings(dict(node.args), self._shown)
        return f"{node.tool.name} {json.dumps(args, ensure_ascii=False) if args else ''}"

    def _goes_on(self, check: Check, each: Assert | None) -> bool:
        if check.verdict.passed or (check.proposal and self._bench.updating):
            return True
        is_over = check.verdict == Verdict.ERROR or self.session.seconds_left <= 0 or self._bench.stop.is_set()
        return ((each and each.on_fail) or self._drill.on_fail) == "continue" and not is_over

    def _placed(self, check: Check, node: Node, each: Assert | None) -> Check:
        if check.verdict.passed:
            return replace(check, name=f"{node.name}: {check.name}")
        verb = "fails" if check.verdict == Verdict.FAIL else "could not be judged"
        what = check.message
        if self.session.seconds_left <= 0 and each is None and check.verdict == Verdict.FAIL:
            what = f"the drill timed out after {self._seconds:g} s"
        place = f"At {self._drill.document.path.relative_to(self._drill.suite.root)}:{each.line if each else node.line}"
        return replace(
            check,
            name=f"{node.name}: {check.name}",
            message=f"{verb} at {node.name}: {what}",
            evidence=(*check.evidence, place),
            cause=Cause.AGENT if node.tool.name == agent.WAIT and check.cause == Cause.SITE else check.cause,
        )

    async def _act(self, node: Node) -> Output:
        if self.session.seconds_left <= 0 or self._bench.stop.is_set():
            raise ToolFailed("the drill was stopped before it")
        args = arguments.read(node.tool.arguments, node.args, self._fill)
        if film := self.film:
            await self.session.within(self._step_seconds, lambda: film.before(node, self._shown(node.narration)))
        return await self.session.call(node.tool, args, self._step_seconds)

    async def _hold(self, node: Node) -> None:
        await asyncio.sleep(max(0.0, min(node.hold_ms / 1000, self.session.seconds_left)))
        if self.session.seconds_left <= 0:
            raise ToolFailed("the drill's time is over")
        if self.film:
            await self.session.within(self._step_seconds, self.film.require_no_secret)

    async def _judge(self, each: Assert, output: Output) -> Check:
        """With `auto_wait`, the page gets that long to come round."""
        session, drill = self.session, self._drill
        expected = each.file or self._fill(each.expected, assertions.ASSERTIONS[each.type].language)
        update = command_for(drill.suite.root, "update-golden", str(drill.document.path.relative_to(drill.suite.root)))
        patient = drill.auto_wait and each.source == "snapshot" and each.type not in ("semantic", "golden")
        until = time.monotonic() + min(drill.auto_wait or 0, session.seconds_left) * bool(patient)
        while True:
            subject, seen = await session.within(
                self._step_seconds, lambda: assertions.look_at(each.source, output, session)
            )
            claim = assertions.Claim(each.type, expected, subject, each.threshold, each.volatile, update)
            check = await assertions.judge(claim, seen, session)
            if check.verdict.passed or time.monotonic() >= until:
                return check
            await asyncio.sleep(0.1)

    async def _save(self, node: Node, output: Output) -> None:
        for name, program in node.save.items():
            self._saved[name] = None
            given = (self._fill(program, "jq"), output.result, {"step": dict(output.details)})
            try:
                self._saved[name], why = await isolated(jq_filter.extract, *given, timeout=self._step_seconds)
            except Unfinished as error:
                why = str(error)
            if self._saved[name] is None:
                raise ToolFailed(f"the filter for {name} {why}", output.text)
