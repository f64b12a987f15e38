"""Removing the differences of typography between two texts that say the same."""

import re
import unicodedata

from test_agent.core.text import plain

# In folded text this is the sign of a number, and "-" is any other dash.
MINUS = "−"

_INVISIBLE = "[\u00ad\u034f\u061c\u180e\u200b-\u200f\u2060-\u2064\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]"
_QUOTES = str.maketrans(dict.fromkeys("‘’‚‛‹›ʼʻ′´", "'") | dict.fromkeys("“”„‟«»″", '"'))
_DASHES = "-‐‒–—―⁃−➖"  # those that NFKC leaves

_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
# `10³`, `m²` and `s⁻¹` are powers. Other raised digits at the end of a word are footnotes.
_EXPONENT = rf"[⁻{_RAISED}][{_RAISED}]+|(?!¹)[{_RAISED}]"
_POWER = rf"(?<![\d.,])(10|\d)({_EXPONENT})|(?<![^\W\d])(?:[kcdmnµμ]m|ft|in|yd|mi|[A-Za-zα-ω])[²³]"
_FOOTNOTE = rf"(?<=[^\s(⁻{_RAISED}])(?:[{_RAISED}]+(?:[,˒][{_RAISED}]+)*|⁽[{_RAISED}]+⁾)(?![A-Z⁄/{_RAISED}])"
_MARKS = r"[†‡™℠®]|\[\^[\w-]{1,40}\]|<sup>\[?\d{1,3}\]?</sup>|【\d[\d:]{0,9}†[^【】]{0,200}】"
_CITATION = r"\[(?:[1-9]\d{0,2}(?:[,–-] ?[1-9]\d{0,2}){0,9}|[a-z]|note \d{1,3}|citation needed)\]"
# A word's end, and any closing marks. After opening ones, as in `**[42]**`, the brackets are the answer itself.
_AFTER_A_WORD = "|".join(rf"(?<=(?:[^\W_]|[.,;!?%)\]。])[\"'*_`]{{{marks}}})" for marks in range(4))
ATTACHED_CITATION = re.compile(rf"(?=\[)(?<!\],)(?:{_AFTER_A_WORD}){_CITATION}")
LOOSE_CITATION = re.compile(rf"(?<=\S) ?{_CITATION}")

_CURRENCY = (
    r"(?:[A-Z]{0,3}[$¢£¤¥\u20a0-\u20c0]|(?i:USD|EUR|GBP|JPY|CHF|CNY|INR|CAD|AUD|NZD|NOK|SEK|DKK|PLN|BRL|kr\.?|rs\.?))"
)
_DASH_AND_NUMBER = rf"(?P<dash>[{_DASHES}])(?P<gap> ?)(?P<currency>{_CURRENCY} ?)?(?=\.?\d)"
# As on a bank statement. A bare `1987-` is more often an open range.
_NUMBER_AND_DASH = (
    r"(?=\d)(?<![\w.,-])(\d+[.,]\d\d(?=-)|(?<=[$£€])\d+(?=-)|\d+(?:[.,]\d+)?(?=−))[-−](?=[.,;)]?(?:\s|$))"
)


def normal(text: str) -> str:
    """Text after NFKC and case folding. Case ids are made from this, so it must not change."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", plain(text)).casefold())


def visible(text: str) -> str:
    """Text without control codes and characters of no width."""
    return re.sub(_INVISIBLE, "", plain(text))


def straight_quotes(text: str) -> str:
    return text.translate(_QUOTES)


def compact(text: str) -> str:
    """Text after NFKC, with one space for each run of white space."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def without_markup(text: str) -> str:
    """Text without Markdown's emphasis and escapes, or footnote marks. Citations such as `[1]` stay."""
    text = re.sub(rf"\\(?=[$%*_])|`|{_MARKS}", "", text)
    if re.search(f"[{_RAISED}]", text):  # seldom, and the next line is slow
        text = re.sub(rf"(?P<power>{_POWER})|{_FOOTNOTE}", _power_or_nothing, text)
    return re.sub(r"[*_]+", _literal_or_nothing, text)


def _power_or_nothing(found: re.Match[str]) -> str:
    if found[2]:  # NFKC would make 103 of 10³
        return f"{found[2]}^{found[3]}"
    return found["power"] or ""


def _literal_or_nothing(found: re.Match[str]) -> str:
    """`2*3`, `2 * 3` and `snake_case` hold no emphasis."""
    before, after = found.string[found.start() - 1 : found.start()], found.string[found.end() : found.end() + 1]
    joins = str.isdecimal if "*" in found[0] else str.isalnum
    literal = (joins(before) and joins(after)) or not (before + after).strip()
    return found[0] if literal else ""


def plain_dashes(text: str) -> str:
    return re.sub(f"[{_DASHES}]", "-", text)


def plain_numbers(text: str, *, spaces_group: bool) -> str:
    """Compact text without thousands separators, with each sign as `MINUS` before its digits, and plain dashes.

    With `spaces_group`, `4 213` is one number. With a no-break or thin space it always is.
    """
    text = re.sub(r"(?<=\d)\{,\}(?=\d)", ",", text)  # LaTeX
    text = re.sub(rf"(?<=[:=(]) ?- (?=(?:{_CURRENCY} ?)?\d)", " -", text)  # while a bullet still starts its line
    separator = r"[,'٬，\u00a0\u2007\u2009\u202f]|\\," + ("| " if spaces_group else "")
    western = rf"\d{{1,3}}({separator})\d{{3}}(?:\1\d{{3}})*(?![,']?\d{{3}})"
    indian = r"\d{1,2}(?:,\d\d)+,\d{3}"
    dotted = r"\d{1,3}(?:(?:\.\d{3}){2,}(?!\.\d)|\.\d{3}(?=,\d))"  # a lone 4.213 may be a fraction
    grouped = rf"(?=[1-9])(?<!\d)(?<!\d[.,'])(?:{western}|{indian}|{dotted})(?!\d)"
    text = compact(re.sub(grouped, lambda found: re.sub(r"\D", "", found[0]), text))
    text = re.sub(_NUMBER_AND_DASH, rf"{MINUS}\1", text)
    return re.sub(rf"{_DASH_AND_NUMBER}|[{_DASHES}]", _sign_or_dash, text)


def _sign_or_dash(found: re.Match[str]) -> str:
    if found["dash"] and _is_sign(found["dash"], found["gap"], found.string[max(0, found.start() - 8) : found.start()]):
        return (found["currency"] or "") + MINUS
    return "-" + found[0][1:]


def _is_sign(dash: str, gap: str, before: str) -> bool:
    """Whether a dash before a number is its sign, and no bullet, range, subtraction or hyphen."""
    if re.search(rf"\d(?: ?{_CURRENCY}|[^\sA-Za-z(\[,;:=|/~])?$", before):
        return False
    if dash == MINUS:
        return not (gap and re.search(r"\d $", before))
    if gap:
        return False
    if re.search(rf"(?:^|[\s(]|(?<![^\W\d]){_CURRENCY})$", before):
        return True
    last = before[-1]
    return dash not in "—―" and not has_case(last) and last not in f".)]%{_DASHES}"


def has_case(character: str) -> bool:
    return character.islower() or character.isupper()
