"""Giving a plan, or a finished run, its gate and its baseline of pass rates."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from test_agent.core.advice import command_for, target_flag
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.rates import AcceptedRate
from test_agent.core.results import LIVE, CaseResult
from test_agent.core.runs import REGRESSION, Gate, Run
from test_agent.core.settings import Settings
from test_agent.pass_rates.baseline_file import baseline_path, read_baseline
from test_agent.pass_rates.gate import MOST_ROUNDS, needs_another_round, usable
from test_agent.runner.case import Case
from test_agent.runner.plan import Plan, Rounds


def required_baseline(root: Path, target: str) -> dict[str, AcceptedRate]:
    if not os.path.lexists(path := baseline_path(root, target)):
        flag = target_flag(target)
        measure, accept = command_for(root, "live", "--repeat", "10", *flag), command_for(root, "accept", *flag)
        what = f"--gate {REGRESSION} needs a baseline, and {path.relative_to(root)} is missing"
        raise SetupError(f"{what}. Run `{measure}` and then `{accept}`, and commit the file")
    return read_baseline(path)


def with_baseline(plan: Plan, settings: Settings, diagnostics: Diagnostics) -> Plan:
    """For the report alone, so one that cannot be read costs a warning."""
    path = baseline_path(settings.root, settings.target.name)
    try:
        return plan._replace(accepted=read_baseline(path))
    except SetupError as error:
        diagnostics.warnings += error.problems
        return plan


def gated(plan: Plan, rule: str, selection: Sequence[Case]) -> Plan:
    """`selection` has the cases of all shards. For `regression`, the plan has its baseline already."""
    gate = Gate(rule, sum(case.layer == LIVE and not case.skip for case in selection))
    if not gate.cases:
        raise SetupError("--gate judges live cases, and none is selected")
    if rule != REGRESSION:
        return plan._replace(gate=gate)

    def goes_on(results: Sequence[Sequence[CaseResult]]) -> bool:
        """A shard cannot see the others, so it runs every round."""
        return bool(plan.shard) or needs_another_round(results[0], gate)

    known = [case for case in plan.runnable if usable(plan.accepted.get(case.key), case.fingerprint)]
    return plan._replace(gate=gate, rounds=Rounds(MOST_ROUNDS, _with_their_groups(known, plan.cases), goes_on))


def _with_their_groups(chosen: Sequence[Case], cases: Sequence[Case]) -> frozenset[str]:
    units = {case.unit for case in chosen if case.repeats_with_its_unit}
    return frozenset([*(case.id for case in chosen), *(case.id for case in cases if case.unit in units)])


def with_gate(run: Run, rule: str, root: Path) -> Run:
    """A run that had this gate keeps its baseline. An empty rule is the run's own, if it has one."""
    rule = rule or (run.gate.rule if run.gate else REGRESSION)
    if run.gate and run.gate.rule == rule:
        return run
    gate = Gate(rule, sum(case.layer == LIVE and not case.skips_itself for case in run.cases))
    if rule != REGRESSION or run.never_started:
        return replace(run, gate=gate)
    accepted = required_baseline(root, run.target)
    return replace(run, gate=gate, cases=tuple(case._replace(accepted=accepted.get(case.key)) for case in run.cases))
