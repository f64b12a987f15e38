"""Assertions on an answer in words, whose letter case and typography do not count."""

import re
import unicodedata

from test_agent.assertions import negation, spellings
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core import values
from test_agent.core.errors import Diagnostics
from test_agent.core.exact_json import strings_in
from test_agent.core.isolation import Unfinished, isolated
from test_agent.core.output import Output
from test_agent.core.patterns import matching
from test_agent.core.results import CheckResult
from test_agent.core.text import plain, quoted
from test_agent.matchers import folding
from test_agent.matchers.answer import is_blank
from test_agent.matchers.text_search import contains, equals, near_miss

_FAULTS = {"contains": "lacks", "substring": "lacks", "exact": "is not exactly", "regex": "does not match"}


async def answer(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    text, expected, match = outcome.seen.text, spec.expected, spec.options["match"]
    if outcome.seen.cut:
        return outcome.unjudged(spec.type, outcome.seen.cut)
    if is_blank(text):
        return outcome.failed(spec.type, outcome.about("gave no answer"), f"Expected: {expected}")
    if match == "regex":
        try:
            passes = await _matches_regex(text, expected, outcome.seconds)
        except Unfinished as error:
            return outcome.failed(spec.type, f"has a regex that {error}", f"Regex: {expected}")
        if passes and outcome.seen.unread and negation.in_a_regex(expected):
            return outcome.unjudged(spec.type, outcome.seen.unread)
    elif match == "exact":
        passes = equals(text, expected)
        if passes and outcome.seen.unread and outcome.seen.unread.may_hide(expected):
            return outcome.unjudged(spec.type, outcome.seen.unread)
    else:
        passes = _is_in(spec, outcome.seen)
    if passes:
        return CheckResult.passed(spec.type)
    # Redacted first, as a secret that was folded or cut would not be recognised.
    hints = _hints(outcome.context.secrets.redact(text), expected) if match in ("contains", "substring") else []
    return outcome.failed(spec.type, _gave(outcome, f'{_FAULTS[match]} "{expected}"'), quoted(text), *hints)


async def not_answer(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    name, output = "not", outcome.seen  # as the table's column is called
    if _is_in(spec, output):
        return outcome.failed(name, _gave(outcome, f'contains the forbidden "{spec.expected}"'), quoted(output.text))
    if output.unread and output.unread.may_hide(spec.expected):
        return outcome.unjudged(name, output.unread)
    return CheckResult.passed(name)


async def max_chars(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    output, most = outcome.seen, read_length(spec.expected)
    if (length := len(output.text.strip())) > most:
        what = f"has {length:,} characters, and may have at most {most:,}"
        return outcome.failed(spec.type, _gave(outcome, what), output.shown)
    if output.unread and output.unread.may_hide("a"):
        return outcome.unjudged(spec.type, output.unread)
    return CheckResult.passed(spec.type)


def read_length(text: str) -> int:
    return int(values.spelt(values.whole(1, 10**9))(text))


def verify(spec: AssertionSpec, diagnostics: Diagnostics) -> None:
    if "tolerance" in spec.options and spec.options["match"] != "number":
        diagnostics.error("tolerance needs `match: number`", spec.defined_in, spec.line)
    if spec.options["match"] == "regex" and spec.sample:
        try:
            values.regexes(strings_in(spec.sample))
        except ValueError as error:
            diagnostics.error(f"expected {error}", spec.defined_in, spec.line)


def _is_in(spec: AssertionSpec, output: Output) -> bool:
    """A tool's output has further readings, such as without JSON's escapes. An agent's answer is prose."""
    texts = [output.text] if spec.is_implied else dict.fromkeys(spellings.for_a_text(output, spec.expected))
    return any(contains(text, spec.expected, whole_words=spec.options["match"] != "substring") for text in texts)


def _gave(outcome: Outcome, words: str) -> str:
    return f"{outcome.subject or 'gave an answer that'} {words}"


async def _matches_regex(text: str, pattern: str, timeout: float) -> bool:
    """In the answer as it is written, which a regex may ask about, or else without its typography."""
    pattern = unicodedata.normalize("NFC", pattern)
    written = folding.compact(plain(text)).replace(folding.MINUS, "-")
    uncited = re.sub(folding.ATTACHED_CITATION, "", folding.straight_quotes(folding.visible(text)))
    folded = folding.plain_dashes(folding.compact(folding.without_markup(uncited)))
    for regex, reading in dict.fromkeys([(pattern, written), (folding.straight_quotes(pattern), folded)]):
        if await isolated(matching, [regex], reading, True, timeout=timeout) == [True]:
            return True
    return False


def _hints(text: str, expected: str) -> list[str]:
    if (near := near_miss(text, expected)) is None:
        return []
    if contains(text, expected, whole_words=False):
        return [f'Near miss: "{near}". To accept a part of a word, set match to "substring".']
    return [f'Near miss: "{near}".']
