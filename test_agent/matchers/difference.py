"""Exact equality of JSON values, and what differs, by path."""

import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from test_agent.core.exact_json import Number, inline
from test_agent.core.redaction import Secrets
from test_agent.core.results import DiffRow
from test_agent.core.text import clip, shared_start
from test_agent.matchers import json_path
from test_agent.matchers.json_path import JsonPath
from test_agent.matchers.volatile import Varies

ABSENT: Any = object()
_WIDTH = 160


class Difference(NamedTuple):
    """An index in `path` counts in the new value, except the last index of a removal."""

    path: JsonPath
    old: Any
    new: Any


Comparer = Callable[[Any, Any], Iterator[Difference]]


def frozen(value: Any) -> Hashable:
    """A stand-in that Python compares as JSON does: 1.0 is 1, and true is not."""
    if isinstance(value, dict):
        return frozenset([(key, frozen(item)) for key, item in value.items()])
    if isinstance(value, list):
        return tuple([frozen(item) for item in value])
    return (bool, value) if isinstance(value, bool) else value


def same(old: Any, new: Any) -> bool:
    return bool(old == new) and _same_booleans(old, new)


def _same_booleans(old: Any, new: Any) -> bool:
    """For values that Python finds equal, it remains to rule out `True == 1`."""
    if isinstance(old, dict):
        return all(map(_same_booleans, old.values(), map(new.get, old)))
    if isinstance(old, list):
        return all(map(_same_booleans, old, new))
    return isinstance(old, bool) == isinstance(new, bool)


def differences(old: Any, new: Any, path: JsonPath = ()) -> Iterator[Difference]:
    if same(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from differences(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key))
    elif isinstance(old, list) and isinstance(new, list):
        for was, now in align(old, new):
            before, after = ABSENT if was is None else old[was], ABSENT if now is None else new[now]
            yield from differences(before, after, (*path, was if now is None else now))
    else:
        yield Difference(path, old, new)


def align(old: list[Any], new: list[Any]) -> Sequence[tuple[int | None, int | None]]:
    """The indexes of the items that changed, in pairs, so that one insertion is one difference. Linear in time."""
    shorter = min(len(old), len(new))
    head = next((i for i in range(shorter) if not same(old[i], new[i])), shorter)
    tail = next((i for i in range(shorter - head) if not same(old[-1 - i], new[-1 - i])), shorter - head)
    was, now = ([frozen(item) for item in side[head : len(side) - tail]] for side in (old, new))
    pairs: list[tuple[int | None, int | None]] = []
    i = j = 0
    while i < len(was) or j < len(now):
        next_i, next_j = _next_shared(was, now, i, j)
        pairs += zip_longest(range(head + i, head + next_i), range(head + j, head + next_j))
        i, j = min(next_i + 1, len(was)), min(next_j + 1, len(now))
    if len(was) == len(now):
        # Among many equal items, edits in place would otherwise read as moves.
        in_place = [(head + k, head + k) for k in range(len(was)) if was[k] != now[k]]
        if len(in_place) <= len(pairs):
            return in_place
    return pairs


def _next_shared(was: list[Hashable], now: list[Hashable], i: int, j: int) -> tuple[int, int]:
    """The nearest item that both lists hold from here on, or their ends."""
    in_was: dict[Hashable, int] = {}
    in_now: dict[Hashable, int] = {}
    for step in range(max(len(was) - i, len(now) - j)):
        if i + step < len(was):
            in_was.setdefault(was[i + step], i + step)
            if was[i + step] in in_now:
                return i + step, in_now[was[i + step]]
        if j + step < len(now):
            in_now.setdefault(now[j + step], j + step)
            if now[j + step] in in_was:
                return in_was[now[j + step]], j + step
    return len(was), len(now)


def changes(
    old: Any, new: Any, secrets: Secrets, most: int, compare: Comparer = differences
) -> tuple[tuple[DiffRow, ...], int]:
    """The first differences, and how many more there are."""
    found = compare(old, new)
    rows = tuple(DiffRow(_visible(json_path.show(each.path)), *_sides(each, secrets)) for each in islice(found, most))
    return rows, sum(1 for _ in found)


def as_lines(rows: Sequence[DiffRow], more: int) -> list[str]:
    width = min(40, max((len(row.path) for row in rows), default=0))
    texts = (
        f"added: {new}" if old is None else f"removed: {old}" if new is None else f"{old} → {new}"
        for _, old, new in rows
    )
    lines = [f"{row.path:<{width}}   {text}" for row, text in zip(rows, texts, strict=True)]
    return [*lines, f"… and {more:,} more"] if more else lines


def explain(old: Any, new: Any, secrets: Secrets, most: int, compare: Comparer = differences) -> list[str]:
    """A line for each of the first differences."""
    return as_lines(*changes(old, new, secrets, most, compare))


def _sides(difference: Difference, secrets: Secrets) -> tuple[str | None, str | None]:
    if difference.old is ABSENT:
        return None, brief(difference.new, secrets)
    if difference.new is ABSENT:
        return brief(difference.old, secrets), None
    old, new = (_visible(secrets.redact(inline(value, _scalar_text))) for value in (difference.old, difference.new))
    shared = shared_start(old, new)
    if max(len(old), len(new)) > _WIDTH and shared > _WIDTH // 2:
        old, new = (f"…{text[shared - _WIDTH // 4 :]}" for text in (old, new))
    return clip(old, _WIDTH), clip(new, _WIDTH)


def brief(value: Any, secrets: Secrets) -> str:
    """A value on one short line. It is redacted before it is cut, so that no half of a secret shows."""
    return clip(_visible(secrets.redact(inline(value, _scalar_text))), _WIDTH)


def _scalar_text(value: Any) -> str:
    if isinstance(value, Varies):
        return f"(any {value.type})"
    return value.text if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def _visible(text: str) -> str:
    """Spell out what can't be seen, or a no-break space would read as `"a b" → "a b"`."""
    return text if text.isprintable() else "".join([c if c.isprintable() else json.dumps(c)[1:-1] for c in text])
