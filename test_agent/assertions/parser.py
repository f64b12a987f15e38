"""Reading an assertion from YAML, as `{type: db, expected: SQL}` or as `{db: SQL}`."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from test_agent.assertions.keys import THRESHOLD, VOLATILE
from test_agent.assertions.registry import ASSERTIONS, Assertion, FileKind
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.core import values
from test_agent.core.errors import unknown
from test_agent.core.exact_json import map_strings, strings_in
from test_agent.core.interpolation import Placeholders, misspelt_in, names_in
from test_agent.core.keys import Key, KeyPath, Table
from test_agent.core.values import Document
from test_agent.core.yaml_file import Block
from test_agent.core.yaml_tables import entries, table

ON_FAIL = ("stop", "continue", "triage")
_SOURCES = ("output", "exit_code", "snapshot", "screenshot", "pty_buffer")


def _expected(value: Any) -> str:
    return value if isinstance(value, Block) else values.words(value)


ASSERTION_KEYS = {
    "type": values.choice("assertion", ASSERTIONS, "Which assertion it is.")._replace(required=True),
    "expected": Key("string", "The text, filter, query or file that it expects.", _expected),
    "source": values.choice("source", _SOURCES, "What it looks at.", "output"),
    "on_fail": values.choice("action", ON_FAIL, "What a failure does, in place of the case's rule."),
    # Astonish writes these for every type.
    "threshold": THRESHOLD,
    "volatile": VOLATILE,
}


class AssertionScope(NamedTuple):
    """Where an assertion stands."""

    document: Document
    default_file: str  # the name of a golden that is given none
    known: Placeholders | None  # None: a model saves the values, under any name
    respell: Callable[[str, str], str] = lambda text, _: text  # a text of this type, with `{{NAME}}` for placeholders
    tool_without_code: str | None = None  # the step's tool, if it gives no exit code or status
    is_a_browser_step: bool = False  # which has the exit code 0 if it succeeds


def read_assertions(raw: Any, keys: KeyPath, scope: AssertionScope) -> tuple[AssertionSpec, ...]:
    """One, or a list. Errors are noted, and those that cannot be read are left out."""
    listed = [(keys, raw)] if isinstance(raw, dict | str) else entries(scope.document, raw, keys)
    return tuple(spec for place, entry in listed for each in _split(entry) if (spec := _read_one(each, place, scope)))


def _split(raw: Any) -> Iterator[Any]:
    """`{answer: Oslo, max_chars: 80}` is two assertions, which share `source` and `on_fail`."""
    if not isinstance(raw, dict):
        yield raw
        return
    hosts = [raw["type"]] if "type" in raw else list(raw)
    guests = {
        name: [key for key in raw if key == name or key in assertion.options]
        for name, assertion in ASSERTIONS.items()
        if name in raw and assertion.beside and assertion.beside in hosts
    }
    yield {key: value for key, value in raw.items() if not any(key in own for own in guests.values())}
    for own in guests.values():
        yield {key: value for key, value in raw.items() if key in (*own, "source", "on_fail")}


def _read_one(raw: Any, keys: KeyPath, scope: AssertionScope) -> AssertionSpec | None:
    document = scope.document
    if not isinstance(raw, dict):
        document.error("an assertion is one key with its value, such as `- url_contains: /home`", keys)
        return None
    place = (*keys, "expected")
    if "type" not in raw:
        if not (name := _name_among(raw, keys, document)):
            return None
        if isinstance(raw[name], dict) and "type" in raw[name]:
            document.error(f"unknown key 'type': this is a {name} assertion", (*keys, name, "type"))
            return None
        raw, place = _in_long_spelling(name, raw), (*keys, name)
    assertion = ASSERTIONS.get(str(raw["type"]))
    if assertion:
        raw = {key: _respelt(key, value, raw["type"], scope) for key, value in raw.items()}
    given = table(document, raw, keys, _keys_of(assertion) if assertion else ASSERTION_KEYS)
    if not assertion:
        return None
    if assertion.source in (Source.REQUESTS, Source.MODEL_CALLS):  # without the key, more would pass
        for key in (key for key in assertion.options if raw.get(key, key) in (None, "")):
            document.error(f"{key} has no value", (*keys, key))
    name, source = given["type"], given["source"]
    expected, ends_a_line = _without_block_ends(given["expected"], name, source)
    if source == "exit_code" and name in ("contains", "not_contains", "regex") and expected:
        name, expected = _on_the_whole_code(name, expected, document, place)
        assertion = ASSERTIONS[name]
    if given.get("match") == "regex":
        assertion = assertion._replace(language="regex")
    if scope.is_a_browser_step and name == "exit_code" and str(expected).strip() == "0":
        scope = scope._replace(tool_without_code=None)
    if (looks_at := _source(assertion, source, keys, scope)) is Source.PROBE:
        document.error("this assertion needs a probe case, such as scripts/NAME.spec.ts", keys)
        return None
    if expected is None and assertion.file and assertion.file.propose:
        expected = scope.default_file
    if expected is None or (isinstance(expected, str) and not expected.strip()):
        if isinstance(raw.get("expected") or "", str):  # any other value has its error already
            document.error("expected is missing or empty. A # starts a comment, unless it is in quotes", place)
        return None
    if assertion.value_reader:
        try:
            expected = assertion.value_reader(expected)
        except ValueError as error:
            document.error(f"{place[-1]} {error}", place)
            return None
    filled, sample = _check_expected(expected, assertion, place, scope)
    file = assertion.file and _file(filled, assertion.file, place, document)
    if assertion.file and not file:
        return None
    return AssertionSpec(
        type=name,
        value=expected,
        sample=sample,
        source=looks_at,
        language=assertion.language,
        options=Table(assertion.options, {key: given[key] for key in assertion.options if key in given}),
        defined_in=document.path,
        line=document.line_of(place),
        written=raw,
        on_fail=given["on_fail"],
        ends_a_line=ends_a_line,
        file=file,
        names_its_file="expected" in given,
    )


def _keys_of(assertion: Assertion) -> dict[str, Key]:
    declared = {**ASSERTION_KEYS, **assertion.options}
    if assertion.value_reader:  # it reads `expected` later, without the ends of a block
        declared["expected"] = declared["expected"]._replace(reader=None)
    return declared


def _name_among(raw: Mapping[str, Any], keys: KeyPath, document: Document) -> str | None:
    """The one key of the short spelling that names the assertion."""
    named = [key for key in raw if key in ASSERTIONS]
    names = [key for key in named if not any(key in ASSERTIONS[other].options for other in named)]
    if len(names) == 1 and "expected" not in raw:
        return names[0]
    if len(names) > 1:
        document.error(f"{names[0]} and {names[1]} are two assertions; put a dash before each", keys)
    elif "expected" not in raw and (other := next((key for key in raw if key not in ASSERTION_KEYS), None)):
        document.error(unknown("assertion", other, ASSERTIONS), keys)
    else:
        document.error("type is missing or empty", keys)
    return None


def _in_long_spelling(name: str, raw: Mapping[str, Any]) -> dict[str, Any]:
    value, expected_key = raw[name], ASSERTIONS[name].expected_key
    nested = value if isinstance(value, dict) and expected_key != "expected" else {expected_key: value}
    own = {"expected" if key == expected_key else key: item for key, item in nested.items()}
    return {"type": name, **own, **{key: item for key, item in raw.items() if key != name}}


def _respelt(key: str, value: Any, name: str, scope: AssertionScope) -> Any:
    if key not in ("expected", "request"):
        return value
    return map_strings(value, lambda text: type(text)(scope.respell(text, name)), keys=False)


def _without_block_ends(expected: Any, name: str, source: str) -> tuple[Any, bool]:
    """The white space around a YAML block cannot be seen, and `not_contains` would never find the text with it."""
    if not isinstance(expected, Block):
        return expected, False
    is_exact = name == "contains" and source != "exit_code"
    text = expected.removesuffix("\n") if is_exact else expected.lstrip("\n").rstrip()
    return text, expected.endswith("\n") and source != "exit_code"


def _on_the_whole_code(name: str, expected: str, document: Document, keys: KeyPath) -> tuple[str, str]:
    """130 does not contain 0."""
    if name == "contains":
        return "exit_code", expected
    if name == "regex":
        return "regex", f"^(?:{expected})$"
    if not re.fullmatch(r"-?\d+|\{+\w+\}+", expected.strip()):
        document.error("with `source: exit_code`, expected must be a number", keys)
    return "regex", f"^(?!{expected.strip()}$)"


def _source(assertion: Assertion, given: str, keys: KeyPath, scope: AssertionScope) -> Source:
    source = assertion.source or (Source(given) if given in ("exit_code", "snapshot") else Source.OUTPUT)
    if given == "screenshot" and not assertion.source:
        what = "only visual_match reads a screenshot; for the page, use source: snapshot"
        scope.document.error(what, (*keys, "source"))
    if source is Source.EXIT_CODE and scope.tool_without_code:
        scope.document.error(f"{scope.tool_without_code} gives no exit code or status", keys)
    return source


def _check_expected(expected: Any, assertion: Assertion, keys: KeyPath, scope: AssertionScope) -> tuple[Any, Any]:
    """It with its values, if all are known by now, and its sample."""
    document, texts, language = scope.document, strings_in(expected), assertion.language
    known = scope.known or Placeholders({}, {name: None for text in texts for name in names_in(text)})
    try:
        sample = map_strings(expected, lambda text: str(known.fill(text, language, unknown_as="0")), keys=False)
        filled = None if any(known.fill(text, language) is None for text in texts) else sample
        if assertion.reader and (filled is not None or not scope.known):
            assertion.reader(sample)
    except ValueError as error:
        document.error(f"{keys[-1]} {error}", keys)
        return None, ""
    misspelt = [each for text in texts for each in misspelt_in(text, known, language)] if scope.known else []
    for text, name in misspelt:
        what = f"{text} stays as it is; write {{{{{name}}}}} for the value"
        document.diagnostics.warn(what, document.path, document.line_of(keys))
    return filled, sample


def _file(expected: str | None, kind: FileKind, keys: KeyPath, document: Document) -> str | None:
    name = (expected or "").removesuffix(kind.ending)
    if not kind.propose:  # a golden named golden/a has always been golden/golden/a.json
        name = name.removeprefix(f"{kind.folder}/")
    if not re.fullmatch(r"\w[\w .@+-]*(/\w[\w .@+-]*)*", name) or name.startswith("recordings/") or len(name) > 200:
        document.error(f"{keys[-1]} must name a file under {kind.folder}/, with no saved value or credential", keys)
        return None
    return f"{kind.folder}/{name}{kind.ending}"
