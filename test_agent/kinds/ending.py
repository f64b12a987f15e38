"""Judging how an agent's run ended, before its answer is looked at. docs/live.md gives the order."""

from typing import TYPE_CHECKING, NamedTuple

from test_agent.agents.agent import Asked
from test_agent.agents.providers import refuses_the_key
from test_agent.checks.ceiling import Metered, tokens_used, within_ceiling
from test_agent.core.process import Finished
from test_agent.core.results import Cause, Check
from test_agent.core.text import quoted

if TYPE_CHECKING:
    from test_agent.gateway.line import Line

_RETRY_SECONDS = 80
_OUTAGE_HINT = f"An agent may retry a failing provider in silence. Allow {_RETRY_SECONDS} s to rule out an outage."


class Ending(NamedTuple):
    tokens: int | None
    checks: list[Check]
    finished: bool  # so that its answer can be judged


def judge(asked: Asked | None, line: "Line | None", ceiling: int | None, eyes: "Line | None" = None) -> Ending:
    """Without `asked`, there is only the line to go by: the calls were our own, or we stopped the agent."""
    usage, metered = asked and asked.output.usage, line.metered if line else Metered()
    metered = Metered(*map(sum, zip(metered, eyes.metered, strict=True))) if eyes else metered
    tokens, within = tokens_used(usage, metered, ceiling), within_ceiling(usage, metered, ceiling)
    blown = tokens is not None and not within.verdict.passed
    failure = _failure(asked, line) or (eyes.verdict if eyes else None)
    if blown and line and metered.tokens + metered.estimate > (ceiling or 0):
        # That it then failed is our doing.
        return Ending(tokens, [within, *filter(None, [line.verdict])], finished=False)
    if failure:
        # A failed agent reports zeros. That says nothing new, whereas a blown ceiling outranks the failure.
        checks = [within, failure] if tokens or ceiling is None else [failure]
        refused = metered.calls and not metered.tokens + metered.estimate  # every call, so nothing was used
        return Ending(tokens or (0 if refused else None), checks, finished=False)
    final = line.final_checks() if line else []
    return Ending(tokens, [Check.passed("agent"), *([within, *final] if blown else [*final, within])], finished=True)


def _failure(asked: Asked | None, line: "Line | None") -> Check | None:
    if line and line.verdict:
        return line.verdict
    # The gateway knows what the provider said. Without it there is only the agent's word.
    if error := line.provider_error if line and line.exchanges else asked and asked.output.provider_error:
        cause = Cause.KEY if refuses_the_key(error) else Cause.PROVIDER
        return Check.error("agent", "could not be judged: the provider failed", quoted(error), cause=cause)
    if asked and (finished := asked.finished).trouble:
        hasty = finished.timed_out_after is not None and finished.timed_out_after < _RETRY_SECONDS
        hints = line.hints if line else [_OUTAGE_HINT] * hasty
        stalled = line and finished.timed_out_after and line.unanswered_for > finished.timed_out_after / 2
        cause = Cause.PROVIDER if stalled else Cause.AGENT
        return Check.failed("agent", str(finished.trouble), *printed(finished), *hints, cause=cause)
    return None


def printed(finished: Finished) -> tuple[str, str]:
    return quoted(finished.stdout), quoted(finished.stderr)
