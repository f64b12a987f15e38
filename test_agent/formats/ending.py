"""Judging how an agent's run ended, before its answer is looked at. docs/live.md gives the order."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from test_agent.agents.agent import AgentResult
from test_agent.agents.providers import refuses_the_key
from test_agent.core.process import ProcessResult
from test_agent.core.results import Cause, CheckResult, Verdict, first_failure
from test_agent.core.text import quoted
from test_agent.gateway.ceiling import Metered, tokens_used, within_ceiling

if TYPE_CHECKING:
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
    asked: AgentResult | None,
    line: "GatewaySession | None",
    ceiling: int | None,
    vision_model: "GatewaySession | None" = None,
) -> Termination:
    """Without `asked`, there is only the line to go by: the calls were our own, or we stopped the agent."""
    usage, metered = asked and asked.output.usage, line.metered if line else Metered()
    metered = Metered(*map(sum, zip(metered, vision_model.metered, strict=True))) if vision_model else metered
    tokens, within = tokens_used(usage, metered, ceiling), within_ceiling(usage, metered, ceiling)
    blown = tokens is not None and not within.verdict.passed
    failure = _failure(asked, line) or (vision_model.verdict if vision_model else None)
    if blown and line and metered.tokens + metered.estimate > (ceiling or 0):
        # That it then failed is our doing.
        return Termination(tokens, [within, *filter(None, [line.verdict])], finished=False)
    if failure:
        # A failed agent reports zeros. That says nothing new, whereas a blown ceiling outranks the failure.
        checks = [within, failure] if tokens or ceiling is None else [failure]
        refused = metered.calls and not metered.tokens + metered.estimate  # every call, so nothing was used
        return Termination(tokens or (0 if refused else None), checks, finished=False)
    final = line.final_checks() if line else []
    return Termination(
        tokens, [CheckResult.passed("agent"), *([within, *final] if blown else [*final, within])], finished=True
    )


def _failure(asked: AgentResult | None, line: "GatewaySession | None") -> CheckResult | None:
    if line and line.verdict:
        return line.verdict
    # The gateway knows what the provider said. Without it there is only the agent's word.
    if error := line.provider_error if line and line.exchanges else asked and asked.output.provider_error:
        cause = Cause.KEY if refuses_the_key(error) else Cause.PROVIDER
        return CheckResult.error("agent", _OUTAGE, quoted(error), cause=cause)
    if asked and (finished := asked.finished).trouble:
        hasty = finished.timed_out_after is not None and finished.timed_out_after < _RETRY_SECONDS
        hints = [_OUTAGE_HINT] if hasty and not line else []
        return CheckResult.failed("agent", str(finished.trouble), *printed(finished), *hints)
    return None


def patience(asked: AgentResult | None, timeout: float | None) -> float:
    """How long a call may have gone unanswered at the attempt's end before the provider is to blame."""
    if asked and asked.finished.timed_out_after is None:
        return _GAVE_UP_SECONDS
    limit = asked.finished.timed_out_after if asked else timeout
    return min(limit / 2, _STALL_SECONDS) if limit else _STALL_SECONDS


def explained(
    checks: list[CheckResult], line: "GatewaySession", patience: float, *, is_live: bool
) -> list[CheckResult]:
    """With what only the gateway saw: a stall, a failed side call, a stopped reply or a refused path."""
    from test_agent.gateway import diagnosis

    notes = [*diagnosis.stop_reasons(line.exchanges), *line.refused_paths]
    if stall := diagnosis.stall(line.exchanges, patience):
        notes.insert(0, f"The model had not answered the last call after {stall.seconds:.1f} s.")
    stalled = [CheckResult.error("agent", _STALL, *notes, cause=Cause.PROVIDER), *checks]
    if (failure := first_failure(checks)) is None:
        if is_live and stall and stall.cut_the_conversation:
            return stalled
        return [*checks, CheckResult.passed("gateway", *line.refused_paths)] if line.refused_paths else checks
    cause = failure.cause
    if failure.verdict == Verdict.FAIL and cause != Cause.CEILING and not line.verdict:
        if is_live and stall and stall.after_headers:
            return stalled
        if stall:  # before the headers, a dead provider looks like a slow model
            cause = Cause.PROVIDER
        elif is_live and (failed := diagnosis.last_failure(line.exchanges)):
            said = quoted(f"{failed.method} {failed.path}: {failed.outcome.error}")
            return [CheckResult.error("agent", _OUTAGE, said, *notes, cause=Cause.PROVIDER), *checks]
    noted = replace(failure, evidence=(*failure.evidence, *notes), cause=cause)
    return [noted if check is failure else check for check in checks]


def printed(finished: ProcessResult) -> tuple[str, str]:
    return quoted(finished.stdout), quoted(finished.stderr)
