"""Assertions on an output's text."""

import re
import unicodedata

from test_agent.assertions import negation, spellings
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.isolation import has_match
from test_agent.core.output import Output
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted


def _found(expected: str, output: Output, *, ends_a_line: bool = False) -> str | None:
    """The lines that contain the expected text."""
    forms = dict.fromkeys([expected, unicodedata.normalize("NFC", expected)])
    for text in spellings.for_a_text(output, expected):
        for form in forms:
            if (at := f"{text}\n".find(f"{form}\n") if ends_a_line else text.find(form)) >= 0:
                end = text.find("\n", at + len(form))
                return text[text.rfind("\n", 0, at) + 1 : end if end >= 0 else None]
    return None


def _doubt(output: Output) -> str:
    """For a failure that stands, though not all was read."""
    return f"It {output.unread.why}." if output.unread else ""


async def contains(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    expected, output = spec.expected, outcome.seen
    if _found(expected, output, ends_a_line=spec.ends_a_line) is not None:
        return CheckResult.passed(spec.type)
    if output.cut:
        return outcome.unjudged(spec.type, output.cut)
    if spec.ends_a_line and _found(expected, output) is not None:
        hint = "A YAML block ends in a line break, unless it starts with |- or >-."
        return outcome.failed(spec.type, outcome.about(f"has no line that ends in {expected!r}"), output.shown, hint)
    hints = ["It contains that in a different letter case."] if expected.casefold() in output.text.casefold() else []
    return outcome.failed(spec.type, outcome.about(f"lacks {expected!r}"), output.shown, *hints, _doubt(output))


async def not_contains(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    output = outcome.seen
    if (lines := _found(spec.expected, output)) is not None:
        return outcome.failed(spec.type, outcome.about(f"contains {spec.expected!r}"), quoted(lines))
    if output.unread and output.unread.may_hide(spec.expected):
        return outcome.unjudged(spec.type, output.unread)
    return CheckResult.passed(spec.type)


async def regex(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    """One spelling must match. What it forbids, as `^(?!.*error)` does, must be absent from every spelling."""

    async def matches(pattern: str, text: str) -> bool:
        return await has_match(pattern, text, timeout=outcome.seconds)

    output, pattern, forbids = outcome.seen, spec.expected, "(?!" in spec.expected
    is_verbose = re.match(r"\(\?[a-z]*x", pattern)
    if spec.ends_a_line and not is_verbose and not (forbids and await matches(pattern, "")):
        pattern += "(?m:$)"
    matched = False
    for text in dict.fromkeys(spellings.for_a_text(output, pattern) if forbids else spellings.for_a_pattern(output)):
        if await matches(pattern, text):
            matched = True
            if not forbids:
                break
        elif forbids and await matches(negation.forbidding_nothing(pattern), text):
            matched = False
            break
    if not matched:
        if output.cut:
            return outcome.unjudged(spec.type, output.cut)
        return outcome.failed(spec.type, outcome.about(f"does not match {pattern!r}"), output.shown, _doubt(output))
    if output.unread and output.unread.may_hide(spec.expected) and negation.in_a_regex(spec.expected):
        return outcome.unjudged(spec.type, output.unread)
    return CheckResult.passed(spec.type)


async def exit_code(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    code = outcome.seen
    if code.text == spec.expected.strip():
        return CheckResult.passed(spec.type)
    message = outcome.about(f"is {code.text}, not {spec.expected}")
    return outcome.failed(spec.type, message, quoted(code.details["output"]))
