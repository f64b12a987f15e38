"""Whether some fields are among those of a request or a tool call. A form has only text, so 2 equals "2"."""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from test_agent.matchers.difference import ABSENT

_NUMBER = r"[-+]?\d{1,100}(?:\.\d{1,100})?(?:[eE][-+]?\d{1,3})?"


class Mismatch(NamedTuple):
    path: tuple[str, ...]
    wanted: Any
    found: Any  # or ABSENT


def mismatches(wanted: Any, found: Any, path: tuple[str, ...] = ()) -> Iterator[Mismatch]:
    """`found` may have further keys, and a list further items, in any order."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        for key, item in wanted.items():
            yield from mismatches(item, found.get(key, ABSENT), (*path, key))
    elif not _is_among(wanted, found):
        yield Mismatch(path, wanted, found)


def _is_among(wanted: Any, found: Any) -> bool:
    """A form's field is a list only if it was sent twice, so one value and a list of one are alike."""
    if wanted == []:
        return bool(found == [])
    if isinstance(wanted, list):
        return _each_has_its_own(wanted, found if isinstance(found, list) else [found])
    if isinstance(found, list):
        return any(_fits(wanted, item) for item in found)
    return not isinstance(wanted, dict) and not isinstance(found, dict) and _equal(wanted, found)


def _fits(wanted: Any, found: Any) -> bool:
    return next(mismatches(wanted, found), None) is None


def _each_has_its_own(wanted: Sequence[Any], found: Sequence[Any]) -> bool:
    """A bipartite matching: an item gives its place up if another place fits it."""
    places = [[at for at, item in enumerate(found) if _fits(each, item)] for each in wanted]
    holders: dict[int, int] = {}

    def place(index: int, tried: set[int]) -> bool:
        for at in sorted(places[index], key=holders.__contains__):
            if at not in tried:
                tried.add(at)
                if at not in holders or place(holders[at], tried):
                    holders[at] = index
                    return True
        return False

    return all(place(index, set()) for index in range(len(wanted)))


def _equal(wanted: Any, found: Any) -> bool:
    """By value if either is a number. Two texts must be the same: 007 is not 7."""
    if found is ABSENT:
        return False
    texts = [_spelt(each) for each in (wanted, found)]
    has_a_number = not isinstance(wanted, str) or not isinstance(found, str)
    if has_a_number and all(re.fullmatch(_NUMBER, text) for text in texts):
        return Decimal(texts[0]) == Decimal(texts[1])
    return texts[0] == texts[1]


def _spelt(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n")  # a browser sends a textarea with CRLF
    return str(value) if isinstance(value, Decimal) else json.dumps(value)
