"""Having the agent save a script, and then running that script."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from test_agent.actions.action import OF_AN_AGENT, Needs
from test_agent.actions.agent import ask
from test_agent.actions.script import SAVED_SCRIPT, replay
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.lazy import Lazy
from test_agent.core.output import Output
from test_agent.core.results import CheckResult, first_failure
from test_agent.core.text import quoted

if TYPE_CHECKING:
    from test_agent.attempt.context import AttemptContext

_SECONDS = 900.0
_evaluate, _with_any_bot_wall = Lazy("assertions.evaluation:evaluate"), Lazy("actions.bot_wall:with_any_bot_wall")


@dataclass(frozen=True)
class Scrape:
    """The output is the script's result."""

    task: str
    assertions: tuple[AssertionSpec, ...]  # on the script's text, before it is run

    needs = Needs(lightpanda=True, agent=True, saved_script=True)
    sources = OF_AN_AGENT

    @property
    def definition(self) -> object:
        return self.task

    @asynccontextmanager
    async def perform(self, context: "AttemptContext") -> AsyncIterator[Outcome]:
        asked = await ask(self.task, context, context.timeout or _SECONDS, saves=True)
        checks, output = await self._run_saved_script(asked) if asked.output else ([], None)
        yield replace(
            asked,
            checks=[*asked.checks, *checks],
            output=output,
            doubts=context.request_log.doubts,
            explain=partial(_with_any_bot_wall, context),
        )

    async def _run_saved_script(self, asked: Outcome) -> tuple[list[CheckResult], Output | None]:
        assert asked.agent
        if (script := asked.agent.script) is None:
            return [CheckResult.failed("save", "saved no script", quoted(asked.agent.finished.stderr))], None
        asked.context.files[SAVED_SCRIPT] = script
        checks = [await _evaluate(spec, replace(asked, output=Output(script))) for spec in self.assertions]
        if first_failure(checks):
            return checks, None
        check, output = await replay(script, asked.context)
        return [*checks, check], output
