"""`accept`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from test_agent.api.suite import chosen_among, read_suite, report_diagnostics
from test_agent.cli.options import filter_options, review_options
from test_agent.cli.question import ask, can_ask
from test_agent.config.discovery import suite_root
from test_agent.core.advice import command_for, target_flag
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.rates import AcceptedRate
from test_agent.core.results import LIVE
from test_agent.core.runs import Run
from test_agent.core.settings import DEFAULT_TARGET
from test_agent.core.text import clip, count
from test_agent.pass_rates.baseline_file import baseline_path, read_baseline, write_baseline
from test_agent.pass_rates.gate import LEAST_BASELINE, streak_limit
from test_agent.reporters.console import Console
from test_agent.reporters.run_folder import find_run, read_run
from test_agent.runner.acceptance import changes, from_history, from_runs
from test_agent.runner.case import Case


@click.command()
@click.argument("names", nargs=-1, type=click.Path(), metavar="[RUN]...")
@filter_options
@click.option("--target", metavar="NAME", help="One of [targets]. [default: that of the runs, or [agent] itself]")
@review_options
@click.pass_obj
def accept(
    console: Console,
    /,
    names: Sequence[str],
    suite: Path,
    texts: Sequence[str],
    tags: Sequence[str],
    target: str | None,
    yes: bool,
    dry_run: bool,
) -> int:
    root = suite_root(suite)
    runs = _distinct([read_run(find_run(root, name)) for name in names])
    target = _target_of(runs, target)
    whole = read_suite(console, suite, diagnostics := Diagnostics(), updating=False, target=target)
    cases = chosen_among(console, whole, ((), texts, tags), diagnostics, layer=LIVE, verify=False)
    path, ids = baseline_path(root, target), {case.key: case.id for case in whole.cases if case.layer == LIVE}
    old = read_baseline(path)

    diagnostics = Diagnostics()
    measured = from_runs(cases, runs, diagnostics) if runs else from_history(cases, whole.settings)
    if not measured:
        report_diagnostics(console, diagnostics)
        where = "these runs have" if runs else f"for the model {whole.settings.model.title}, the history has"
        measure = command_for(root, "live", "--repeat", "10", *target_flag(target))
        raise SetupError(f"{where} no judged result of a live case as it is now. To get some: {measure}")
    new = {**{key: rate for key, rate in old.items() if key in ids}, **measured}
    _warn_of_weak_entries([case for case in cases if not case.skip], new, len(ids), diagnostics)
    report_diagnostics(console, diagnostics)
    return _settle(console, path, list(changes(old, new, ids)), new, dry_run=dry_run, asks=not yes and can_ask())


def _distinct(runs: Sequence[Run]) -> list[Run]:
    """One that is named twice is still the same results, and so is a shard beside the run that it was merged into."""
    once = [run for at, run in enumerate(runs) if run not in runs[:at]]
    merged = [run for run in once if not run.shard]
    return [run for run in once if not (run.shard and any(_contains(whole, run) for whole in merged))]


def _contains(whole: Run, shard: Run) -> bool:
    attempts = {case.id: case.attempts for case in whole.cases}
    return whole.started <= shard.started and all(attempts.get(case.id) == case.attempts for case in shard.cases)


def _target_of(runs: Sequence[Run], given: str | None) -> str:
    names = {run.target for run in runs} | ({given} if given else set())
    if len(names) > 1:
        raise SetupError(f"a baseline is for one target, and this names {' and '.join(sorted(names))}")
    return next(iter(names), DEFAULT_TARGET)


def _warn_of_weak_entries(
    cases: Sequence[Case], rates: Mapping[str, AcceptedRate], live: int, diagnostics: Diagnostics
) -> None:
    few = [case.id for case in cases if case.key not in rates or rates[case.key].runs < LEAST_BASELINE]
    flaky = [case.id for case in cases if case.id not in few and not streak_limit(rates[case.key].rate, live)]
    for ids, what in (
        (few, f"fewer than {LEAST_BASELINE} results, where any failure is red"),
        (flaky, "too few passes for the gate to notice one that breaks"),
    ):
        if ids:
            diagnostics.warn(f"{count(len(ids), 'case')} with {what}: {clip(', '.join(ids), 300)}")


def _settle(
    console: Console, path: Path, lines: Sequence[str], rates: Mapping[str, AcceptedRate], *, dry_run: bool, asks: bool
) -> int:
    name = os.path.relpath(path, console.root)
    if not lines:
        console.say("UNCHANGED", name)
        return 0
    if dry_run or asks:
        console.say("CHANGED" if path.exists() else "NEW", f"would write {name}", lines)
        if dry_run:
            return 1
        if (answer := ask("the baseline is")) != "accept":
            console.say("SKIP" if answer == "skip" else "REJECTED", f"leaves {name} unchanged")
            return 0 if answer == "skip" else 1
    write_baseline(path, rates)
    console.say("UPDATED", f"wrote {name}; commit it", [] if asks else lines)
    return 0
