"""`all`, `deterministic`, `live` and `record`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from test_agent.cli.invocation import Invocation
from test_agent.cli.loop import run_loop
from test_agent.cli.options import fail_fast_option, layer_options, retries_option, run_options, selection_options
from test_agent.cli.preload import preload_aiohttp
from test_agent.cli.suite import choose_cases, report_diagnostics
from test_agent.config.selection import Filters, select
from test_agent.core.errors import Diagnostics, Problem, SetupError
from test_agent.core.lazy import Lazy
from test_agent.core.settings import Settings
from test_agent.reporters.console import Console
from test_agent.reporters.registry import FORMATS, Reports
from test_agent.reporters.run_folder import find_run, read_run
from test_agent.reporters.terminal import Terminal
from test_agent.runner.attempts import Recorder
from test_agent.runner.case import LIVE, Case
from test_agent.runner.log_plan import log_plan
from test_agent.runner.plan import Plan, checked
from test_agent.runner.run import run_suite


def _run(
    console: Console, settings: Settings, plan: Plan, reports: Reports, needs_model: bool, keep: Recorder | None = None
) -> int:
    invocation, diagnostics = Invocation.current(), Diagnostics()
    invocation.cases = plan.cases
    plan = checked(plan, settings, diagnostics, needs_model=needs_model)
    report_diagnostics(console, diagnostics)
    needs_a_server = (
        case.site is not None or case.asks_a_model or log_plan(case, settings).through_proxy for case in plan.runnable
    )
    if any(needs_a_server):
        preload_aiohttp()  # their first attempt needs it, before the fixture server does
    terminal = Terminal(console, triaged=plan.triaged, render=reports.render)
    work = run_suite(settings, plan, invocation.following(terminal), keep, before_serving=preload_aiohttp)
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


def _run_command(layer: str) -> click.Command:
    @click.command()
    @layer_options
    @click.pass_obj
    def command(console: Console, /, paths: Sequence[str], suite: Path, **flags: Any) -> int:
        _check_counts(console, flags["repeat"], flags["min_pass"], flags["retries"])
        Invocation.current().filters = filters = (paths, flags.pop("texts"), flags.pop("tags"))
        reports = Reports(console, {name: flags.pop(name) for name in FORMATS}, os.environ)
        reports.make_room(suite)
        settings, cases = choose_cases(console, suite, filters, layer=layer, verify=True)
        if (require_live := flags.pop("require_live")) and not any(case.layer == LIVE for case in cases):
            raise SetupError("--require-live was given, and no live case is selected")
        needs_model = require_live or (layer == LIVE and any(case.uses_live_model for case in cases))
        failed, baseline, shard = (flags.pop(name) for name in ("failed", "baseline", "shard"))
        plan = Plan(layer, cases, baseline=baseline and read_run(find_run(settings.root, baseline)), **flags)
        if shard:
            from test_agent.config.shards import share

            own, shard = share(cases, *shard, in_part=failed)
            plan = plan._replace(cases=own, shard=shard, may_be_empty=not own or bool(plan.runnable))
            settings = settings._replace(budgets=settings.budgets.share(shard.of))
        if failed and plan.cases:
            if not (cases := _failed(settings, plan.cases)):
                console.note("No selected case failed in its last run.")
            plan = plan._replace(cases=cases, may_be_empty=not cases)
        return _run(console, settings, plan, reports, needs_model=needs_model)

    return command


@click.command()
@selection_options
@run_options
@fail_fast_option
@retries_option
@click.pass_obj
def record(
    console: Console, /, paths: Sequence[str], suite: Path, texts: Sequence[str], tags: Sequence[str], **flags: Any
) -> int:
    Invocation.current().filters = filters = (paths, texts, tags)
    settings, cases = choose_cases(console, suite, filters, layer=LIVE, updating=True, verify=True)
    if not (cases := [case for case in cases if case.uses_live_model]):
        raise SetupError("no selected case asks a model, so there is nothing to record")
    without_logins = [_without_login_files(case) for case in cases]
    if any(case.can_run and not other.can_run for case, other in zip(cases, without_logins, strict=True)):
        raise SetupError("record needs a key or a base URL: with a login file, no call goes through the gateway")
    plan = Plan("record", without_logins, record=True, **flags)
    return _run(
        console, settings, plan, Reports(console, {}, os.environ), needs_model=True, keep=Lazy("recorder.keep:keep")
    )


def _without_login_files(case: Case) -> Case:
    return replace(case, target=case.target._replace(model=case.target.model._replace(logins={})))


all_layers = _run_command("all")
deterministic = _run_command("deterministic")
live = _run_command("live")
