"""Finding what jsonschema would ignore in a schema, or trip over only once tokens are spent."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jsonschema import SchemaError
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from test_agent.core import exact_json
from test_agent.core.errors import Diagnostics, SetupError, nearest, unknown
from test_agent.matchers.json_schema import Library, addresses, objects
from test_agent.matchers.schema_drafts import check_schema, draft_named, draft_of
from test_agent.matchers.schema_patterns import searcher
from test_agent.matchers.schema_validation import load, registry_of

# What the drafts define without validating by it.
_ANNOTATIONS = {
    *("$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary", "$comment", "$defs"),
    *("definitions", "title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"),
    *("contentEncoding", "contentMediaType", "contentSchema"),
}
# What pydantic, zod and OpenAPI add, which asks nothing of a value.
_GENERATED = {"discriminator", "example", "externalDocs", "xml", "markdownDescription", "errorMessage"}
# What they add in place of a keyword of JSON Schema.
_IN_PLACE_OF = {
    "gt": "exclusiveMinimum",
    "ge": "minimum",
    "lt": "exclusiveMaximum",
    "le": "maximum",
    "multiple_of": "multipleOf",
    "max_digits": "maximum",
    "decimal_places": "multipleOf",
    "nullable": 'the type "null"',
}
# Keywords that count only beside another, which reads them.
_COMPANIONS = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}
_DRAFT_4_COMPANIONS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


class _Fault(NamedTuple):
    node: Any
    key: str
    what: str
    is_warning: bool = False


def verify(library: Library, diagnostics: Diagnostics) -> None:
    schemas = load(library)
    owners: dict[str, str] = {}
    for file, schema in schemas.items():
        _check_against_draft(schema, library[file], Path(file))
        if (owner := owners.setdefault(addresses(file, schema)[-1], file)) != file:
            line = exact_json.line_of(library[file], ["$id"])
            raise SetupError(f"has the same $id as {Path(owner).name}", Path(file), line)
    registry, seen = registry_of(schemas), set[int]()
    places = {id(node): (file, path) for file, schema in schemas.items() for path, node in objects(schema)}
    for address, file in owners.items():
        for fault in _faults(schemas[file], registry.resolver(address), draft_of(schemas[file]), seen):
            home, path = places[id(fault.node)]
            note = diagnostics.warn if fault.is_warning else diagnostics.error
            note(fault.what, Path(home), exact_json.line_of(library[home], (*path, fault.key)))


def _check_against_draft(schema: Any, text: str, path: Path) -> None:
    if (draft := draft_of(schema)) is None:
        raise SetupError(f"unknown $schema {schema['$schema']!r}", path, exact_json.line_of(text, ["$schema"]))
    try:
        check_schema(draft, schema)
    except SchemaError as error:
        line = exact_json.line_of(text, list(error.absolute_path))
        raise SetupError(f"is not a valid JSON Schema: {error.message}", path, line) from None
    except RecursionError:
        raise SetupError("is nested too deeply for a JSON Schema", path) from None


def _faults(node: Any, resolver: Any, draft: Any, seen: set[int]) -> Iterator[_Fault]:
    if not isinstance(node, dict) or id(node) in seen:
        return
    seen.add(id(node))
    draft = _own_draft(node) or draft
    yield from _keyword_faults(node, draft)
    for key in sorted({"$ref", "$dynamicRef"} & node.keys()):
        if isinstance(target := _follow(node, key, resolver, draft), str):
            yield _Fault(node, key, f"{key} {node[key]!r} {target}")
        else:
            yield from _faults(target.contents, target.resolver, draft, seen)
    specification = specification_with(draft.ID_OF(draft.META_SCHEMA))
    # referencing judges all of `dependencies` by its first entry, though lists and schemas may be mixed there.
    others = {key: value for key, value in node.items() if key != "dependencies"}
    dependencies = node["dependencies"].values() if isinstance(node.get("dependencies"), dict) else ()
    for inner in (*specification.subresources_of(others), *dependencies):
        if isinstance(inner, dict):
            yield from _faults(inner, resolver.in_subresource(specification.create_resource(inner)), draft, seen)


def _own_draft(node: Any) -> Any:
    return draft_of(node) if isinstance(node, dict) and "$schema" in node else None


def _keyword_faults(node: dict[str, Any], draft: Any) -> Iterator[_Fault]:
    companions = _DRAFT_4_COMPANIONS if draft is draft_named("draft4") else _COMPANIONS
    known = {*draft.VALIDATORS, *_ANNOTATIONS, *_GENERATED, *companions}
    ref_hides_the_rest = "$ref" in node and "dependencies" in draft.VALIDATORS  # draft 7 and older
    for key, value in node.items():
        if key.startswith("x-") or (key == "id" and isinstance(value, str)):  # zod names a schema so
            continue
        if key in _IN_PLACE_OF:
            yield _Fault(node, key, f"JSON Schema ignores {key!r}; use {_IN_PLACE_OF[key]}", is_warning=True)
        elif key not in known:
            yield _Fault(node, key, unknown("keyword", key, known))
        elif ref_hides_the_rest and key != "$ref" and key in draft.VALIDATORS:
            yield _Fault(node, key, f"this draft ignores {key!r} beside $ref; put both under allOf")
        elif key in companions and companions[key] not in node:
            yield _Fault(node, key, f"{key!r} checks nothing without {companions[key]!r}")
        elif key == "format" and value not in draft.FORMAT_CHECKER.checkers:
            yield _Fault(node, key, _unchecked_format(node, draft), is_warning=True)
        elif key == "patternProperties":
            yield from _pattern_faults(value)


def _unchecked_format(node: dict[str, Any], draft: Any) -> str:
    what = f"the format {node['format']!r} cannot be checked, and is ignored"
    if "pattern" in node:
        return f"{what}; the pattern beside it is checked"
    if meant := nearest(node["format"], draft.FORMAT_CHECKER.checkers, cutoff=0.65):
        return f"{what}; did you mean {meant!r}?"
    return f"{what}; use `pattern` in its place"


def _pattern_faults(rules: dict[str, Any]) -> Iterator[_Fault]:
    """Draft 4's own schema does not look at these."""
    for pattern in rules:
        try:
            searcher(pattern)
        except re.error as error:
            yield _Fault(rules, pattern, f"{pattern!r} is a bad regex: {error}")


def _follow(node: Any, key: str, resolver: Any, draft: Any) -> Any:
    """What a reference resolves to, or the words for why it is no good."""
    try:
        first = last = resolver.lookup(node[key])
        passed = {id(node)}
        while isinstance(last.contents, dict) and "$ref" in last.contents:
            if id(last.contents) in passed:
                return "is a circular reference"
            passed.add(id(last.contents))
            last = last.resolver.lookup(last.contents["$ref"])
    except (Unresolvable, ValueError, TypeError, AttributeError):
        return "is not among the suite's schemas, and nothing is fetched"
    try:
        check_schema(_own_draft(first.contents) or draft, first.contents)
    except SchemaError as error:
        return f"does not point at a schema: {error.message}"
    return first
