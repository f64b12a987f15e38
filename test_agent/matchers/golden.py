"""Holding a result to its golden, and weighing a change to that golden."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core import exact_json
from test_agent.core.errors import SetupError
from test_agent.core.files import read_text
from test_agent.core.lazy import Lazy
from test_agent.core.redaction import Secrets
from test_agent.core.results import Cause, CheckResult
from test_agent.core.text import quoted
from test_agent.matchers import json_path
from test_agent.matchers.collapse import collapses, is_empty
from test_agent.matchers.difference import ABSENT, Difference, as_lines, brief, changes, differences, explain
from test_agent.matchers.json_path import JsonPath
from test_agent.matchers.volatile import masked

_SHOWN_IN_A_RUN = 20
_SHOWN_IN_A_REVIEW = 200
_SHOWN_PATHS = 10
_lenient_differences: Callable[..., Iterator[Difference]] = Lazy("matchers.lenient_difference:lenient_differences")


class Golden(NamedTuple):
    path: Path
    name: str  # as shown
    volatile: tuple[JsonPath, ...]
    unordered: tuple[JsonPath, ...] = ()
    tolerance: Mapping[JsonPath, Decimal] = {}

    def compare(self, old: Any, new: Any) -> Iterator[Difference]:
        if self.unordered or self.tolerance:
            return _lenient_differences(old, new, self.unordered, self.tolerance)
        return differences(old, new)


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
    if conflicts := _indexes_without_order(golden):
        return CheckResult.failed("golden", "has an index into an unordered list", *conflicts, cause=Cause.SETUP)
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
    rows, more = changes(old, new, secrets, _SHOWN_IN_A_RUN, golden.compare)
    if rows:
        evidence = (*as_lines(rows, more), f"If this is intended: {update}")
        return CheckResult.failed("golden", f"differs from {golden.name}", *evidence, cause=Cause.SITE, diff=rows)
    if lacking:
        return CheckResult.failed("golden", "lacks a volatile path", *_lacks(lacking), cause=Cause.SITE)
    if unused := _unused_paths(result, golden):
        return CheckResult.failed("golden", "lacks a path that its settings list", *unused, cause=Cause.SITE)
    return CheckResult.passed("golden")


def _lacks(paths: Sequence[JsonPath], listed: str = "as volatile") -> list[str]:
    return [f"{json_path.show(path)} is listed {listed}, and is not in the result" for path in paths[:_SHOWN_PATHS]]


def _unused_paths(result: Any, golden: Golden) -> list[str]:
    """Some values at a path may be of another type, such as null, but not all of them."""
    lines = []
    for paths, listed, noun, types in (
        (golden.unordered, "as unordered", "list", (list,)),
        (golden.tolerance, "under tolerance", "number", (int, exact_json.Number)),
    ):
        for path in paths:
            if lacking := masked(result, [path])[1]:
                lines += _lacks(lacking, listed)
            elif not any(type(value) in types for value in json_path.values_at(result, path)):
                lines.append(f"{json_path.show(path)} is listed {listed}, and the result has no {noun} there")
    return lines


def _indexes_without_order(golden: Golden) -> list[str]:
    """`.[0].age` names no item of a list whose order may vary."""
    return [
        f"{json_path.show(path)} depends on the order of {json_path.show(outer)}; write [] in place of the index"
        for path in (*golden.volatile, *golden.unordered, *golden.tolerance)
        for outer in golden.unordered
        if len(path) > len(outer)
        and isinstance(path[len(outer)], int)
        and all(one == other or None in (one, other) for one, other in zip(outer, path, strict=False))
    ]


def propose(results: Sequence[Any], golden: Golden, secrets: Secrets) -> Change | None:
    """The change that makes the first of these replays' results the golden, or None if it is that already."""
    try:
        stored = read_golden(golden.path)
    except SetupError:
        stored = ABSENT  # such as a merge conflict, which is what an update is for
    result = results[0]
    (old, _), (new, lacking) = masked(stored, golden.volatile), masked(result, golden.volatile)
    bad_paths = _lacks(lacking) + _unused_paths(result, golden) + _indexes_without_order(golden)
    diff = [] if stored is ABSENT else explain(old, new, secrets, _SHOWN_IN_A_REVIEW, golden.compare)
    if stored is not ABSENT and not diff and not bad_paths:
        return None
    content = exact_json.dumps(result) + "\n"
    if stored is ABSENT:
        lines = content.split("\n")[:-1]
        diff = [quoted(line) for line in lines[:_SHOWN_IN_A_REVIEW]]
        diff += [f"… and {len(lines) - len(diff):,} more lines"] if len(lines) > len(diff) else []
        doubts = [f"the first golden would contain no data: {brief(result, secrets)}"] if is_empty(result) else []
    else:
        doubts = [f"too much data is lost: {line}" for line in collapses(stored, result)[:_SHOWN_IN_A_RUN]]
    for other in results[1:]:
        if unstable := explain(new, masked(other, golden.volatile)[0], secrets, _SHOWN_IN_A_RUN, golden.compare):
            doubts += ["two replays disagree; list what may vary as `volatile` in test-agent.toml:", *unstable]
    return Change(golden.path, content, diff, doubts + bad_paths)
