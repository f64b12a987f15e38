"""The words and figures that every report of a comparison shares."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from test_agent.core.rates import PassRate
from test_agent.core.results import Attempt
from test_agent.core.spending import dollars, total
from test_agent.core.text import count, p_value
from test_agent.pass_rates.comparison import CasePair, Direction, RunComparison
from test_agent.pass_rates.statistics import pass_hat_k, wilson

_UNKNOWN = "unknown"


class Measure(NamedTuple):
    name: str
    sides: tuple[str, ...]


def conclusion(comparison: RunComparison) -> str:
    """What follows `COMPARISON:`."""
    (a, b), (rate_a, rate_b), difference = comparison.names, comparison.rates, comparison.difference
    if not comparison.cases:
        return f"{difference} as no case has a result on both sides"
    rates = f"{b} passed {rate_b.share:.0%} of its runs, and {a} {rate_a.share:.0%}"
    incomplete = "; but the comparison is incomplete" if comparison.gaps else ""
    if difference is Direction.NOT_SHOWN:
        return f"{difference} ({rates}); {_sensitivity(comparison)}{incomplete}"
    if comparison.is_shown_by_the_suite:
        return f"{difference} ({rates}; {p_value(min(comparison.p_worse, comparison.p_better))}){incomplete}"
    first, *others = filter(comparison.is_clear, comparison.differing)
    more = f" and {count(len(others), 'other case')}" if others else ""
    return f"{difference} on {first.a.id} ({p_value(first.p)}){more}; in all, {rates}{incomplete}"


def _sensitivity(comparison: RunComparison) -> str:
    if drop := comparison.detectable_drop:
        return f"this many runs would likely have caught a drop of {count(round(100 * drop), 'point')} or more"
    return "with so few runs, even a drop to 0% might not have been caught"


def advice(comparison: RunComparison) -> str:
    """Which to choose, in a few words."""
    a, b = comparison.names
    if comparison.gaps:
        return "These runs can't tell: the comparison is incomplete"
    if comparison.difference is Direction.NOT_SHOWN:
        return f"These runs can't tell {a} and {b} apart"
    return f"Choose {a}: {b} is worse" if comparison.difference is Direction.WORSE else f"Choose {b}: it beats {a}"


def interval(rate: PassRate) -> str:
    return "{:.0%} to {:.0%}".format(*wilson(rate))


def measures(comparison: RunComparison) -> list[Measure]:
    """Of the cases that have a result on both sides."""

    def row(name: str, of_side: Callable[[int], str]) -> Measure:
        return Measure(name, (of_side(0), of_side(1)))

    def amounts(name: str, of_attempt: Callable[[Attempt], float | None], shown: Callable[[float], str]) -> Measure:
        return row(name, lambda side: _amounts(list(map(of_attempt, attempts[side])), rates[side], shown))

    errors = row("ERROR, left out", lambda side: f"{comparison.errors(side):,}")
    if not comparison.cases:
        return [errors]
    rates, attempts = comparison.rates, (comparison.attempts(0), comparison.attempts(1))
    k = min(rate.runs for case in comparison.cases for rate in case.rates)
    return [
        row("Pass rate", lambda side: f"{rates[side].share:.0%} ({rates[side]})"),
        row("95% interval", lambda side: interval(rates[side])),
        row(f"pass^{k}", lambda side: f"{pass_hat_k([case.rates[side] for case in comparison.cases], k):.0%}"),
        amounts("Tokens", lambda attempt: attempt.tokens, "{:,.0f}".format),
        amounts("Turns", _turns, "{:,.1f}".format),
        amounts("Time", lambda attempt: attempt.seconds, "{:,.1f} s".format),
        amounts("Cost", lambda attempt: attempt.spent.known_usd, dollars),
        errors,
    ]


def _turns(attempt: Attempt) -> int | None:
    """Without the gateway they are not seen."""
    return attempt.talk.turns if attempt.talk else 0 if attempt.tokens == 0 else None


def _amounts(amounts: Sequence[float | None], rate: PassRate, shown: Callable[[float], str]) -> str:
    """A pass also pays for the runs that failed."""
    if None in amounts:
        return _UNKNOWN
    whole = sum(filter(None, amounts))
    return f"{shown(whole / rate.runs)} a run" + (f", {shown(whole / rate.passed)} a pass" if rate.passed else "")


def case_verdict(comparison: RunComparison, case: CasePair) -> str:
    """For a case whose two rates differ."""
    return f"{case.direction if comparison.is_clear(case) else 'may be chance'}, {p_value(case.p)}"


def spent(comparison: RunComparison) -> str:
    return total(run.spent for run in comparison.runs).shown()


def details(comparison: RunComparison, most: int) -> list[str]:
    """The lines before the conclusion, with up to `most` in each list."""
    lines = _table([("", *comparison.names), *((name, *sides) for name, sides in measures(comparison))])
    if differing := comparison.differing:
        rows = [(case.a.id, *map(str, case.rates), case_verdict(comparison, case)) for case in differing[:most]]
        lines += ["", *_table([("Cases that differ", *comparison.names, ""), *rows]), *_rest(differing, most)]
    gaps = [f"Incomplete: {gap}" for gap in comparison.gaps]
    remarks = [*comparison.notes, *gaps[:most], *_rest(gaps, most)]
    return [*lines, "", *remarks] if remarks else lines


def _rest(items: Sequence[object], shown: int) -> list[str]:
    return [f"… and {count(len(items) - shown, 'other')}"] if len(items) > shown else []


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [min(60, max(map(len, column))) for column in zip(*rows, strict=True)]
    return ["   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
