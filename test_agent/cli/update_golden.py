"""`update-golden`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from test_agent.api.suite import read_suite, report_diagnostics
from test_agent.cli.invocation import Invocation
from test_agent.cli.loop import run_loop
from test_agent.cli.options import FOLDER, review_options, run_options, selection_options
from test_agent.cli.question import ask, can_ask
from test_agent.config.selection import Filters, select, with_goldens, with_those_needed
from test_agent.core.errors import Diagnostics, Problem, SetupError
from test_agent.core.files import write_file
from test_agent.core.results import Verdict
from test_agent.core.runs import UPDATE_GOLDEN, Run
from test_agent.core.text import excerpt
from test_agent.reporters.console import Console
from test_agent.reporters.run_folder import read_run
from test_agent.reporters.shared_differences import SeenDifferences
from test_agent.reporters.terminal import Terminal, show_case
from test_agent.runner.case import Case
from test_agent.runner.plan import Plan, checked
from test_agent.runner.review import Review, reviews
from test_agent.runner.run import run_suite

_CLEAN = {"updated", "unchanged", "skipped"}


@click.command("update-golden")
@selection_options
@run_options
@review_options
@click.option("--force", is_flag=True, help="Also write the updates that look suspicious.")
@click.option("--from", "source", type=FOLDER, metavar="RUN", help="Take the results in a run's folder.")
@click.pass_obj
def update_golden(
    console: Console,
    /,
    paths: Sequence[str],
    suite: Path,
    texts: Sequence[str],
    tags: Sequence[str],
    jobs: int,
    timeout: float | None,
    out: Path | None,
    sealed: bool,
    no_setup: bool,
    yes: bool,
    dry_run: bool,
    force: bool,
    source: Path | None,
) -> int:
    if source and out:
        raise click.UsageError("--from runs nothing, so it takes no --out.")
    diagnostics = Diagnostics()
    settings, everything = read_suite(console, suite, diagnostics, updating=True)
    eligible = with_goldens(everything)
    cases = select(eligible, Filters(paths, texts, tags), settings.root, "case with a golden", diagnostics, to_run=True)
    if cases and not any(case.goldens for case in cases):
        diagnostics.error("no selected case has a golden")
    report_diagnostics(console, diagnostics)
    needed = with_those_needed(cases, eligible)
    if source:
        run, folder = read_run(source), source
        if run.outdated:
            console.warn(Problem(f"the results in {source} are from {run.started}: a later run did not start"))
        cases = cases if paths or texts or tags else _within(run, cases, console)
    else:
        terminal = Terminal(console, verdicts=False)
        plan = Plan(
            UPDATE_GOLDEN, needed, jobs, timeout, out=out, updating_goldens=True, sealed=sealed, no_setup=no_setup
        )
        plan = checked(plan, settings, diagnostics := Diagnostics(), needs_model=False)
        report_diagnostics(console, diagnostics)
        run, folder = run_loop(run_suite(settings, plan, Invocation.current().following(terminal)), terminal.tick)
    asks = not yes and can_ask()
    outcomes = Counter(
        _settle(console, review, settings.root, force=force, dry_run=dry_run, asks=asks)
        for review in reviews(cases, needed, run, folder, settings.root, console.secrets)
    )
    console.say("SUMMARY", ", ".join(f"{number} {outcome}" for outcome, number in sorted(outcomes.items())))
    if run.cases and all(case.verdict == Verdict.SKIP for case in run.cases):
        raise SetupError("every case was skipped, so no golden was compared")
    return 0 if outcomes.keys() <= _CLEAN else 2 if outcomes.keys() <= _CLEAN | {"not judged"} else 1


def _within(run: Run, cases: list[Case], console: Console) -> list[Case]:
    """The cases that both the suite and the run have."""
    here, there = {case.id for case in cases if case.goldens}, set(run.selected)
    for result in run.cases:
        if result.id not in here and any(check.proposal for each in result.attempts for check in each.checks):
            console.warn(Problem(f"the run has {result.id}, which is not in this suite"))
    if not here & there:
        raise SetupError("the run has no case with a golden in this suite")
    if here - there:
        console.warn(
            Problem(f"the run did not select {len(here - there)} of this suite's goldens; they are left unchanged")
        )
    return [case for case in cases if case.id in there]


def _settle(console: Console, review: Review, root: Path, *, force: bool, dry_run: bool, asks: bool) -> str:
    """Show one golden's review, and write it or not. The result is its word in the summary."""
    case_id, change, failure, obstacle = review
    if failure:
        show_case(console, failure, SeenDifferences())
        return {Verdict.ERROR: "not judged", Verdict.SKIP: "skipped"}.get(failure.verdict, "failed")
    if obstacle:
        console.say("REFUSED", f"{case_id} {obstacle}")
        return "refused"
    if change is None:
        console.say("UNCHANGED", case_id)
        return "unchanged"
    name = change.path.relative_to(root)
    diff = [line for piece in change.diff for line in excerpt(piece)]
    if change.doubts and not force:
        advice = "If this is intended, run it again with --force."
        console.say("REFUSED", f"{case_id} leaves {name} unchanged", [*diff, *change.doubts, advice])
        return "refused"
    if dry_run or asks:
        label = "CHANGED" if change.path.exists() else "NEW"
        console.say(label, f"{case_id} would write {name}", [*diff, *change.doubts])
        if dry_run:
            return "to update"
        if (answer := ask("the remaining goldens are")) != "accept":
            console.say("SKIP" if answer == "skip" else "REJECTED", f"{case_id} leaves {name} unchanged")
            return "skipped" if answer == "skip" else "rejected"
    write_file(change.path, change.content, durable=True)
    console.say("UPDATED", f"{case_id} wrote {name}", [] if asks else [*diff, *change.doubts])
    return "updated"
