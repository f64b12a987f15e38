"""Choosing cases by layer, path, text and tag."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from test_agent.core.errors import Diagnostics
from test_agent.runner.case import Case


class Filters(NamedTuple):
    """A case must meet each sort of filter, and any one filter of a sort."""

    paths: Sequence[str] = ()
    texts: Sequence[str] = ()
    tags: Sequence[str] = ()


def select(
    cases: Sequence[Case], filters: Filters, root: Path, noun: str, diagnostics: Diagnostics, *, to_run: bool
) -> list[Case]:
    """A filter that matches none of `cases` is an error, even beside one that does. `noun` is what they are called."""
    sorts: list[tuple[str, Sequence[str], Callable[[str], set[str]]]] = [
        ("", filters.paths, lambda path: _at(path, cases, root)),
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
    if to_run and not filters.paths:
        waiting, chosen = chosen, [case for case in chosen if case.only_with_tag in (None, *filters.tags)]
        running = {case.id for case in chosen}
        if idle := [c for c in waiting if not running or any(c.id in ids and not ids & running for ids in found)]:
            diagnostics.error(f"{idle[0].id} runs only when chosen, by path or with --tag {idle[0].only_with_tag}")
    if not chosen and not diagnostics.errors:
        diagnostics.error(f"no {noun} matches all the filters" if cases else f"there is no {noun} in {root}")
    return chosen


def _at(path: str, cases: Sequence[Case], root: Path) -> set[str]:
    """The cases with a file at or under a path, from the suite or from here, or else those with that id."""
    for place in (os.path.abspath(root / path), os.path.realpath(path)):
        folder = os.path.join(place, "")
        if ids := {case.id for case in cases if any(f"{file}/".startswith(folder) for file in case.files)}:
            return ids
    return {case.id for case in cases if path in case.names}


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
