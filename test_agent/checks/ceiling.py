"""Holding a case's tokens to the ceiling."""

from typing import NamedTuple

from test_agent.core.results import Check
from test_agent.core.text import quoted


class Usage(NamedTuple):
    tokens: int
    line: str  # as the agent reported it


def within_ceiling(usage: Usage | None, ceiling: int) -> Check:
    if usage is None or usage.tokens == 0:
        return Check.failed(
            "ceiling",
            "reported no usage, so the token ceiling can't be checked",
            quoted(usage.line) if usage else "Its standard error has no readable $usage line.",
        )
    if usage.tokens > ceiling:
        return Check.failed(
            "ceiling",
            f"used {usage.tokens:,} tokens, over the ceiling of {ceiling:,}",
            quoted(usage.line),
            "If this is intended, raise MAX_TOKENS or case_tokens under [limits].",
        )
    return Check.passed("ceiling", quoted(usage.line))
