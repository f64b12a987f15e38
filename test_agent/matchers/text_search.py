"""Finding expected text in an answer, as whole words and whole numbers."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import takewhile

from test_agent.matchers import folding
from test_agent.matchers.folding import MINUS, has_case

_STEM_LETTERS = 4  # a last word this long may take an ending
_ENDING_LETTERS = 3
_CODE_LETTERS = 3  # a last word this long may touch a number, as in `USD213` but not `B12`
_CONTEXT = 40  # characters that are looked at on each side of a match
_IN_NUMBER = "[.,'⁄^٫٬]?"
_NAME_FROM_CODE = r"__[a-z]+__|[a-z_][\w.]*(?<!\.)\[\w+\]\S*"  # `__init__` has no emphasis, and `rows[1]` no citation


def contains(answer: str, expected: str, *, whole_words: bool = True) -> bool:
    """Whether the answer holds the text, other than inside a longer number or word, or under another accent."""
    return any(
        not _in_number_or_accent(before, found, after) and not (whole_words and _in_word(before, wanted, after))
        for wanted, before, found, after in _occurrences(answer, expected)
    )


def equals(answer: str, expected: str) -> bool:
    return any(_key(text) == _key(wanted) for text, wanted in _readings(answer, expected))


def near_miss(answer: str, expected: str) -> str | None:
    """The longer word or number that the text occurs in. One that only `whole_words` rules out comes first."""
    first = None
    for _, before, found, after in _occurrences(answer, expected):
        in_number = _in_number_or_accent(before, found, after)
        if first is None or not in_number:
            first = (before.rpartition(" ")[2] + found + after.partition(" ")[0].rstrip(".,;:!?")).replace(MINUS, "-")
        if not in_number:
            break
    return first


def as_whole_words(text: str) -> str:
    """A regex for the text as it is spelt, with any white space, and not within a longer word or number."""
    words = text.split()
    before, after = _edge(words[0][0], r"(?<!\w)", r"(?<!\d[.,])"), _edge(words[-1][-1], r"(?!\w)", r"(?![.,]\d)")
    return before + r"\s+".join(map(re.escape, words)) + after


def _edge(character: str, of_a_word: str, of_a_number: str) -> str:
    """Scripts from Thai on may have no spaces between their words."""
    word = of_a_word if character.isalnum() and character < "\u0e00" else ""
    return word + of_a_number if character.isdigit() else word


def _readings(answer: str, expected: str) -> Iterator[tuple[str, str]]:
    """Both texts, folded alike. `4 213` may be two numbers and `\\n` may be part of a path, so each way is tried."""
    expected = _plain(expected)
    if not folding.without_markup(expected).strip():  # the mark itself is expected
        yield folding.compact(_plain(answer)), folding.compact(expected)
        return
    keep_unpaired = folding.has_unpaired_mark(expected) or bool(re.fullmatch(_NAME_FROM_CODE, expected))
    answers = dict.fromkeys(map(_plain, (answer, folding.with_word_breaks(answer))))
    for pair in (pair for each in answers for pair in _without_references(each, expected)):
        text, wanted = (folding.without_markup(side, keep_unpaired=keep_unpaired) for side in pair)
        yield folding.plain_numbers(text, spaces_group=False), folding.plain_numbers(wanted, spaces_group=False)
        if re.search(r"\d \d{3}", f"{text}\n{wanted}"):
            yield folding.plain_numbers(text, spaces_group=True), folding.plain_numbers(wanted, spaces_group=True)


def _plain(text: str) -> str:
    return folding.straight_quotes(folding.visible(text))


def _without_references(answer: str, expected: str) -> list[tuple[str, str]]:
    """Both texts without links and citations, in each way that the answer can be read."""
    # With an index on both sides, `Rows[1]` is not `Rows[2]`.
    both_indexed = all(re.search(folding.ATTACHED_CITATION, each) for each in (answer, expected))
    wanted = re.sub(folding.ATTACHED_CITATION, "", expected)
    is_literal = both_indexed or re.search(folding.LINK, expected) or re.fullmatch(_NAME_FROM_CODE, expected)
    if is_literal or not folding.without_markup(wanted).strip():
        return [(answer, expected)]
    text = re.sub(folding.ATTACHED_CITATION, "", folding.without_links(answer))
    if re.fullmatch(r"\d\d?", wanted):  # it could be the number of a citation
        return [(re.sub(folding.SPACED_CITATION, "", text), wanted)]
    with_urls = " ".join([text, *(link["url"] for link in re.finditer(folding.LINK, answer))])
    # ` [1, 2]` may be a citation or a list.
    return [(each, wanted) for each in dict.fromkeys([with_urls, text, re.sub(folding.LOOSE_CITATION, "", text)])]


def _key(text: str) -> str:
    return folding.normal(text).replace(MINUS, "-")


def _occurrences(answer: str, expected: str) -> Iterator[tuple[str, str, str, str]]:
    """The folded expected text, and then what stands before, at and after each place where it occurs."""
    for text, wanted in _readings(answer, expected):
        lowered, needle = folding.normal(text), _key(wanted)
        haystack = lowered.replace(MINUS, "-")
        shown = text if len(text) == len(lowered) else lowered  # ß folds to two letters, which moves the places
        start = haystack.find(needle) if needle else -1
        while start >= 0:
            end = start + len(needle)
            yield wanted, shown[max(0, start - _CONTEXT) : start], shown[start:end], shown[end : end + _CONTEXT]
            start = haystack.find(needle, start + 1)


def _in_number_or_accent(before: str, found: str, after: str) -> bool:
    if after and unicodedata.category(after[0]) == "Mn":
        return True
    if found[-1].isdecimal() and re.match(rf"{_IN_NUMBER}\d", after):
        return True
    if found[0].isdecimal():
        # After a word, `.` ends a sentence. Elsewhere it is a decimal point.
        return bool(re.search(rf"(?:\d{_IN_NUMBER}|{MINUS}|(?:^|[^\w.)\]%-])\.)$", before[-2:]))
    return bool(re.match(r"[.,-]\d", found) and (before[-1:].isdecimal() or before[-1:] == MINUS))


def _in_word(before: str, wanted: str, after: str) -> bool:
    """Only letters that have case make words here: Chinese or Thai put no space between theirs."""
    first, last = _word_at_start(wanted), _word_at_start(wanted[::-1])
    # A number and its unit may touch, as in `42km`.
    if _letters(first) and (_letters(_word_at_start(before[::-1])) or re.search(r"(?i)\b(?:non|un)-$", before)):
        return True
    if not _letters(last):
        return False
    ending = _word_at_start(after)
    if (wanted + ending)[-1] in "nN" and re.match(r"(?i)'t\b", after[len(ending) :]):  # `can` in "can't"
        return True
    if any(map(str.isdecimal, ending)):
        return not (ending[0].isdecimal() and last.isalpha() and len(last) >= _CODE_LETTERS)
    takes_ending = _letters(last) >= _STEM_LETTERS and not last[0].isdecimal()
    return _letters(ending) > (_ENDING_LETTERS if takes_ending else 0)


def _word_at_start(text: str) -> str:
    return "".join(takewhile(lambda c: has_case(c) or c.isdecimal() or unicodedata.category(c) == "Mn", text))


def _letters(word: str) -> int:
    return sum(map(has_case, word))
