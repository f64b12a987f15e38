"""The schema of an assertion, in both spellings, as `assertions/parser.py` reads it."""

from collections.abc import Mapping
from functools import partial

from test_agent.assertions.parser import ASSERTION_KEYS
from test_agent.assertions.registry import ASSERTIONS, Assertion
from test_agent.assertions.spec import Source
from test_agent.config.schemas.builder import Schema, SchemaBuilder, Syntax, described, having, when
from test_agent.core.keys import ANY_TYPE, Key


def assertion_schema(builder: SchemaBuilder, _: Key) -> Schema:
    """TOML's assertions are read as YAML's are."""
    known = {name: each for name, each in ASSERTIONS.items() if each.source is not Source.PROBE}  # only implied
    common = {
        name: builder.define(f"assertion-{name}", partial(builder.of, key, Syntax.YAML, may_be_empty=True))
        for name, key in ASSERTION_KEYS.items()
        if name not in ("type", "expected")
    }
    types = described({"enum": list(known)}, ASSERTION_KEYS["type"].help)
    types["enumDescriptions"] = [each.help for each in known.values()]
    long, short = [], []
    for name, assertion in known.items():
        further = common | _options(builder, name, assertion) | _guests(builder, name, known)
        is_this_type = {"properties": {"type": {"const": name}}}
        long.append(when(is_this_type, _long(builder, name, assertion, further)))
        short.append(when(_is_named(name, known), _short(builder, name, assertion, further)))
    names = {name: _expected(builder, name, assertion) for name, assertion in known.items()}
    unnamed = {
        **_closed({**names, "type": types, **common}),
        "minProperties": 1,
        "dependencies": {name: ["type"] for name in common},
    }
    is_named = {"anyOf": [{"required": [name]} for name in known]}
    in_long_spelling = {"properties": {"type": types}, "allOf": long}
    return {"type": "object", **when(having("type"), in_long_spelling, when(is_named, {"allOf": short}, unnamed))}


def _closed(properties: Mapping[str, Schema], *required: str) -> Schema:
    schema: Schema = {"type": "object", "properties": dict(properties), "additionalProperties": False}
    return schema | ({"required": list(required)} if required else {})


def _expected(builder: SchemaBuilder, name: str, assertion: Assertion) -> Schema:
    key = assertion.expected or Key(ANY_TYPE if assertion.value_reader else "string", "")
    return builder.define(f"expected.{name}", partial(builder.of, key._replace(help=assertion.help), Syntax.YAML))


def _options(builder: SchemaBuilder, name: str, assertion: Assertion) -> dict[str, Schema]:
    return {
        option: builder.define(
            f"option.{name}.{option}", partial(builder.of, key, Syntax.YAML, may_be_empty=not key.required)
        )
        for option, key in assertion.options.items()
    }


def _guests(builder: SchemaBuilder, host: str, known: Mapping[str, Assertion]) -> dict[str, Schema]:
    """The keys of the assertions that may share its mapping."""
    keys: dict[str, Schema] = {}
    for name, assertion in known.items():
        if assertion.beside == host:
            keys |= {name: _expected(builder, name, assertion), **_options(builder, name, assertion)}
    return keys


def _required_options(assertion: Assertion) -> list[str]:
    return [name for name, key in assertion.options.items() if key.required]


def _long(builder: SchemaBuilder, name: str, assertion: Assertion, further: Mapping[str, Schema]) -> Schema:
    names_its_own_file = assertion.file and assertion.file.propose
    required = [*([] if names_its_own_file else ["expected"]), *_required_options(assertion)]
    return _closed({"type": {}, "expected": _expected(builder, name, assertion), **further}, *required)


def _short(builder: SchemaBuilder, name: str, assertion: Assertion, further: Mapping[str, Schema]) -> Schema:
    expected = _expected(builder, name, assertion)
    beside = _closed({name: expected, **further}, *_required_options(assertion))
    if assertion.expected_key == "expected":
        return beside
    # Its keys may be nested under its name, all or some of them.
    nested = _closed({assertion.expected_key: expected, "expected": expected, **further})
    is_nested = {"properties": {name: {"type": "object", "not": expected}}}
    return when(is_nested, _closed({name: described(nested, assertion.help), **further}), beside)


def _is_named(name: str, known: Mapping[str, Assertion]) -> Schema:
    """Whether this key names the assertion, and is no option or guest of another one in the same mapping."""
    hosts = [other for other, each in known.items() if name in each.options or known[name].beside == other]
    return {"required": [name]} | ({"not": {"anyOf": [{"required": [host]} for host in hosts]}} if hosts else {})
