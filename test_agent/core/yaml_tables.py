"""Reading declared keys from YAML, where every scalar is text and an empty value counts as absent."""

from collections.abc import Iterator, Mapping
from typing import Any

from test_agent.core import values
from test_agent.core.keys import Key, KeyPath, Reader, Table
from test_agent.core.values import Document

SECONDS = values.spelt(values.or_zero(values.seconds))
COUNT = values.spelt(values.whole(0, 10**9))


def text_key(help: str, default: str | None = None, *, required: bool = False) -> Key:
    return Key("string", help, values.words, default, required)


def texts_key(help: str) -> Key:
    """A list of texts, or one text."""
    return Key("array", help, values.one_or_more, (), items=values.TEXT, or_one=True)


def limit_key(help: str, reader: Reader, default: float) -> Key:
    """Astonish writes 0 for a limit that is not set."""
    return Key("number", help, lambda value: reader(value) or default, default)


def list_key(help: str, fields: Mapping[str, Key]) -> Key:
    """A list of tables. Read it with `entries`."""
    return Key("array", help, items=Key("object", "", fields=fields))


def table(document: Document, raw: Any, keys: KeyPath, declared: Mapping[str, Key]) -> Table:
    if raw is None:
        raw = {}
    if isinstance(raw, dict):
        raw = {name: value for name, value in raw.items() if value not in (None, "") or name not in declared}
        for name, key in declared.items():
            if key.required and name not in raw:
                document.error(f"{name} is missing or empty", (*keys, name))
    return document.table(raw, keys, declared)


def entries(document: Document, raw: Any, keys: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(raw, list):
        yield from (((*keys, at), entry) for at, entry in enumerate(raw))
    elif raw is not None:
        document.error(f"{keys[-1]} must be a list, with a dash before each entry", keys)


def texts_by_name(document: Document, raw: Any, keys: KeyPath) -> dict[str, str]:
    return dict(document.by_name({} if raw is None else raw, keys, text_key("Its text.")))
