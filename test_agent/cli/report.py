"""`report`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from test_agent.api.suite import read_settings
from test_agent.cli.invocation import Invocation
from test_agent.cli.options import FOLDER, baseline_option, report_files, report_options, suite_option
from test_agent.core.runs import read_gate_rule
from test_agent.pass_rates.gate import judged
from test_agent.reporters.console import Console
from test_agent.reporters.merge import merge
from test_agent.reporters.phrases import tested, when
from test_agent.reporters.registry import FORMATS, Reports
from test_agent.reporters.run_folder import RunFolder, find_run, read_run
from test_agent.reporters.shared_differences import SeenDifferences
from test_agent.reporters.terminal import show_case, summarise
from test_agent.reporters.unstarted import unless_outdated
from test_agent.runner.baseline import compare, result_in, results_of
from test_agent.runner.gating import with_gate


@click.command()
@click.argument("names", nargs=-1, type=click.Path(), metavar="[RUN]...")
@suite_option
@click.option("--out", type=FOLDER, metavar="DIR", help="Write the merged run to this folder.")
@click.option(
    "--gate",
    is_flag=False,
    flag_value="",
    metavar="[RULE]",
    help="Judge by this rule. [default: the run's own, or `regression`]",
)
@baseline_option
@report_options
@click.pass_obj
def report(
    console: Console,
    /,
    names: Sequence[str],
    suite: Path,
    out: Path | None,
    gate: str | None,
    baseline: str | None,
    **flags: Any,
) -> int:
    root, reports = suite.resolve(), Reports(console, report_files(flags), os.environ)
    reports.make_room(root)
    if reports.files.keys() - FORMATS.keys():  # or else it needs no suite
        read_settings(console, suite)
        reports.require_reporters()
    try:
        gate = gate and read_gate_rule(gate)
    except ValueError as error:
        if not gate or not find_run(root, gate).exists():
            raise click.BadParameter(f"{error}, unless it is a run's folder", param_hint="--gate") from None
        gate, names = "", [gate, *names]  # the flag stood alone, before a RUN
    folders = [find_run(root, name) for name in names] or [find_run(root, None)]
    if out and any(folder.resolve().is_relative_to(out.resolve()) for folder in folders):
        raise click.UsageError("--out would replace a run that is being read.")
    runs = [unless_outdated(read_run(folder)) for folder in folders]
    run = merge(runs)
    if gate is not None:
        run = with_gate(run, gate, root)
    if gate is not None or any(each.shard for each in runs):  # any other run has its gate's verdict already
        run = judged(run)
    if baseline:
        past = results_of(read_run(find_run(root, baseline)))
        cases = tuple(case._replace(baseline=compare(case, result_in(past, case))) for case in run.cases)
        run = replace(run, cases=cases)
    if out:
        merged = RunFolder.create(root, out, run, console.secrets)
        for folder in dict.fromkeys(folders):
            merged.adopt(folder.parent if folder.is_file() else folder)
        merged.finish(run)
        Invocation.current().has_written = True
    console.note(f"Tested on {when(run.started)}: {tested(run)}")
    seen = SeenDifferences()
    for case in run.cases:
        show_case(console, case, seen)
    reports.render(run, out or (folders[0].parent if folders[0].is_file() else folders[0]))
    summarise(console, run)
    return reports.exit_code(run)
