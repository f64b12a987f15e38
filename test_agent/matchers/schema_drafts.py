"""jsonschema's validator for each draft, with that draft's formats, and regexes that may be JavaScript's."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators

from test_agent.matchers.schema_patterns import searcher


def draft_of(schema: Any) -> Any:
    """The validator class that a schema asks for, or None if its `$schema` is unknown."""
    newest = _register_drafts()
    if isinstance(schema, dict) and "$schema" in schema:
        named = isinstance(schema["$schema"], str)
        return validators.validator_for(schema, default=None) if named else None  # type: ignore[arg-type]
    return newest


@cache
def _register_drafts() -> Any:
    """Returns the newest. At each `$schema` that it meets, jsonschema turns to the class that is registered for it."""
    stock = {
        "draft3": validators.Draft3Validator,
        "draft4": validators.Draft4Validator,
        "draft6": validators.Draft6Validator,
        "draft7": validators.Draft7Validator,
        "draft2019-09": validators.Draft201909Validator,
        "draft2020-12": validators.Draft202012Validator,
    }
    keywords = {
        "format": _format,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
    }
    for version, draft in stock.items():
        formats = FormatChecker(())
        # Generators write `uuid` or `date` into drafts that came before those.
        formats.checkers = {**stock["draft2020-12"].FORMAT_CHECKER.checkers, **draft.FORMAT_CHECKER.checkers}
        formats.checks("regex", raises=re.error)(_is_regex)
        extended = validators.extend(draft, keywords, version, format_checker=formats)  # type: ignore[no-untyped-call]
    return extended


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
