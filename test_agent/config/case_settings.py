"""Applying the `[case."…"]` tables to the cases that they match."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from test_agent.assertions.keys import assertions_key
from test_agent.core import values
from test_agent.core.keys import Key
from test_agent.core.lazy import Lazy
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.values import Document
from test_agent.formats.registry import FORMATS
from test_agent.mutants.registry import ALLOW_MUTANTS
from test_agent.runner.case import Case

_COMMON = {
    "timeout": Key("number", "Seconds for each step of the case.", values.seconds),
    "tags": values.text_list("Further tags."),
    "retries": Key("integer", "Further attempts after a failure. The default is its format's.", values.whole(0, 100)),
    "retry_pause": Key("number", "Seconds before each. The default is its layer's.", values.or_zero(values.seconds)),
    "assert": assertions_key("Further assertions."),
    "group": Key("string", "Cases of one group run in order, and in one shard.", values.name),
    "allow_mutants": ALLOW_MUTANTS,
}
_with_assertions = Lazy("formats.case_assertions:with_assertions")
_assertion_files = Lazy("formats.assertion_files:AssertionFiles")
CASE_KEYS = _COMMON | {name: key for each in FORMATS for name, key in each.options.items()}


def apply(cases: Sequence[Case], document: Document, raw: Any, *, all_read: bool = True) -> list[Case]:
    """For each key an id wins, then the glob that spells out more, then the later one. Tags add up.

    What is set for a live case holds for its `ID@…` too, unless that id has a table of its own.
    Unless the cases were `all_read`, a table may be for one that is missing here.
    """
    if not isinstance(raw, dict):
        document.error('write each case\'s settings under [case."ID"]', ("case",))
        return list(cases)
    by_id = {case.id: case for case in cases}
    covered: dict[str, list[str]] = {}
    for case in cases:
        for name in case.names:
            covered.setdefault(name, []).append(case.id)
    for pattern in sorted(raw, key=lambda pattern: (pattern in by_id, len(re.sub(r"[*?]", "", pattern)))):
        table = document.table(raw[pattern], ("case", pattern), CASE_KEYS)
        names = _matching(pattern, by_id)
        matched = list(dict.fromkeys(each for name in names for each in covered[name]))
        if not matched and not all_read:
            continue
        if not matched:
            hint = f"; did you mean {meant!r}?" if (meant := document.diagnostics.suggestion(pattern, by_id)) else ""
            document.error(f'[case."{pattern}"] matches no case{hint}', ("case", pattern))
            continue
        for key in table.keys() - _COMMON.keys():
            kinds = [each.name for each in FORMATS if key in each.options]
            if not any(by_id[name].kind in kinds for name in matched):
                document.error(
                    f"{key} is for {' and '.join(kinds)} cases, and {pattern!r} matches none", ("case", pattern, key)
                )
        table.pop("assert", None)
        for name in matched:
            case = by_id[name]
            tags = tuple(dict.fromkeys([*case.tags, *table["tags"]]))
            by_id[name] = replace(case, tags=tags, options={**case.options, **table})
    return list(by_id.values())


def with_assertions(
    cases: Sequence[Case], document: Document, raw: Any, files: SuiteFiles, live: Collection[str] = ()
) -> list[Case]:
    """They add up. This comes before `apply`, since a judge makes a case live, which then may have an `ID@…`.

    Such a case has inherited the assertions of its `live` one.
    """
    by_id = {case.id: case for case in cases}
    tables = raw.items() if isinstance(raw, dict) else ()
    assertion_files = cache(lambda: _assertion_files(files))
    for pattern, table in (pair for pair in tables if isinstance(pair[1], dict) and "assert" in pair[1]):
        inherited = set(_matching(pattern, live))
        for name in _matching(pattern, by_id):
            if by_id[name].names[-1] not in inherited:
                by_id[name] = _with_assertions(
                    by_id[name], table["assert"], ("case", pattern, "assert"), document, assertion_files()
                )
    return list(by_id.values()) if len(by_id) == len(cases) else list(cases)  # two with one id are an error anyway


def _matching(pattern: str, ids: Collection[str]) -> list[str]:
    if pattern in ids:
        return [pattern]
    return [name for name in ids if fnmatchcase(name, pattern)] if re.search(r"[*?[]", pattern) else []
