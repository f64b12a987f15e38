"""A tool's one schema of arguments, and reading values by it, in which every scalar is text."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from test_agent.core import values
from test_agent.core.errors import unknown
from test_agent.core.keys import Key, KeyPath
from test_agent.core.yaml_file import json_text

# Puts values into a text of some language. None says that one of them is not known yet.
Fill = Callable[[str, str], str | None]


class BadArgument(ValueError):
    def __init__(self, what: str, keys: KeyPath) -> None:
        super().__init__(what)
        self.keys = keys


def text(description: str, language: str = "text", *, required: bool = False) -> Key:
    return Key("string", description, required=required, language=language)


def choice(description: str, *choices: str) -> Key:
    return Key("string", description, choices=choices)


def flag(description: str) -> Key:
    return Key("boolean", description, values.boolean)


def whole(description: str, *, required: bool = False) -> Key:
    return Key("integer", description, values.spelt(values.whole(0, 10**9)), required=required)


def seconds(description: str) -> Key:
    return Key("number", description, values.spelt(values.or_zero(values.seconds)))


def number(description: str, low: float, high: float, *, required: bool = False) -> Key:
    def within(value: Any) -> float:
        with suppress(ValueError):
            if low <= float(value) <= high:
                return float(value)
        raise ValueError(f"must be a number from {low:,.0f} to {high:,.0f}")

    return Key("number", description, within, required=required)


def required(arg: Key) -> Key:
    return arg._replace(required=True)


def record(one_of: tuple[str, ...] = (), any_of: tuple[str, ...] = (), /, **fields: Key) -> Key:
    return Key("object", "", fields=fields, one_of=one_of, any_of=any_of)


REF, SELECTOR = text(""), text("", "selector")


def on_element(**more: Key) -> Key:
    """The arguments of a tool that takes an element."""
    ways = ("ref", "selector")
    return record(ways, ways, ref=REF, selector=SELECTOR, **more)


def json_schema(arg: Key) -> dict[str, Any]:
    """As a model is shown it."""
    schema: dict[str, Any] = {"type": arg.type}
    if arg.help:
        schema["description"] = arg.help
    if arg.choices:
        schema["enum"] = list(arg.choices)
    if arg.items:
        schema["items" if arg.type == "array" else "additionalProperties"] = json_schema(arg.items)
    if arg.fields is not None:
        schema["properties"] = {name: json_schema(field) for name, field in arg.fields.items()}
        if needed := [name for name, field in arg.fields.items() if field.required]:
            schema["required"] = needed
    return schema


def read(arg: Key, raw: Any, fill: Fill, keys: KeyPath = ()) -> Any:
    """Raises `BadArgument`."""
    try:
        if arg.type == "object":
            return _object(arg, {} if raw is None else raw, fill, keys)
        if arg.type == "array":
            assert arg.items
            items = raw if isinstance(raw, list) else [raw]
            if not items:
                raise ValueError("must not be empty")
            return [read(arg.items, item, fill, (*keys, at)) for at, item in enumerate(items)]
        return _scalar(arg, raw, fill)
    except BadArgument:
        raise
    except ValueError as error:
        name = next((key for key in reversed(keys) if isinstance(key, str)), "args")
        raise BadArgument(f"{name} {error}", keys) from None


def _object(arg: Key, raw: Any, fill: Fill, keys: KeyPath) -> dict[str, Any]:
    if not isinstance(raw, dict):
        raise ValueError("must be keys with values")
    fields = dict.fromkeys(raw, arg.items) if arg.items else arg.fields or {}
    if extra := [name for name in raw if name not in fields]:
        raise BadArgument(unknown("argument", extra[0], fields), (*keys, extra[0]))
    if missing := [name for name, field in fields.items() if field.required and name not in raw]:
        raise BadArgument(f"the argument {missing[0]} is missing", keys)
    if len(given := [name for name in arg.one_of if name in raw]) > 1:
        raise BadArgument(f"give {given[0]} or {given[1]}, not both", (*keys, given[1]))
    if arg.any_of and not raw.keys() & set(arg.any_of):
        raise BadArgument(f"one of these arguments is needed: {', '.join(arg.any_of)}", keys)
    return {name: read(fields[name], value, fill, (*keys, name)) for name, value in raw.items()}


def _scalar(arg: Key, raw: Any, fill: Fill) -> Any:
    if arg.language == "body" and isinstance(raw, dict | list):
        raw = json_text(raw)
    if (filled := fill(values.words(raw), arg.language)) is None:
        return None
    if arg.choices:
        return values.one_of("value", arg.choices)(
            next((c for c in arg.choices if c.lower() == filled.lower()), filled)
        )
    return arg.read(filled)
