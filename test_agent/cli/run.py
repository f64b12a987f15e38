"""`all`, `deterministic` and `live`, and what they share with `record`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from test_agent.cli.invocation import Invocation
from test_agent.cli.loop import run_loop
from test_agent.cli.options import layer_options
from test_agent.cli.preload import preload_aiohttp
from test_agent.cli.suite import choose_cases, report_diagnostics
from test_agent.config.selection import Filters, select
from test_agent.core.errors import Diagnostics, Problem, SetupError
from test_agent.core.results import LIVE
from test_agent.core.runs import REGRESSION
from test_agent.core.settings import Settings
from test_agent.reporters.console import Console
from test_agent.reporters.registry import FORMATS, Reports
from test_agent.reporters.run_folder import find_run, read_run
from test_agent.reporters.terminal import Terminal
from test_agent.runner.attempts import Checker, Recorder
from test_agent.runner.case import Case
from test_agent.runner.gating import gated, required_baseline, with_baseline
from test_agent.runner.log_plan import log_plan
from test_agent.runner.plan import Plan, checked
from test_agent.runner.run import run_suite


def prepared(console: Console, settings: Settings, plan: Plan, *, needs_model: bool) -> Plan:
    diagnostics = Diagnostics()
    if not plan.accepted and not plan.variants and any(case.layer == LIVE for case in plan.runnable):
        plan = with_baseline(plan, settings, diagnostics)
    Invocation.current().cases = plan.cases
    plan = checked(plan, settings, diagnostics, needs_model=needs_model)
    report_diagnostics(console, diagnostics)
    needs_a_server = (
        case.site is not None or case.asks_a_model or log_plan(case, settings).through_proxy for case in plan.runnable
    )
    if any(needs_a_server):
        preload_aiohttp()  # their first attempt needs it, before the fixture server does
    return plan


def run_and_report(
    console: Console,
    settings: Settings,
    plan: Plan,
    reports: Reports,
    keep: Recorder | None = None,
    check: Checker | None = None,
) -> int:
    invocation = Invocation.current()
    terminal = Terminal(console, triaged=plan.triaged, render=reports.render)
    work = run_suite(settings, plan, invocation.following(terminal), keep, before_serving=preload_aiohttp, check=check)
    run, folder = run_loop(work, terminal.tick)
    if any(settings.on_failure):
        from test_agent.cli.on_failure import notify

        notify(invocation, settings, run, folder)
    return reports.exit_code(run)


def _failed(settings: Settings, cases: Sequence[Case]) -> list[Case]:
    from test_agent.runner.rerun import failed_last

    def matching(*filters: Sequence[str]) -> list[Case]:
        return select(cases, Filters(*filters), settings.root, "case", Diagnostics(), to_run=True)

    return failed_last(settings, cases, matching)


def _check_counts(console: Console, repeat: int | None, min_pass: int | None, retries: int | None) -> None:
    if min_pass and not (repeat and min_pass <= repeat):
        raise click.UsageError("--min-pass K needs --repeat N, with N at least K.")
    if repeat and retries:
        console.warn(Problem("--repeat measures a case with retries off, so --retries is not used"))


def _check_gate(gate: str | None, flags: Mapping[str, Any]) -> None:
    if gate and (flags["failed"] or flags["fail_fast"]):
        raise click.UsageError("--gate judges the whole selection, so it takes neither --failed nor --fail-fast.")
    if gate == REGRESSION and flags["repeat"]:
        raise click.UsageError(f"--gate {REGRESSION} chooses its own rounds, so it takes no --repeat.")


def _run_command(layer: str) -> click.Command:
    @click.command()
    @layer_options
    @click.pass_obj
    def command(console: Console, /, paths: Sequence[str], suite: Path, **flags: Any) -> int:
        _check_counts(console, flags["repeat"], flags["min_pass"], flags["retries"])
        _check_gate(gate := flags.pop("gate"), flags)
        Invocation.current().filters = filters = (paths, flags.pop("texts"), flags.pop("tags"))
        reports = Reports(console, {name: flags.pop(name) for name in FORMATS}, os.environ)
        reports.make_room(suite)
        settings, cases = choose_cases(console, suite, filters, layer=layer, verify=True, target=flags.pop("target"))
        if (require_live := flags.pop("require_live")) and not any(case.layer == LIVE for case in cases):
            raise SetupError("--require-live was given, and no live case is selected")
        needs_model = require_live or ((layer == LIVE or bool(gate)) and any(case.uses_live_model for case in cases))
        failed, baseline, shard = (flags.pop(name) for name in ("failed", "baseline", "shard"))
        plan = Plan(layer, cases, baseline=baseline and read_run(find_run(settings.root, baseline)), **flags)
        if shard:
            from test_agent.config.shards import share

            own, shard = share(cases, *shard, in_part=failed)
            plan = plan._replace(cases=own, shard=shard, may_be_empty=not own or bool(plan.runnable))
            settings = settings._replace(budgets=settings.budgets.share(shard.of))
        if gate == REGRESSION:
            plan = plan._replace(accepted=required_baseline(settings.root, settings.target.name))
        if gate:
            plan = gated(plan, gate, cases)
        if failed and plan.cases:
            if not (cases := _failed(settings, plan.cases)):
                console.note("No selected case failed in its last run.")
            plan = plan._replace(cases=cases, may_be_empty=not cases)
        return run_and_report(console, settings, prepared(console, settings, plan, needs_model=needs_model), reports)

    return command


all_layers = _run_command("all")
deterministic = _run_command("deterministic")
live = _run_command("live")
