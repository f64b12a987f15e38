"""The stored form of a run, in `report.json` and `events.jsonl`. docs/reports.md describes it."""

import json
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from test_agent import __version__
from test_agent.core.results import (
    Attempt,
    CaseResult,
    Cause,
    CheckResult,
    Comparison,
    DiffRow,
    PastRun,
    Picture,
    Proposal,
    Run,
    Shard,
    Step,
    TranscriptSummary,
    TriageResult,
    Verdict,
)
from test_agent.core.settings import Budgets
from test_agent.core.spending import Spent, total

FORMAT = 1  # keys may be added within a format, and a reader does without them

T = TypeVar("T")


def run_to_json(run: Run) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "test_agent": __version__,
        "layer": run.layer,
        "started": run.started,
        "seconds": run.seconds,
        "suite": run.suite,
        "agent": dict(run.agent),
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
    parts = {key: value and value._asdict() for key, value in (("baseline", case.baseline), ("triage", case.triage))}
    attempts = [_attempt_to_json(attempt) for attempt in case.attempts]
    return {**case._asdict(), **parts, "tokens": case.tokens, "usd": case.spent.known_usd, "attempts": attempts}


def _attempt_to_json(attempt: Attempt) -> dict[str, Any]:
    checks = [
        {
            **vars(check),
            "proposal": check.proposal and check.proposal._asdict(),
            "diff": [row._asdict() for row in check.diff],
        }
        for check in attempt.checks
    ]
    parts = {"checks": checks, **_spent_to_json(attempt.spent), "talk": attempt.talk and attempt.talk._asdict()}
    steps = [{**step._asdict(), "pictures": [each._asdict() for each in step.pictures]} for step in attempt.steps]
    return {"verdict": attempt.verdict, **attempt._asdict(), **parts, "steps": steps}


def run_from_json(data: Any) -> Run:
    """Raises `LookupError`, `TypeError`, `ValueError` or their like for anything else than a run.

    A report may come from anywhere, so each value is brought to its type.
    """
    cases = tuple(_case_from_json(case) for case in data["cases"])
    budgets = data.get("budgets") or {}
    datetime.strptime(data["started"], "%Y-%m-%dT%H:%M:%SZ")
    return Run(
        layer=str(data["layer"]),
        started=str(data["started"]),
        agent=_agent(data["agent"]),
        selected=_texts(data["selected"]),
        cases=cases,
        complete=data["complete"] is True and {case.id for case in cases} == set(data["selected"]),
        seconds=float(data["seconds"]),
        shard=_maybe(
            lambda raw: Shard(int(raw["number"]), int(raw["of"]), str(raw["selection"]), raw.get("in_part") is True),
            data.get("shard"),
        ),
        outdated=data.get("outdated") is True,
        may_be_empty=data.get("may_be_empty") is True,
        suite=str(data.get("suite", ".")),
        budgets=Budgets(
            _maybe(int, budgets.get("run_tokens")), *(_maybe(float, budgets.get(key)) for key in Budgets._fields[1:])
        ),
        spent=_maybe(_spent, data.get("spent")) or total(case.spent for case in cases),
        warnings=_texts(data.get("warnings", ())),
        faults=_texts(data.get("faults", ())),
        trend=tuple(
            PastRun(str(each["started"]), int(each["passed"]), int(each["failed"]), _spent(each["spent"]))
            for each in data.get("trend", ())
        ),
    )


def _maybe(read: Callable[[Any], T], raw: Any) -> T | None:
    return None if raw is None else read(raw)


def _texts(raw: Any) -> tuple[str, ...]:
    return tuple(map(str, raw))


def _agent(raw: Any) -> dict[str, Any]:
    texts = {key: _maybe(str, raw.get(key)) for key in ("binary", "version", "provider", "model", "base_url")}
    replays = _maybe(lambda each: {key: str(each[key]) for key in ("binary", "version")}, raw.get("replays"))
    flags = {key: bool(raw.get(key)) for key in ("direct", "sealed")}
    return {"name": _maybe(str, raw.get("name", "Lightpanda")), **texts, "replays": replays, **flags}


def _call(raw: Any) -> dict[str, Any]:
    return {**raw, **{key: list(map(dict, raw[key])) for key in ("messages", "tool_calls")}}


def _spent(raw: Any) -> Spent:
    return Spent(int(raw["tokens"]), float(raw["usd"]), bool(raw["uncounted"]), bool(raw["unpriced"]))


def _case_from_json(data: Any) -> CaseResult:
    def baseline(raw: Any) -> Comparison:
        return Comparison(
            str(raw["started"]), Verdict(raw["verdict"]), _maybe(str, raw["change"]), _texts(raw["notes"])
        )

    def opinion(raw: Any) -> TriageResult:
        texts = (str(raw[key]) for key in ("root_cause", "evidence", "location", "recommendation"))
        facts = (str(raw["model"]), _maybe(str, raw["trouble"]), str(raw["category"]), float(raw["confidence"]))
        return TriageResult._make((*facts, *texts, bool(raw["retry"])))

    return CaseResult(
        id=str(data["id"]),
        kind=str(data["kind"]),
        layer=str(data["layer"]),
        source=str(data["source"]),
        line=int(data["line"]),
        tags=_texts(data["tags"]),
        verdict=Verdict(data["verdict"]),
        message=str(data["message"]),
        attempts=tuple(_attempt_from_json(attempt, data["layer"] == "live") for attempt in data["attempts"]),
        cause=_maybe(Cause, data.get("cause")),
        baseline=_maybe(baseline, data.get("baseline")),
        trend=tuple((Verdict(verdict), _maybe(int, tokens)) for verdict, tokens in data.get("trend", ())),
        triage=_maybe(opinion, data.get("triage")),
        identity=_maybe(str, data.get("identity")),
    )


def _attempt_from_json(data: Any, live: bool) -> Attempt:
    def talk(raw: Any) -> TranscriptSummary:
        tools = {str(name): int(calls) for name, calls in raw["tools"].items()}
        return TranscriptSummary(int(raw["turns"]), tools, tuple(map(_call, raw["calls"])))

    tokens = _maybe(int, data["tokens"])
    unpriced = Spent(tokens or 0, 0.0, tokens is None, True) if live else Spent()
    return Attempt(
        tuple(_check_from_json(check) for check in data["checks"]),
        float(data["seconds"]),
        tokens,
        str(data["folder"]),
        _texts(data["files"]),
        _maybe(_spent, data.get("spent")) or unpriced,
        _maybe(int, data.get("ceiling")),
        _maybe(talk, data.get("talk")),
        tuple(map(_step_from_json, data.get("steps", ()))),
    )


def _step_from_json(data: Any) -> Step:
    return Step(
        str(data["name"]),
        Verdict(data["verdict"]),
        float(data["seconds"]),
        int(data["line"]),
        tuple((str(call), str(output)) for call, output in data["calls"]),
        _texts(data["notes"]),
        tuple(Picture(str(each["file"]), re.sub("[^A-Za-z0-9+/=]", "", each["jpeg"])) for each in data["pictures"]),
        _maybe(int, data.get("number")),
    )


def _check_from_json(data: Any) -> CheckResult:
    return CheckResult(
        str(data["name"]),
        Verdict(data["verdict"]),
        str(data["message"]),
        _texts(data["evidence"]),
        _maybe(lambda raw: Proposal(raw["path"], _maybe(str, raw["file"]), _texts(raw["doubts"])), data["proposal"]),
        _maybe(Cause, data.get("cause")),
        tuple(
            DiffRow(str(row["path"]), _maybe(str, row["old"]), _maybe(str, row["new"])) for row in data.get("diff", ())
        ),
    )
