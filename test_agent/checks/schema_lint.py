"""Finding what jsonschema would ignore in a schema, or trip over only once tokens are spent."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from test_agent.checks.json_schema import Library, addresses, draft_of, objects, registry_of
from test_agent.core import exact_json
from test_agent.core.errors import Findings, SetupError, unknown

# What the drafts define without validating by it.
_ANNOTATIONS = {
    *("$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary", "$comment", "$defs"),
    *("definitions", "title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"),
    *("contentEncoding", "contentMediaType", "contentSchema"),
}
# Keywords that count only beside another, which reads them.
_COMPANIONS = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}
_DRAFT_4_COMPANIONS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum", "id": "id"}

_Fault = tuple[Any, str, str]  # the object, its key, and what is wrong


def verify(library: Library, findings: Findings) -> None:
    schemas = {file: json.loads(text) for file, text in library.items()}
    owners: dict[str, str] = {}
    for file, schema in schemas.items():
        _check_against_draft(schema, library[file], Path(file))
        if (owner := owners.setdefault(addresses(file, schema)[-1], file)) != file:
            line = exact_json.line_of(library[file], ["$id"])
            raise SetupError(f"has the same $id as {Path(owner).name}", Path(file), line)
    registry, seen = registry_of(schemas), set[int]()
    places = {id(node): (file, path) for file, schema in schemas.items() for path, node in objects(schema)}
    for address, file in owners.items():
        for node, key, what in _faults(schemas[file], registry.resolver(address), draft_of(schemas[file]), seen):
            home, path = places[id(node)]
            findings.error(what, Path(home), exact_json.line_of(library[home], (*path, key)))


def _check_against_draft(schema: Any, text: str, path: Path) -> None:
    from jsonschema import SchemaError

    if (draft := draft_of(schema)) is None:
        raise SetupError(f"unknown $schema {schema['$schema']!r}", path, exact_json.line_of(text, ["$schema"]))
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        line = exact_json.line_of(text, list(error.absolute_path))
        raise SetupError(f"is not a valid JSON Schema: {error.message}", path, line) from None
    except RecursionError:
        raise SetupError("is nested too deeply for a JSON Schema", path) from None


def _faults(node: Any, resolver: Any, draft: Any, seen: set[int]) -> Iterator[_Fault]:
    from referencing.jsonschema import specification_with

    if not isinstance(node, dict) or id(node) in seen:
        return
    seen.add(id(node))
    draft = (draft_of(node) if "$schema" in node else None) or draft
    yield from _keyword_faults(node, draft)
    for key in sorted({"$ref", "$dynamicRef"} & node.keys()):
        if isinstance(target := _follow(node, key, resolver, draft), str):
            yield node, key, f"{key} {node[key]!r} {target}"
        else:
            yield from _faults(target.contents, target.resolver, draft, seen)
    specification = specification_with(draft.ID_OF(draft.META_SCHEMA))
    # referencing judges all of `dependencies` by its first entry, though lists and schemas may be mixed there.
    others = {key: value for key, value in node.items() if key != "dependencies"}
    dependencies = node["dependencies"].values() if isinstance(node.get("dependencies"), dict) else ()
    for inner in (*specification.subresources_of(others), *dependencies):
        if isinstance(inner, dict):
            yield from _faults(inner, resolver.in_subresource(specification.create_resource(inner)), draft, seen)


def _keyword_faults(node: dict[str, Any], draft: Any) -> Iterator[_Fault]:
    from jsonschema import FormatChecker

    companions = _DRAFT_4_COMPANIONS if draft.__name__ == "Draft4Validator" else _COMPANIONS
    known = {*draft.VALIDATORS, *_ANNOTATIONS, *companions}
    ref_hides_the_rest = "$ref" in node and "dependencies" in draft.VALIDATORS  # draft 7 and older
    for key, value in node.items():
        if key not in known and not key.startswith("x-"):
            yield node, key, unknown("keyword", key, known)
        elif ref_hides_the_rest and key != "$ref" and key in draft.VALIDATORS:
            yield node, key, f"this draft ignores {key!r} beside $ref; put both under allOf"
        elif key in companions and companions[key] not in node:
            yield node, key, f"{key!r} checks nothing without {companions[key]!r}"
        elif key == "format" and value not in FormatChecker.checkers:
            yield node, key, unknown("format", value, FormatChecker.checkers) + " (it could not be checked)"


def _follow(node: Any, key: str, resolver: Any, draft: Any) -> Any:
    """What a reference resolves to, or the words for why it is no good."""
    from jsonschema import SchemaError
    from referencing.exceptions import Unresolvable

    try:
        first = last = resolver.lookup(node[key])
        passed = {id(node)}
        while isinstance(last.contents, dict) and "$ref" in last.contents:
            if id(last.contents) in passed:
                return "leads round in a circle"
            passed.add(id(last.contents))
            last = last.resolver.lookup(last.contents["$ref"])
    except (Unresolvable, ValueError, TypeError, AttributeError):
        return "is not among the suite's schemas, and nothing is fetched"
    try:
        ((draft_of(first.contents) if "#/" not in node[key] else None) or draft).check_schema(first.contents)
    except SchemaError as error:
        return f"does not point at a schema: {error.message}"
    return first
