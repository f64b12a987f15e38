"""`mutate` and `perturb`."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click

from test_agent.api.run import prepared
from test_agent.api.suite import chosen_among, read_suite
from test_agent.cli.invocation import Invocation
from test_agent.cli.loop import run_loop
from test_agent.cli.options import name_option, report_files, require_among, variant_options
from test_agent.config.discovery import Suite
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.text import count
from test_agent.core.variants import MUTATE, PERTURB
from test_agent.mutants import run as mutating
from test_agent.mutants.registry import MUTANTS
from test_agent.perturbations import run as perturbing
from test_agent.perturbations.registry import PERTURBATIONS
from test_agent.reporters.console import Console
from test_agent.reporters.registry import Reports
from test_agent.reporters.terminal import Terminal
from test_agent.runner.case import Case
from test_agent.runner.plan import Plan
from test_agent.runner.run import Driver, run_plans
from test_agent.variants.trials import most_attempts
from test_agent.web.site import Site, read_sites


class _Selection(NamedTuple):
    suite: Suite
    chosen: list[Case]
    site: Site  # the suite's frozen one, which its live cases do not carry
    reports: Reports


@click.command()
@variant_options
@click.pass_obj
def mutate(console: Console, /, seed: int, **flags: Any) -> int:
    selection = _select(console, flags)
    settings, everything = selection.suite
    subjects = mutating.subjects_of(selection.chosen, everything, settings, selection.site, seed)
    by_id = {control.id: control for subject in subjects for control in subject.controls}
    controls = [by_id[case.id] for case in everything if case.id in by_id]  # in the order of an ordinary run
    opens_pages = mutating.needs_lightpanda(subjects)
    plan = Plan(MUTATE, controls, variants=tuple(MUTANTS), needs_lightpanda=opens_pages, **flags)
    driver = partial(mutating.mutate, subjects, [case.id for case in everything if not case.mock_model])
    return _run(console, selection, prepared(Invocation.current(), settings, plan, needs_model=False), driver)


@click.command()
@name_option("--with", "names", PERTURBATIONS, "Only this one, which may be a plugin's. [default: all]", multiple=True)
@variant_options
@click.pass_obj
def perturb(console: Console, /, names: Sequence[str], seed: int, **flags: Any) -> int:
    selection = _select(console, flags)
    require_among("--with", names, PERTURBATIONS)
    settings, variants = selection.suite.settings, tuple(name for name in PERTURBATIONS if name in names or not names)
    if not (controls := perturbing.controls_among(selection.chosen, selection.site)):
        raise SetupError("no selected case runs an agent, so there is nothing to perturb")
    plan = Plan(PERTURB, controls, retries=0, variants=variants, **flags)
    plan = prepared(Invocation.current(), settings, plan, needs_model=False)
    if live := sum(case.uses_live_model for case in plan.runnable):
        paid = count(most_attempts(plan.runnable, len(variants), settings), "paid run")
        under = count(len(variants), "perturbation")
        console.note(f"Up to {paid}: {count(live, 'live case')}, undisturbed and under {under}.")
    return _run(console, selection, plan, partial(perturbing.perturb, seed))


def _select(console: Console, flags: dict[str, Any]) -> _Selection:
    """It takes its own flags away, and leaves those of the plan."""
    folder: Path = flags.pop("suite")
    reports = Reports(console, report_files(flags), os.environ)
    reports.make_room(folder)
    suite = read_suite(console, folder, diagnostics := Diagnostics(), updating=False, target=flags.pop("target"))
    filters = (flags.pop("paths"), flags.pop("texts"), flags.pop("tags"))
    chosen = chosen_among(console, suite, filters, diagnostics, layer="all", verify=True)
    reports.require_reporters()
    return _Selection(suite, chosen, read_sites(suite.settings, Diagnostics()) or {}, reports)


def _run(console: Console, selection: _Selection, plan: Plan, driver: Driver) -> int:
    terminal = Terminal(console, render=selection.reports.render)
    work = run_plans(selection.suite.settings, [plan], Invocation.current().following(terminal), driver=driver)
    (finished,) = run_loop(work, terminal.tick)
    return selection.reports.exit_code(finished.run)
