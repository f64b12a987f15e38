"""JSON Schema invariants, with references to the suite's own schemas only."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from test_agent.checks import json_path
from test_agent.core import exact_json
from test_agent.core.errors import Findings, SetupError, unknown

Library = Mapping[str, str]  # the text of each schema file, by its absolute path

# What the drafts define without validating by it.
_ANNOTATIONS = {
    *("$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary", "$comment", "$defs"),
    *("definitions", "title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"),
    *("contentEncoding", "contentMediaType", "contentSchema"),
}
# Keywords that count only beside another, which reads them.
_COMPANIONS = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}
_DRAFT_4_COMPANIONS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum", "id": "id"}


def _objects(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], dict[str, Any]]]:
    if isinstance(value, dict):
        yield path, value
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _objects(child, (*path, step))


def _addresses(file: str, schema: Any) -> list[str]:
    """The addresses that a file answers to: its own, and its `$id`."""
    uri = Path(file).as_uri()
    named = schema.get("$id") if isinstance(schema, dict) else None
    return [uri, urldefrag(urljoin(uri, named)).url] if isinstance(named, str) else [uri]


def referred_to(start: str, schemas: Mapping[str, Any]) -> list[str]:
    """`start`, and the files that it needs through `$ref`."""
    files = {unquote(address): file for file, schema in schemas.items() for address in _addresses(file, schema)}
    needed = [start]
    for file in needed:
        refs = [node["$ref"] for _, node in _objects(schemas[file]) if isinstance(node.get("$ref"), str)]
        for target in (urljoin(base, ref) for base in _addresses(file, schemas[file]) for ref in refs):
            if (found := files.get(unquote(urldefrag(target).url))) and found not in needed:
                needed.append(found)
    return needed


def _draft(schema: Any) -> Any:
    from jsonschema import Draft202012Validator, validators

    if isinstance(schema, dict) and "$schema" in schema:
        named = isinstance(schema["$schema"], str)
        return validators.validator_for(schema, default=None) if named else None  # type: ignore[arg-type]
    return Draft202012Validator


def _registry(schemas: Mapping[str, Any]) -> Any:
    """With a registry of our own, jsonschema fetches nothing."""
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT202012

    return Registry().with_resources(
        (address, Resource.from_contents(schema, default_specification=DRAFT202012))
        for file, schema in schemas.items()
        for address in _addresses(file, schema)
    )


def verify(library: Library, findings: Findings) -> None:
    """Note whatever jsonschema would reject later, or ignore."""
    from jsonschema import SchemaError

    schemas = {file: json.loads(text) for file, text in library.items()}
    for file, schema in schemas.items():
        if (draft := _draft(schema)) is None:
            line = exact_json.line_of(library[file], ["$schema"])
            raise SetupError(f"unknown $schema {schema['$schema']!r}", Path(file), line)
        try:
            draft.check_schema(schema)
        except SchemaError as error:
            line = exact_json.line_of(library[file], list(error.absolute_path))
            raise SetupError(f"is not a valid JSON Schema: {error.message}", Path(file), line) from None
        except RecursionError:
            raise SetupError("is nested too deeply for a JSON Schema", Path(file)) from None
    registry = _registry(schemas)
    for file, schema in schemas.items():
        places = {id(node): path for path, node in _objects(schema)}
        address = _addresses(file, schema)[-1]
        for node, key, what in _faults(registry[address], registry.resolver(address), _draft(schema)):
            findings.error(what, Path(file), exact_json.line_of(library[file], (*places[id(node)], key)))


def _faults(resource: Any, resolver: Any, draft: Any) -> Iterator[tuple[Any, str, str]]:
    from jsonschema import FormatChecker
    from referencing.exceptions import Unresolvable

    node = resource.contents
    if not isinstance(node, dict):
        return
    companions = _DRAFT_4_COMPANIONS if draft.__name__ == "Draft4Validator" else _COMPANIONS
    known = {*draft.VALIDATORS, *_ANNOTATIONS, *companions}
    for key, value in node.items():
        if key not in known and not key.startswith("x-"):
            yield node, key, unknown("keyword", key, known)
        elif key in companions and companions[key] not in node:
            yield node, key, f"{key!r} checks nothing without {companions[key]!r}"
        elif key == "format" and value not in FormatChecker.checkers:
            yield node, key, unknown("format", value, FormatChecker.checkers) + " (it could not be checked)"
        elif key in ("$ref", "$dynamicRef"):
            try:
                resolver.lookup(value)
            except (Unresolvable, ValueError):
                yield node, key, f"{key} {value!r} is not among the suite's schemas, and nothing is fetched"
    for inner in resource.subresources():
        yield from _faults(inner, resolver.in_subresource(inner), draft)


def violations(start: str, library: Library, result: str) -> list[list[str]]:
    """The path and message of the first ways in which the result breaks the schema. Call it through `isolated`."""
    from itertools import islice

    from jsonschema import FormatChecker

    schemas = {file: json.loads(text) for file, text in library.items()}
    root = {"$ref": _addresses(start, schemas[start])[-1]}
    validator = _draft(schemas[start])(root, registry=_registry(schemas), format_checker=FormatChecker())
    return [
        [json_path.show(tuple(error.absolute_path)), error.message]
        for error in islice(validator.iter_errors(json.loads(result)), 10)
    ]
