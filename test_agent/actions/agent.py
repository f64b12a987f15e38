"""Giving the agent a task in words."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from test_agent.actions.action import OF_AN_AGENT, Needs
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
    max_steps: int | None = None  # for an agent whose command takes it

    needs = Needs(agent=True)
    assertions = ()
    sources = OF_AN_AGENT

    @property
    def definition(self) -> object:
        return self.task, self.max_steps

    @asynccontextmanager
    async def perform(self, context: "AttemptContext") -> AsyncIterator[Outcome]:
        outcome = await ask(self.task, context, context.timeout or ANSWER_SECONDS, max_steps=self.max_steps)
        yield replace(outcome, subject="the answer", is_an_answer=True)


async def ask(
    task: str, context: "AttemptContext", timeout: float, *, saves: bool = False, max_steps: int | None = None
) -> Outcome:
    """An agent that did not finish leaves no output."""
    result = await context.run_agent(task, timeout, saves=saves, max_steps=max_steps)
    ended = await context.model_access.close(result)
    return Outcome(
        context=context,
        checks=ended.checks,
        output=Output(result.output.answer) if ended.finished else None,
        agent=result,
        task=task,
        requests=tuple(context.request_log.requests),
        cause=Cause.AGENT,
    )
