"""Holding a case's tokens to the ceiling."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from test_agent.core.results import Cause, CheckResult
from test_agent.core.spending import Tokens
from test_agent.core.text import count, quoted

UNMETERED = "unmetered"


class Usage(NamedTuple):
    """The agent's own figure."""

    tokens: int
    line: str  # as it reported it
    parts: Tokens | None = None  # which a price needs

    @classmethod
    def of(cls, agent: str, parts: Iterable[Tokens]) -> Self:
        whole = Tokens.sum(parts)
        return cls(whole.total, f"{agent} counted {count(whole.total, 'token')}", whole)


class MeteredUsage(NamedTuple):
    """The gateway's figure."""

    calls: int = 0
    tokens: int = 0  # as the provider reported them
    estimate: int = 0  # from the sizes, for the calls that came with no usage
    silent: int = 0  # of those, the ones that were answered in full


def tokens_used(own: Usage | None, metered: MeteredUsage, ceiling: int | None) -> int | None:
    """The larger figure, or None if neither covers every call. An estimate can fail a case, and never passes one."""
    gateway = metered.tokens + metered.estimate
    if ceiling is not None and gateway > ceiling:
        return max(gateway, own.tokens if own else 0)
    if own and own.tokens:
        return max(own.tokens, metered.tokens)
    return gateway if metered.tokens and not metered.silent else None


def within_ceiling(own: Usage | None, metered: MeteredUsage, ceiling: int | None) -> CheckResult:
    tokens = tokens_used(own, metered, ceiling)
    evidence = [quoted(own.line) if own and (own.tokens or not metered.calls) else ""]
    # Whether a stopped agent gets to print its own figure is a race, and must not change what a failure says.
    is_over = ceiling is not None and (tokens or 0) > ceiling
    if metered.calls and (is_over or not own or own.tokens != metered.tokens or metered.estimate):
        estimate = (
            f", and estimates {metered.estimate:,} more for calls that reported no usage" if metered.estimate else ""
        )
        evidence.append(
            f"The gateway counted {count(metered.tokens, 'token')} in {count(metered.calls, 'call')}{estimate}."
        )
    if ceiling is None:
        return CheckResult.passed("ceiling", *evidence, f"This case ran {UNMETERED}: no token ceiling was checked.")
    if tokens is None:
        if metered.silent:
            evidence.append("An OpenAI stream carries usage only if the agent sets stream_options.include_usage.")
        elif not own:
            evidence.append("The agent reported no token count, such as a $usage line on its standard error.")
        return CheckResult.failed("ceiling", "reported no usage, so the token ceiling can't be checked", *evidence)
    if is_over:
        advice = "If this is intended, raise MAX_TOKENS or case_tokens under [limits]."
        return CheckResult.failed(
            "ceiling",
            f"used {tokens:,} tokens, over the ceiling of {ceiling:,}",
            *evidence,
            advice,
            cause=Cause.CEILING,
        )
    return CheckResult.passed("ceiling", *evidence)
