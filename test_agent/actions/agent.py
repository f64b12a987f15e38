"""Giving the agent a task in words."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from test_agent.actions.action import Needs
from test_agent.assertions.outcome import Outcome
from test_agent.core.output import Output
from test_agent.core.results import Cause

if TYPE_CHECKING:
    from test_agent.attempt.context import AttemptContext

ANSWER_SECONDS = 300.0


@dataclass(frozen=True)
class AskAgent:
    """The output is its answer."""

    task: str

    needs = Needs(agent=True)
    assertions = ()

    @asynccontextmanager
    async def perform(self, context: "AttemptContext") -> AsyncIterator[Outcome]:
        yield await ask(self.task, context, context.timeout or ANSWER_SECONDS)


async def ask(task: str, context: "AttemptContext", timeout: float, *, saves: bool = False) -> Outcome:
    """An agent that did not finish leaves no output."""
    result = await context.run_agent(task, timeout, saves=saves)
    ended = await context.model_access.close(result)
    output = Output(result.output.answer) if ended.finished else None
    return Outcome(context=context, checks=ended.checks, output=output, agent=result, cause=Cause.AGENT)
