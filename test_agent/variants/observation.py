"""What an attempt was seen to do, from which its variants are made and judged."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from test_agent.attempt.context import AttemptContext
from test_agent.core.output import Output
from test_agent.core.results import CaseResult
from test_agent.gateway.conversation import Call
from test_agent.matchers.json_answer import json_in
from test_agent.runner.execution import Execution
from test_agent.web.changes.handler import ChangedWeb
from test_agent.web.changes.source import PageSource, logged_source
from test_agent.web.changes.texts import texts_of
from test_agent.web.request_log import LoggedRequest


class FetchedText(NamedTuple):
    request: LoggedRequest
    source: PageSource


@dataclass(frozen=True, kw_only=True)
class Observation:
    output: Output | None = None
    printed: str = ""  # by an agent, even if it did not finish
    traffic: Sequence[LoggedRequest] = ()  # all that a change could have acted on
    unowned: Sequence[LoggedRequest] = ()  # came to the fixture server meanwhile, from a process that was not found
    calls: Sequence[Call] = ()  # of its model's tools
    model_inputs: Collection[str] = ()  # the texts that its model was sent
    model_statuses: Sequence[int | None] = ()
    was_changed_earlier: bool = False  # in a failed attempt before this one
    seconds: float = 0.0
    longest_step: float = 0.0  # the whole attempt, if it has no steps

    @classmethod
    def of(cls, execution: Execution, context: AttemptContext, changed: ChangedWeb | None, before: Self | None) -> Self:
        exchanges, outcome = context.model.exchanges if context.model else (), execution.outcome
        return cls(
            output=outcome.output if outcome else None,
            printed=outcome.agent.output.answer if outcome and outcome.agent else "",
            traffic=changed.traffic.requests if changed else (),
            unowned=context.request_log.unowned,
            calls=[call for each in exchanges for call in each.outcome.called],
            model_inputs={
                message.text for each in exchanges if each.conversation for message in each.conversation.messages
            },
            model_statuses=[each.final_status for each in exchanges],
            was_changed_earlier=bool(before and (before.was_changed or before.was_changed_earlier)),
        )

    def timed_by(self, result: CaseResult) -> Self:
        if not result.attempts:
            return self
        last = result.attempts[-1]
        longest = max((step.seconds for step in last.steps), default=0.0)
        return replace(self, seconds=last.seconds, longest_step=longest or last.seconds)

    @property
    def answer(self) -> str:
        return (self.output.text if self.output else self.printed).strip()

    @cached_property
    def result(self) -> Output | None:
        return as_a_result(self.output)

    @property
    def was_changed(self) -> bool:
        return any(each.is_changed for each in self.traffic)

    @cached_property
    def fetched(self) -> list[FetchedText]:
        """With scripts and styles."""
        return [FetchedText(each, source) for each in self.traffic if (source := logged_source(each))]

    @property
    def pages(self) -> list[FetchedText]:
        """Documents and data that loaded well."""
        return [each for each in self.fetched if not each.request.is_resource and (each.request.status or 0) < 300]

    @cached_property
    def texts(self) -> str:
        """All that was fetched, as it reads. No text runs from one piece into the next."""
        return "\n|\n".join(dict.fromkeys(text for each in self.fetched for text in texts_of(each.source)))


def as_a_result(output: Output | None) -> Output | None:
    """With its JSON as `data`. None for an answer that has none."""
    if output is None or output.data:
        return output
    with suppress(ValueError):
        return Output(output.text.replace("\r\n", "\n"), data=json_in(output.text))
    return None
