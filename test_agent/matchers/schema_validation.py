"""Holding a result to a JSON Schema, with references to the suite's own schemas only."""

import json
from collections.abc import Mapping
from fractions import Fraction
from itertools import islice
from typing import Any

from referencing import Registry, Resource
from referencing.jsonschema import DRAFT202012

from test_agent.matchers import json_path
from test_agent.matchers.json_schema import Library, addresses, objects
from test_agent.matchers.schema_drafts import draft_of, register_drafts
from test_agent.matchers.schema_patterns import for_python


def registry_of(schemas: Mapping[str, Any]) -> Any:
    """With a registry of our own, jsonschema fetches nothing."""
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
    register_drafts()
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
