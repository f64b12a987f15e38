"""Runs through the real scheduler, verdicts and gate, in which only the attempts are made up."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import cast
from unittest.mock import patch

from test_agent.config.discovery import Suite, load_suite
from test_agent.core.errors import Diagnostics
from test_agent.core.rates import AcceptedRate, PassRate
from test_agent.core.redaction import Secrets
from test_agent.core.results import LIVE, Attempt, CaseResult, CheckResult
from test_agent.core.runs import COMPARE, REGRESSION, Run
from test_agent.core.settings import Settings
from test_agent.core.spending import Spent
from test_agent.pass_rates.comparison import RunComparison, compare_runs
from test_agent.pass_rates.gate import judged
from test_agent.runner.attempts import RunContext
from test_agent.runner.budget import Budget
from test_agent.runner.case import Case
from test_agent.runner.case_runner import CaseRunner
from test_agent.runner.comparing import plans_for
from test_agent.runner.gating import gated
from test_agent.runner.plan import Plan
from test_agent.runner.scheduler import run_cases

Agent = Callable[[Case], CheckResult]  # how its next attempt at a case ends
PASSED, FAILED = CheckResult.passed("answer"), CheckResult.failed("answer", "gave a wrong answer")


def suite_of(folder: Path, names: Sequence[str], settings: str = "") -> Suite:
    """A row `qa/a/NAME` for each, and a target `other`. No model is ever asked."""
    (folder / "cases").mkdir(exist_ok=True)
    (folder / "cases/a.tsv").write_text("id\ttask\texpected\n" + "".join(f"{name}\tWhere?\tOslo\n" for name in names))
    (folder / "test-agent.toml").write_text(f"[targets.other]\n{settings}")
    suite = load_suite(folder, {"LP_BASE_URL": "http://127.0.0.1:9"}, diagnostics := Diagnostics())
    diagnostics.raise_errors()
    return suite


def accepted(suite: Suite, rates: Mapping[str, PassRate]) -> dict[str, AcceptedRate]:
    """A baseline with these rates, by id."""
    known = (case for case in suite.cases if case.id in rates)
    return {case.key: AcceptedRate(*rates[case.id], str(case.fingerprint), "2026-01-01T00:00:00Z") for case in known}


def night(suite: Suite, baseline: Mapping[str, AcceptedRate], agent: Agent, plan: Plan | None = None) -> Run:
    """Under `--gate regression`."""
    plan = (plan or Plan(LIVE, suite.cases, jobs=1))._replace(accepted=baseline)
    return play(suite.settings, [gated(plan, REGRESSION, suite.cases)], agent)[0]


def comparison(suite: Suite, agent: Agent, rounds: int | None = None) -> RunComparison:
    """Of the targets `default` and `other`."""
    plans = plans_for(list(suite.settings.targets.values()), Plan(COMPARE, suite.cases, jobs=1, repeat=rounds))
    return compare_runs(("default", "other"), *play(suite.settings, plans, agent))


def play(settings: Settings, plans: Sequence[Plan], agent: Agent) -> list[Run]:
    """Each attempt costs one token."""

    async def make_attempt(case: Case, number: int, retry: int, run: RunContext) -> Attempt:
        with run.budget.account(lambda: Spent(1)):
            return Attempt((agent(case),), seconds=1.0, tokens=1, folder="", files=(), spent=Spent(1))

    pool: list[Budget] = []
    events: list[list[object]] = [[] for _ in plans]
    contexts = (
        SimpleNamespace(
            settings=settings, plan=plan, secrets=Secrets(), budget=Budget(settings.budgets, lambda _: None, pool)
        )
        for plan in plans
    )
    runners = [CaseRunner(cast(RunContext, each), own.append) for each, own in zip(contexts, events, strict=True)]
    with patch("test_agent.runner.case_runner.make_attempt", make_attempt):
        asyncio.run(run_cases(*runners))
    return [_run_of(plan, own) for plan, own in zip(plans, events, strict=True)]


def _run_of(plan: Plan, events: Sequence[object]) -> Run:
    cases = tuple(event for event in events if isinstance(event, CaseResult))
    agent = dict.fromkeys(("name", "binary", "version", "replays", "provider", "model", "base_url", "direct", "sealed"))
    selected = tuple(case.id for case in plan.cases)
    run = Run(plan.layer, "2026-01-02T00:00:00Z", agent, selected, cases, True, shard=plan.shard, gate=plan.gate)
    return judged(run)
