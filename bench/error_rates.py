"""How often the gate and `compare` are wrong, in a seeded simulation. It exits 1 if a figure misses its aim."""

import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from math import ceil
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import click
import simulation

from test_agent.config.discovery import Suite
from test_agent.core.rates import PassRate
from test_agent.core.results import LIVE, CheckResult
from test_agent.core.runs import Run
from test_agent.pass_rates.comparison import Direction
from test_agent.runner.acceptance import LAST_RESULTS
from test_agent.runner.case import Case
from test_agent.runner.plan import Plan

Rates = dict[str, float]  # each case's true pass rate
Change = Callable[[Rates, random.Random], Rates]


def unchanged(rates: Rates, _: random.Random) -> Rates:
    return rates


def all_fall(points: int, rates: Rates, _: random.Random) -> Rates:
    return {name: rate - points / 100 for name, rate in rates.items()}


def one_falls_to(rate: float, rates: Rates, chance: random.Random) -> Rates:
    return {**rates, chance.choice(list(rates)): rate}


def all_vary(rates: Rates, chance: random.Random) -> Rates:
    shift = chance.gauss(0, 0.03)
    return {name: rate + shift for name, rate in rates.items()}


class Trial(NamedTuple):
    title: str
    rule: str  # gate, compare, or retry for "any failure after one retry"
    change: Change
    aim: tuple[float, float] = (0, 1)  # of the share that is red, or for `compare` that gets an answer
    most_runs: float = float("inf")
    cases: int = 50
    every_night: Change = unchanged  # those of the baseline too


TRIALS = (
    Trial("Nothing changed", "retry", unchanged),
    Trial("One case broke", "retry", partial(one_falls_to, 0)),
    Trial("All fell 10 points", "retry", partial(all_fall, 10)),
    Trial("Nothing changed", "gate", unchanged, (0, 0.02), most_runs=70),
    Trial("One case broke", "gate", partial(one_falls_to, 0), (0.95, 1)),
    Trial("All fell 10 points", "gate", partial(all_fall, 10), (0.85, 1)),
    Trial("All fell 10 points, of 20 cases", "gate", partial(all_fall, 10), cases=20),
    Trial("One case fell to 50%", "gate", partial(one_falls_to, 0.5)),
    Trial("Whole nights vary by 3 points", "gate", unchanged, every_night=all_vary),
    Trial("Equal targets", "compare", unchanged, (0, 0.05)),
    Trial("All fell 20 points", "compare", partial(all_fall, 20), (0.9, 1)),
    Trial("All fell 8 points", "compare", partial(all_fall, 8)),
    Trial("One case broke", "compare", partial(one_falls_to, 0)),
)


class Sample(NamedTuple):
    is_hit: bool
    runs: int
    stated_drop: float | None = None


def _true_rates(cases: Sequence[Case], chance: random.Random) -> Rates:
    """Of 50 cases, 4 pass 50 to 80% of the time, and the others 95 to 100%."""
    flaky = round(len(cases) * 4 / 50)
    return {case.id: chance.uniform(*((0.5, 0.8) if at < flaky else (0.95, 1))) for at, case in enumerate(cases)}


def _attempts_in(*runs: Run) -> int:
    return sum(len(case.attempts) for run in runs for case in run.cases)


def _sample(trial: Trial, suite: Suite, chance: random.Random) -> Sample:
    before = _true_rates(suite.cases, chance)
    after = trial.every_night(trial.change(before, chance), chance)

    def agent(case: Case) -> CheckResult:
        rates = before if trial.rule == "compare" and case.target.name == "default" else after
        return simulation.PASSED if chance.random() < rates[case.id] else simulation.FAILED

    if trial.rule == "compare":
        result = simulation.comparison(suite, agent)
        wanted = {Direction.WORSE, Direction.BETTER} if after == before else {Direction.WORSE}
        return Sample(
            result.difference in wanted, _attempts_in(*result.runs), result.detectable_drop if after == before else None
        )
    if trial.rule == "retry":
        (run,) = simulation.play(suite.settings, [Plan(LIVE, suite.cases, jobs=1, retries=1)], agent)
    else:
        nights = [trial.every_night(before, chance) for _ in range(LAST_RESULTS)]
        rates = {name: PassRate(sum(chance.random() < each[name] for each in nights), len(nights)) for name in before}
        run = simulation.night(suite, simulation.accepted(suite, rates), agent)
    assert run.exit_code != 2, run.gate
    return Sample(run.exit_code == 1, _attempts_in(run))


def _samples(nights: int, seed: int, trial: Trial) -> list[Sample]:
    with tempfile.TemporaryDirectory() as folder:
        names = [f"case-{number}" for number in range(trial.cases)]
        suite = simulation.suite_of(Path(folder), names, '[case."*"]\nretry_pause = 0')
        chance = random.Random(f"{seed} {trial.rule} {trial.title}")
        return [_sample(trial, suite, chance) for _ in range(ceil(nights / 4) if trial.rule == "compare" else nights)]


def _report(results: Iterator[list[Sample]]) -> bool:
    has_met_all = True
    for trial, samples in zip(TRIALS, results, strict=True):
        share, runs = fmean(each.is_hit for each in samples), fmean(each.runs for each in samples)
        line = f"{trial.rule:<8} {trial.title:<32} {share:6.1%} {runs:5.0f} runs"
        if drops := [each.stated_drop for each in samples if each.stated_drop]:
            line += f"; it says that it would catch {100 * median(drops):.0f} points"
        has_met = trial.aim[0] <= share <= trial.aim[1] and runs <= trial.most_runs
        click.echo(line if has_met else f"{line}   MISSES ITS AIM")
        has_met_all &= has_met
    return has_met_all


@click.command()
@click.option(
    "--nights", type=click.IntRange(1), default=4000, show_default=True, help="For each row; a quarter for compare."
)
@click.option("--seed", default=1, show_default=True)
def main(nights: int, seed: int) -> None:
    with ProcessPoolExecutor() as pool:
        if not _report(pool.map(partial(_samples, nights, seed), TRIALS)):
            raise SystemExit(1)


if __name__ == "__main__":
    main()
