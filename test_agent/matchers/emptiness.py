"""Detecting from a result alone that it has no data."""

import re
from collections.abc import Iterator
from typing import Any

from test_agent.matchers import json_path
from test_agent.matchers.collapse import is_empty
from test_agent.matchers.json_path import JsonPath

_MAIN = {"items", "results", "result", "data", "rows", "records", "entries", "hits", "list", "docs"}
_ASIDE = {"errors", "warnings", "failures", "failed", "skipped", "missing", "notes", "columns", "headers", "fields"}
_OF_A_RECORD = {"tags", "labels", "categories", "keywords", "aliases", "images", "attachments", "children"}
_ENVELOPE = {"meta", "metadata", "pagination", "paging", "summary", "info", "response", "body", *_MAIN}
_THINGS = "(result|item|row|record|hit|match|matche|found)s?"
_COUNT = f"total|count|n|found|(total|{_THINGS})count|(total|num|nb|n){_THINGS}"


def _entries(value: Any, path: JsonPath = (), *, only_envelopes: bool = False) -> Iterator[tuple[JsonPath, str, Any]]:
    """Through objects, and a few levels down."""
    for key, item in value.items() if isinstance(value, dict) and len(path) < 3 else ():
        yield (*path, key), (word := re.sub(r"[\W_]", "", key.lower())), item
        if word not in _ASIDE and (word in _ENVELOPE or not only_envelopes):
            yield from _entries(item, (*path, key), only_envelopes=only_envelopes)


def empty_collection(value: Any) -> str | None:
    """Where the result, or its main collection, is empty. One record's empty list of tags is neither."""
    if is_empty(value):
        return "the result"
    entries = [(path, word, item) for path, word, item in _entries(value) if word not in _ASIDE]
    main = [
        (path, item) for path, word, item in entries if word in _MAIN and (isinstance(item, list) or is_empty(item))
    ]
    lists = main or [
        (path, item) for path, word, item in entries if isinstance(item, list) and word not in _OF_A_RECORD
    ]
    return json_path.show(lists[0][0]) if lists and all(is_empty(item) for _, item in lists) else None


def count_of_none(value: Any) -> str | None:
    """Where the result says that its count is 0. A count of errors, or one within a record, does not."""
    if value == 0 and value is not False:
        return "the result"
    for path, word, item in _entries(value, only_envelopes=True):
        if re.fullmatch(_COUNT, word) and item in (0, "0") and item is not False:
            return json_path.show(path)
    return None
