"""Reading JSON Schema files, and finding those that they refer to. It imports no jsonschema, which is slow."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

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
                raise SetupError(f"{key} is not a URL: {error}", path, exact_json.line_of(text, (*at, key))) from None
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
