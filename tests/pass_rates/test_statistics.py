"""The statistics, against SciPy and against their own definitions."""

import random
from fractions import Fraction
from itertools import combinations, product
from math import comb, prod

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from test_agent.core.rates import PassRate
from test_agent.pass_rates.statistics import (
    detectable_drop,
    p_better,
    p_of_any,
    p_worse,
    pass_hat_k,
    significant_streak,
    wilson,
)


def rates(most=30):
    return st.integers(1, most).flatmap(lambda runs: st.builds(PassRate, st.integers(0, runs), st.just(runs)))


def distribution(before, after):
    """Of the second side's failures, by SciPy."""
    return stats.hypergeom.pmf(
        range(after.runs + 1), before.runs + after.runs, before.failed + after.failed, after.runs
    )


few = settings(max_examples=60)


@few
@given(rates(500))
def test_wilsons_interval_is_scipys(rate):
    assert wilson(rate) == pytest.approx(stats.binomtest(*rate).proportion_ci(method="wilson"), abs=1e-12)


@few
@given(rates(), rates())
def test_one_case_is_fishers_test(before, after):
    table = [[before.passed, before.failed], [after.passed, after.failed]]
    assert p_worse([(before, after)]) == pytest.approx(stats.fisher_exact(table, "greater").pvalue)
    assert p_better([(before, after)]) == pytest.approx(stats.fisher_exact(table, "less").pvalue)


@few
@given(st.lists(st.tuples(rates(20), rates(5)), min_size=1, max_size=8))
def test_a_suite_is_the_convolution_of_scipys_distributions(pairs):
    chances = [1.0]
    for pair in pairs:
        chances = numpy.convolve(chances, distribution(*pair))
    assert p_worse(pairs) == pytest.approx(sum(chances[sum(after.failed for _, after in pairs) :]))


def test_large_counts():
    before, after = PassRate(9000, 10_000), PassRate(8900, 10_000)
    assert p_worse([(before, after)]) == pytest.approx(
        stats.fisher_exact([[9000, 1000], [8900, 1100]], "greater").pvalue
    )


def test_a_chance_that_is_exactly_at_a_level_is_not_above_it():
    assert p_worse([(PassRate(8, 9), PassRate(0, 1))]) == 0.2
    assert p_worse([(PassRate(99, 99), PassRate(0, 1))]) == 0.01
    assert significant_streak(PassRate(19, 19), 0.05, 12) == 1


@few
@given(rates(), st.integers(1, 200))
def test_a_streak_is_the_least_that_fishers_test_finds(before, cases):
    level = Fraction(1, 20 * cases)
    exact = (k for k in range(1, 13) if Fraction(comb(before.failed + k, k), comb(before.runs + k, k)) <= level)
    streak = significant_streak(before, 0.05 / cases, 12)
    assert streak == next(exact, None)
    if streak:
        assert stats.fisher_exact([[before.passed, before.failed], [0, streak]], "greater").pvalue <= level * 1.000001


@pytest.mark.parametrize(("passed", "streak"), [(20, 3), (19, 4), (17, 6), (13, 10), (10, None), (0, None)])
def test_the_streaks_of_fifty_cases(passed, streak):
    assert significant_streak(PassRate(passed, 20), 0.05 / 50, 12) == streak


@few
@given(st.lists(st.tuples(rates(4), rates(4)), min_size=1, max_size=3), st.sampled_from([0.02, 0.11, 0.3]))
def test_the_chance_that_any_case_stands_out_is_that_of_all_ways_to_deal_its_failures(pairs, p):
    def ways(before, after):
        chances = distribution(before, after)
        return [(chance, sum(chances[failed:]) <= p + 1e-9) for failed, chance in enumerate(chances)]

    deals = product(*(ways(*pair) for pair in pairs))
    expected = sum(prod(chance for chance, _ in deal) for deal in deals if any(stands_out for _, stands_out in deal))
    assert p_of_any(pairs, p) == pytest.approx(expected, abs=1e-9)


@given(st.lists(rates(6), min_size=1, max_size=4), st.data())
def test_pass_hat_k_is_the_share_of_samples_that_all_passed(cases, data):
    k = data.draw(st.integers(1, min(rate.runs for rate in cases)))
    samples = ([all(run < rate.passed for run in each) for each in combinations(range(rate.runs), k)] for rate in cases)
    assert pass_hat_k(cases, k) == pytest.approx(numpy.mean([numpy.mean(own) for own in samples]))


@pytest.mark.parametrize(("cases", "runs", "passed"), [(1, 5, 5), (6, 5, 5), (30, 5, 4), (40, 1, 1), (3, 30, 21)])
def test_the_exact_test_finds_the_stated_drop_four_times_in_five_and_a_smaller_one_less_often(cases, runs, passed):
    rate, chance = PassRate(passed, runs), random.Random(1)
    drop = detectable_drop([(rate, rate)] * cases, 0.016)

    def drawn(share):
        return PassRate(sum(chance.random() < share for _ in range(runs)), runs)

    def power(drop):
        nights = ([(drawn(rate.share), drawn(rate.share - drop)) for _ in range(cases)] for _ in range(400))
        return numpy.mean([p_worse(pairs) <= 0.016 for pairs in nights])

    assert power(drop) > 0.75 > power(drop * 0.6)


@pytest.mark.parametrize("rate", [PassRate(1, 1), PassRate(0, 20)])
def test_too_few_runs_or_passes_show_no_drop_at_all(rate):
    assert detectable_drop([(rate, rate)] * 3, 0.016) is None
