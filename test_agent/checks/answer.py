"""Judging an agent's answer in words."""

import re
import unicodedata
from typing import NamedTuple

from test_agent.core.results import Check
from test_agent.core.text import plain, quoted

MATCHES = ("contains", "exact", "regex")

# Marks a no-break or thin space between groups of digits, which NFKC would turn into an ordinary one.
_GROUP_SPACE = "\ue000"
_SEPARATOR = f"[.,'’⁄{_GROUP_SPACE}]"


class Expectation(NamedTuple):
    expected: str
    match: str = "contains"
    absent: str = ""


def _tidy(text: str) -> str:
    text = re.sub(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))", _GROUP_SPACE, plain(text))
    return " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").split())


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", _tidy(text).casefold())


def normal(text: str) -> str:
    """Text after NFKC, case folding and collapsing of white space."""
    return _fold(text).replace(_GROUP_SPACE, " ")


def contains(answer: str, expected: str) -> bool:
    """Whether the answer holds the text, other than inside a longer number or under another accent."""
    marked, wanted = _fold(answer), normal(expected)
    haystack = marked.replace(_GROUP_SPACE, " ")
    start = haystack.find(wanted)
    while start >= 0:
        end = start + len(wanted)
        if not _runs_on(marked[max(0, start - 2) : start], wanted, marked[end : end + 2]):
            return True
        start = haystack.find(wanted, start + 1)
    return False


def _runs_on(before: str, found: str, after: str) -> bool:
    if after and unicodedata.category(after[0]) == "Mn":
        return True
    if found[-1].isdecimal() and re.match(rf"{_SEPARATOR}?\d", after):
        return True
    if found[0].isdecimal():
        # After a word, `.` ends a sentence and `-` joins a range. Elsewhere they are a decimal point and a sign.
        return bool(re.search(rf"(?:\d{_SEPARATOR}?|(?:^|[^\w.)\]%-])[.–-])$", before))
    return bool(re.match(r"[.,-]\d", found) and before[-1:].isdecimal())


async def answers(answer: str, expectation: Expectation, timeout: float) -> list[Check]:
    expected, match, absent = expectation
    if not normal(answer):
        return [Check.failed("answer", "gave no answer", f"Expected: {expected}")]
    if match == "regex":
        from test_agent.core.isolation import Unfinished, isolated
        from test_agent.core.patterns import matching

        try:
            text = _tidy(answer).replace(_GROUP_SPACE, " ")
            [held] = await isolated(matching, [unicodedata.normalize("NFC", expected)], text, True, timeout=timeout)
        except Unfinished as error:
            return [Check.failed("answer", f"has a regex that {error}", f"Regex: {expected}")]
    else:
        held = normal(answer) == normal(expected) if match == "exact" else contains(answer, expected)
    fault = {"contains": "lacks", "exact": "is not exactly", "regex": "does not match"}[match]
    wrong = Check.failed("answer", f'gave an answer that {fault} "{expected}"', quoted(answer))
    checks = [Check.passed("answer") if held else wrong]
    if absent:
        wrong = Check.failed("not", f'gave an answer that holds the forbidden "{absent}"', quoted(answer))
        checks.append(wrong if contains(answer, absent) else Check.passed("not"))
    return checks
