"""Judging an agent's answer in words."""

import re
import unicodedata
from typing import NamedTuple

from test_agent.core.redaction import Secrets
from test_agent.core.results import CheckResult
from test_agent.core.text import plain, quoted
from test_agent.matchers import folding
from test_agent.matchers.text_search import contains, equals, near_miss

_FAULTS = {"contains": "lacks", "substring": "lacks", "exact": "is not exactly", "regex": "does not match"}
MATCHES = tuple(_FAULTS)


class Expectation(NamedTuple):
    expected: str
    match: str = "contains"
    absent: str = ""

    @property
    def whole_words(self) -> bool:
        return self.match != "substring"


def is_blank(text: str) -> bool:
    return not folding.visible(text).strip()


async def answers(answer: str, expectation: Expectation, secrets: Secrets, timeout: float) -> list[CheckResult]:
    if is_blank(answer):
        return [CheckResult.failed("answer", "gave no answer", f"Expected: {expectation.expected}")]
    checks = [await _holds_expected(answer, expectation, secrets, timeout)]
    if absent := expectation.absent:
        wrong = CheckResult.failed("not", f'gave an answer that holds the forbidden "{absent}"', quoted(answer))
        checks.append(
            wrong if contains(answer, absent, whole_words=expectation.whole_words) else CheckResult.passed("not")
        )
    return checks


async def _holds_expected(answer: str, expectation: Expectation, secrets: Secrets, timeout: float) -> CheckResult:
    expected, match, _ = expectation
    if match == "regex":
        from test_agent.core.isolation import Unfinished

        try:
            held = await _matches_regex(answer, expected, timeout)
        except Unfinished as error:
            return CheckResult.failed("answer", f"has a regex that {error}", f"Regex: {expected}")
    elif match == "exact":
        held = equals(answer, expected)
    else:
        held = contains(answer, expected, whole_words=expectation.whole_words)
    if held:
        return CheckResult.passed("answer")
    # Redacted first, as a secret that was folded or cut would not be recognised.
    hints = _hints(secrets.redact(answer), expected) if match in ("contains", "substring") else []
    return CheckResult.failed("answer", f'gave an answer that {_FAULTS[match]} "{expected}"', quoted(answer), *hints)


async def _matches_regex(answer: str, pattern: str, timeout: float) -> bool:
    """In the answer as it is written, which a regex may ask about, or else without its typography."""
    from test_agent.core.isolation import isolated
    from test_agent.core.patterns import matching

    pattern = unicodedata.normalize("NFC", pattern)
    written = folding.compact(plain(answer)).replace(folding.MINUS, "-")
    uncited = re.sub(folding.ATTACHED_CITATION, "", folding.straight_quotes(folding.visible(answer)))
    folded = folding.plain_dashes(folding.compact(folding.without_markup(uncited)))
    for regex, text in dict.fromkeys([(pattern, written), (folding.straight_quotes(pattern), folded)]):
        if await isolated(matching, [regex], text, True, timeout=timeout) == [True]:
            return True
    return False


def _hints(answer: str, expected: str) -> list[str]:
    if (near := near_miss(answer, expected)) is None:
        return []
    if contains(answer, expected, whole_words=False):
        return [f'Near miss: "{near}". To accept a part of a word, set match = substring in this row.']
    return [f'Near miss: "{near}".']
