"""Writing the stored form of a run, for `report.json` and `events.jsonl`. docs/reference/reports.md describes it."""

import json
from typing import Any

from test_agent import __version__
from test_agent.core.results import Attempt, CaseResult
from test_agent.core.runs import Run
from test_agent.core.spending import Spent

FORMAT = 1  # keys may be added within a format, and a reader does without them


def run_to_json(run: Run) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "test_agent": __version__,
        "layer": run.layer,
        "started": run.started,
        "seconds": run.seconds,
        "suite": run.suite,
        "target": run.target,
        "agent": dict(run.agent),
        "judge": run.judge,
        "gate": run.gate and run.gate._asdict(),
        "variants": run.variants,
        "complete": run.complete,
        "outdated": run.outdated,
        "selected": run.selected,
        "shard": run.shard and run.shard._asdict(),
        "may_be_empty": run.may_be_empty,
        "budgets": run.budgets._asdict(),
        **_spent_to_json(run.spent),
        "warnings": run.warnings,
        "faults": run.faults,
        "trend": [{**each._asdict(), **_spent_to_json(each.spent)} for each in run.trend],
        "cases": [case_to_json(case) for case in run.cases],
    }


def report_text(run: Run) -> str:
    """A line for each key and each case. Python indents JSON ten times slower than it writes it plain."""
    *keys, (_, cases) = run_to_json(run).items()
    lines = [f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}," for key, value in keys]
    rows = ",\n".join([f"    {json.dumps(case, ensure_ascii=False)}" for case in cases])
    return "\n".join(["{", *lines, '  "cases": [', rows, "  ]", "}", ""])


def _spent_to_json(spent: Spent) -> dict[str, Any]:
    return {"usd": spent.known_usd, "spent": spent._asdict()}


def case_to_json(case: CaseResult) -> dict[str, Any]:
    nested = {"baseline": case.baseline, "triage": case.triage, "accepted": case.accepted, "variant": case.variant}
    parts: dict[str, Any] = {key: value and value._asdict() for key, value in nested.items()}
    parts["pass_rates"] = [each._asdict() for each in case.pass_rates]
    attempts = [_attempt_to_json(attempt) for attempt in case.attempts]
    return {**case._asdict(), **parts, "tokens": case.tokens, "usd": case.spent.known_usd, "attempts": attempts}


def _attempt_to_json(attempt: Attempt) -> dict[str, Any]:
    checks = [
        {
            **{key: value for key, value in vars(check).items() if key != "cites"},
            "proposal": check.proposal and check.proposal._asdict(),
            "diff": [row._asdict() for row in check.diff],
        }
        for check in attempt.checks
    ]
    parts = {"checks": checks, **_spent_to_json(attempt.spent), "talk": attempt.talk and attempt.talk._asdict()}
    steps = [{**step._asdict(), "pictures": [each._asdict() for each in step.pictures]} for step in attempt.steps]
    timeline = [{**each._asdict(), "picture": each.picture and each.picture._asdict()} for each in attempt.timeline]
    return {"verdict": attempt.verdict, **attempt._asdict(), **parts, "steps": steps, "timeline": timeline}
