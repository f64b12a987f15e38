import json
from datetime import timedelta
from typing import Annotated, Literal

import pydantic
import pytest

from test_agent.core.errors import Diagnostics
from test_agent.matchers import schema_lint, schema_validation

DRAFT_3, DRAFT_4, DRAFT_6, DRAFT_7 = (f"http://json-schema.org/draft-0{n}/schema#" for n in (3, 4, 6, 7))
DRAFT_2019, DRAFT_2020 = (f"https://json-schema.org/draft/{name}/schema" for name in ("2019-09", "2020-12"))
DRAFTS = [DRAFT_4, DRAFT_6, DRAFT_7, DRAFT_2019, DRAFT_2020]


def library(schema, **others):
    return {f"/schemas/{name}.json": json.dumps(each) for name, each in {"start": schema, **others}.items()}


def lint(schema, **others):
    diagnostics = Diagnostics()
    with diagnostics.gathering():
        schema_lint.verify(library(schema, **others), diagnostics)
    return [each.what for each in diagnostics.errors], [each.what for each in diagnostics.warnings]


def valid(value, schema, **others):
    assert lint(schema, **others)[0] == []
    return not schema_validation.violations("/schemas/start.json", library(schema, **others), json.dumps(value))


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("time", "08:30:06Z", "12:00:00"),
        ("date", "2024-02-29", "2023-02-29"),
        ("uuid", "00000000-0000-4000-8000-000000000000", "0"),
        ("regex", r"(?<a>\p{L})", "("),
    ],
)
def test_a_format_is_checked_in_every_draft(draft, name, good, bad):
    schema = {"$schema": draft, "format": name}
    assert (valid(good, schema), valid(bad, schema), lint(schema)) == (True, False, ([], []))


def test_a_file_keeps_its_own_draft_when_another_refers_to_it():
    old = {"$schema": DRAFT_3, "format": "time"}
    assert valid("12:00:00", {"$ref": "old.json"}, old=old)
    assert not valid("08:30:06Z", {"$ref": "old.json"}, old=old)
    old = {"$schema": DRAFT_7, "definitions": {"pair": {"$id": "#a", "items": [{"pattern": r"\p{Lu}"}]}}}
    for ref in ("old.json#a", "old.json#/definitions/pair"):
        assert (valid(["É"], {"$ref": ref}, old=old), valid(["é"], {"$ref": ref}, old=old)) == (True, False)


@pytest.mark.parametrize(("draft", "key"), [(DRAFT_4, "id"), (DRAFT_6, "$id"), (DRAFT_7, "$id")])
def test_an_id_may_be_an_anchor_in_the_older_drafts(draft, key):
    properties = {"a": {key: "#a", "type": "integer"}, "b": {"$ref": "#a"}, "c": {"$ref": "#top"}}
    schema = {"$schema": draft, key: "#top", "properties": properties}
    assert valid({"b": 1, "c": {"b": 2}}, schema)
    assert not valid({"c": {"b": "2"}}, schema)


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^\p{L}+$", "Tromsø", "p{L}"),
        (r"^(?<twice>a|b)\k<twice>$", "aa", "ab"),
        (r"^\w+$", "Tromsø", "a b"),
        (r"^a{,3}$", "aa", "aaaa"),
        (r"^(?<word>\w+)$", "a_1", "é"),
        (r"^\pL+$", "é", "1"),
        (r"^\p{Han}\P{Greek}$", "東a", "東α"),
        (r"^[\p{L}\s-.]+$", "é -.", "é,"),
        (r"^(?<a>a)}$", "a}", "a"),
        (r"^.$", "🐟", "ab"),
        (r"^[^a]$", "\ud800", "a"),
        (r"^[\p{L}\'\-]+\@$", "Ó'a-b@", "1@"),
        (r"^[\w-.]+$", "a-b.c", "a b"),
        (r"\A(?P<word>\w+)\Z", "é", "é "),
        (r"(?i)^(?P<word>a\p{L})\z", "Aé", "Aéz"),
    ],
)
def test_a_pattern_wherever_it_is_used(pattern, good, bad):
    schema = {"$schema": DRAFT_7, "pattern": pattern}
    assert (valid(good, schema), valid(bad, schema)) == (True, False)
    rules = {"patternProperties": {pattern: {"type": "integer"}}}
    closed = [{**rules, "additionalProperties": False}, {"allOf": [rules], "unevaluatedProperties": False}]
    assert valid({bad: "text"}, rules)
    for schema in closed:
        assert [valid(value, schema) for value in ({good: 1}, {good: "text"}, {bad: 1})] == [True, False, False]


@pytest.mark.parametrize("draft", [DRAFT_4, DRAFT_2020])
@pytest.mark.parametrize("pattern", ["(", r"\p{Lettr}", "[b-a]"])
def test_a_bad_pattern_is_an_error(draft, pattern):
    for rule in ({"pattern": pattern}, {"patternProperties": {pattern: {}}}):
        [error], _ = lint({"$schema": draft, **rule})
        assert repr(pattern) in error


class Sail(pydantic.BaseModel):
    kind: Literal["sail"]


class Motor(pydantic.BaseModel):
    kind: Literal["motor"]


class Boat(pydantic.BaseModel):
    drive: Sail | Motor = pydantic.Field(discriminator="kind")
    name: str = pydantic.Field(pattern=r"^\p{L}+$")
    key: pydantic.UUID4 | None = None
    stay: timedelta | None = None
    code: pydantic.SecretStr | None = None
    length: Annotated[int | float, pydantic.Field(le=30)] = 0


def test_a_schema_from_pydantic():
    schema = Boat.model_json_schema()
    assert valid({"drive": {"kind": "sail"}, "name": "Måke", "stay": "P1D"}, schema)
    assert not valid({"drive": {"kind": "oars"}, "name": "Måke"}, schema)
    warnings = "\n".join(lint(schema)[1])
    assert all(f"the format {name!r} cannot be checked" in warnings for name in ("uuid4", "password"))


def test_what_zod_adds():
    schema = {"id": "Tag", "example": "a", "format": "lowercase", "pattern": "^[^A-Z]*$"}
    assert (valid("a", schema), valid("A", schema)) == (True, False)
    assert lint(schema)[1] == [
        "the format 'lowercase' cannot be checked, and is ignored; the pattern beside it is checked"
    ]


def test_a_constraint_that_json_schema_lacks_is_a_warning():
    assert lint({"ge": 1}) == ([], ["JSON Schema ignores 'ge'; use minimum"])
    errors, warnings = lint({"max_digits": 4, "decimal_places": 2})
    assert (errors, len(warnings)) == ([], 2)


@pytest.mark.parametrize(
    "schema", [{"descriminator": {}}, {"min_length": 1}, {"formt": "date"}, {"id": {"type": "string"}}]
)
def test_a_misspelt_keyword_is_an_error(schema):
    [error], _ = lint(schema)
    assert error.startswith(f"unknown keyword {next(iter(schema))!r}")


def test_a_huge_number_can_be_a_multiple():
    assert valid(1e308, {"multipleOf": 0.5})
    assert not valid(1e308, {"multipleOf": 0.3})


@pytest.mark.parametrize("draft", [DRAFT_2020, DRAFT_7])
@pytest.mark.parametrize("name", ["uri", "date-time", "email"])
def test_a_wrong_format_is_named_with_its_path(name, draft):
    schema = {"$schema": draft, "properties": {"items": {"items": {"format": name}}}}
    assert lint(schema)[0] == []
    found = schema_validation.violations("/schemas/start.json", library(schema), '{"items": ["one"]}')
    assert [tuple(each) for each in found] == [(".items[0]", f"'one' is not a '{name}'")]


def test_a_property_may_be_named_like_anything():
    schema = {"$id": "https://shop.example/list", "properties": {"minitems": {"const": {"tpye": 1}}}, "x-by": "us"}
    assert valid({"items": ["one", "two"]}, schema)


@pytest.mark.parametrize(("price", "holds"), [(19.99, True), (19.995, False)])
def test_valid_schemas_that_trip_the_library(price, holds):
    schema = {
        "$schema": DRAFT_7,
        "dependencies": {"c": {"required": ["d"]}, "a": ["b"]},
        "properties": {"price": {"multipleOf": 0.01}, "child": {"$ref": "#"}},
    }
    assert valid({"child": {"price": price}}, schema) == holds
