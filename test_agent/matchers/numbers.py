"""The numbers in an answer, by value."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

from test_agent.matchers import folding
from test_agent.matchers.folding import MINUS
from test_agent.matchers.number_words import SCALES, with_digits
from test_agent.matchers.tolerance import EXACT, within

# Any three capitals would make a price of `SKU12`.
_CODES = "USD|EUR|GBP|JPY|CNY|RMB|INR|CAD|AUD|NZD|CHF|NOK|SEK|DKK|PLN|CZK|HKD|SGD|KRW|BRL|MXN|ZAR|AED|RUB|TRY"
_CURRENCY = rf"(?:[A-Z]{{0,2}}[$¢£¤¥\u20a0-\u20c0]|{_CODES}|(?i:kr|rs)\.?|Rp\.?|RM)"
_LETTER = "A-Za-zÀ-ÖØ-öø-ɏΑ-ωЀ-ӿ"  # other scripts put no space before a number
_SHORT_SCALES = {"k": 10**3, "K": 10**3, "m": 10**6, "M": 10**6, "mn": 10**6, "b": 10**9, "B": 10**9, "bn": 10**9}

_NUMBER = re.compile(
    rf"""
    (?<![{_LETTER}\d_^⁄{MINUS}]) (?<!\d\.)
    (?P<negative>(?<!\d\ )(?<!plus\ or\ )(?i:minus|negative)\ )?
    (?:(?P<currency>{_CURRENCY})\ ?)?
    (?P<sign>{MINUS})?
    (?P<digits>(?:\d{{1,60}}(?:\.\d{{1,60}})? | (?<![\w.)\]])\.\d{{1,60}}) (?:[eE][-+{MINUS}]?\d{{1,2}})?)
    (?![\d^⁄] | \.\d | [{_LETTER}_]{{1,40}}\d)
    (?: (?P<scales>(?:[ -]?(?i:{"|".join(SCALES)})\b){{1,3}})
      | (?P<short>[kKMB]|\ ?[bm]n|(?(currency)[mb]|(?!)))\b )?
    """,
    re.VERBOSE,
)
_NO_NUMBERS = (
    r"\b(?:https?://|www\.)[^\s\"<>]+",
    r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
    r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}:\d+",
    r"(?<![\d:])\d\d?(?::[0-5]\d){1,2}(?!\d)",  # a time
    rf"\b(?!(?:{_CODES})-)[A-Z][A-Z\d]{{0,20}}(?:-\d+)+(?:\.\d+)?",  # an id, such as `ORD-12`
)
_DATE = r"(?<![\d.])(?:(\d{4})([-/])\d\d?\2\d\d?T?|\d\d?([-/.])\d\d?\3(\d{4}))(?!\d)"
_LIST_ITEM = r"(?m)^[ #*]{0,9}\d\d?[.)]\** +(?=\S)"
# `4 213` may be two numbers. `4 013` and `4 213 000` are not.
_DOUBTFUL_SPACE = r"(?<![\d.,])(?<!\d )(\d{1,3}) (?=[1-9]\d\d(?! ?\d))"


def read_number(text: str) -> Decimal:
    """An expected number, which may have a currency or a percent sign. Raises `ValueError`."""
    folded = _folded(folding.as_prose(text))
    if found := _NUMBER.search(folded):
        rest = folded[: found.start()] + folded[found.end() :]
        if re.fullmatch(rf"\+? ?(?:{_CURRENCY}|%|(?i:per ?cent))?\.?", rest):
            return _value(found)
    raise ValueError(f"must be one number, such as 19.5, with no unit; {text!r} is not")


def has_number(text: str, expected: str, tolerance: Decimal | None) -> bool:
    wanted = read_number(expected)
    return any(within(number, wanted, tolerance or Decimal(0)) for number in numbers_in(text))


def numbers_seen(text: str) -> list[str]:
    return [f"{EXACT.normalize(number):f}" for number in numbers_in(text)]


@lru_cache(maxsize=8)
def numbers_in(text: str) -> tuple[Decimal, ...]:
    if len(re.findall(_LIST_ITEM, text)) > 1:
        text = re.sub(_LIST_ITEM, "", text)
    text = folding.as_prose(text)
    readings = dict.fromkeys([text, re.sub(_DOUBTFUL_SPACE, r"\1; ", text)])
    return tuple(dict.fromkeys(_value(found) for each in readings for found in _NUMBER.finditer(_folded(each))))


def _folded(text: str) -> str:
    """With each number as plain digits, and without the digits that are no number of their own."""
    text = re.sub(_DATE, r"; \1\4 ;", text)
    for pattern in _NO_NUMBERS:
        text = re.sub(pattern, " ; ", text)
    text = re.sub(r"\[[-\d., ]+\]", lambda found: found[0].replace(",", ", "), text)
    text = re.sub(r"(?<![\d.])(?:(\d+) ?)?([¼½¾⅛⅜⅝⅞])", _decimal_fraction, text)
    text = re.sub(r"(?<![\d.,])([1-9]\d{0,2}(?:\.\d{3})+),(\d+)", _decimal_comma, text)
    text = folding.plain_numbers(re.sub(r"(?<=\S) *[\n\t]\s*", " ; ", text.strip()), spaces_group=True)
    text = re.sub(r"(?<![\d.])(?<!\d,)(\d+),(\d+)(?![.,]?\d)", _decimal_comma, text)
    text = re.sub(r"(?<=\d)(?<!\b0)x(?=\d)", " x ", text)
    return with_digits(text)


def _decimal_fraction(found: re.Match[str]) -> str:
    return (found[1] or "0") + str(unicodedata.numeric(found[2])).removeprefix("0")


def _decimal_comma(found: re.Match[str]) -> str:
    return f"{found[1].replace('.', '')}.{found[2]}"


def _value(found: re.Match[str]) -> Decimal:
    number = Decimal(found["digits"].replace(MINUS, "-"))
    for word in re.findall(r"\w+", (found["scales"] or "").casefold()):
        number = EXACT.multiply(number, SCALES.get(word, 1))
    if found["short"]:
        number = EXACT.multiply(number, _SHORT_SCALES[found["short"].strip()])
    return EXACT.minus(number) if found["sign"] or found["negative"] else number
