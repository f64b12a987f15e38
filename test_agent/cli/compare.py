"""`compare`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from test_agent.api.run import prepared
from test_agent.api.suite import choose_cases, read_settings, report_diagnostics
from test_agent.cli.invocation import Invocation
from test_agent.cli.loop import run_loop
from test_agent.cli.options import direct_option, report_option, run_options, selection_options
from test_agent.cli.preload import preload_aiohttp
from test_agent.config.discovery import with_target
from test_agent.config.selection import Filters, select_results
from test_agent.core.errors import Diagnostics, SetupError, unknown
from test_agent.core.results import LIVE
from test_agent.core.runs import COMPARE, Run
from test_agent.core.settings import Settings, Target
from test_agent.core.spending import total
from test_agent.core.text import count
from test_agent.pass_rates.comparison import compare_runs
from test_agent.reporters import comparison_phrases, phrases
from test_agent.reporters.console import Console
from test_agent.reporters.registry import Reports
from test_agent.reporters.run_folder import find_run, read_run
from test_agent.reporters.terminal import Terminal, show_warnings
from test_agent.reporters.unstarted import unless_outdated
from test_agent.runner.baseline import result_in, results_of
from test_agent.runner.case import Case
from test_agent.runner.comparing import ROUNDS, plans_for
from test_agent.runner.plan import Plan
from test_agent.runner.run import run_plans

_MOST_LISTED = 20


@click.command()
@click.argument("a", type=click.Path())
@click.argument("b", type=click.Path())
@selection_options
@click.option("--repeat", type=click.IntRange(1, 10_000), metavar="N", help=f"The most rounds. [default: {ROUNDS}]")
@run_options
@direct_option
@report_option("html")
@click.pass_obj
def compare(console: Console, /, a: str, b: str, suite: Path, html: Path | None, **flags: Any) -> int:
    filters = Filters(*map(flags.pop, ("paths", "texts", "tags")))
    reports = Reports(console, {"html": html}, os.environ)
    reports.make_room(suite)
    settings = read_settings(console, suite)
    sides = [_side(name, settings, flags["out"]) for name in (a, b)]
    if any(isinstance(side, Target) for side in sides):
        runs = _run_the_targets(console, suite, sides, filters, flags)
    elif flags["repeat"] or flags["out"]:
        raise click.UsageError("Two finished runs are only read, so this takes neither --repeat nor --out.")
    else:
        runs = _selected(console, [side for side in sides if isinstance(side, Run)], filters, settings.root)
    comparison = compare_runs((a, b) if a != b else (f"{a} (A)", f"{b} (B)"), *runs)
    for name, side in zip(comparison.names, sides, strict=True):
        if isinstance(side, Run):
            console.note(f"{name} was tested on {phrases.when(side.started)}: {phrases.tested(side)}")
    reports.render_comparison(comparison)
    for line in comparison_phrases.details(comparison, _MOST_LISTED):
        console.say("", line)
    console.say("COMPARISON", comparison_phrases.conclusion(comparison))
    return reports.exit_code(comparison)


def _side(name: str, settings: Settings, out: Path | None) -> Target | Run:
    if name in settings.targets:
        return settings.targets[name]
    if not (folder := find_run(settings.root, name)).exists():
        raise SetupError(f"{name} is no run's folder, and an {unknown('target', name, settings.targets)}")
    if out and folder.resolve().is_relative_to(out.resolve()):
        raise click.UsageError("--out would replace a run that is being read.")
    return unless_outdated(read_run(folder))


def _selected(console: Console, runs: Sequence[Run], filters: Filters, root: Path) -> list[Run]:
    results = [case for run in runs for case in run.cases if case.layer == LIVE]
    diagnostics = Diagnostics()
    chosen = {case.id for case in select_results(results, filters, root, diagnostics)}
    report_diagnostics(console, diagnostics)
    return [_keeping(run, chosen) if any(filters) else run for run in runs]


def _keeping(run: Run, ids: set[str]) -> Run:
    cases, selected = tuple(case for case in run.cases if case.id in ids), tuple(filter(ids.__contains__, run.selected))
    return replace(run, cases=cases, selected=selected, may_be_empty=True)


def _run_the_targets(
    console: Console, suite: Path, sides: Sequence[Target | Run], filters: Filters, flags: dict[str, Any]
) -> list[Run]:
    settings, cases = choose_cases(console, suite, filters, layer=LIVE, verify=True)
    ids = {case.id for case in cases}
    sides = [_keeping(side, ids) if isinstance(side, Run) and any(filters) else side for side in sides]
    for run in (side for side in sides if isinstance(side, Run)):
        cases = _also_in(run, cases, console)
    needs_model = any(case.uses_live_model for case in cases)
    plans = [
        prepared(Invocation.current(), with_target(settings, plan.cases[0].target.name), plan, needs_model=needs_model)
        for plan in plans_for(sides, Plan(COMPARE, cases, **flags))
    ]
    terminal = Terminal(console, verdicts=False)
    work = run_plans(settings, plans, Invocation.current().following(terminal), before_serving=preload_aiohttp)
    new = [finished.run for finished in run_loop(work, terminal.tick)]
    whole = replace(
        new[0], spent=total(run.spent for run in new), warnings=tuple({w: None for run in new for w in run.warnings})
    )
    console.note(f"Spent: {whole.spent.shown()}")
    show_warnings(console, phrases.warnings(whole))
    return [side if isinstance(side, Run) else new.pop(0) for side in sides]


def _also_in(run: Run, cases: Sequence[Case], console: Console) -> list[Case]:
    """With their groups. Any other would be paid for, and then left out."""
    results = results_of(run)
    units = {case.unit for case in cases if result_in(results, case)}
    if not (common := [case for case in cases if case.unit in units]):
        raise SetupError("the finished run has no result of any selected live case")
    if others := len(cases) - len(common):
        console.note(f"Leaving out {count(others, 'case')} that the finished run does not have.")
    return common
