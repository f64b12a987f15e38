"""The dates in an answer. We find where each stands, and dateutil reads it: alone, it fills gaps from today."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from dateutil.parser import parse, parserinfo

from test_agent.matchers import folding
from test_agent.matchers.number_words import with_digits

_LEAP_YEAR = 2000  # stands in for a missing year, so that 29 February can be read
_FIRST_OF_LAST_CENTURY = 69  # as in POSIX, and the same in every year

_MONTHS = "|".join(name for names in parserinfo.MONTHS for name in names)
_WEEKDAYS = "|".join(name for names in parserinfo.WEEKDAYS for name in names)
_MONTH = rf"(?<![^\W\d])(?P<month>{_MONTHS})(?![^\W\d])\.?"
_ORDINAL = "(?:st|nd|rd|th)?"
_DAY = rf"(?<!\d)(?P<day>\d\d?){_ORDINAL}(?!\d|:\d)"
_YEAR = r"(?P<year>[12]\d{3})(?!\d)"
_TIME = r"\d\d?(?::\d\d){1,2}(?:[.,]\d+)?(?: ?[ap]\.?m\.?)?|\d\d? ?[ap]\.?m\.?"
_START = r"(?<![A-Za-z\d])(?<!\d[.,])"
_GAP = r"(?:,? |[-/,]|, ?| of | in )?"
_TO = r"(?: ?[-&] ?| (?:to|and|or|through|until) )"

# In this order, since each takes its text away from the later ones.
_SPELLINGS = (
    rf"{_START}(?P<year>[12]\d{{3}})(?P<mark>[-/]|\. ?)(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?!\.?\d)",
    rf"(?<!\d){_YEAR} ?[年년] ?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日일]",
    rf"{_START}(?P<day>\d\d?)(?P<mark>[-/]|\. ?| / )(?P<month>\d\d?)(?P=mark){_YEAR}",
    rf"{_MONTH}(?: the |[-/ ])?{_DAY}(?:,? (?:at )?(?:{_TIME})(?: [A-Z]{{3,4}})?)?{_GAP}{_YEAR}",
    rf"{_START}{_DAY}(?:(?: day)? of |\. |[-/. ])?{_MONTH}{_GAP}{_YEAR}",
    rf"{_START}{_YEAR}(?:,? |[-/]){_MONTH}[-/ ]{_DAY}",
    rf"{_START}(?<!\d[-/])(?P<day>\d\d?)(?P<mark>[-/]|\.(?=\d\d))(?P<month>\d\d?)(?P=mark)(?P<year>\d\d)(?![-/.]?\d)",
    rf"{_START}{_DAY}[-/ ]{_MONTH}(?:[-/]|,? '| (?=\d\d(?! ?\w)))(?P<year>\d\d)(?![:.,]?\d)",
    rf"{_MONTH} {_DAY},? '(?P<year>\d\d)(?!\d)",
    rf"{_MONTH}(?: the)? {_DAY}",
    rf"{_START}{_DAY}(?: of |[- ]){_MONTH}",
)
# Two days that share their year, and perhaps their month.
_RANGES = (
    rf"{_MONTH} {_DAY}{_TO}(?:(?P<other>{_MONTHS})\.? )?(?P<last>\d\d?){_ORDINAL},? {_YEAR}",
    rf"{_START}(?<!\d[-/]){_DAY}(?: {_MONTH})?{_TO}(?P<last>\d\d?){_ORDINAL} (?:of )?(?P<other>{_MONTHS})\.?,? {_YEAR}",
)
_BESIDE_A_DATE = (
    rf"(?:T?(?:{_TIME})(?: ?[A-Z]{{1,4}})?(?: ?[-+]\d\d:?(?:\d\d)?)?|\b(?:{_WEEKDAYS}|the|on|at)\b|[ ,.()])"
)


class Mention(NamedTuple):
    text: str
    readings: tuple[date, ...]
    year_digits: int

    @property
    def doubt(self) -> str | None:
        """Why it is no one date."""
        if not self.year_digits:
            return "has no year"
        return f"can be read as {' or '.join(map(str, self.readings))}" if len(self.readings) > 1 else None

    def may_be(self, day: date) -> bool:
        return (day if self.year_digits else day.replace(year=_LEAP_YEAR)) in self.readings


def read_date(text: str) -> date:
    """An expected date, which may have a weekday or a time. Raises `ValueError`."""
    mentions = dates_in(text)
    fault = "is not"
    if len(mentions) == 1:
        (mention,) = mentions
        if mention.doubt:
            fault = mention.doubt
        elif mention.year_digits < 4:
            fault = "has no century"
        elif not re.sub(_BESIDE_A_DATE, "", _folded(text).replace(mention.text, " "), flags=re.IGNORECASE):
            return mention.readings[0]
    raise ValueError(f"must be one date, such as 2021-03-25; {text!r} {fault}")


def has_date(text: str, expected: str) -> bool | None:
    """None if it has only something that may be this date."""
    wanted = read_date(expected)
    mentions = [mention for mention in dates_in(text) if mention.may_be(wanted)]
    if mentions and all(mention.doubt for mention in mentions):
        return None
    return bool(mentions)


def dates_seen(text: str) -> list[str]:
    seen = (f'"{each.text}" (which {each.doubt})' if each.doubt else str(each.readings[0]) for each in dates_in(text))
    return list(dict.fromkeys(seen))


@lru_cache(maxsize=8)
def dates_in(text: str) -> tuple[Mention, ...]:
    mentions: dict[int, Mention] = {}

    def take(found: re.Match[str]) -> str:
        if readings := _readings(found):
            mentions[found.start()] = Mention(found[0], readings, len(found.groupdict().get("year", "")))
        return ";" * len(found[0])

    rest = _folded(text)
    for spelling in _SPELLINGS:
        rest = re.sub(spelling, take, rest, flags=re.IGNORECASE)
    return tuple(mentions[at] for at in sorted(mentions))


def _folded(text: str) -> str:
    text = with_digits(folding.plain_dashes(folding.compact(folding.as_prose(text))), ordinals=True)
    for pattern in _RANGES:
        text = re.sub(pattern, _both_ends, text, flags=re.IGNORECASE)
    return text


def _both_ends(found: re.Match[str]) -> str:
    """`Dec 28 - Jan 3, 2021` stays as it is: its start is not in that year."""
    with suppress(ValueError):
        first = _date(found["year"], found["month"] or found["other"], found["day"])
        last = _date(found["year"], found["other"] or found["month"], found["last"])
        if first < last:
            return f" {first}; {last} "
    return found[0]


def _readings(found: re.Match[str]) -> tuple[date, ...]:
    day, month, year = found["day"], found["month"], found.groupdict().get("year", str(_LEAP_YEAR))
    orders = [(year, month, day)]
    if month.isdecimal() and found.start("year") > found.start("day"):
        orders.append((year, day, month))
        if len(year) == len(day) == 2 and found["mark"] == "-":
            orders.append((day, month, year))
    readings = set()
    for order in orders:
        with suppress(ValueError):  # such as 31 February
            readings.add(_date(*order))
    return tuple(sorted(readings))


def _date(year: str, month: str, day: str) -> date:
    if len(year) == 2:
        year = f"{19 if int(year) >= _FIRST_OF_LAST_CENTURY else 20}{year}"
    if month.isdecimal():
        return date(int(year), int(month), int(day))
    return parse(f"{year} {month} 1").date().replace(day=int(day))
