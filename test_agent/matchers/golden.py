"""Holding a result to its golden, and weighing a change to that golden."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core import exact_json
from test_agent.core.errors import SetupError
from test_agent.core.files import read_text
from test_agent.core.redaction import Secrets
from test_agent.core.results import Cause, CheckResult
from test_agent.core.text import quoted
from test_agent.matchers import json_path
from test_agent.matchers.collapse import collapses, is_empty
from test_agent.matchers.difference import ABSENT, as_lines, brief, changes, explain, same
from test_agent.matchers.json_path import JsonPath
from test_agent.matchers.volatile import masked

_SHOWN_IN_A_RUN = 20
_SHOWN_IN_A_REVIEW = 200


class Golden(NamedTuple):
    path: Path
    name: str  # as shown
    volatile: tuple[JsonPath, ...]


class Change(NamedTuple):
    """What accepting a proposal would do. With doubts, it needs `--force`."""

    path: Path
    content: str | bytes
    diff: Sequence[str]
    doubts: Sequence[str]


def read_golden(path: Path) -> Any:
    """The stored value, or `ABSENT` for a file that is missing or empty."""
    text = read_text(path) if path.exists() else ""
    return exact_json.parse_file(text, path) if text.strip() else ABSENT


def proposal_of(result: str, secrets: Secrets) -> bytes | None:
    """A result as `update-golden` is to find it: as bytes, which are never masked. None if it holds a secret."""
    return None if secrets.found_in(result) else result.encode(errors="backslashreplace")


def matches_golden(result: Any, golden: Golden, secrets: Secrets, update: str) -> CheckResult:
    """`update` is the command that would accept the result."""
    try:
        stored = read_golden(golden.path)
    except SetupError as error:
        return CheckResult.failed(
            "golden", f"has an unreadable golden, {golden.name}", error.problems[0].what, update, cause=Cause.SETUP
        )
    if stored is ABSENT:
        message = f"has {'an empty' if golden.path.exists() else 'no'} golden, {golden.name}"
        return CheckResult.failed(
            "golden",
            message,
            f"Its result: {brief(result, secrets)}",
            f"To save it as the golden: {update}",
            cause=Cause.SETUP,
        )
    (old, _), (new, lacking) = masked(stored, golden.volatile), masked(result, golden.volatile)
    if not same(old, new):
        rows, more = changes(old, new, secrets, _SHOWN_IN_A_RUN)
        evidence = (*as_lines(rows, more), f"If this is intended: {update}")
        return CheckResult.failed("golden", f"differs from {golden.name}", *evidence, cause=Cause.SITE, diff=rows)
    if lacking:
        return CheckResult.failed("golden", "lacks a volatile path", *_lacks(lacking), cause=Cause.SITE)
    return CheckResult.passed("golden")


def _lacks(paths: Sequence[JsonPath]) -> list[str]:
    return [f"{json_path.show(path)} is listed as volatile, and is not in the result" for path in paths[:10]]


def propose(results: Sequence[Any], golden: Golden, secrets: Secrets) -> Change | None:
    """The change that makes the first of these replays' results the golden, or None if it is that already."""
    try:
        stored = read_golden(golden.path)
    except SetupError:
        stored = ABSENT  # such as a merge conflict, which is what an update is for
    result = results[0]
    (old, _), (new, lacking) = masked(stored, golden.volatile), masked(result, golden.volatile)
    if stored is not ABSENT and same(old, new) and not lacking:
        return None
    content = exact_json.dumps(result) + "\n"
    if stored is ABSENT:
        lines = content.split("\n")[:-1]
        diff = [quoted(line) for line in lines[:_SHOWN_IN_A_REVIEW]]
        diff += [f"… and {len(lines) - len(diff):,} more lines"] if len(lines) > len(diff) else []
        doubts = [f"the first golden would contain no data: {brief(result, secrets)}"] if is_empty(result) else []
    else:
        diff = explain(old, new, secrets, _SHOWN_IN_A_REVIEW)
        doubts = [f"too much data is lost: {line}" for line in collapses(stored, result)[:_SHOWN_IN_A_RUN]]
    for other in results[1:]:
        if unstable := explain(new, masked(other, golden.volatile)[0], secrets, _SHOWN_IN_A_RUN):
            doubts += ["two replays disagree; list what may vary as `volatile` in test-agent.toml:", *unstable]
    return Change(golden.path, content, diff, doubts + _lacks(lacking))
