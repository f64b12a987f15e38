"""What an attempt was seen to do, from which its variants are made and judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from test_agent.attempt.context import AttemptContext
from test_agent.core.output import Output
from test_agent.gateway.conversation import Call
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
    traffic: Sequence[LoggedRequest] = ()  # all that a change could have acted on
    strays: Sequence[LoggedRequest] = ()  # came to the fixture server meanwhile, from a process that was not found
    calls: Sequence[Call] = ()  # of its model's tools
    model_statuses: Sequence[int | None] = ()
    longest_step: float = 0.0  # seconds; of the whole attempt if it has no steps

    @classmethod
    def of(cls, execution: Execution, context: AttemptContext, changed: ChangedWeb | None) -> Self:
        exchanges = context.model.exchanges if context.model else ()
        return cls(
            output=execution.outcome.output if execution.outcome else None,
            traffic=changed.traffic.requests if changed else (),
            strays=context.request_log.unowned,
            calls=[call for each in exchanges for call in each.outcome.called],
            model_statuses=[each.final_status for each in exchanges],
        )

    @property
    def answer(self) -> str:
        return self.output.text.strip() if self.output else ""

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
