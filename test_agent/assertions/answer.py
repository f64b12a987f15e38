"""Assertions on an answer in words, whose letter case and typography do not count."""

from test_agent.assertions import negation, spellings
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.errors import Diagnostics
from test_agent.core.exact_json import strings_in
from test_agent.core.isolation import Unfinished, has_match
from test_agent.core.lazy import Lazy
from test_agent.core.output import Output, Unread
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted
from test_agent.matchers.answer import READERS, faults, find, holds, in_words, is_blank, regex_readings
from test_agent.matchers.text_search import contains, near_miss

# By match: what is wrong with an answer that misses a text, and with one that meets a text under `not`.
_FAULTS = {
    "contains": ('lacks "{}"', 'contains the forbidden "{}"'),
    "substring": ('lacks "{}"', 'contains the forbidden "{}"'),
    "exact": ('is not exactly "{}"', 'is exactly the forbidden "{}"'),
    "regex": ('does not match "{}"', 'matches the forbidden "{}"'),
    "number": ("lacks the number {}", "has the forbidden number {}"),
    "date": ("lacks the date {}", "has the forbidden date {}"),
}
_SEEN = {"number": Lazy("matchers.numbers:numbers_seen"), "date": Lazy("matchers.dates:dates_seen")}
_MOST_SEEN = 20

_Found = dict[str, bool | None]  # for each expected text


async def answer(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    output, match = outcome.seen, spec.options["match"]
    if output.cut:
        return outcome.unjudged(spec.type, output.cut)
    if is_blank(output.text):
        expected = spec.value if isinstance(spec.value, str) else in_words(spec.value)
        what = outcome.about("is empty" if outcome.is_an_answer and not spec.is_implied else "gave no answer")
        return outcome.failed(spec.type, what, f"Expected: {expected}")
    found: _Found = {}
    for text in strings_in(spec.value):
        try:
            if match == "regex":
                found[text] = await _matches_regex(output.text, text, outcome.seconds)
            else:
                found[text] = _find(spec, output, text)
        except Unfinished as error:
            return outcome.failed(spec.type, f"has a regex that {error}", f"Regex: {text}")
        except ValueError as error:  # a placeholder's value is no number or no date
            return CheckResult.error(spec.type, f"expected {error}")
    if not holds(spec.value, found.get):
        return _failure(spec, outcome, found)
    if output.unread and not holds(spec.value, _beyond_doubt(found, match, output.unread).get):
        return outcome.unjudged(spec.type, output.unread)
    return CheckResult.passed(spec.type)


async def not_answer(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    name, output = "not", outcome.seen  # as the table's column is called
    if _find(spec, output, spec.expected):
        return outcome.failed(name, _gave(outcome, f'contains the forbidden "{spec.expected}"'), quoted(output.text))
    if output.unread and output.unread.may_hide(spec.expected):
        return outcome.unjudged(name, output.unread)
    return CheckResult.passed(name)


async def max_chars(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    output, most = outcome.seen, int(spec.expected)
    if (length := len(output.text.strip())) > most:
        what = f"has {length:,} characters, and may have at most {most:,}"
        return outcome.failed(spec.type, _gave(outcome, what), output.shown)
    if output.unread and output.unread.may_hide("a"):
        return outcome.unjudged(spec.type, output.unread)
    return CheckResult.passed(spec.type)


def verify(spec: AssertionSpec, diagnostics: Diagnostics) -> None:
    match = spec.options["match"]
    if "tolerance" in spec.options and match != "number":
        diagnostics.error("tolerance needs `match: number`", spec.defined_in, spec.line)
    if match not in READERS or not spec.sample:
        return
    for text, sample in zip(strings_in(spec.value), strings_in(spec.sample), strict=True):
        if match == "date" and sample != text:  # a sample has 0 for a placeholder, and that is no date
            continue
        try:
            READERS[match](sample)
        except ValueError as error:
            diagnostics.error(f"expected {error}", spec.defined_in, spec.line)


def _find(spec: AssertionSpec, output: Output, expected: str) -> bool | None:
    """A tool's output has further readings, such as without JSON's escapes. An agent's answer is prose."""
    match = spec.options["match"]
    is_as_it_came = spec.is_implied or match == "exact"
    texts = [output.text] if is_as_it_came else dict.fromkeys(spellings.for_a_text(output, expected))
    results = set()
    for text in texts:
        if result := find(text, expected, match, spec.options.get("tolerance")):
            return True
        results.add(result)
    return None if None in results else False


def _beyond_doubt(found: _Found, match: str, unread: Unread) -> _Found:
    """Without what the unread part of the output could overturn."""

    def may_change(text: str) -> bool:
        if match == "regex":
            return not found[text] or negation.in_a_regex(text)
        return (match == "exact" or not found[text]) and unread.may_hide(text)

    return {text: result for text, result in found.items() if not may_change(text)}


def _failure(spec: AssertionSpec, outcome: Outcome, found: _Found) -> CheckResult:
    match, tolerance = spec.options["match"], spec.options["tolerance"]
    # Redacted first, as a secret that was folded or cut would not be recognised.
    redacted = outcome.context.secrets.redact(outcome.seen.text)
    missed, forbidden = _FAULTS[match]
    words, evidence = [], [] if isinstance(spec.value, str) else [f"Expected: {in_words(spec.value)}"]
    for text, is_wanted in dict.fromkeys(faults(spec.value, found.get)):
        shown = f"{text} ± {tolerance:f}" if tolerance else text
        if found[text] is None:
            words.append(
                f"does not clearly give the date {text}" if is_wanted else f"may have the forbidden date {text}"
            )
        else:
            words.append((missed if is_wanted else forbidden).format(shown))
        if is_wanted and match in ("contains", "substring"):
            evidence += _hints(redacted, text)
    if match in _SEEN:
        evidence.append(_listed(match, _SEEN[match](redacted)))
    if None in found.values():
        evidence.append("Ask in the task for the date as YYYY-MM-DD.")
    return outcome.failed(spec.type, _gave(outcome, " and ".join(words)), quoted(outcome.seen.text), *evidence)


def _listed(noun: str, seen: list[str]) -> str:
    if not seen:
        return f"It has no {noun}."
    more = f", and {len(seen) - _MOST_SEEN:,} more" if len(seen) > _MOST_SEEN else ""
    return f"Its {noun}s: {', '.join(seen[:_MOST_SEEN])}{more}"


def _gave(outcome: Outcome, words: str) -> str:
    return f"{outcome.subject or 'gave an answer that'} {words}"


async def _matches_regex(text: str, pattern: str, timeout: float) -> bool:
    for regex, reading in regex_readings(text, pattern):
        if await has_match(regex, reading, timeout=timeout, ignore_case=True):
            return True
    return False


def _hints(text: str, expected: str) -> list[str]:
    if (near := near_miss(text, expected)) is None:
        return []
    if contains(text, expected, whole_words=False):
        return [f'Near miss: "{near}". To accept a part of a word, set match to "substring".']
    return [f'Near miss: "{near}".']
