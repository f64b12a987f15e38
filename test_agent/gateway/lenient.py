"""Reading a provider's JSON. Providers keep adding fields and types, so what has another shape counts as absent."""

import json
from collections.abc import Iterable
from typing import Any

from test_agent.core.spending import Tokens


def fields(value: Any, *keys: str) -> dict[str, Any]:
    """The object under these keys, one within the other."""
    for key in keys:
        value = fields(value).get(key)
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any, key: str) -> str:
    found = fields(value).get(key)
    return found if isinstance(found, str) else ""


def counted(usage: Any, *keys: str) -> int:
    """The sum of a provider's counts. What is not a count adds nothing, and so can take nothing away."""
    found = (fields(usage).get(key) for key in keys)
    return sum(int(value) for value in found if isinstance(value, int | float) and 0 < value < 1e15)


def highest(counts: Iterable[Tokens]) -> Tokens:
    """Of totals so far. Some servers send zeros after the real figures."""
    return Tokens(*map(max, zip(Tokens(0, 0), *counts, strict=True)))


def arguments(sent: Any) -> Any:
    """A call's arguments, which some formats send as JSON within a string."""
    try:
        return json.loads(sent) if sent and isinstance(sent, str) else sent or {}
    except (ValueError, RecursionError):
        return sent


def text_of(content: Any) -> str:
    """Content that is a string, or a list of parts of which some hold text."""
    if isinstance(content, str):
        return content
    return "\n".join(filter(None, (string(part, "text") for part in objects(content))))


def message_of(error: Any) -> str:
    return error if isinstance(error, str) else string(error, "message") or json.dumps(error, ensure_ascii=False)
