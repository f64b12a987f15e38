"""The gate: whether a night's live cases did worse than chance explains. docs/explanation/statistics.md has the steps.

It is judged from a run's results alone, so that merged shards get the verdict of one machine.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from math import ceil
from typing import NamedTuple

from test_agent.core.rates import AcceptedRate, PassRate, pooled
from test_agent.core.results import LIVE, Attempt, CaseResult, Verdict, rate_of
from test_agent.core.runs import REGRESSION, Gate, Run
from test_agent.core.text import count, p_value
from test_agent.pass_rates.statistics import Pair, p_better, p_worse, significant_streak

MOST_ROUNDS = 3
LEAST_BASELINE = 5  # results of a case
_LONGEST_STREAK = 12
_CASE_LEVEL = 0.05  # shared among the cases
_FAILS_AT, _PASSES_ABOVE = 0.01, 0.2  # the suite's p
_IMPROVED_AT = 0.1  # only for a hint
_UNJUDGED = (Verdict.ERROR, Verdict.SKIP)


class Finding(NamedTuple):
    """What keeps the gate from passing."""

    verdict: Verdict
    text: str


class SuiteTest(NamedTuple):
    verdict: Verdict | None  # None: it takes another round
    rounds: int
    p: float
    pairs: Sequence[Pair]


def usable(accepted: AcceptedRate | None, fingerprint: str | None) -> PassRate | None:
    """The baseline, if the gate can judge the case by it."""
    is_usable = accepted and accepted.fingerprint == fingerprint and accepted.runs >= LEAST_BASELINE
    return accepted.rate if accepted and is_usable else None


def streak_limit(baseline: PassRate, cases: int) -> int | None:
    """The failures in a row that fail the gate. None: the case is too flaky to judge alone."""
    return significant_streak(baseline, _CASE_LEVEL / max(cases, 1), _LONGEST_STREAK)


def streak(attempts: Sequence[Attempt]) -> int:
    """The failures before its first pass."""
    judged = [attempt.verdict for attempt in attempts if attempt.verdict != Verdict.ERROR]
    return judged.index(Verdict.PASS) if Verdict.PASS in judged else len(judged)


def needs_a_rerun(attempts: Sequence[Attempt], limit: int | None) -> bool:
    has_passed = any(attempt.verdict.passed for attempt in attempts)
    return limit is not None and not has_passed and streak(attempts) < limit


def needs_another_round(cases: Sequence[CaseResult], gate: Gate) -> bool:
    """A gate that a single case has failed spends no more."""
    live = _live(cases)
    return not any(_findings(live, gate)) and _suite_test(live).verdict is None


def judged(run: Run) -> Run:
    """With the verdict of its gate, if it has one."""
    if (gate := run.gate) is None:
        return run
    live = _live(run.cases)
    findings = list(_findings(live, gate))
    gate, figures = _by_baseline(live, gate, run) if gate.rule == REGRESSION else _by_share(live, gate, run)
    if not gate.verdict.passed:
        what = "too few runs passed" if gate.verdict == Verdict.FAIL else "it takes a round that was not run"
        findings.append(Finding(gate.verdict, f"{what} ({figures})"))
    if run.gaps:
        findings.append(Finding(Verdict.ERROR, f"the run is incomplete: {run.gaps[0]}"))
    if not live and not run.shard:
        findings.append(Finding(Verdict.ERROR, "no live case ran"))
    if findings:
        first, *others = sorted(findings, key=lambda finding: finding.verdict.rank)
        how = "because" if first.verdict == Verdict.FAIL else "as it could not be judged:"
        also = [f"The gate also found that {finding.text}." for finding in others]
        if gate.verdict.passed and live and not run.shard:
            also.append(f"In all, {figures}.")
        gate = gate._replace(verdict=first.verdict, summary=f"failed {how} {first.text}", notes=(*also, *gate.notes))
    else:
        gate = gate._replace(summary=f"passed {'on this shard ' if run.shard else ''}({figures})")
    if failed := sum(case.verdict.failed and case.layer != LIVE for case in run.cases):
        gate = gate._replace(notes=(*gate.notes, f"{count(failed, 'deterministic case')} failed, so the run is red."))
    return replace(run, gate=gate)


def _live(cases: Sequence[CaseResult]) -> list[CaseResult]:
    return [case for case in cases if case.layer == LIVE and not case.skips_itself]


def _baseline_of(case: CaseResult) -> PassRate | None:
    return usable(case.accepted, case.fingerprint)


def _findings(live: Sequence[CaseResult], gate: Gate) -> Iterator[Finding]:
    return filter(None, (_finding(case, gate) for case in live))


def _finding(case: CaseResult, gate: Gate) -> Finding | None:
    if breach := next(filter(None, (attempt.breach for attempt in case.attempts)), None):
        return Finding(Verdict.FAIL, f"{case.id} {breach.message}")
    if case.verdict in _UNJUDGED:
        return Finding(Verdict.ERROR, f"{case.id} is {case.verdict}")
    if gate.rule != REGRESSION:
        return None
    if (baseline := _baseline_of(case)) is None:
        return Finding(Verdict.FAIL, f"{case.id} failed, and {_why_unusable(case)}") if case.verdict.failed else None
    limit = streak_limit(baseline, gate.cases)
    if limit and streak(case.attempts) >= limit:
        return Finding(Verdict.FAIL, f"{case.id} failed {limit} of {limit} runs in a row; {_passed(baseline)}")
    if needs_a_rerun(case.attempts, limit):
        return Finding(Verdict.ERROR, f"{case.id} failed, and was not rerun as --gate regression does it")
    return None


def _why_unusable(case: CaseResult) -> str:
    if case.accepted is None:
        return "it has no baseline"
    if case.fingerprint is None:
        return "this run of an earlier release does not say whether it has changed"
    if case.accepted.fingerprint != case.fingerprint:
        return "its task or assertions have changed since its baseline"
    return f"its baseline has only {count(case.accepted.runs, 'result')}, of the {LEAST_BASELINE} that it takes"


def _passed(baseline: PassRate) -> str:
    return f"in its baseline it passed {baseline}"


def _suite_test(live: Sequence[CaseResult]) -> SuiteTest:
    """It looks after each round, and at no round that one machine would not have run."""
    rows = [(baseline, case.by_round) for case in live if (baseline := _baseline_of(case))]
    rounds = 1
    while True:
        pairs = [(baseline, rate_of(results[:rounds])) for baseline, results in rows]
        if (p := p_worse(pairs)) <= _FAILS_AT:
            return SuiteTest(Verdict.FAIL, rounds, p, pairs)
        if p > _PASSES_ABOVE or rounds == MOST_ROUNDS:
            return SuiteTest(Verdict.PASS, rounds, p, pairs)
        if any(len(results) <= rounds for _, results in rows):
            return SuiteTest(None, rounds, p, pairs)
        rounds += 1


def _by_baseline(live: Sequence[CaseResult], gate: Gate, run: Run) -> tuple[Gate, str]:
    """What the suite's test says, and its figures."""
    tolerated = (case.id for case in live if case.verdict == Verdict.FAIL and not _finding(case, gate))
    gate = gate._replace(notes=tuple(_notes(live, gate)), tolerated=tuple(tolerated), verdict=Verdict.PASS)
    if run.shard:
        return gate, "no case fails it alone; `report --gate` judges the suite"
    test = _suite_test(live)
    before, now = (pooled(pair[side] for pair in test.pairs) for side in (0, 1))
    if not now.runs:
        return gate, "no case has both a result and a baseline that the gate can use"
    gate = gate._replace(rounds=test.rounds, p=test.p)
    figures = (
        f"{now} runs passed in {count(test.rounds, 'round')}: "
        f"{now.share:.0%}, against {before.share:.0%} in the baseline; {p_value(test.p)}"
    )
    # After a case's own failure or error, no further round is due.
    undecided = Verdict.PASS if any(_findings(live, gate)) else Verdict.ERROR
    return gate._replace(verdict=test.verdict or undecided), figures


def _notes(live: Sequence[CaseResult], gate: Gate) -> Iterator[str]:
    for case in live:
        if (baseline := _baseline_of(case)) is None:
            if not _finding(case, gate):
                yield f"Any failure of {case.id} is red, since {_why_unusable(case)}."
        elif streak(case.attempts) and streak_limit(baseline, gate.cases) is None:
            yield f"{case.id} is too flaky to judge alone; {_passed(baseline)}."
        elif lately := _improvement(case, baseline):
            yield f"{case.id} has improved: it passed {lately} since its baseline of {baseline}. `accept` keeps that."


def _improvement(case: CaseResult, baseline: PassRate) -> PassRate | None:
    assert case.accepted
    since = (past.rate for past in case.pass_rates if past.started > case.accepted.until)
    lately = pooled([*since, rate_of(case.by_round)])
    if not case.verdict.passed or not lately.passed:
        return None
    return lately if not baseline.passed or p_better([(baseline, lately)]) <= _IMPROVED_AT else None


def _by_share(live: Sequence[CaseResult], gate: Gate, run: Run) -> tuple[Gate, str]:
    passed = PassRate(sum(case.verdict.passed for case in live), len(live))
    needed = ceil(Decimal(gate.rule.removesuffix("%")) * len(live) / 100)
    figures = f"{passed} live cases passed, and {gate.rule} takes {needed}"
    if run.shard:
        needed, figures = 0, f"{passed} live cases passed; `report --gate` judges the suite"
    unjudged = sum(case.verdict in _UNJUDGED for case in live)
    verdict = Verdict.FAIL if passed.passed + unjudged < needed else Verdict.PASS
    tolerated = (
        case.id for case in live if verdict.passed and case.verdict == Verdict.FAIL and not _finding(case, gate)
    )
    return gate._replace(verdict=verdict, notes=(), tolerated=tuple(tolerated)), figures
