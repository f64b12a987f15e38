"""Pairing the ids in a recorded request with the present ones, and renaming them in its reply."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from test_agent.core.exact_json import map_strings
from test_agent.gateway.structured_output import with_object_changed
from test_agent.gateway.traits import IdRules
from test_agent.gateway.wire import Body

BLANK = "{{id}}"
_ARGUMENTS = ("input", "args", "arguments")  # under these a reply may hold an object, and not its text


class IdMention(NamedTuple):
    """One place where a request has an id."""

    kind: str
    id: str
    is_definition: bool
    listing: int  # the same for all in one text
    label: str  # the start of what follows it, up to the next id
    shown: str  # with the words around it


class Clash(NamedTuple):
    """Two ids that stand in the same place, and cannot mean the same thing."""

    old: IdMention
    new: IdMention


def blanked(rules: IdRules, part: Any) -> tuple[Any, list[IdMention]]:
    """A part of a request without its ids, and those in order."""
    groups = [
        (pattern, name, pattern in kind.definitions)
        for name, kind in rules.kinds.items()
        for pattern in (*kind.definitions, *kind.quotes)
    ]
    any_id, mentions = re.compile("|".join(pattern for pattern, *_ in groups), re.MULTILINE), []

    def blank(text: str) -> str:
        found = [(match, match.lastindex or 0) for match in any_id.finditer(text)]
        cuts = [0, *(at for match, group in found for at in match.span(group)), len(text)]
        between = [text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)]
        for (match, group), label in zip(found, between[1:], strict=True):
            _, kind, is_definition = groups[group - 1]
            shown = match[0].strip() + text[match.end() : match.end() + 40].partition("\n")[0]
            mentions.append(IdMention(kind, match[group], is_definition, hash(text), label[:200], shown))
        return BLANK.join(between)

    return map_strings(part, blank, keys=False), mentions


class IdMap:
    """From recorded ids to present ones, as the requests of one replay have shown them so far."""

    def __init__(self, rules: IdRules) -> None:
        self._rules = rules
        self._present: dict[tuple[str, str], str] = {}
        # An agent may use an id again after a navigation, while its history still quotes the earlier one.
        self._ever: set[tuple[str, str, str]] = set()

    def clashes(self, old: Sequence[IdMention], new: Sequence[IdMention]) -> Iterator[Clash]:
        """For two requests that are equal but for their ids."""
        pairs = list(zip(old, new, strict=False))
        known = self._ever | {(a.kind, a.id, b.id) for a, b in pairs if a.is_definition}
        partners: dict[tuple[bool, int, str, str], str] = {}
        for a, b in pairs:
            if a.is_definition:
                forth = partners.setdefault((True, a.listing, a.kind, a.id), b.id)
                back = partners.setdefault((False, a.listing, a.kind, b.id), a.id)
                if (forth, back) != (b.id, a.id):
                    yield Clash(a, b)
            elif a.id != b.id and (a.kind, a.id, b.id) not in known:
                yield Clash(a, b)

    def learn(self, old: Sequence[IdMention], new: Sequence[IdMention]) -> None:
        """Where the listings differ, what cannot be paired keeps no earlier partner."""
        old, new = ([each for each in side if each.is_definition] for side in (old, new))
        for each in old:
            self._present.pop((each.kind, each.id), None)
        for a, b in _paired(old, new):
            self._present[a.kind, a.id] = b.id
            self._ever.add((a.kind, a.id, b.id))

    def in_reply(self, reply: Any, request: Body) -> Any:
        """A recorded reply or stream, in any wire format, with the present ids."""

        def change(value: Any) -> Any:
            return self._rules.renamed(value, request, self._rename)

        def visit(value: Any, key: str = "") -> Any:
            if isinstance(value, str):
                return change(with_object_changed(value, change))
            if isinstance(value, dict):
                return change(value) if key in _ARGUMENTS else {name: visit(item, name) for name, item in value.items()}
            return [visit(item) for item in value] if isinstance(value, list) else value

        return visit(reply) if self._present else reply

    def _rename(self, kind: str, recorded: Any) -> Any:
        """A number stays a number."""
        present = self._present.get((kind, str(recorded))) if type(recorded) in (str, int) else None
        if present is None:
            return recorded
        return int(present) if isinstance(recorded, int) and present.isdecimal() else present


def _paired(old: Sequence[IdMention], new: Sequence[IdMention]) -> Iterator[tuple[IdMention, IdMention]]:
    """By position, within each stretch that has as many on both sides."""
    was, now = ([(each.kind, each.label) for each in side] for side in (old, new))
    if was == now:
        yield from zip(old, new, strict=True)
        return
    for _, start, end, new_start, new_end in SequenceMatcher(None, was, now).get_opcodes():
        if end - start == new_end - new_start:
            pairs = zip(old[start:end], new[new_start:new_end], strict=True)
            yield from ((a, b) for a, b in pairs if a.kind == b.kind)
