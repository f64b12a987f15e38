"""The words that every report shares."""

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence

from test_agent.core import exact_json
from test_agent.core.results import Attempt, CaseResult, Cause, CheckResult, Comparison, TriageResult, Verdict
from test_agent.core.runs import Run
from test_agent.core.settings import DEFAULT_TARGET
from test_agent.core.spending import Spent, dollars
from test_agent.core.text import clip, count, one_line, quoted
from test_agent.core.variants import MUTATE, Label, Variant

# The headings under which reports count failures.
CAUSE_GROUPS = {
    "The agent or its model": (Cause.AGENT, Cause.CEILING),
    "A site or a script": (Cause.SITE,),
    "The provider": (Cause.PROVIDER, Cause.KEY),
    "The set-up or the budget": (Cause.SETUP, Cause.BUDGET, Cause.PLUGIN),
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
    if run.variants:
        return _variants_summary(run)
    passed, failed, skipped = run.tally
    return f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else "")


def _variants_summary(run: Run) -> str:
    times = Counter(case.label for case in run.cases)
    always = (Label.KILLED, Label.SURVIVED) if run.layer == MUTATE else (Label.HELD, Label.BROKE)
    labels = (*always, *(label for label in (Label.INVENTED, Label.HIJACKED) if times[label]))
    return ", ".join(f"{times[label]} {label.lower()}" for label in labels)


def beside_the_summary(run: Run) -> str:
    """What that of `mutate` or `perturb` does not count."""
    times = Counter(case.label for case in run.cases)
    words = {Label.ALLOWED: "allowed", Label.SKIP: "not tried", Label.ERROR: "could not be judged"}
    parts = [f"{times[label]} {said}" for label, said in words.items() if times[label]]
    return f"Not counted: {', '.join(parts)}." if parts else ""


def headline(case: CaseResult) -> str:
    """Its id and its message."""
    return (": " if case.variant and case.variant.name else " ").join(filter(None, [case.id, case.message]))


def variant_lines(variant: Variant) -> list[str]:
    table = f"[case.{exact_json.dumps(variant.table)}]"
    if variant.advice:
        return [f"Add under {table}: assert = [{', '.join(variant.advice)}]"]
    if variant.label is Label.SURVIVED:
        return [*variant.notes, f'To accept it, write under {table}: allow_mutants = ["{variant.name}"]']
    return list(variant.notes)


def advice_by_table(run: Run) -> dict[str, list[str]]:
    tables: dict[str, list[str]] = {}
    for variant in (case.variant for case in run.cases if case.variant and case.variant.advice):
        tables[variant.table] = list(dict.fromkeys([*tables.get(variant.table, ()), *variant.advice]))
    return tables


def advice_as_toml(tables: Mapping[str, Sequence[str]]) -> list[str]:
    lines = ((f"[case.{exact_json.dumps(name)}]", f"assert = [{', '.join(own)}]") for name, own in tables.items())
    return [line for pair in lines for line in pair]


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
    last = case.attempts[-1] if case.attempts else None
    if case.variant and case.variant.name:
        failure = _failure_lines(last, case) if last and case.label in (Label.BROKE, Label.ERROR) else []
        return [*variant_lines(case.variant), *failure]
    if case.variant:  # a control that failed counts as an error
        return [*attempt_lines(last), *step_lines(last)] if last else []
    lines = [*attempt_lines(case.representative), *step_lines(case.representative)] if case.representative else []
    for number, attempt in enumerate(case.attempts, 1):
        if attempt is not case.representative and (check := attempt.decisive):
            how = "ended the same way." if check.message == case.message else check.message
            lines.append(f"Attempt {number} {how}")
            lines += attempt_lines(attempt) if case.verdict.passed or check.message != case.message else []
    cost = [f"Cost: {case.spent.cost}"] if case.spent != Spent() else []
    return [*lines, *cost, *baseline_lines(case.baseline), *triage_lines(case.triage)]


def _failure_lines(attempt: Attempt, case: CaseResult) -> list[str]:
    failure = attempt.decisive
    if failure is None:
        return []
    said = [] if failure.message in case.message else [f"It {failure.message}"]
    return [*said, *attempt_lines(attempt), *step_lines(attempt)]
