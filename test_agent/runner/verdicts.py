"""How many attempts a case gets, and the verdict that they come to."""

from collections.abc import Sequence
from typing import NamedTuple

from test_agent.core.results import Attempt, Cause, CheckResult, Verdict
from test_agent.runner.case import LIVE, Case
from test_agent.runner.plan import Plan

_LIVE_PAUSE, _PAUSE = 5.0, 0.5


class CaseVerdict(NamedTuple):
    verdict: Verdict
    message: str = ""
    cause: Cause | None = None


def pause_before_another(case: Case, attempts: Sequence[Attempt], plan: Plan) -> float | None:
    """None if the case has had its last attempt."""
    failure = attempts[-1].decisive
    if plan.updating_goldens:
        # In a group, the second attempt waits for the next round.
        return 0.0 if needs_confirming(case, attempts) and not case.states else None
    if failure and failure.cause and failure.cause.stays:
        return None
    if plan.repeat:
        return attempts[-1].retry_after if len(attempts) < plan.repeat else None
    retries = case.options.get("retries", 0) if plan.retries is None else plan.retries
    if failure is None or failure.cause == Cause.CEILING or len(attempts) > retries:
        return None
    pause = float(case.options.get("retry_pause", _LIVE_PAUSE if case.layer == LIVE else _PAUSE))
    return max(pause, attempts[-1].retry_after)


def needs_confirming(case: Case, attempts: Sequence[Attempt]) -> bool:
    """Whether its only attempt would change a golden. On a shared set-up, a second would meet what that one left."""
    failure = attempts[0].decisive if len(attempts) == 1 else None
    return bool(failure and failure.proposal and not case.set_up)


def _caveats(attempts: Sequence[Attempt]) -> list[str]:
    """What the checks of the last pass have to say all the same."""
    passed = next(attempt for attempt in reversed(attempts) if attempt.decisive is None)
    return list(dict.fromkeys(check.message for check in passed.checks if check.message))


def verdict_of(attempts: Sequence[Attempt], plan: Plan, cut_by: CheckResult | None) -> CaseVerdict:
    """`cut_by` says why an attempt that was due was not made."""
    failures = [check for attempt in attempts if (check := attempt.decisive)]
    # An outage during a retry does not hide that the case was judged wrong before it.
    fails = [check for check in failures if check.verdict == Verdict.FAIL]
    errors = [*(check for check in failures if check.verdict == Verdict.ERROR), *filter(None, [cut_by])]
    passes = len(attempts) - len(failures)
    if plan.repeat and attempts:
        rate = f"passed {passes} of {plan.repeat} ({passes / plan.repeat:.0%})"
        needed = plan.min_pass or plan.repeat
        if len(attempts) < plan.repeat and plan.repeat - len(fails) >= needed:
            last = errors[-1] if errors else failures[-1]
            made = f"made only {len(attempts)} of {plan.repeat} attempts, of which {passes} passed"
            return CaseVerdict(Verdict.ERROR, f"{made}: it {last.message}", last.cause)
        if passes >= needed:
            return CaseVerdict(
                Verdict.PASS if passes == plan.repeat else Verdict.FLAKY, ", ".join([rate, *_caveats(attempts)])
            )
        deciding = errors[-1] if plan.repeat - len(fails) >= needed else fails[-1]
        return CaseVerdict(deciding.verdict, f"{rate}, short of {needed}: it {deciding.message}", deciding.cause)
    if passes:
        words = ["passed after a failed attempt", *_caveats(attempts)] if failures else _caveats(attempts)
        return CaseVerdict(Verdict.FLAKY if failures else Verdict.PASS, ", ".join(words))
    deciding = fails[-1] if fails else failures[-1] if failures else errors[-1]
    return CaseVerdict(deciding.verdict, deciding.message, deciding.cause)
