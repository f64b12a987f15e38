"""Turning a `Key` into JSON Schema.

A schema accepts whatever the loader does, since a false mark in an editor is a fault. It is strict on keys and on
types, and leaves the rest to `lint`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from itertools import combinations
from typing import Any

from test_agent.core import values, yaml_file
from test_agent.core.keys import ANY_TYPE, Key

Schema = dict[str, Any]


class Syntax(Enum):
    """How a value is written, which decides what else may stand for its type."""

    TYPED = auto()  # TOML and JSON
    YAML = auto()  # we read each scalar as text, where an editor sees numbers, booleans and null
    ARGUMENTS = auto()  # YAML, as `tools/arguments.py` reads it: with placeholders, and choices in any letter case


def _in_any_case(words: Iterable[str]) -> str:
    """A schema's pattern has no flags, and is read by regex engines that differ on which escapes they allow."""

    def spelt(letter: str) -> str:
        return (
            f"[{letter.lower()}{letter.upper()}]" if letter.isalpha() else "." if letter in "[]\\^" else f"[{letter}]"
        )

    return "|".join("".join(map(spelt, word)) for word in words)


_NUMBER = r"^\s*[-+]?[0-9_]*\.?[0-9]+\.?([eE][-+]?[0-9]+)?\s*$"
_BOOLEAN = rf"^\s*({_in_any_case(values.BOOLEANS)})\s*$"
_PLACEHOLDER = r"[{].+[}]"
# To YAML, an unquoted {{name}} or {name} is a mapping.
_UNQUOTED = {"type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": {"type": "null"}}
_COMMON: dict[str, Schema] = {
    # Any scalar, TOML's dates among them. For the rest, an editor is to say that it expected a string.
    "text": {"if": {"type": ["array", "object"], "not": _UNQUOTED}, "then": {"type": "string"}},
    "empty": {"type": ["null", "string", "array"], "maxLength": 0, "maxItems": 0},
    "placeholder": {"anyOf": [{"type": "string", "pattern": _PLACEHOLDER}, _UNQUOTED]},
    "number-as-text": {"type": "string", "pattern": _NUMBER},
    "boolean-as-text": {"type": "string", "pattern": _BOOLEAN},
}


def having(*names: str) -> Schema:
    return {"type": "object", "required": list(names)}


def when(condition: Schema, then: Schema, otherwise: Schema | None = None) -> Schema:
    """Unlike `anyOf`, this lets an editor name the key that is wrong, and offer only those that fit."""
    return {"if": condition, "then": then} | ({} if otherwise is None else {"else": otherwise})


def _or_else(usual: Schema, others: Sequence[Schema]) -> Schema:
    """It allows the `others` too, in a way that keeps them out of an editor's offers and messages."""
    if not others:
        return usual
    other = others[0] if len(others) == 1 else {"anyOf": list(others)}
    if "enum" in usual or usual.get("type") == "boolean":  # editors look for values under anyOf, but not under else
        return {"anyOf": [usual, {"not": {"not": other}}]}
    return {"if": other, "else": usual}


def described(schema: Schema, help: str) -> Schema:
    """In draft 7, whatever stands beside a `$ref` is ignored."""
    if not help:
        return schema
    return {"description": help} | ({"allOf": [schema]} if "$ref" in schema else schema)


class SchemaBuilder:
    """Builds one schema. `shapes` makes each `Key.shape` that a registry has more to say of."""

    def __init__(self, shapes: Mapping[str, Callable[["SchemaBuilder", Key], Schema]]) -> None:
        self.definitions: dict[str, Schema] = {}
        self._shapes = shapes

    def define(self, name: str, make: Callable[[], Schema]) -> Schema:
        """A reference to what `make` gives, which may refer to itself."""
        if name not in self.definitions:
            self.definitions[name] = {}
            self.definitions[name] = make()
        return {"$ref": f"#/definitions/{name}"}

    def of(self, key: Key, syntax: Syntax, *, may_be_empty: bool = False) -> Schema:
        """With its help and its default."""
        help = f"{key.help} {key.variables[0]} overrides it." if key.variables else key.help
        schema = described(self._value(key, syntax, may_be_empty), help)
        if key.default not in (None, "", (), [], {}) and not key.required and _is_json(key.default) and help:
            schema["default"] = list(key.default) if isinstance(key.default, tuple) else key.default
        return schema

    def table(self, key: Key, syntax: Syntax, **own: Schema) -> Schema:
        """An object with the key's fields and no others. `own` adds to their schemas, or stands in for some."""
        fields = key.fields or {}
        properties = {
            name: own.get(name) or self.of(field, syntax, may_be_empty=syntax is Syntax.YAML and not field.required)
            for name, field in fields.items()
        }
        schema: Schema = {"type": "object", "properties": properties | own, "additionalProperties": False}
        if required := [name for name, field in fields.items() if field.required]:
            schema["required"] = required
        if key.any_of:
            schema["anyOf"] = [{"required": [name]} for name in key.any_of]
        if pairs := list(combinations(key.one_of, 2)):
            schema["not"] = {"anyOf": [having(*pair) for pair in pairs]}
        return schema

    def with_variants(self, key: Key, syntax: Syntax, usual: Schema) -> Schema:
        for variant in reversed(key.variants):
            usual = when(having(*_marks(variant)), self.table(variant, syntax), usual)
        return usual

    def marks_of_variants(self, key: Key, syntax: Syntax) -> dict[str, Schema]:
        """The fields that lead to each, which an editor is to offer before any is there."""
        return {name: self.of(field, syntax) for variant in key.variants for name, field in _marks(variant).items()}

    def _common(self, name: str) -> Schema:
        return self.define(name, lambda: _COMMON[name])

    def _value(self, key: Key, syntax: Syntax, may_be_empty: bool = False) -> Schema:
        if key.shape:
            return self.define(key.shape, lambda: self._shape(key, syntax))
        types = _types(key)
        if key.type == ANY_TYPE or key.language == "body":
            return {}
        if types == ["string"] and syntax is not Syntax.TYPED and not key.choices:
            return self._common("text")
        schema = self._plain(key, types, syntax)
        if key.items and (key.or_one or (syntax is Syntax.ARGUMENTS and types == ["array"])):
            schema = when({"type": "array"}, schema, self._value(key.items, syntax))
        return _or_else(schema, self._other_spellings(key, types, syntax, may_be_empty))

    def _shape(self, key: Key, syntax: Syntax) -> Schema:
        if key.shape and key.shape in self._shapes:
            return self._shapes[key.shape](self, key)
        # What has a shape is a part of its own, and no argument, even where it stands among those.
        syntax = Syntax.YAML if syntax is Syntax.ARGUMENTS else syntax
        usual = self._value(key._replace(shape=None), syntax)
        if key.type == ANY_TYPE:  # whose variants may stand at any depth
            usual = dict.fromkeys(("items", "additionalProperties"), self._value(key, syntax))
        if key.variants:
            usual = {"properties": self.marks_of_variants(key, syntax), "allOf": [usual]}
        return self.with_variants(key, syntax, usual)

    def _plain(self, key: Key, types: list[str], syntax: Syntax) -> Schema:
        """The usual way to write it."""
        schema: Schema = {}
        if key.choices:
            schema["enum"] = list(key.choices)
        if "array" in types and key.items:
            schema["items"] = self.of(key.items, syntax)
        if "object" in types and key.fields is not None:
            schema |= self.table(key, syntax)
        elif "object" in types:
            schema["additionalProperties"] = self.of(key.items, syntax) if key.items else True
        return schema | {"type": types[0] if len(types) == 1 else types}

    def _other_spellings(self, key: Key, types: Sequence[str], syntax: Syntax, may_be_empty: bool) -> list[Schema]:
        others = []
        is_yaml = syntax is not Syntax.TYPED
        if "boolean" in types:
            others.append(self._common("boolean-as-text"))
        if {"integer", "number"} & set(types) and (is_yaml or isinstance(key.reader, values.SpeltNumber)):
            others.append(self._common("number-as-text"))
        if is_yaml and "string" in types and not key.choices:
            others.append(self._common("text"))
        if is_yaml and (typed := [each for each in map(_as_an_editor_reads, key.choices) if not isinstance(each, str)]):
            others.append({"enum": typed})
        if syntax is Syntax.ARGUMENTS and key.choices:
            others.append({"type": "string", "pattern": f"^({_in_any_case(key.choices)})$"})
        if syntax is Syntax.ARGUMENTS and not {"object", "array"} & set(types):
            others.append(self._common("placeholder"))
        if may_be_empty:
            others.append(self._common("empty"))
        elif is_yaml and types == ["object"] and not key.any_of and not _marks(key):
            others.append({"type": "null"})
        return others


def _types(key: Key) -> list[str]:
    return [key.type] if isinstance(key.type, str) else list(key.type)


def _marks(key: Key) -> dict[str, Key]:
    return {name: field for name, field in (key.fields or {}).items() if field.required}


def _as_an_editor_reads(word: str) -> Any:
    return yaml_file.as_json(values.Bare(word))


def _is_json(default: Any) -> bool:
    """A default is a value that has been read, which may be of any class."""
    return all(map(_is_json, default)) if type(default) in (tuple, list) else isinstance(default, str | int | float)
