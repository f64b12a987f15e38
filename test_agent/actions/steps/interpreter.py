"""Taking one step: calling its tool, judging its assertions, and saving its values."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from test_agent.actions.steps.node import Node
from test_agent.assertions.evaluation import evaluate
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.errors import SetupError
from test_agent.core.exact_json import map_strings
from test_agent.core.isolation import Unfinished, isolated
from test_agent.core.output import Output
from test_agent.core.registry import cause_of
from test_agent.core.results import Cause, CheckResult
from test_agent.core.text import quoted
from test_agent.matchers import jq_filter
from test_agent.tools import arguments
from test_agent.tools.errors import ToolFailed
from test_agent.tools.recheck import CHECK_RESULT
from test_agent.tools.session import ToolSession

_POLL_SECONDS = 0.5


class StepResult(NamedTuple):
    checks: list[tuple[CheckResult, AssertionSpec | None]]  # None stands for the tool itself
    output: Output | None = None  # None if the tool gave none
    said: str = ""  # by a tool that failed

    @property
    def failures(self) -> list[CheckResult]:
        return [check for check, _ in self.checks if not check.verdict.passed]


@dataclass(frozen=True)
class Interpreter:
    session: ToolSession
    continues_after: Callable[[CheckResult, AssertionSpec], bool] = lambda check, _: check.verdict.passed
    after_the_tool: Callable[[], Awaitable[None]] | None = None

    def call_of(self, node: Node) -> str:
        """As a report shows it."""
        args = map_strings(dict(node.args), self.session.shown)
        return f"{node.tool.name} {json.dumps(args, ensure_ascii=False) if args else ''}".strip()

    async def take(self, node: Node) -> StepResult:
        """With `poll`, again and again until it passes."""
        until = time.monotonic() + min(node.poll, self.session.seconds_left - _POLL_SECONDS)
        while (result := await self._once(node)).failures and time.monotonic() < until:
            if any(check.cause is Cause.PLUGIN for check in result.failures):  # a later pass would hide that
                break
            await asyncio.sleep(_POLL_SECONDS)
        return result

    async def _once(self, node: Node) -> StepResult:
        session, output, said = self.session, None, ""
        checks: list[tuple[CheckResult, AssertionSpec | None]] = []
        try:
            try:
                output = await node.tool.call(session, arguments.read(node.tool.arguments, node.args, session.fill))
            finally:
                session.last_output = output
            await self._finish_call(node, output)
            outcome = Outcome(context=session.context, session=session, output=output)
            for spec in node.assertions:
                checks.append((check := await evaluate(spec, outcome), spec))
                if not self.continues_after(check, spec):
                    return StepResult(checks, output)
            await self._save(node, output)
        except (ToolFailed, ValueError, OSError) as error:
            said = error.quoted if isinstance(error, ToolFailed) else ""
            checks.append((CheckResult.failed("step", str(error), quoted(said), cause=Cause.SITE), None))
        except SetupError as error:
            what = error.problems[0].shown(session.context.settings.root)
            checks.append((CheckResult.error("step", what, quoted(error.quoted), cause=cause_of(error)), None))
        return StepResult(checks, output, said)

    async def _finish_call(self, node: Node, output: Output) -> None:
        """A bad exit code or status fails the step, unless an assertion or a model is to judge it."""
        session = self.session
        is_judged = session.options.by_a_model or any(spec.is_about_the_code for spec in node.assertions)
        if output.trouble and not is_judged and node.tool.name != CHECK_RESULT:  # there, it has been judged
            raise ToolFailed(output.trouble, "" if node.tool.uses_browser else output.text)
        await asyncio.sleep(max(0.0, min(node.hold_ms / 1000, session.seconds_left)))
        if session.seconds_left <= 0:
            raise ToolFailed("the time limit was reached")
        if self.after_the_tool and not session.dialogs.open:
            await self.after_the_tool()

    async def _save(self, node: Node, output: Output) -> None:
        session, saved = self.session, self.session.saved
        if node.save and output.cut:
            raise ToolFailed(f"nothing is saved, since the output {output.cut.why}")
        for name, program in node.save.items():
            given = (session.fill(program, "jq"), output.result, {"step": dict(output.details)})
            try:
                saved[name], why = await isolated(jq_filter.extract, *given, timeout=session.options.step_seconds)
            except Unfinished as error:
                saved[name], why = None, str(error)
            if saved[name] is None:
                raise ToolFailed(f"the filter for {name} {why}", output.text)
