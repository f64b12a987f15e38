"""Reading the parts that a suite's file and a drill's have in common."""

from collections.abc import Iterator, Mapping
from typing import Any

from test_agent.core import values
from test_agent.core.keys import KeyPath, Reader
from test_agent.core.values import Document

SECONDS = values.spelt(values.or_zero(values.seconds))  # 0 stands for the default
COUNT = values.spelt(values.whole(0, 10**9))
# Astonish's editor writes these, and they change nothing here.
TOP: dict[str, Reader] = dict.fromkeys(("type", "name", "description", "template"), values.words)
TOP["layout"] = values.anything


def table(document: Document, raw: Any, keys: KeyPath, readers: Mapping[str, Reader], *needed: str) -> dict[str, Any]:
    """A key with nothing after it counts as absent."""
    if isinstance(raw := {} if raw is None else raw, dict):
        raw = {key: value for key, value in raw.items() if value not in (None, "") or key not in readers}
        for key in (key for key in needed if key not in raw):
            document.error(f"{key} is missing or empty", (*keys, key))
    return document.table(raw, keys, readers)


def entries(document: Document, raw: Any, keys: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(raw, list):
        yield from (((*keys, at), entry) for at, entry in enumerate(raw))
    elif raw is not None:
        document.error(f"{keys[-1]} must be a list, with a dash before each entry", keys)


def texts_by_name(document: Document, raw: Any, keys: KeyPath) -> dict[str, str]:
    raw = {} if raw is None else raw
    return document.table(raw, keys, dict.fromkeys(raw if isinstance(raw, dict) else (), values.words))
