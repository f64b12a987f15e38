"""Telling when a result has lost the data that its golden held."""

from collections import Counter
from typing import Any

from test_agent.checks import json_path
from test_agent.checks.json_path import JsonPath
from test_agent.core.text import count

_SHRINK = 5  # keeping less than a fifth of the values at a path is a collapse too


def _census(value: Any, path: JsonPath, filled: Counter[JsonPath], present: set[JsonPath]) -> bool:
    """Count, for each path with `[]` for its indexes, the values that hold any data."""
    if isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else ((None, item) for item in value)
        holds_data = sum([_census(child, (*path, step), filled, present) for step, child in children]) > 0
    else:
        holds_data = value is not None and not (isinstance(value, str) and not value.strip())
    present.add(path)
    filled[path] += holds_data
    return holds_data


def is_empty(value: Any) -> bool:
    return not _census(value, (), Counter(), set())


def collapses(old: Any, new: Any) -> list[str]:
    """A line for each outermost path where the data is gone."""
    before: Counter[JsonPath] = Counter()
    after: Counter[JsonPath] = Counter()
    present: set[JsonPath] = set()
    _census(old, (), before, set())
    _census(new, (), after, present)
    gained_in = {path[:-1] for path, number in after.items() if number and not before[path]}
    settled: set[JsonPath] = set()
    lines = []
    for path in sorted(before, key=len):
        if path and path[:-1] in settled:
            settled.add(path)
        elif after[path] * _SHRINK < before[path]:
            settled.add(path)
            # A key that made way for another was renamed, and one lone key that is gone was dropped on purpose.
            reshaped = path not in present and (path[:-1] in gained_in or (before[path] == 1 and path[-1] is not None))
            if not reshaped:
                held = count(len(old), "item") if not path and isinstance(old, list) else count(before[path], "value")
                lines.append(f"{json_path.show(path)} held {held} and now holds {after[path] or 'no data'}")
    return lines
