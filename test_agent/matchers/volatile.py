"""Volatile paths: they must exist and keep their type, and their values may vary."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from test_agent.core import values
from test_agent.matchers import json_path
from test_agent.matchers.json_path import JsonPath

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}


class Varies(NamedTuple):
    """Stands where a volatile value stood."""

    type: str


def read_paths(value: Any) -> tuple[JsonPath, ...]:
    return tuple(json_path.parse(text) for text in values.texts(value))


def masked(value: Any, paths: Sequence[JsonPath]) -> tuple[Any, list[JsonPath]]:
    """A copy with the volatile values replaced by their types, and the volatile paths that it lacks."""
    lacking: list[JsonPath] = []
    for path in sorted(paths, key=len, reverse=True):  # the inner first, while they are still there
        hits: list[JsonPath] = []
        misses: list[JsonPath] = []
        value = _mask(value, path, (), hits, misses)
        lacking += misses or ([] if hits else [path])
    return value, lacking


def _mask(value: Any, rest: JsonPath, at: JsonPath, hits: list[JsonPath], misses: list[JsonPath]) -> Any:
    if not rest:
        hits.append(at)
        return value if isinstance(value, Varies) else Varies(_TYPES.get(type(value), "number"))
    step = rest[0]
    keys: Sequence[Any]
    if isinstance(value, dict) and (step is None or step in value):
        keys = list(value) if step is None else [step]
    elif isinstance(value, list) and (step is None or (isinstance(step, int) and step < len(value))):
        keys = range(len(value)) if step is None else [step]
    else:
        misses.append((*at, *rest))
        return value
    copy = value.copy()
    for key in keys:
        copy[key] = _mask(value[key], rest[1:], (*at, key), hits, misses)
    return copy
