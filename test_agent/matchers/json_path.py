"""Paths into JSON, spelt as jq spells them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from test_agent.core.exact_json import STRING

Step = str | int | None  # None is `[]`, every item
JsonPath = tuple[Step, ...]

_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_STEP = rf"\.(?P<name>{_NAME})|\.(?P<quoted>{STRING})|\.?\[(?P<inside>{STRING}|[0-9]+|)\]"


def show(path: JsonPath) -> str:
    text = ""
    for step in path:
        if isinstance(step, str) and re.fullmatch(_NAME, step):
            text += f".{step}"
        else:
            text += f"[{'' if step is None else json.dumps(step, ensure_ascii=False)}]"
    return text if text.startswith(".") else f".{text}"


def parse(text: str) -> JsonPath:
    if text == ".":
        return ()
    steps = list(re.finditer(_STEP, text))
    if not text.startswith(".") or "".join(step[0] for step in steps) != text:
        raise ValueError(f'contains {text!r}, which is not a path such as .[].age, .rows[0] or .["a key"]')
    return tuple(step["name"] or json.loads(step["quoted"] or step["inside"] or "null") for step in steps)


def for_every_item(path: JsonPath) -> JsonPath:
    """`.rows[2].name` as `.rows[].name`."""
    return tuple(None if isinstance(step, int) else step for step in path)


def values_at(value: Any, path: JsonPath) -> Iterator[Any]:
    if not path:
        yield value
        return
    for key, item in _entries(value):
        if path[0] in (key, None):
            yield from values_at(item, path[1:])


def without(value: Any, path: JsonPath) -> Any:
    """It shares all that has not changed with the value, and is the value if that lacks the path."""
    entries = _entries(value)
    kept = [
        (key, without(item, path[1:]) if path[0] in (key, None) else item)
        for key, item in entries
        if len(path) > 1 or path[0] not in (key, None)
    ]
    if len(kept) == len(entries) and all(new is old for (_, new), (_, old) in zip(kept, entries, strict=True)):
        return value
    return dict(kept) if isinstance(value, dict) else [item for _, item in kept]


def _entries(value: Any) -> list[tuple[Any, Any]]:
    return list(value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ())
