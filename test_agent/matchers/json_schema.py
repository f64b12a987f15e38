"""JSON Schema invariants, with references to the suite's own schemas only."""

import json
from collections.abc import Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from test_agent.core import exact_json
from test_agent.core.errors import SetupError
from test_agent.matchers import json_path
from test_agent.matchers.schema_drafts import draft_of
from test_agent.matchers.schema_patterns import for_python

Library = Mapping[str, str]  # the text of each schema file, by its absolute path


def objects(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], dict[str, Any]]]:
    if isinstance(value, dict):
        yield path, value
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from objects(child, (*path, step))


def addresses(file: str, schema: Any) -> list[str]:
    """The addresses that a file answers to: its own, and its `$id`."""
    uri = Path(file).as_uri()
    named = schema.get("$id") if isinstance(schema, dict) else None
    return [uri, urldefrag(urljoin(uri, named)).url] if isinstance(named, str) else [uri]


def parse(text: str, path: Path) -> Any:
    schema = exact_json.parse_file(text, path, exact=False)
    for at, node in objects(schema):
        for key in ("$id", "$ref", "$schema"):
            try:
                urlsplit(node[key] if isinstance(node.get(key), str) else "")
            except ValueError as error:
                raise SetupError(f"{key} is no URL: {error}", path, exact_json.line_of(text, (*at, key))) from None
    return schema


def referred_to(start: str, schemas: Mapping[str, Any]) -> list[str]:
    """`start`, and the files that it needs through `$ref`."""
    names = {file: addresses(file, schema) for file, schema in schemas.items()}
    needed = [start]
    for file in needed:
        refs = [node["$ref"] for _, node in objects(schemas[file]) if isinstance(node.get("$ref"), str)]
        targets = {unquote(urldefrag(urljoin(base, ref)).url) for base in names[file] for ref in refs if ref[:1] != "#"}
        targets -= set(map(unquote, names[file]))  # a copy of this file may have kept its $id
        needed += [other for other in names if other not in needed and targets & set(map(unquote, names[other]))]
    return needed


def registry_of(schemas: Mapping[str, Any]) -> Any:
    """With a registry of our own, jsonschema fetches nothing."""
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT202012

    return Registry().with_resources(
        (address, Resource.from_contents(schema, default_specification=DRAFT202012))
        for file, schema in schemas.items()
        for address in addresses(file, schema)
    )


class _Decimal(float):
    """A fraction in a schema. `multipleOf` divides by it, and in binary 19.99 is no multiple of 0.01."""

    def __rtruediv__(self, other: float) -> Any:
        return Fraction(str(other)) / Fraction(str(self))


def load(library: Library) -> dict[str, Any]:
    """Each definition gets its file's `$schema`: jsonschema would read it by the draft of whatever refers to it."""
    schemas = {file: json.loads(text, parse_float=_Decimal) for file, text in library.items()}
    for schema in schemas.values():
        if isinstance(schema, dict) and isinstance(schema.get("$schema"), str):
            for definitions in (schema.get("$defs"), schema.get("definitions")):
                for each in definitions.values() if isinstance(definitions, dict) else ():
                    if isinstance(each, dict):
                        each.setdefault("$schema", schema["$schema"])
    return schemas


def violations(start: str, library: Library, result: str) -> list[list[str]]:
    """The path and message of the first ways in which the result breaks the schema. Call it through `isolated`."""
    from itertools import islice

    schemas, value = load(library), json.loads(result)
    if any("unevaluatedProperties" in node for _, node in objects(schemas)):
        _respell_patterns(schemas, {name for _, node in objects(value) for name in node})
    root = {"$ref": addresses(start, schemas[start])[-1]}
    validator = draft_of(schemas[start])(root, registry=registry_of(schemas))
    return [
        [json_path.show(tuple(error.absolute_path)), error.message]
        for error in islice(validator.iter_errors(value), 10)
    ]


def _respell_patterns(schemas: Any, names: set[str]) -> None:
    """For `unevaluatedProperties`, which reads `patternProperties` with Python's `re`."""
    for path, node in list(objects(schemas)):
        if isinstance(rules := node.get("patternProperties"), dict) and path[-1] != "properties":
            node["patternProperties"] = {for_python(pattern, names): rule for pattern, rule in rules.items()}
