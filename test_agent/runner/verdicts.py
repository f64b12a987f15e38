"""How many attempts a case gets, and the verdict that they come to."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from test_agent.core.rates import PassRate
from test_agent.core.results import LIVE, Attempt, Cause, CheckResult, Reason, Verdict, rate_of, rounds_of
from test_agent.pass_rates.gate import needs_a_rerun, streak_limit, usable
from test_agent.runner.case import Case
from test_agent.runner.plan import Plan

_LIVE_PAUSE, _PAUSE = 5.0, 0.5


class CaseVerdict(NamedTuple):
    verdict: Verdict
    message: str = ""
    cause: Cause | None = None


class DueAttempt(NamedTuple):
    reason: Reason
    pause: float = 0.0

    @property
    def starts_a_round(self) -> bool:
        return not self.reason.follows_a_failure


def next_attempt(case: Case, attempts: Sequence[Attempt], plan: Plan) -> DueAttempt | None:
    """None if the case has had its last."""
    if not attempts:
        return DueAttempt(Reason.FIRST)
    last = attempts[-1]
    if plan.updating_goldens:
        # In a group, the second attempt waits for the next round.
        return DueAttempt(Reason.RETRY) if needs_confirming(case, attempts) and not case.states else None
    if last.fatal:
        return None
    if plan.repeat:
        return DueAttempt(Reason.REPEAT, last.retry_after) if len(attempts) < plan.repeat else None
    if not plan.rounds or case.id not in plan.rounds.cases:
        return _retry(case, attempts, plan)
    rounds, baseline = rounds_of(attempts), _baseline(case, plan)
    if baseline is None:  # it takes part for the sake of its group
        if last.decisive and _before_the_gate(attempts) == list(attempts):
            return _retry(case, attempts, plan)
    elif last.breach:
        return None
    elif last.verdict == Verdict.ERROR:
        return _retry(case, [each for each in rounds[-1] if each.verdict == Verdict.ERROR], plan)
    elif (limit := _streak_limit(baseline, plan)) and not any(each.verdict.passed for each in attempts):
        return DueAttempt(Reason.RERUN, last.retry_after) if needs_a_rerun(attempts, limit) else None
    return DueAttempt(Reason.ROUND, last.retry_after) if len(rounds) < plan.rounds.most else None


def _retry(case: Case, attempts: Sequence[Attempt], plan: Plan) -> DueAttempt | None:
    failure = attempts[-1].decisive
    retries = case.options.get("retries", 0) if plan.retries is None else plan.retries
    if failure is None or failure.cause == Cause.CEILING or len(attempts) > retries:
        return None
    pause = float(case.options.get("retry_pause", _LIVE_PAUSE if case.layer == LIVE else _PAUSE))
    return DueAttempt(Reason.RETRY, max(pause, attempts[-1].retry_after))


def _before_the_gate(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Those that the case would have made without one."""
    return list(takewhile(lambda each: each.reason not in (Reason.RERUN, Reason.ROUND), attempts))


def _baseline(case: Case, plan: Plan) -> PassRate | None:
    """Of a case that `--gate regression` judges by it."""
    return usable(plan.accepted.get(case.key), case.fingerprint) if plan.gate and plan.rounds else None


def _streak_limit(baseline: PassRate, plan: Plan) -> int | None:
    assert plan.gate
    return streak_limit(baseline, plan.gate.cases)


def needs_confirming(case: Case, attempts: Sequence[Attempt]) -> bool:
    """Whether its only attempt would change a golden. On a shared set-up, a second would meet what that one left."""
    failure = attempts[0].decisive if len(attempts) == 1 else None
    return bool(failure and failure.proposal and not case.set_up)


def _caveats(attempts: Sequence[Attempt]) -> list[str]:
    """What the checks of the last pass have to say all the same."""
    passed = next(attempt for attempt in reversed(attempts) if attempt.decisive is None)
    return list(dict.fromkeys(check.message for check in passed.checks if check.message))


def verdict_of(case: Case, attempts: Sequence[Attempt], plan: Plan, cut_by: CheckResult | None = None) -> CaseVerdict:
    """`cut_by` says why an attempt that was due was not made."""
    if not attempts:
        return _after_retries(attempts, cut_by)
    if (fatal := attempts[-1].fatal) and fatal.cause is Cause.PLUGIN:  # no pass rate excuses that
        return CaseVerdict(Verdict.ERROR, fatal.message, fatal.cause)
    if cut_by and plan.rounds:  # whatever it has shown so far, the rounds are not the ones that were planned
        return _cut_short(attempts, cut_by)
    if plan.repeat and plan.rounds and (fatal := attempts[-1].fatal) and rate_of(attempts).runs:
        return _cut_short(attempts, fatal)
    if plan.repeat:
        return _after_repeats(attempts, len(attempts) if plan.rounds else plan.repeat, plan.min_pass, cut_by)
    if _baseline(case, plan):
        return _under_the_gate(attempts)
    own = _before_the_gate(attempts)
    if later := [each.decisive for each in attempts[len(own) :] if each.decisive]:
        # It may not be made to run twice, and no change of the agent led to that.
        return CaseVerdict(Verdict.FLAKY, f"passed, but not when the gate repeated its group: it {later[-1].message}")
    return _after_retries(own, cut_by)


def _failures(attempts: Sequence[Attempt], verdict: Verdict) -> list[CheckResult]:
    return [check for attempt in attempts if (check := attempt.decisive) and check.verdict == verdict]


def _after_retries(attempts: Sequence[Attempt], cut_by: CheckResult | None) -> CaseVerdict:
    # An outage during a retry does not hide that the case was judged wrong before it.
    failures = _failures(attempts, Verdict.FAIL) or _failures(attempts, Verdict.ERROR)
    if rate_of(attempts).passed:
        words = ["passed after a failed attempt", *_caveats(attempts)] if failures else _caveats(attempts)
        return CaseVerdict(Verdict.FLAKY if failures else Verdict.PASS, ", ".join(words))
    deciding = failures[-1] if failures else cut_by
    assert deciding
    return CaseVerdict(deciding.verdict, deciding.message, deciding.cause)


def _after_repeats(
    attempts: Sequence[Attempt], planned: int, min_pass: int | None, cut_by: CheckResult | None
) -> CaseVerdict:
    fails, errors = _failures(attempts, Verdict.FAIL), [*_failures(attempts, Verdict.ERROR), *filter(None, [cut_by])]
    passes, needed = rate_of(attempts).passed, min_pass or planned
    rate, was_within_reach = f"passed {passes} of {planned} ({passes / planned:.0%})", planned - len(fails) >= needed
    if len(attempts) < planned and was_within_reach:
        last = (errors or fails)[-1]
        made = f"made only {len(attempts)} of {planned} attempts, of which {passes} passed"
        return CaseVerdict(Verdict.ERROR, f"{made}: it {last.message}", last.cause)
    if passes >= needed:
        return CaseVerdict(Verdict.PASS if passes == planned else Verdict.FLAKY, ", ".join([rate, *_caveats(attempts)]))
    deciding = errors[-1] if was_within_reach else fails[-1]
    return CaseVerdict(deciding.verdict, f"{rate}, short of {needed}: it {deciding.message}", deciding.cause)


def _under_the_gate(attempts: Sequence[Attempt]) -> CaseVerdict:
    last, rate = attempts[-1], rate_of(attempts)
    if breach := last.breach:
        return CaseVerdict(Verdict.FAIL, breach.message, breach.cause)
    if last.decisive and last.verdict == Verdict.ERROR and rate.runs:
        return _cut_short(attempts, last.decisive)
    if rate.runs < 2 or not rate.failed:
        return _after_retries(attempts, None)
    if rate.passed:
        return CaseVerdict(Verdict.FLAKY, ", ".join([f"passed {rate}", *_caveats(attempts)]))
    deciding = _failures(attempts, Verdict.FAIL)[-1]
    return CaseVerdict(Verdict.FAIL, f"passed {rate}: it {deciding.message}", deciding.cause)


def _cut_short(attempts: Sequence[Attempt], error: CheckResult) -> CaseVerdict:
    return CaseVerdict(Verdict.ERROR, f"passed {rate_of(attempts)}, and then {error.message}", error.cause)
