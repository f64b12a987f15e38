"""jsonschema's validator for each draft, with that draft's formats, and regexes that may be JavaScript's."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators

from test_agent.matchers.schema_patterns import searcher

_STOCK = {
    "draft3": validators.Draft3Validator,
    "draft4": validators.Draft4Validator,
    "draft6": validators.Draft6Validator,
    "draft7": validators.Draft7Validator,
    "draft2019-09": validators.Draft201909Validator,
    "draft2020-12": validators.Draft202012Validator,
}
_NEWEST = "draft2020-12"


def draft_of(schema: Any) -> Any:
    """The validator class that a schema asks for, or None if its `$schema` is unknown."""
    if not isinstance(schema, dict) or "$schema" not in schema:
        return draft_named(_NEWEST)
    if not isinstance(schema["$schema"], str):
        return None
    known = validators.validator_for(schema, default=None)  # type: ignore[arg-type]
    names = (name for name, stock in _STOCK.items() if known and known.META_SCHEMA == stock.META_SCHEMA)
    return next(map(draft_named, names), None)


@cache
def draft_named(name: str) -> Any:
    formats = FormatChecker(())
    # Generators write `uuid` or `date` into drafts that came before those.
    formats.checkers = {**_STOCK[_NEWEST].FORMAT_CHECKER.checkers, **_STOCK[name].FORMAT_CHECKER.checkers}
    formats.checks("regex", raises=re.error)(_is_regex)
    keywords = {
        "format": _format,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
    }
    return validators.extend(_STOCK[name], keywords, format_checker=formats)  # type: ignore[no-untyped-call]


def register_drafts() -> None:
    """At each `$schema` that it meets, jsonschema turns to the class that is registered for it.

    That holds for the whole process, so only an isolated child may call this.
    """
    for name in _STOCK:
        validators.validates(name)(draft_named(name))


def check_schema(draft: Any, schema: Any) -> None:
    """Raises `SchemaError`. Left to itself, jsonschema would take only Python's regexes."""
    draft.check_schema(schema, format_checker=draft.FORMAT_CHECKER)


def _is_regex(value: object) -> bool:
    return not isinstance(value, str) or searcher(value) is not None


def _format(validator: Any, name: str, value: Any, _schema: Any) -> Iterator[Any]:
    if not validator.FORMAT_CHECKER.conforms(value, name):
        yield ValidationError(f"{value!r} is not a {name!r}")


def _pattern(validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[Any]:
    if isinstance(value, str) and not searcher(pattern)(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, rules: dict[str, Any], value: Any, _schema: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        for pattern, rule in rules.items():
            for name in filter(searcher(pattern), value):
                yield from validator.descend(value[name], rule, path=name, schema_path=pattern)


def _additional_properties(validator: Any, rule: Any, value: Any, schema: Any) -> Iterator[Any]:
    """jsonschema's own, once the properties that a pattern covers are left out."""
    if isinstance(value, dict):
        searches = [searcher(pattern) for pattern in schema.get("patternProperties", ())]
        rest = {name: each for name, each in value.items() if not any(search(name) for search in searches)}
        named = {"properties": schema.get("properties", {})}
        yield from Draft202012Validator.VALIDATORS["additionalProperties"](validator, rule, rest, named)
