"""Choosing cases by layer, path, text and tag."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from test_agent.core.errors import Diagnostics
from test_agent.core.results import CaseResult
from test_agent.runner.case import Case


class Filters(NamedTuple):
    """A case must meet each sort of filter, and any one filter of a sort."""

    paths: Sequence[str] = ()
    texts: Sequence[str] = ()
    tags: Sequence[str] = ()


class Selectable(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def tags(self) -> tuple[str, ...]: ...


T = TypeVar("T", bound=Selectable)


def _matching(
    cases: Sequence[T], filters: Filters, at_path: Callable[[str], set[str]], noun: str, diagnostics: Diagnostics
) -> tuple[list[T], list[set[str]]]:
    """Those that meet the filters, and the ids that each filter matches."""
    sorts: list[tuple[str, Sequence[str], Callable[[str], set[str]]]] = [
        ("", filters.paths, at_path),
        ("-k ", filters.texts, lambda text: {case.id for case in cases if text.casefold() in case.id.casefold()}),
        ("--tag ", filters.tags, lambda tag: {case.id for case in cases if tag in case.tags}),
    ]
    chosen, found = list(cases), []
    for flag, words, matching in sorts:
        matched: set[str] = set()
        for word in words:
            if not (ids := matching(word)):
                diagnostics.error(f"{flag}{word} matches no {noun}")
            matched |= ids
            found.append(ids)
        chosen = [case for case in chosen if case.id in matched or not words]
    return chosen, found


def select_results(
    results: Sequence[CaseResult], filters: Filters, root: Path, diagnostics: Diagnostics
) -> list[CaseResult]:
    """`select`, among those of finished runs. Of a case's files, they know only its source."""

    def at_path(path: str) -> set[str]:
        return _at(path, [(each.id, (root / each.source,), (each.id,)) for each in results], root)

    return _matching(results, filters, at_path, "live case of these runs", diagnostics)[0]


def select(
    cases: Sequence[Case], filters: Filters, root: Path, noun: str, diagnostics: Diagnostics, *, to_run: bool
) -> list[Case]:
    """A filter that matches none of `cases` is an error, even beside one that does. `noun` is what they are called."""
    if not cases and diagnostics.errors:  # the filters are not to blame for a suite that could not be read
        return []

    def at_path(path: str) -> set[str]:
        return _at(path, [(case.id, case.files, case.names) for case in cases], root)

    chosen, found = _matching(cases, filters, at_path, noun, diagnostics)
    if to_run and not filters.paths:
        waiting, chosen = chosen, [case for case in chosen if case.only_with_tag in (None, *filters.tags)]
        running = {case.id for case in chosen}
        if idle := [c for c in waiting if not running or any(c.id in ids and not ids & running for ids in found)]:
            diagnostics.error(f"{idle[0].id} runs only when chosen, by path or with --tag {idle[0].only_with_tag}")
    if not chosen and not diagnostics.errors:
        diagnostics.error(f"no {noun} matches all the filters" if cases else f"there is no {noun} in {root}")
    return chosen


def _at(path: str, cases: Sequence[tuple[str, Sequence[Path], Sequence[str]]], root: Path) -> set[str]:
    """The cases with a file at or under a path, from the suite or from here, or else those with that name.

    Each is given as its id, its files and its names.
    """
    for place in (os.path.abspath(root / path), os.path.realpath(path)):
        folder = os.path.join(place, "")
        if ids := {case_id for case_id, files, _ in cases if any(f"{file}/".startswith(folder) for file in files)}:
            return ids
    return {case_id for case_id, _, names in cases if path in names}


def with_goldens(cases: Sequence[Case]) -> list[Case]:
    """And those that one needs. `ID@…` stands for its live case."""
    mocked = {case.names[-1] for case in cases if case.mock_model}
    free = [case for case in cases if case.id not in mocked]
    return with_those_needed([case for case in free if case.goldens], free)


def with_those_needed(chosen: Sequence[Case], cases: Sequence[Case]) -> list[Case]:
    """Add the earlier cases of their groups and set-ups, unless those ask a model or run only when chosen.

    A group that may get a second round is added whole, since its later cases may undo what the earlier ones did.
    """
    ids = {case.id for case in chosen}
    last = {state: at for at, case in enumerate(cases) if case.id in ids for state in case.states}
    last |= {case.unit: len(cases) for case in chosen if not case.set_up}
    usual = {case.id for case in cases if not case.uses_live_model and not case.only_with_tag}
    return [
        case
        for at, case in enumerate(cases)
        if case.id in ids or (case.id in usual and any(at < last.get(state, 0) for state in case.states))
    ]
