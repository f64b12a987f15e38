"""Whether run B is worse than run A, by the live cases that both have. See docs/explanation/statistics.md."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, partial
from typing import NamedTuple

from test_agent.core.rates import PassRate, pooled
from test_agent.core.results import LIVE, Attempt, CaseResult, Verdict, rate_of
from test_agent.core.runs import Run
from test_agent.core.text import clip, count
from test_agent.pass_rates.statistics import Pair, detectable_drop, p_better, p_of_any, p_worse

# The chances of wrongly saying "worse" add up to 2.5%, and so do those of "better".
_SUITE_LEVEL = 0.016
_EARLY_LEVEL = 0.001  # shared among the looks before the last round
_CASE_LEVEL = 0.008  # for any single case


class Direction(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    NOT_SHOWN = "no difference shown"


class CasePair(NamedTuple):
    a: CaseResult
    b: CaseResult
    rates: Pair

    @classmethod
    def of(cls, a: CaseResult, b: CaseResult) -> "CasePair":
        return cls(a, b, (rate_of(a.by_round), rate_of(b.by_round)))

    @property
    def change(self) -> float:
        return self.rates[1].share - self.rates[0].share

    @property
    def direction(self) -> Direction:
        """Of a case whose two rates differ."""
        return Direction.WORSE if self.change < 0 else Direction.BETTER

    @property
    def p(self) -> float:
        """One-sided, in the direction of its change."""
        return p_worse([self.rates]) if self.change < 0 else p_better([self.rates])


@dataclass(frozen=True, kw_only=True)
class RunComparison:
    names: tuple[str, str]
    runs: tuple[Run, Run]
    cases: Sequence[CasePair]  # with a result on each side
    unjudged: Sequence[CasePair]
    notes: Sequence[str]  # on what was left out, or is not alike

    @cached_property
    def p_worse(self) -> float:
        return p_worse(case.rates for case in self.cases)

    @cached_property
    def p_better(self) -> float:
        return p_better(case.rates for case in self.cases)

    @cached_property
    def differing(self) -> list[CasePair]:
        """The least likely by chance come first."""
        return sorted((case for case in self.cases if case.change), key=lambda case: (case.p, case.change))

    def is_clear(self, case: CasePair) -> bool:
        """Whether its own results show that it differs."""
        return bool(case.change) and case.p <= self._clear_up_to[case.direction]

    @cached_property
    def _clear_up_to(self) -> dict[Direction, float]:
        """The largest p that so many cases would hardly reach by chance."""
        bounds = {}
        for direction in (Direction.WORSE, Direction.BETTER):
            pairs = [case.rates if direction is Direction.WORSE else case.rates[::-1] for case in self.cases]
            seen = sorted({case.p for case in self.differing if case.direction is direction})
            unlikely = bisect_right(seen, _CASE_LEVEL, key=partial(p_of_any, pairs))
            bounds[direction] = seen[unlikely - 1] if unlikely else -1.0
        return bounds

    @property
    def is_shown_by_the_suite(self) -> bool:
        return min(self.p_worse, self.p_better) <= _SUITE_LEVEL

    @cached_property
    def difference(self) -> Direction:
        """Single cases decide where the suite does not, unless they point both ways."""
        if self.is_shown_by_the_suite:
            return Direction.WORSE if self.p_worse < self.p_better else Direction.BETTER
        ways = {case.direction for case in self.differing if self.is_clear(case)}
        return ways.pop() if len(ways) == 1 else Direction.NOT_SHOWN

    @cached_property
    def detectable_drop(self) -> float | None:
        return detectable_drop([case.rates for case in self.cases], _SUITE_LEVEL) if self.cases else None

    @property
    def rates(self) -> Pair:
        return pooled(case.rates[0] for case in self.cases), pooled(case.rates[1] for case in self.cases)

    def attempts(self, side: int) -> list[Attempt]:
        """The judged ones of side 0 or 1."""
        results = (case.b if side else case.a for case in self.cases)
        return [attempt for case in results for attempt in case.by_round]

    def errors(self, side: int) -> int:
        results = (case.b if side else case.a for case in (*self.cases, *self.unjudged))
        return sum(attempt.verdict == Verdict.ERROR for case in results for attempt in case.attempts)

    @property
    def gaps(self) -> list[str]:
        """Why its answer is not to be relied on."""
        gaps = [f"{name}: {gap}" for name, run in zip(self.names, self.runs, strict=True) for gap in run.gaps]
        for case in (*self.unjudged, *self.cases):
            for name, result in zip(self.names, (case.a, case.b), strict=True):
                why = (
                    failure.message
                    if (shown := result.representative) and (failure := shown.decisive)
                    else result.message
                )
                if not result.by_round:
                    gaps.append(f"{result.id} has no result for {name}: it {why or 'made no attempt'}")
                elif result.verdict == Verdict.ERROR and result.cause and result.cause.stays:
                    gaps.append(f"{result.id} was cut short for {name}: it {result.message}")
        return gaps or ([] if self.cases else ["the two runs have no live case in common"])

    @property
    def exit_code(self) -> int:
        return 2 if self.gaps else 1 if self.difference is Direction.WORSE else 0


def compare_runs(names: tuple[str, str], a: Run, b: Run) -> RunComparison:
    pairs, changed = _paired(a.cases, b.cases)
    return RunComparison(
        names=names,
        runs=(a, b),
        cases=[pair for pair in pairs if _is_judged(pair.rates)],
        unjudged=[pair for pair in pairs if not _is_judged(pair.rates)],
        notes=list(_notes(names, (a, b), pairs, changed)),
    )


def is_clear_early(a: Sequence[CaseResult], b: Sequence[CaseResult], most_rounds: int) -> bool:
    """Whether the rounds so far decide, with so small a p that looking after each adds little to the error rate."""
    rates = [pair.rates for pair in _paired(a, b)[0]]
    if not all(map(_is_judged, rates)):  # a later round may yet give that case a result
        return False
    return min(p_worse(rates), p_better(rates)) <= _EARLY_LEVEL / max(most_rounds - 1, 1)


def _is_judged(rates: Sequence[PassRate]) -> bool:
    return all(rate.runs for rate in rates)


def _paired(a: Sequence[CaseResult], b: Sequence[CaseResult]) -> tuple[list[CasePair], list[str]]:
    """The common live cases, and the ids of those that are not the same case on both sides."""
    by_key, by_id = {case.key: case for case in b}, {case.id: case for case in b}
    pairs, changed = [], []
    for one in (case for case in a if case.layer == LIVE):
        other = by_key.get(one.key)
        if other is None and (namesake := by_id.get(one.id)) and not (namesake.identity and one.identity):
            other = namesake  # an older report has no identities
        if other is None or other.layer != LIVE or (one.skips_itself and other.skips_itself):
            continue
        if one.fingerprint and other.fingerprint and one.fingerprint != other.fingerprint:
            changed.append(one.id)
        else:
            pairs.append(CasePair.of(one, other))
    return pairs, changed


def _notes(
    names: Sequence[str], runs: Sequence[Run], pairs: Sequence[CasePair], changed: Sequence[str]
) -> Iterator[str]:
    for name, run, common in zip(names, runs, ({p.a.id for p in pairs}, {p.b.id for p in pairs}), strict=True):
        ran = (case.id for case in run.cases if case.layer == LIVE and case.verdict != Verdict.SKIP)
        if own := [case_id for case_id in ran if case_id not in common and case_id not in changed]:
            yield f"Only the {count(len(pairs), 'common case')} count. Left out, as only in {name}: {_listed(own)}"
    if changed:
        yield f"Left out, as the task or the assertions differ between the runs: {_listed(changed)}"
    if all(run.judge for run in runs) and runs[0].judge != runs[1].judge:
        yield f"The runs had different judges: {runs[0].judge} and {runs[1].judge}."


def _listed(ids: Sequence[str]) -> str:
    return f"{count(len(ids), 'case')} ({clip(', '.join(ids), 300)})."
