"""`record`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from test_agent.api.run import prepared, run_and_report
from test_agent.api.suite import chosen_among, read_suite
from test_agent.cli.invocation import Invocation
from test_agent.cli.loop import run_loop
from test_agent.cli.options import fail_fast_option, retries_option, run_options, selection_options, target_option
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.lazy import Lazy
from test_agent.core.results import DETERMINISTIC, LIVE
from test_agent.core.runs import RECORD
from test_agent.core.settings import Settings
from test_agent.core.text import clip, count
from test_agent.formats.mock_models import recording_path
from test_agent.reporters.console import Console
from test_agent.reporters.registry import Reports
from test_agent.reporters.terminal import Terminal
from test_agent.runner.case import Case, Recorded, ReplayMode
from test_agent.runner.plan import Plan
from test_agent.runner.run import run_suite


@click.command()
@selection_options
@click.option("--failed", is_flag=True, help="Replay first, and record only the cases whose replay fails.")
@click.option("--resume", is_flag=True, help="Replay each recording up to its first difference, and pay from there.")
@click.option("--keep-replies", is_flag=True, help="Store the new requests with the old replies. It needs no key.")
@click.option("--no-check", is_flag=True, help="Do not replay the new recordings.")
@target_option
@run_options
@fail_fast_option
@retries_option
@click.pass_obj
def record(
    console: Console, /, paths: Sequence[str], suite: Path, texts: Sequence[str], tags: Sequence[str], **flags: Any
) -> int:
    failed, resume, keep_replies, no_check = map(flags.pop, ("failed", "resume", "keep_replies", "no_check"))
    if resume and keep_replies:
        raise click.UsageError("--resume asks a model, and --keep-replies does not. Give one of them.")
    Invocation.current().filters = filters = (paths, texts, tags)
    diagnostics = Diagnostics()
    whole = read_suite(console, suite, diagnostics, updating=not keep_replies, target=flags.pop("target"))
    settings, chosen = whole.settings, chosen_among(console, whole, filters, diagnostics, layer=LIVE, verify=True)
    replays = {case.names[-1]: case for case in whole.cases if isinstance(case.mock_model, Recorded)}
    if not (cases := [case for case in chosen if case.uses_live_model]):
        raise SetupError("no selected case asks a model, so there is nothing to record")
    if failed or keep_replies:
        _check_recorded(console, settings, cases)
    if keep_replies:
        cases = [_keeping_replies(replays[case.id]) for case in cases if case.id in replays]
    else:
        cases = [_resuming(case, replays) if resume else case for case in _without_login_files(cases)]
    plan = prepared(
        Invocation.current(), settings, Plan(RECORD, cases, record=True, **flags), needs_model=not keep_replies
    )
    if failed and not keep_replies:  # which rewrites only what differs anyway
        if not (cases := _with_a_failing_replay(console, settings, plan, replays)):
            console.note("No selected recording fails its replay.")
        plan = plan._replace(cases=cases, may_be_empty=not cases)
    check = None if no_check else Lazy("recorder.check:check_recordings")
    reports, keep = Reports(console, {}, os.environ), Lazy("recorder.keep:keep")
    return reports.exit_code(run_and_report(Invocation.current(), settings, plan, reports, keep, check).run)


def _check_recorded(console: Console, settings: Settings, cases: Sequence[Case]) -> None:
    lacking = [case.id for case in cases if not recording_path(settings.root, case).exists()]
    if len(lacking) == len(cases):
        raise SetupError("no selected case has a recording yet; run record without --failed and --keep-replies")
    if lacking:
        console.note(f"Leaving out {count(len(lacking), 'case')} with no recording: {clip(', '.join(lacking), 200)}")


def _without_login_files(cases: Sequence[Case]) -> list[Case]:
    without = [
        replace(case, target=case.target._replace(model=case.target.model._replace(logins={}))) for case in cases
    ]
    if any(case.can_run and not other.can_run for case, other in zip(cases, without, strict=True)):
        raise SetupError("record needs a key or a base URL: with a login file, no call goes through the gateway")
    return without


def _keeping_replies(replay: Case) -> Case:
    assert isinstance(replay.mock_model, Recorded)
    return replace(replay, mock_model=replay.mock_model._replace(mode=ReplayMode.KEEP))


def _resuming(case: Case, replays: Mapping[str, Case]) -> Case:
    """Replies that were only kept must not pass for a model's answers to these requests."""
    recorded = replays[case.id].mock_model if case.id in replays else None
    return (
        replace(case, resumes=recorded)
        if isinstance(recorded, Recorded) and not recorded.recording.replies_from
        else case
    )


def _with_a_failing_replay(console: Console, settings: Settings, plan: Plan, replays: Mapping[str, Case]) -> list[Case]:
    """With the rest of their groups. The replay is made now, since the one that failed may have been CI's."""
    own = [replays[case.id] for case in plan.cases if case.id in replays]
    damaged = {
        case.id for case in plan.cases if case.id not in replays and recording_path(settings.root, case).exists()
    }
    failing = set()
    if own:
        console.note(f"Replaying {count(len(own), 'recording')}, to find those that fail.")
        first = Plan(DETERMINISTIC, own, plan.jobs, plan.timeout, sealed=plan.sealed, no_setup=plan.no_setup)
        terminal = Terminal(console, verdicts=False)
        run, _ = run_loop(run_suite(settings, first, terminal), terminal.tick)
        failing = {result.id.removesuffix("@recorded") for result in run.cases if result.verdict.failed}
    units = {case.unit for case in plan.cases if case.id in failing | damaged}
    return [
        case for case in plan.cases if case.unit in units and (case.id in failing | damaged or "group" in case.options)
    ]
