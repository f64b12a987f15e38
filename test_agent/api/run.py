"""From a caller's options to a finished run."""

from collections.abc import Sequence

from test_agent.api.caller import Caller
from test_agent.api.on_failure import notify
from test_agent.api.options import RunOptions, cores
from test_agent.api.suite import choose_cases, report_diagnostics
from test_agent.config.selection import Filters, select
from test_agent.core.errors import Diagnostics, Problem, SetupError
from test_agent.core.events import Listener, RunFinished
from test_agent.core.lazy import Lazy
from test_agent.core.results import LIVE
from test_agent.core.runs import REGRESSION
from test_agent.core.settings import Settings
from test_agent.reporters.registry import Reports
from test_agent.reporters.run_folder import find_run, read_run
from test_agent.reporters.terminal import Terminal
from test_agent.runner.attempts import Checker, Recorder
from test_agent.runner.case import Case
from test_agent.runner.gating import gated, required_baseline, with_baseline
from test_agent.runner.log_plan import log_plan
from test_agent.runner.plan import Plan, checked
from test_agent.runner.run import run_suite

_share, _failed_last = Lazy("config.shards:share"), Lazy("runner.rerun:failed_last")


def run_layer(caller: Caller, options: RunOptions, reports: Reports, *listeners: Listener) -> RunFinished:
    """This is all of `all`, `deterministic` and `live`."""
    options.check()
    if options.repeat and options.retries:
        caller.console.warn(Problem("--repeat measures a case with retries off, so --retries is not used"))
    caller.filters = (options.paths, options.texts, options.tags)
    reports.make_room(caller.suite)
    settings, cases = choose_cases(
        caller.console,
        caller.suite,
        caller.filters,
        layer=options.layer,
        verify=True,
        target=options.target,
        environ=caller.environ,
        ids=options.ids,
    )
    reports.require_reporters()
    if options.require_live and not any(case.layer == LIVE for case in cases):
        raise SetupError("--require-live was given, and no live case is selected")
    is_about_a_model = (options.layer == LIVE or bool(options.gate)) and any(case.uses_live_model for case in cases)
    settings, plan = _planned(caller, options, settings, cases)
    plan = prepared(caller, settings, plan, needs_model=options.require_live or is_about_a_model)
    return run_and_report(caller, settings, plan, reports, listeners=listeners)


def _planned(caller: Caller, options: RunOptions, settings: Settings, cases: Sequence[Case]) -> tuple[Settings, Plan]:
    """A shard has a share of the budgets, so the settings come back too."""
    plan = Plan(
        layer=options.layer,
        cases=cases,
        jobs=options.jobs or cores(),
        timeout=options.timeout,
        fail_fast=options.fail_fast,
        most_failures=options.most_failures,
        out=options.out,
        sealed=options.sealed,
        direct=options.direct,
        retries=options.retries,
        repeat=options.repeat,
        min_pass=options.min_pass,
        baseline=read_run(find_run(settings.root, options.baseline)) if options.baseline else None,
        triage=options.triage,
        no_setup=options.no_setup,
    )
    if options.shard:
        own, shard = _share(cases, *options.shard, in_part=options.failed)
        plan = plan._replace(cases=own, shard=shard, may_be_empty=not own or bool(plan.runnable))
        settings = settings._replace(budgets=settings.budgets.share(shard.of))
    if options.gate == REGRESSION:
        plan = plan._replace(accepted=required_baseline(settings.root, settings.target.name))
    if options.gate:
        plan = gated(plan, options.gate, cases)
    if options.failed and plan.cases:
        if not (failed := _failed(settings, plan.cases)):
            caller.console.note("No selected case failed in its last run.")
        plan = plan._replace(cases=failed, may_be_empty=not failed)
    return settings, plan


def _failed(settings: Settings, cases: Sequence[Case]) -> Sequence[Case]:
    def matching(*filters: Sequence[str]) -> list[Case]:
        return select(cases, Filters(*filters), settings.root, "case", Diagnostics(), to_run=True)

    failed: Sequence[Case] = _failed_last(settings, cases, matching)
    return failed


def prepared(caller: Caller, settings: Settings, plan: Plan, *, needs_model: bool) -> Plan:
    diagnostics = Diagnostics()
    if not plan.accepted and not plan.variants and any(case.layer == LIVE for case in plan.runnable):
        plan = with_baseline(plan, settings, diagnostics)
    caller.cases = plan.cases
    plan = checked(plan, settings, diagnostics, needs_model=needs_model)
    report_diagnostics(caller.console, diagnostics)
    needs_a_server = (
        case.site is not None or case.asks_a_model or log_plan(case, settings).through_proxy for case in plan.runnable
    )
    if any(needs_a_server):
        caller.before_serving()  # their first attempt needs one, before the fixture server starts
    return plan


def run_and_report(
    caller: Caller,
    settings: Settings,
    plan: Plan,
    reports: Reports,
    keep: Recorder | None = None,
    check: Checker | None = None,
    listeners: Sequence[Listener] = (),
) -> RunFinished:
    terminal = Terminal(caller.console, triaged=plan.triaged, render=reports.render)
    work = run_suite(settings, plan, caller.following(terminal, *listeners), keep, caller.before_serving, check)
    finished = caller.run_loop(work, terminal.tick)
    notify(caller, settings, *finished)
    return finished
