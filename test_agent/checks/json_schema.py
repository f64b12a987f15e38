"""JSON Schema invariants, with references to the suite's own schemas only."""

import json
from collections.abc import Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from test_agent.checks import json_path
from test_agent.core import exact_json
from test_agent.core.errors import SetupError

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


def draft_of(schema: Any) -> Any:
    from jsonschema import Draft202012Validator, validators

    if isinstance(schema, dict) and "$schema" in schema:
        named = isinstance(schema["$schema"], str)
        return validators.validator_for(schema, default=None) if named else None  # type: ignore[arg-type]
    return Draft202012Validator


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

    def __rtruediv__(self, other: float) -> float:
        return float(Fraction(str(other)) / Fraction(str(self)))


def violations(start: str, library: Library, result: str) -> list[list[str]]:
    """The path and message of the first ways in which the result breaks the schema. Call it through `isolated`."""
    from itertools import islice

    from jsonschema import FormatChecker

    schemas = {file: json.loads(text, parse_float=_Decimal) for file, text in library.items()}
    root = {"$ref": addresses(start, schemas[start])[-1]}
    validator = draft_of(schemas[start])(root, registry=registry_of(schemas), format_checker=FormatChecker())
    return [
        [json_path.show(tuple(error.absolute_path)), error.message]
        for error in islice(validator.iter_errors(json.loads(result)), 10)
    ]
