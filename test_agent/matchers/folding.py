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
_MARKS = (
    r"[†‡™℠®]|\[\^[\w-]{1,40}\]|<sup>\[?\d{1,3}\]?</sup>|【\d[\d:]{0,9}†[^【】]{0,200}】"
    r"|【\d\d?(?:[,:] ?\d\d?){0,9}】| ?\[cite: ?\d[\d, -]{0,40}\]|\[cite_start\]"
)
_CITATION = r"\[(?:[1-9]\d{0,2}(?:[,–-] ?[1-9]\d{0,2}){0,9}|[a-z]|note \d{1,3}|citation needed)\]"
# A word's end, and any closing marks. After opening ones, as in `**[42]**`, the brackets are the answer itself.
_AFTER_A_WORD = "|".join(rf"(?<=(?:[^\W_]|[.,;!?%)\]。])[\"'*_`]{{{marks}}})" for marks in range(4))
ATTACHED_CITATION = rf"(?=\[)(?<!\],)(?:{_AFTER_A_WORD}){_CITATION}"
LOOSE_CITATION = rf"(?<=\S) ?{_CITATION}"
# In `the ids are [3]` and `[[1], [3]]` the brackets hold a list.
SPACED_CITATION = rf"(?= \[)(?<!\],)(?<!\bis)(?<!\bare)(?:{_AFTER_A_WORD}) {_CITATION}"
LINK = r'\[(?P<label>[^\[\]]{1,300}|\[\d{1,3}\])\]\((?P<url>(?:[^\s()]|\([^\s()]*\))+)(?: "[^"]*")?\)'

_EMPHASIS = (
    r"(?<![A-Za-z0-9])(\*{1,3})([^\s*](?:.{0,300}?\S)??)\1",
    r"(?<!\w)(_)([^\s_](?:.{0,300}?\S)??)\1(?!\w)",
)
# Half of a surrogate pair is no character, so it counts as a space too.
_JSON_ESCAPE = r"\\(?:[nrt]|u(?i:d[89a-f][0-9a-f]{2}|([0-9a-f]{4})))"

_CURRENCY = (
    r"(?:[A-Z]{0,3}[$¢£¤¥\u20a0-\u20c0]|[A-Z]{3}|R|RM|Rp\.?|Fr\.?|Ft|TL|S/"
    r"|(?i:usd|eur|gbp|chf|nok|sek|dkk|kr\.?|rs\.?|zł|kč|ksh|lei))"
)
_DASH_AND_NUMBER = rf"(?P<dash>[{_DASHES}])(?P<gap> ?)(?P<currency>{_CURRENCY} ?)?(?=\.?\d)"
# As on a bank statement. A bare `1987-` is more often an open range, and `$49- and` is punctuation.
_NUMBER_AND_DASH = (
    r"(?m)(?=\d)(?<![\w.,-])(\d+[.,]\d\d(?=-)|(?<=[$£€])\d+(?=-)|\d+(?:[.,]\d+)?(?=−))"
    r"(?:[-−](?=[.,;)](?:\s|$)|\s*$)|−(?=\s))"
)
_MARKDOWN_ESCAPE = r"\\(?=[-$%*_+#!|(){}\[\]])|(?<=\d)\\(?=\.)"  # as converters from HTML write them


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


def with_word_breaks(text: str) -> str:
    """Another way to read an answer, in which a word may end at a JSON escape, at emphasis or at a raised digit."""
    text = re.sub(_JSON_ESCAPE, lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    text = re.sub(r"(\*\*\d+\.\*\*)(?=\d)", r"\1 ", text)  # the number of a list's item
    text = re.sub(r"(?<=\w)[*`]+(?=\w)", _with_space_before_a_capital, text)
    return re.sub(r"(?<=[A-Z])[²³]", "", text)  # `Plan B²`


def _with_space_before_a_capital(found: re.Match[str]) -> str:
    before, after = found.string[found.start() - 1], found.string[found.end()]
    return f"{found[0]} " if before.islower() and after.isupper() else found[0]


def without_links(text: str) -> str:
    """Text with each Markdown link as its label. `[1](url)` becomes the citation `[1]`, and `[[1]](url)` goes."""
    return re.sub(LINK, _label, text)


def _label(link: re.Match[str]) -> str:
    if link["label"].startswith("["):
        return ""
    return f"[{link['label']}]" if re.fullmatch(r"\d\d?", link["label"]) else link["label"]


def has_unpaired_mark(text: str) -> bool:
    """As `A*`, `_id` and `*.txt` have."""
    rest = without_markup(text, keep_unpaired=True).replace("__", "")
    return rest != without_markup(rest)


def without_markup(text: str, *, keep_unpaired: bool = False) -> str:
    """Text without Markdown's emphasis and escapes, or footnote marks. Citations such as `[1]` stay."""
    text = re.sub(rf"{_MARKDOWN_ESCAPE}|`|{_MARKS}", "", text)
    if re.search(f"[{_RAISED}]", text):  # seldom, and the next line is slow
        text = re.sub(rf"(?P<power>{_POWER})|{_FOOTNOTE}", _power_or_nothing, text)
    if not keep_unpaired:
        return re.sub(r"[*_]+", _literal_or_nothing, text)
    for pair in _EMPHASIS:
        text = re.sub(pair, r"\2", text)
    return text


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


def as_prose(text: str) -> str:
    """An answer as a reader sees it, without markup, citations or the addresses of its links."""
    text = without_links(straight_quotes(visible(with_word_breaks(text))))
    # After a space, brackets with a number of 100 or more hold a list.
    return without_markup(re.sub(rf"{ATTACHED_CITATION}|(?! \[[^\]]{{0,50}}\d{{3}}){SPACED_CITATION}", "", text))


def plain_dashes(text: str) -> str:
    return re.sub(f"[{_DASHES}]", "-", text)


def plain_numbers(text: str, *, spaces_group: bool) -> str:
    """Compact text without thousands separators, with each sign as `MINUS` before its digits, and plain dashes.

    With `spaces_group`, `4 213` is one number. With a no-break or thin space it always is.
    """
    text = re.sub(r"(?<=\d)\{,\}(?=\d)", ",", text)  # LaTeX
    separator = r"[,'٬，\u00a0\u2007\u2009\u202f]|\\," + ("| " if spaces_group else "")
    western = rf"\d{{1,3}}({separator})\d{{3}}(?:\1\d{{3}})*(?![,']?\d{{3}})"
    indian = r"\d{1,2}(?:,\d\d)+,\d{3}"
    dotted = r"\d{1,3}(?:(?:\.\d{3}){2,}(?!\.\d)|\.\d{3}(?=,\d))"  # a lone 4.213 may be a fraction
    grouped = rf"(?=[1-9])(?<!\d)(?<!\d[.,'])(?:{western}|{indian}|{dotted})(?!\d)"
    text = re.sub(grouped, lambda found: re.sub(r"\D", "", found[0]), text)
    text = compact(re.sub(_NUMBER_AND_DASH, rf"{MINUS}\1", text))
    return re.sub(rf"{_DASH_AND_NUMBER}|[{_DASHES}]", _sign_or_dash, text)


def _sign_or_dash(found: re.Match[str]) -> str:
    before = found.string[max(0, found.start() - 8) : found.start()]
    after = found.string[found.end() : found.end() + 24]
    if found["dash"] and not _is_range(before, after) and _is_sign(found["dash"], found["gap"], before):
        return (found["currency"] or "") + MINUS
    return "-" + found[0][1:]


def _is_range(before: str, after: str) -> bool:
    """Whether a dash follows a number and its unit. A longer unit must come again, as in `10만원-20만원`."""
    if re.search(rf"\d(?: ?{_CURRENCY}|[^\sA-Za-z(\[,;:=|/~])?$", before):
        return True
    unit = re.search(r"\d ?[^\W\d]{0,4}([^\W\d])$", before)
    return unit is not None and re.match(rf"[\d.,]+ ?[^\W\d]{{0,4}}{unit[1]}", after) is not None


def _is_sign(dash: str, gap: str, before: str) -> bool:
    """Whether a dash before a number is its sign, and no bullet, subtraction or hyphen."""
    if dash == MINUS:
        return not (gap and re.search(r"\d $", before))
    if gap or dash in "—―":
        return False
    return not before or not (has_case(before[-1]) or before[-1] in f".)]%{_DASHES}")


def has_case(character: str) -> bool:
    return character.islower() or character.isupper()
