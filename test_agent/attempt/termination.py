"""Judging how an agent's run ended, before its answer is looked at. docs/reference/live.md gives the order."""

from dataclasses import replace
from typing import NamedTuple

from test_agent.agents.agent import AgentResult
from test_agent.agents.providers import refuses_the_key
from test_agent.core.results import Cause, CheckResult, Verdict, first_failure
from test_agent.core.text import quoted
from test_agent.gateway import diagnosis
from test_agent.gateway.ceiling import MeteredUsage, tokens_used, within_ceiling
from test_agent.gateway.session import GatewaySession

_OUTAGE = "could not be judged: the provider failed"
_STALL = "could not be judged: the provider stalled"
_RETRY_SECONDS = 80
_OUTAGE_HINT = f"An agent may retry a failing provider in silence. Allow {_RETRY_SECONDS} s to rule out an outage."
# The seconds of silence that make a stall: for an agent that gave up by itself, and at most for one that we stopped.
_GAVE_UP_SECONDS, _STALL_SECONDS = 1.0, 60.0


class Termination(NamedTuple):
    tokens: int | None
    checks: list[CheckResult]
    finished: bool  # so that its answer can be judged


def judge(
    agent: AgentResult | None, session: GatewaySession | None, ceiling: int | None, vision: GatewaySession | None = None
) -> Termination:
    """Without `agent`, there is only the gateway to go by: the calls were our own, or we stopped the agent."""
    usage, metered = agent and agent.output.usage, session.usage if session else MeteredUsage()
    metered = MeteredUsage(*map(sum, zip(metered, vision.usage, strict=True))) if vision else metered
    tokens, within = tokens_used(usage, metered, ceiling), within_ceiling(usage, metered, ceiling)
    exceeded = tokens is not None and not within.verdict.passed
    failure = _failure(agent, session) or (vision.stop_reason if vision else None)
    if exceeded and session and metered.tokens + metered.estimate > (ceiling or 0):
        # That it then failed is our doing.
        return Termination(tokens, [within, *filter(None, [session.stop_reason])], finished=False)
    if failure:
        # A failed agent reports zeros. That says nothing new, whereas a blown ceiling outranks the failure.
        checks = [within, failure] if tokens or ceiling is None else [failure]
        refused = metered.calls and not metered.tokens + metered.estimate  # every call, so nothing was used
        return Termination(tokens or (0 if refused else None), checks, finished=False)
    final = session.final_checks() if session else []
    return Termination(
        tokens, [CheckResult.passed("agent"), *([within, *final] if exceeded else [*final, within])], finished=True
    )


def merged(checks: list[CheckResult], ended: Termination) -> list[CheckResult]:
    """A ceiling or an outage comes before the attempt's own checks, since it explains them."""
    if not ended.finished or any(check.cause == Cause.CEILING for check in ended.checks):
        return [*ended.checks, *checks]
    return checks if first_failure(checks) else [*checks, *ended.checks]


def _failure(agent: AgentResult | None, session: GatewaySession | None) -> CheckResult | None:
    if session and session.stop_reason:
        return session.stop_reason
    # The gateway knows what the provider said. Without it there is only the agent's word.
    if error := session.provider_error if session and session.exchanges else agent and agent.output.provider_error:
        cause = Cause.KEY if refuses_the_key(error) else Cause.PROVIDER
        return CheckResult.error("agent", _OUTAGE, quoted(error), cause=cause)
    if agent and (finished := agent.finished).trouble:
        is_short = finished.timed_out_after is not None and finished.timed_out_after < _RETRY_SECONDS
        hints = [_OUTAGE_HINT] if is_short and not session else []
        return CheckResult.failed(
            "agent", str(finished.trouble), quoted(finished.stdout), quoted(finished.stderr), *hints
        )
    return None


def patience(agent: AgentResult | None, timeout: float | None) -> float:
    """How long a call may have gone unanswered at the attempt's end before the provider is to blame."""
    if agent and agent.finished.timed_out_after is None:
        return _GAVE_UP_SECONDS
    limit = agent.finished.timed_out_after if agent else timeout
    return min(limit / 2, _STALL_SECONDS) if limit else _STALL_SECONDS


def explained(
    checks: list[CheckResult], session: GatewaySession, patience: float, *, is_live: bool
) -> list[CheckResult]:
    """With what only the gateway saw: a stall, a failed side call, a stopped reply or a refused path."""
    notes = [*diagnosis.stop_reasons(session.exchanges), *session.refused_paths]
    if stall := diagnosis.stall(session.exchanges, patience):
        notes.insert(0, f"The model had not answered the last call after {stall.seconds:.1f} s.")
    stalled = [CheckResult.error("agent", _STALL, *notes, cause=Cause.PROVIDER), *checks]
    if (failure := first_failure(checks)) is None:
        if is_live and stall and stall.cut_the_conversation:
            return stalled
        return [*checks, CheckResult.passed("gateway", *session.refused_paths)] if session.refused_paths else checks
    cause = failure.cause
    if failure.verdict == Verdict.FAIL and cause != Cause.CEILING and not session.stop_reason:
        if is_live and stall and stall.after_headers:
            return stalled
        if stall:  # before the headers, a dead provider looks like a slow model
            cause = Cause.PROVIDER
        elif is_live and (failed := diagnosis.last_failure(session.exchanges)):
            said = quoted(f"{failed.method} {failed.path}: {failed.outcome.error}")
            return [CheckResult.error("agent", _OUTAGE, said, *notes, cause=Cause.PROVIDER), *checks]
    noted = replace(failure, evidence=(*failure.evidence, *notes), cause=cause)
    return [noted if check is failure else check for check in checks]
