"""The statistics of pass rates. docs/explanation/statistics.md says how each is used."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from math import comb, exp, fsum, lgamma, sqrt
from statistics import NormalDist

from test_agent.core.rates import PassRate, pooled

Pair = tuple[PassRate, PassRate]  # one case, before and after
_NORMAL = NormalDist()


def wilson(rate: PassRate, confidence: float = 0.95) -> tuple[float, float]:
    """The interval of the true pass rate."""
    z = _NORMAL.inv_cdf((1 + confidence) / 2)
    centre = rate.passed + z * z / 2
    half = z * sqrt(rate.passed * rate.failed / rate.runs + z * z / 4)
    return max(0.0, (centre - half) / (rate.runs + z * z)), min(1.0, (centre + half) / (rate.runs + z * z))


def pass_hat_k(rates: Sequence[PassRate], k: int) -> float:
    """The chance that a case passes k times out of k, as the mean over cases with k or more runs each."""
    return fsum(comb(rate.passed, k) / comb(rate.runs, k) for rate in rates) / len(rates)


def significant_streak(before: PassRate, level: float, longest: int) -> int | None:
    """The fewest failures in a row that an unchanged case shows with a chance of `level` or less."""
    chances = ((k, comb(before.failed + k, k) / comb(before.runs + k, k)) for k in range(1, longest + 1))
    return next((k for k, chance in chances if _rounded(chance) <= _rounded(level)), None)


def p_worse(pairs: Iterable[Pair]) -> float:
    """The chance that the second sides fail as often as they did, or more, if no case has changed.

    Given a case's failures on both sides, those of its second side are hypergeometric. For one case this is Fisher's
    exact test, and for several the exact form of the Cochran-Mantel-Haenszel test.
    """
    chances, seen = [1.0], 0  # both count from the fewest failures that the second sides could have had
    for before, after in pairs:
        fewest, own = _hypergeometric(before.runs + after.runs, before.failed + after.failed, after.runs)
        seen += after.failed - fewest
        if len(own) > 1:
            chances = _convolved(chances, own)
    return _rounded(min(1.0, fsum(chances[seen:])))


def p_better(pairs: Iterable[Pair]) -> float:
    return p_worse((after, before) for before, after in pairs)


def p_of_any(pairs: Iterable[Pair], p: float) -> float:
    """The chance that some case's own `p_worse` is `p` or less, if none has changed: Westfall and Young's correction.

    Most cases have too few failures to get there, so this is far below Bonferroni's `p` times their number.
    """
    none_does = 1.0
    for before, after in pairs:
        _, own = _hypergeometric(before.runs + after.runs, before.failed + after.failed, after.runs)
        none_does *= 1 - max((tail for tail in accumulate(reversed(own)) if _rounded(tail) <= p), default=0.0)
    return _rounded(1 - none_does)


def detectable_drop(pairs: Sequence[Pair], level: float, power: float = 0.8) -> float | None:
    """The smallest fall of the mean pass rate, in whole points, that `p_worse` finds with this power.

    Every case loses the same share of its passes. None: not even a fall to 0 would do.
    """
    mean = fsum(pooled(pair).share for pair in pairs) / len(pairs)
    drops = (points / 100 for points in range(1, 101) if points / 100 <= mean)
    return next((drop for drop in drops if _power(pairs, 1 - drop / mean, level) >= power), None)


def _power(pairs: Sequence[Pair], kept: float, level: float) -> float:
    """By the normal approximation, if each second side keeps this share of its case's passes."""
    shift = unchanged_variance = variance = 0.0
    for before, after in pairs:
        a, b, (passed, n) = before.runs, after.runs, pooled([before, after])
        p, p_squared = passed / n, passed * (passed - 1) / (n * (n - 1))  # both unbiased
        spread_a, spread_b = p - p_squared, kept * p - kept * kept * p_squared
        unlike_pairs = a * (a - 1) * spread_a + b * (b - 1) * spread_b + a * b * (p + kept * p - 2 * kept * p_squared)
        weight = a * b / n
        shift += weight * (1 - kept) * p
        unchanged_variance += weight / (n * (n - 1)) * unlike_pairs
        variance += weight * weight * (spread_a / a + spread_b / b)
    margin = shift - 0.5 - _NORMAL.inv_cdf(1 - level) * sqrt(max(unchanged_variance, 0))
    return _NORMAL.cdf(margin / sqrt(variance)) if variance > 0 else float(margin > 0)


@lru_cache(maxsize=4096)
def _hypergeometric(population: int, marked: int, draws: int) -> tuple[int, tuple[float, ...]]:
    """The fewest marked ones that can be drawn, and the chance of that and of each higher number."""
    fewest, most = max(0, draws + marked - population), min(marked, draws)
    whole = _log_comb(population, draws)
    logs = (_log_comb(marked, k) + _log_comb(population - marked, draws - k) - whole for k in range(fewest, most + 1))
    return fewest, tuple(map(exp, logs))


def _log_comb(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _convolved(one: Sequence[float], other: Sequence[float]) -> list[float]:
    sums = [0.0] * (len(one) + len(other) - 1)
    for shift, weight in enumerate(other):
        for at, chance in enumerate(one, shift):
            sums[at] += weight * chance
    return sums


def _rounded(chance: float) -> float:
    """So that a chance of exactly 1 in 5 is not above 0.2."""
    return float(f"{chance:.9g}")
