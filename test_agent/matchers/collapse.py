"""Detecting that a result has lost the data that its golden had."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from test_agent.core.text import count
from test_agent.matchers import json_path
from test_agent.matchers.json_path import JsonPath

_SHRINK = 5  # keeping less than a fifth of the values at a path is a collapse too


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list) and value:
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    else:
        yield value


def _is_blank(leaf: Any) -> bool:
    return leaf is None or leaf in ([], {}) or (isinstance(leaf, str) and not leaf.strip())


def is_empty(value: Any) -> bool:
    """Blanks alone, or blanks beside a count of 0. A plain `0` or `false` is an answer."""
    leaves = list(_leaves(value))
    return any(map(_is_blank, leaves)) and all(_is_blank(leaf) or not leaf for leaf in leaves)


class _Census:
    """For each path, with `[]` for its indexes: how many values there hold data, and how many leaves of it in all."""

    def __init__(self, value: Any) -> None:
        self.filled: Counter[JsonPath] = Counter()
        self.leaves: Counter[JsonPath] = Counter()
        self._count(value, ())

    def _count(self, value: Any, path: JsonPath) -> int:
        if isinstance(value, dict | list):
            children = value.items() if isinstance(value, dict) else ((None, item) for item in value)
            leaves = sum([self._count(child, (*path, step)) for step, child in children])
        else:
            leaves = int(not _is_blank(value))
        self.filled[path] += leaves > 0
        self.leaves[path] += leaves
        return leaves


def collapses(old: Any, new: Any) -> list[str]:
    """A line for each outermost path where the data is gone."""
    before, after = _Census(old), _Census(new)
    newcomers: dict[JsonPath, list[int]] = {}
    for path in after.leaves.keys() - before.leaves.keys():
        newcomers.setdefault(path[:-1], []).append(after.leaves[path])

    def is_reshaped(path: JsonPath) -> bool:
        """A key that is gone may have been a lone value that was dropped, or have moved its data to new keys."""
        lost, gained = before.leaves[path], newcomers.get(path[:-1], [])
        return (lost == 1 and path[-1] is not None) or (all(gained) and sum(gained) * 2 > lost)

    settled: set[JsonPath] = set()
    lines = []
    for path in sorted(before.filled, key=len):
        held, holds = before.filled[path], after.filled[path]
        if path and path[:-1] in settled:
            settled.add(path)
        elif holds * _SHRINK < held:
            settled.add(path)
            if path in after.filled or not is_reshaped(path):
                items = before.filled[(*path, None)]
                was = count(items, "item") if items and not holds else count(held, "value")
                lines.append(f"{json_path.show(path)} had {was} and now has {holds or 'no data'}")
    return lines
