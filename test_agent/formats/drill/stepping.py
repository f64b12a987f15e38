"""Taking one node: its tool, its assertions and what it saves. A scenario's model makes its calls this way too."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from test_agent.core.errors import SetupError
from test_agent.core.exact_json import map_strings
from test_agent.core.interpolation import Values
from test_agent.core.isolation import Unfinished, isolated
from test_agent.core.output import Output
from test_agent.core.results import Cause, CheckResult
from test_agent.core.text import quoted
from test_agent.formats.drill.nodes import Assert, Node
from test_agent.matchers import jq_filter
from test_agent.tools import arguments, assertions
from test_agent.tools.claim import Claim
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import ToolFailed

_POLL_SECONDS = 0.5


@dataclass
class StepResult:
    output: Output | None = None  # None if the tool gave none
    said: str = ""  # by a tool that failed
    outcomes: list[tuple[CheckResult, Assert | None]] = field(default_factory=list)  # None stands for the tool itself

    @property
    def failures(self) -> list[CheckResult]:
        return [check for check, _ in self.outcomes if not check.verdict.passed]


async def _nothing() -> None:
    pass


@dataclass
class Stepper:
    session: ToolSession
    values: Values  # with the session's saved ones
    step_seconds: float
    update: str = ""  # the command that accepts a new golden
    goes_on: Callable[[CheckResult, Assert], bool] = lambda check, _: check.verdict.passed
    after_the_tool: Callable[[], Awaitable[None]] = _nothing

    def fill(self, text: str, language: str = "text") -> str:
        if (filled := self.values.fill(text, language)) is None:
            raise ValueError("needs a value that an earlier step failed to save")
        return filled

    def shown(self, text: str) -> str:
        with suppress(ValueError, SetupError):
            return self.session.host.secrets.redact(self.values.fill(text) or text)
        return text

    def call_of(self, node: Node) -> str:
        args = map_strings(dict(node.args), self.shown)
        return f"{node.tool.name} {json.dumps(args, ensure_ascii=False) if args else ''}".strip()

    async def take(self, node: Node) -> StepResult:
        """With `poll`, again and again until it passes."""
        until = time.monotonic() + min(node.poll, self.session.seconds_left - _POLL_SECONDS)
        while (taken := await self._once(node)).failures and time.monotonic() < until:
            await asyncio.sleep(_POLL_SECONDS)
        return taken

    async def _once(self, node: Node) -> StepResult:
        taken, session = StepResult(), self.session
        try:
            args = arguments.read(node.tool.arguments, node.args, self.fill)
            taken.output = output = await session.call(node.tool, args, self.step_seconds)
            if not session.of_a_model and output.trouble and not any(each.is_about_the_code for each in node.asserts):
                raise ToolFailed(output.trouble, "" if node.tool.uses_browser else output.text)
            await asyncio.sleep(max(0.0, min(node.hold_ms / 1000, session.seconds_left)))
            if session.seconds_left <= 0:
                raise ToolFailed("the time is over")
            await self.after_the_tool()
            for each in node.asserts:
                taken.outcomes.append((check := await self.judge(each, output), each))
                if not self.goes_on(check, each):
                    return taken
            await self._save(node, output)
        except (ToolFailed, ValueError, OSError) as error:
            taken.said = error.quoted if isinstance(error, ToolFailed) else ""
            taken.outcomes.append((CheckResult.failed("step", str(error), quoted(taken.said), cause=Cause.SITE), None))
        except SetupError as error:
            what = error.problems[0].shown(session.host.settings.root)
            taken.outcomes.append((CheckResult.error("step", what, quoted(error.quoted)), None))
        return taken

    async def judge(self, each: Assert, output: Output, *, at_a_glance: bool = False) -> CheckResult:
        """With `auto_wait`, the page gets that long to come round. At a glance, nothing is awaited or requested."""
        session, assertion = self.session, assertions.ASSERTIONS[each.type]
        expected = each.file or self.fill(each.expected, assertion.language)
        ends_a_line = each.ends_a_line
        if assertion.language == "text" and each.expected.endswith("}") and expected.endswith(("\r", "\n")):
            expected, ends_a_line = expected.rstrip("\r\n"), True  # the value is from a YAML block or a file
        request = each.request and self.fill(each.request, "url")
        patient = each.source in ("snapshot", "page") and each.type not in ("semantic", "golden") and not at_a_glance
        until = time.monotonic() + min(session.element_seconds or 0, session.seconds_left) * patient

        async def look() -> CheckResult:
            subject, seen = await assertions.look_at(each.source, output, session)
            if each.is_about_the_code:
                if output.code is None:  # to jq, null is less than any number
                    raise ToolFailed(assertions.NO_CODE)
                seen = seen._replace(details={**seen.details, "exit_code": output.code, "status_code": output.code})
            claim = Claim(each.type, expected, subject, each.threshold, each.volatile, self.update, request)
            claim = claim._replace(may_ask=not at_a_glance, ends_a_line=ends_a_line)
            return await assertions.judge(claim, seen, session)

        while True:
            seconds = min(self.step_seconds, session.seconds_left)
            check: CheckResult = await session.within(seconds, look, open_ended=assertion.asks_a_model)
            if check.verdict.passed or time.monotonic() >= until:
                return check
            await asyncio.sleep(0.1)

    async def _save(self, node: Node, output: Output) -> None:
        saved = self.session.saved
        if node.save and output.cut:
            raise ToolFailed(f"nothing is saved, since the output {output.cut.why}")
        for name, program in node.save.items():
            given = (self.fill(program, "jq"), output.result, {"step": dict(output.details)})
            try:
                saved[name], why = await isolated(jq_filter.extract, *given, timeout=self.step_seconds)
            except Unfinished as error:
                saved[name], why = None, str(error)
            if saved[name] is None:
                raise ToolFailed(f"the filter for {name} {why}", output.text)
