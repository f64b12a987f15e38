"""The stored form of a run, in `report.json` and `events.jsonl`. docs/reports.md describes it."""

from typing import Any

from test_agent import __version__
from test_agent.core.results import Attempt, CaseResult, Check, Proposal, Run, Verdict

FORMAT = 1


def run_to_json(run: Run) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "test_agent": __version__,
        "layer": run.layer,
        "started": run.started,
        "seconds": run.seconds,
        "agent": dict(run.agent),
        "complete": run.complete,
        "selected": run.selected,
        "shard": None,
        "cases": [case_to_json(case) for case in run.cases],
    }


def case_to_json(case: CaseResult) -> dict[str, Any]:
    attempts = [
        {"verdict": attempt.verdict, **attempt._asdict(), "checks": [_check_to_json(each) for each in attempt.checks]}
        for attempt in case.attempts
    ]
    return {**case._asdict(), "tokens": case.tokens, "attempts": attempts}


def _check_to_json(check: Check) -> dict[str, Any]:
    return {**vars(check), "proposal": check.proposal and check.proposal._asdict()}


def run_from_json(data: Any) -> Run:
    """Raises `LookupError`, `TypeError` or `ValueError` for anything else than a run."""
    cases = tuple(_case_from_json(case) for case in data["cases"])
    selected = tuple(map(str, data["selected"]))
    return Run(data["layer"], data["started"], data["agent"], selected, cases, data["complete"], data["seconds"])


def _case_from_json(data: Any) -> CaseResult:
    attempts = tuple(
        Attempt(
            tuple(_check_from_json(check) for check in attempt["checks"]),
            float(attempt["seconds"]),
            None if attempt["tokens"] is None else int(attempt["tokens"]),
            str(attempt["folder"]),
            tuple(attempt["files"]),
        )
        for attempt in data["attempts"]
    )
    facts = (str(data["id"]), data["kind"], data["layer"], data["source"], data["line"], tuple(data["tags"]))
    return CaseResult(*facts, Verdict(data["verdict"]), str(data["message"]), attempts)


def _check_from_json(data: Any) -> Check:
    raw, evidence = data["proposal"], tuple(map(str, data["evidence"]))
    proposal = raw and Proposal(raw["path"], raw["file"] and str(raw["file"]), tuple(map(str, raw["doubts"])))
    return Check(data["name"], Verdict(data["verdict"]), str(data["message"]), evidence, proposal or None)
