"""What an answer in words is expected to be, and whether a text is that."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from test_agent.core import values
from test_agent.core.errors import unknown
from test_agent.core.keys import Key, Reader
from test_agent.core.lazy import Lazy
from test_agent.core.text import plain
from test_agent.matchers import folding

MATCHES = ("contains", "substring", "exact", "regex", "number", "date")
_COMBINERS: dict[str, Key] = {}  # filled below, since each holds what holds it
EXPECTED = Key(
    ("string", "object"),
    "A text, or several under any, all or not.",
    fields=_COMBINERS,
    one_of=("any", "all", "not"),
    shape="expected-answer",
)
_COMBINERS |= {
    "any": Key("array", "One of these is in the answer.", items=EXPECTED),
    "all": Key("array", "Each of these is in the answer.", items=EXPECTED),
    "not": EXPECTED._replace(help="This is not in the answer."),
}

# A text, `{"any": [...]}`, `{"all": [...]}` or `{"not": ...}`.
Expected = str | dict[str, Any]
# Whether an answer has one expected text. None: it cannot be told, so that the text is neither there nor absent.
Finder = Callable[[str], bool | None]

# For the matches that do not take just any text. Each raises `ValueError`.
READERS: dict[str, Reader] = {
    "regex": values.regex,
    "number": Lazy("matchers.numbers:read_number"),
    "date": Lazy("matchers.dates:read_date"),
}
_contains: Callable[..., bool] = Lazy("matchers.text_search:contains")
_equals: Callable[[str, str], bool] = Lazy("matchers.text_search:equals")
_has_number: Callable[[str, str, Decimal | None], bool] = Lazy("matchers.numbers:has_number")
_has_date: Callable[[str, str], bool | None] = Lazy("matchers.dates:has_date")


class Expectation(NamedTuple):
    """Of a table's row."""

    expected: str
    match: str = "contains"
    absent: str = ""
    alternatives: tuple[str, ...] = ()
    required: tuple[str, ...] = ()

    @property
    def value(self) -> Expected:
        """Without `absent`."""
        first: Expected = {"any": [self.expected, *self.alternatives]} if self.alternatives else self.expected
        return {"all": [first, *self.required]} if self.required else first

    @property
    def absent_match(self) -> str:
        """In a row of numbers, `not` may hold a number, or words such as `sold out`. Likewise for dates."""
        if self.match in ("number", "date"):
            try:
                READERS[self.match](self.absent)
            except ValueError:
                return "contains"
        return "contains" if self.match in ("exact", "regex") else self.match


def read_expected(value: Any) -> Expected:
    """Raises `ValueError`."""
    if isinstance(value, list):
        raise ValueError("must be text; for several texts, write {any: [...]} or {all: [...]}")
    if not isinstance(value, dict):
        return values.words(value)
    if len(value) != 1:
        raise ValueError("must be text, or have one key: any, all or not. To combine them, list them under all")
    ((word, inner),) = value.items()
    if word not in _COMBINERS:
        raise ValueError(f"has an {unknown('key', word, _COMBINERS)}. If it is text, put it in quotes")
    if word == "not":
        return {word: _read_part(inner)}
    if not isinstance(inner, list) or not inner:
        raise ValueError(f"needs a list of one or more texts under {word}")
    return {word: [_read_part(part) for part in inner]}


def _read_part(value: Any) -> Expected:
    part = read_expected("" if value is None else value)
    if isinstance(part, str) and is_blank(part):
        raise ValueError("has an empty text. A # starts a comment, unless it is in quotes")
    return part.strip("\n") if isinstance(part, str) else part


def has_not(value: Expected) -> bool:
    if isinstance(value, str):
        return False
    return "not" in value or any(has_not(part) for parts in value.values() for part in parts)


def is_blank(text: str) -> bool:
    return not folding.visible(text).strip()


def stands_in(text: str, value: Expected, match: str = "contains", tolerance: Decimal | None = None) -> bool:
    """Whether the text meets the value, which a blank one never does.

    Raises `ValueError` for a number or a date that is none. A user's regex may hang, so isolate that match.
    """
    return not is_blank(text) and holds(value, lambda each: find(text, each, match, tolerance)) is True


def part_met(text: str, value: Expected, match: str = "contains", tolerance: Decimal | None = None) -> Expected | None:
    """The value without any `not`, and without the alternatives that the text misses. None if nothing is left."""
    finder = cache(lambda each: find(text, each, match, tolerance))
    return without_not(value, lambda part: holds(part, finder))


def without_not(value: Expected, keeps: Callable[[Expected], bool | None] = lambda _: True) -> Expected | None:
    """And without the parts that `keeps` turns down. None if nothing is left."""
    if not keeps(value):
        return None
    if isinstance(value, str):
        return value
    ((word, inner),) = value.items()
    kept = [] if word == "not" else [part for each in inner if (part := without_not(each, keeps))]
    return {word: kept} if kept else None


def find(text: str, expected: str, match: str, tolerance: Decimal | None = None) -> bool | None:
    """What a `Finder` gives."""
    if match == "number":
        return _has_number(text, expected, tolerance)
    if match == "date":
        return _has_date(text, expected)
    if match == "exact":
        return _equals(text, expected)
    if match == "regex":
        return any(re.search(regex, reading, re.IGNORECASE) for regex, reading in regex_readings(text, expected))
    return _contains(text, expected, whole_words=match != "substring")


def regex_readings(text: str, pattern: str) -> list[tuple[str, str]]:
    """A regex with the answer as it is written, which it may ask about, and then both without their typography."""
    pattern = unicodedata.normalize("NFC", pattern)
    written = folding.compact(plain(text)).replace(folding.MINUS, "-")
    uncited = re.sub(folding.ATTACHED_CITATION, "", folding.straight_quotes(folding.visible(text)))
    folded = folding.plain_dashes(folding.compact(folding.without_markup(uncited)))
    return list(dict.fromkeys([(pattern, written), (folding.straight_quotes(pattern), folded)]))


def holds(value: Expected, finder: Finder) -> bool | None:
    """None if it depends on a text of which that cannot be told."""
    if isinstance(value, str):
        return finder(value)
    ((word, inner),) = value.items()
    if word == "not":
        held = holds(inner, finder)
        return None if held is None else not held
    results, decisive = [holds(part, finder) for part in inner], word == "any"
    if decisive in results:
        return decisive
    return None if None in results else not decisive


def faults(value: Expected, finder: Finder, wanted: bool = True) -> Iterator[tuple[str, bool]]:
    """The texts because of which it does not hold, each with whether it should have been there."""
    if holds(value, finder) is wanted:
        return
    if isinstance(value, str):
        yield value, wanted
    elif "not" in value:
        yield from faults(value["not"], finder, not wanted)
    else:
        for part in value.get("any") or value["all"]:
            yield from faults(part, finder, wanted)


def in_words(value: Expected, *, is_inner: bool = False) -> str:
    """As in `("a" or "b") and not "c"`."""
    if isinstance(value, str):
        return f'"{value}"'
    ((word, inner),) = value.items()
    if word == "not":
        return f"not {in_words(inner, is_inner=True)}"
    text = (" or " if word == "any" else " and ").join(in_words(part, is_inner=True) for part in inner)
    return f"({text})" if is_inner and len(inner) > 1 else text
