"""Every assertion. Each is one function and one entry here, and is imported when a case first needs it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.assertions import keys, negation
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.core import values
from test_agent.core.errors import Diagnostics
from test_agent.core.exact_json import strings_in
from test_agent.core.hooks import Register, hookimpl
from test_agent.core.keys import Key, Reader, Table
from test_agent.core.lazy import Lazy
from test_agent.core.redaction import Secrets
from test_agent.core.registry import Registry
from test_agent.core.request_pattern import read_pattern
from test_agent.core.results import CheckResult
from test_agent.matchers.answer import EXPECTED, has_not, read_expected
from test_agent.matchers.golden import Change


class FileKind(NamedTuple):
    """The file that an assertion's `expected` names."""

    folder: str
    ending: str
    # For `update-golden`: the change that the attempts' proposals come to, given the assertions that share the file.
    propose: Callable[[Sequence[AssertionSpec], Sequence[bytes], Secrets], Change | None] | None = None


class Asks(Enum):
    """Which model an assertion needs."""

    MODEL = auto()  # the case's own
    JUDGE = auto()


class Assertion(NamedTuple):
    judge: Callable[..., Awaitable[CheckResult]]  # of an `AssertionSpec` and an `Outcome`
    help: str  # when it holds
    source: Source | None = None  # the only one that it can look at
    language: str = "text"  # of `expected`, which says how a placeholder's value is quoted in it
    # For an `expected` that need not be text: gives plain JSON-like data, before any placeholder is filled.
    value_reader: Reader | None = None
    reader: Reader | None = None  # refuses an `expected` that makes no sense once they are filled
    verify: Callable[[AssertionSpec, Diagnostics], None] | None = None  # a slow check, for selected cases only
    options: Mapping[str, Key] = {}
    expected_key: str = "expected"  # in the short spelling, where its keys are nested under its name
    file: FileKind | None = None
    beside: str | None = None  # it may also be a key in the mapping of this assertion, which then gives both
    negative: bool = False  # it passes when something is absent
    negative_if: Callable[[Any], bool] | None = None  # the same, where that depends on its value
    asks: Asks | None = None
    reads_json: bool = False  # an agent's answer must be JSON for it
    repeatable: bool = True  # it costs nothing and keeps nothing, so it may be tried until the page has settled
    expected: Key | None = None  # for editors, what `value_reader` takes. Without it they allow any value there.


# Cheapest first, which is the order in which a scenario's are judged.
_BUILT_IN = {
    "contains": Assertion(Lazy("assertions.text:contains"), "The output contains the text."),
    "not_contains": Assertion(
        Lazy("assertions.text:not_contains"), "The output does not contain the text.", negative=True
    ),
    "regex": Assertion(Lazy("assertions.text:regex"), "The output matches.", language="regex", reader=values.regex),
    "exit_code": Assertion(
        Lazy("assertions.text:exit_code"),
        "The exit code or the HTTP status is this number.",
        source=Source.EXIT_CODE,
        reader=values.spelt(values.whole(-255, 999)),
    ),
    "answer": Assertion(
        Lazy("assertions.answer:answer"),
        "The output has the text as whole words, whatever the letter case and typography.",
        value_reader=read_expected,
        expected=EXPECTED,
        verify=Lazy("assertions.answer:verify"),
        options={"match": keys.MATCH, "tolerance": keys.TOLERANCE},
        negative_if=has_not,
    ),
    "not_answer": Assertion(
        Lazy("assertions.answer:not_answer"),
        "The output lacks the text, read as `answer` reads it.",
        options={"match": values.choice("match", ("contains", "substring"), keys.MATCH.help, keys.MATCH.default)},
        negative=True,
    ),
    "max_chars": Assertion(
        Lazy("assertions.answer:max_chars"),
        "The output has at most this many characters.",
        reader=values.spelt(values.whole(1, 10**9)),
        beside="answer",
        negative=True,
    ),
    "calls": Assertion(
        Lazy("assertions.script:calls"),
        "The output is JavaScript whose code, outside comments and strings, matches.",
        language="regex",
        reader=values.regex,
        options={"also": values.text_list("Further regexes.", values.regexes)},
    ),
    "probe": Assertion(
        Lazy("assertions.probe:data_is_good"),
        "The probe ran, and its data is good.",
        source=Source.PROBE,
        options={
            "allow_empty": Key("boolean", "An empty result is good too.", values.boolean, False),
            "needs_json": Key("boolean", "It must print a JSON result.", values.boolean, False),
        },
    ),
    "jq": Assertion(
        Lazy("assertions.jq:jq"),
        "The filter gives true.",
        language="jq",
        verify=Lazy("assertions.jq:verify"),
        reads_json=True,
    ),
    "schema": Assertion(
        Lazy("assertions.schema:schema"),
        "The result meets this JSON Schema.",
        verify=Lazy("assertions.schema:verify"),
        file=FileKind("schemas", ".json"),
        reads_json=True,
    ),
    "golden": Assertion(
        Lazy("assertions.golden:golden"),
        "The result equals this golden.",
        options={"volatile": keys.VOLATILE, "unordered": keys.UNORDERED, "tolerance": keys.TOLERANCES},
        file=FileKind("golden", ".json", Lazy("assertions.golden:proposed_change")),
        repeatable=False,
        reads_json=True,
    ),
    "grounded": Assertion(
        Lazy("assertions.grounding:grounded"),
        "What the answer says came from a tool or a page.",
        source=Source.GROUNDS,
        value_reader=keys.only_true,
        expected=Key("boolean", ""),
        beside="answer",
    ),
    "tool": Assertion(
        Lazy("assertions.tool_calls:tool"),
        "The model called this tool.",
        source=Source.MODEL_CALLS,
        options={
            "args": keys.fields("arguments"),
            "ok": Key("boolean", "Whether its result must be no error, or else an error.", values.boolean),
            "times": keys.TIMES,
        },
        repeatable=False,
    ),
    "tools": Assertion(
        Lazy("assertions.tool_calls:tools"),
        "The model called these tools in this order, with any others between.",
        source=Source.MODEL_CALLS,
        value_reader=Lazy("assertions.options:read_names"),
        expected=Key("array", "", items=values.TEXT),
        repeatable=False,
    ),
    "request": Assertion(
        Lazy("assertions.request:request"),
        "The browser made such a request.",
        source=Source.REQUESTS,
        reader=read_pattern,
        options={
            "query": keys.fields("query"),
            "body": keys.BODY,
            "headers": keys.fields("headers"),
            "status": Key("integer", "That of its response.", values.spelt(values.whole(100, 599))),
            "times": keys.TIMES,
        },
        repeatable=False,
    ),
    "status_code": Assertion(
        Lazy("assertions.responses:status_code"),
        "Such a request was made, and got this status.",
        source=Source.APP,
        reader=Lazy("assertions.responses:status_line"),
    ),
    "json": Assertion(
        Lazy("assertions.responses:json_response"),
        "The filter gives true on the last response to this request.",
        source=Source.APP,
        language="jq",
        verify=Lazy("assertions.jq:verify"),
        options={"request": keys.REQUEST},
        expected_key="jq",
    ),
    "db": Assertion(
        Lazy("assertions.database:db"),
        "The query gives a row.",
        source=Source.DATABASE,
        language="sql",
        reader=Lazy("assertions.database:select_query"),
        options={"unchanged": Key("boolean", "It is meant to hold before the case too.", values.boolean, False)},
    ),
    "url_contains": Assertion(
        Lazy("assertions.page:url_contains"), "The browser's URL contains the text.", source=Source.PAGE
    ),
    "selector_visible": Assertion(
        Lazy("assertions.page:selector_visible"),
        "The page shows such an element.",
        source=Source.PAGE,
        language="selector",
    ),
    "element_exists": Assertion(
        Lazy("assertions.page:element_exists"), "A visible element has this name or text.", source=Source.SNAPSHOT
    ),
    "visual_match": Assertion(
        Lazy("assertions.screenshot:visual_match"),
        "The screenshot is like this baseline.",
        source=Source.SCREENSHOT,
        options={"threshold": keys.THRESHOLD},
        file=FileKind("baselines", ".png", Lazy("assertions.screenshot:proposed_change")),
        repeatable=False,
    ),
    "semantic": Assertion(
        Lazy("assertions.judge:semantic"),
        "A model says that the output meets this condition.",
        asks=Asks.MODEL,
        repeatable=False,
    ),
    "judge": Assertion(
        Lazy("assertions.judge:judge"),
        "The model of [judge] says that the output meets this rubric.",
        asks=Asks.JUDGE,
        repeatable=False,
    ),
}


@hookimpl
def register_assertions(register: Register) -> None:
    for name, entry in _BUILT_IN.items():
        register(name, entry)


ASSERTIONS: Registry[Assertion] = Registry("assertion", __name__, Lazy("assertions.from_plugin:adapt"))


def implied(name: str, value: Any, defined_in: Path, /, **fields: Any) -> AssertionSpec:
    """An assertion that a format gives each of its cases, such as a replay's golden. Its options are keywords too."""
    assertion = ASSERTIONS[name]
    options = {key: fields.pop(key) for key in assertion.options if key in fields}
    return AssertionSpec(
        type=name,
        value=value,
        sample=value,
        language=assertion.language,
        source=assertion.source or Source.OUTPUT,
        options=Table(assertion.options, options),
        defined_in=defined_in,
        **fields,
    )


def with_options(spec: AssertionSpec, **options: Any) -> AssertionSpec:
    return replace(spec, options=Table(ASSERTIONS[spec.type].options, spec.options | options))


def is_negative(spec: AssertionSpec) -> bool:
    """Whether it may pass because an output lacks something. Of a plugin's we cannot tell."""
    if spec.type in ASSERTIONS.from_plugins:
        return True
    if spec.language == "regex":
        return is_declared_negative(spec) or any(map(negation.in_a_regex, strings_in(spec.value)))
    if spec.language == "jq" and spec.source is not Source.APP:
        return negation.in_jq(spec.expected)
    return is_declared_negative(spec)


def is_declared_negative(spec: AssertionSpec) -> bool:
    """By its entry, without a look into a regex or a filter."""
    assertion = ASSERTIONS[spec.type]
    return assertion.negative or bool(assertion.negative_if and assertion.negative_if(spec.value))


def is_golden(spec: AssertionSpec) -> bool:
    """Whether `update-golden` writes its file."""
    kind = ASSERTIONS[spec.type].file
    return bool(kind and kind.propose)
