"""The words that every report shares."""

import posixpath
from collections.abc import Sequence

from test_agent.core.results import Attempt, CaseResult, Cause, CheckResult, Comparison, TriageResult, Verdict
from test_agent.core.runs import Run
from test_agent.core.settings import DEFAULT_TARGET
from test_agent.core.spending import Spent, dollars
from test_agent.core.text import clip, count, one_line, quoted

# The headings under which reports count failures.
CAUSE_GROUPS = {
    "The agent or its model": (Cause.AGENT, Cause.CEILING),
    "A site or a script": (Cause.SITE,),
    "The provider": (Cause.PROVIDER, Cause.KEY),
    "The set-up or the budget": (Cause.SETUP, Cause.BUDGET),
}


def cause_group(case: CaseResult) -> str | None:
    cause = case.cause or (Cause.AGENT if case.verdict == Verdict.FAIL else Cause.SETUP)
    return next(name for name, causes in CAUSE_GROUPS.items() if cause in causes) if case.verdict.failed else None


def by_cause(run: Run) -> dict[str, list[CaseResult]]:
    return {name: [case for case in run.cases if cause_group(case) == name] for name in CAUSE_GROUPS}


def is_new(case: CaseResult) -> bool:
    return case.baseline is not None and case.baseline.change == "new"


def failures_first(run: Run) -> list[CaseResult]:
    """Within a verdict, what has changed comes first."""
    return sorted(run.cases, key=lambda case: (case.verdict.rank, not baseline_lines(case.baseline)))


def source_of(case: CaseResult, suite: str) -> str:
    """From the top of the checkout."""
    return posixpath.normpath(posixpath.join(suite, case.source))


def summary(run: Run) -> str:
    passed, failed, skipped = run.tally
    return f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else "")


def tested(run: Run) -> str:
    agent = run.agent
    parts = [f"{agent['name']} {agent['version']} ({agent['binary']})" if agent["binary"] else "no agent"]
    if agent["name"] == "command":
        parts = [str(agent["binary"])]
    elif agent["binary"] and not agent["version"]:
        parts = [f"{agent['name']} through {agent['binary']}"]
    if replays := agent["replays"]:
        parts.append(f"replays by Lightpanda {replays['version']} ({replays['binary']})")
    where = f" at {agent['base_url']}" if agent["base_url"] else ""
    parts.append(f"model {run.model}{where}" if run.model else "no model")
    shard = [f"shard {run.shard.number}/{run.shard.of}"] if run.shard else []
    target = [] if run.target == DEFAULT_TARGET else [f"target {run.target}"]
    return ", ".join([*target, *parts, *(flag for flag in ("direct", "sealed") if agent[flag]), *shard])


def gate_lines(run: Run) -> list[str]:
    return [f"GATE: {run.gate.summary}", *(f"    {note}" for note in run.gate.notes)] if run.gate else []


def warnings(run: Run) -> list[str]:
    budgets, spent, found = run.budgets, run.spent, list(run.warnings)
    for name, limit in (("alert_usd", budgets.alert_usd), ("run_usd", budgets.run_usd)):
        if limit and spent.usd > limit:
            found.append(f"this run cost {spent.at_least}, over {name} of {dollars(limit)}")
    if budgets.run_tokens and spent.tokens > budgets.run_tokens:
        found.append(f"this run used {count(spent.tokens, 'token')}, over run_tokens of {budgets.run_tokens:,}")
    return found


def when(started: str) -> str:
    return f"{started[:10]} {started[11:16]} UTC"


def measures(seconds: float, tokens: int | None) -> str:
    return f"{seconds:.1f} s" + (f", {count(tokens, 'token')}" if tokens else "")


def attempt_lines(attempt: Attempt) -> list[str]:
    """Its evidence, with that of the failed checks first."""
    lines = []
    for check in sorted(attempt.checks, key=lambda check: check.verdict.passed):
        if not check.verdict.passed and check is not attempt.decisive:
            lines.append(f"It also {check.message}")
        lines += check.evidence
    return lines


def beside_diff(lines: Sequence[str], check: CheckResult) -> list[str]:
    """Without those that spell out the rows of its diff."""
    return [line for line in lines if not any(line.startswith(f"{row.path}   ") for row in check.diff)]


def step_lines(attempt: Attempt) -> list[str]:
    """Each step that a model took, with its last tool results."""
    lines = []
    for step in (step for step in attempt.steps if step.number):
        lines.append(f"Step {step.number} {step.verdict}: {clip(' '.join(step.name.split()), 100)}")
        lines += [
            quoted(f"{clip(one_line(call), 90)} → {clip(' '.join(output.split()), 90)}")
            for call, output in step.calls[-3:]
        ]
    return lines


def baseline_lines(baseline: Comparison | None) -> list[str]:
    if baseline is None:
        return []
    change = {"new": "Newly failing", "fixed": "Fixed"}.get(baseline.change or "")
    return [*([f"{change}: it was {baseline.verdict} on {when(baseline.started)}."] if change else []), *baseline.notes]


def triage_lines(triage: TriageResult | None) -> list[str]:
    if triage is None:
        return []
    if triage.trouble is not None:
        return [f"Triage by {triage.model} gave no opinion:", quoted(triage.trouble)]
    retry = "worth a retry" if triage.retry else "not worth a retry"
    head = f"Triage, the opinion of {triage.model}: {triage.category}, {triage.confidence:.0%} sure, {retry}."
    return [head, *(quoted(f"{label}: {text}") for label, text in reasons(triage))]


def reasons(triage: TriageResult) -> list[tuple[str, str]]:
    labels = ("Root cause", "Evidence", "Location", "Recommendation")
    texts = (triage.root_cause, triage.evidence, triage.location, triage.recommendation)
    return [(label, text) for label, text in zip(labels, texts, strict=True) if text]


def case_lines(case: CaseResult) -> list[str]:
    """All that stands under a case's verdict."""
    lines = [*attempt_lines(case.representative), *step_lines(case.representative)] if case.representative else []
    for number, attempt in enumerate(case.attempts, 1):
        if attempt is not case.representative and (check := attempt.decisive):
            how = "ended the same way." if check.message == case.message else check.message
            lines.append(f"Attempt {number} {how}")
            lines += attempt_lines(attempt) if case.verdict.passed or check.message != case.message else []
    cost = [f"Cost: {case.spent.cost}"] if case.spent != Spent() else []
    return [*lines, *cost, *baseline_lines(case.baseline), *triage_lines(case.triage)]
