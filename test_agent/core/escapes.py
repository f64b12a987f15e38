"""Undoing the escapes that programs put into text, one layer at a time, and finding the way back."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from test_agent.core.text import CONTROL_CODE

Span = tuple[int, int]

LAYERS = 6  # JSON within JSON within a URL is three

_HEX = "[0-9a-fA-F]"
_LETTERS = {"a": "\a", "b": "\b", "e": "\x1b", "E": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


def _one_character(mark: str, leads: tuple[str, str, str], follower: str, any_byte: str) -> str:
    """The escaped bytes of one UTF-8 character, or else one byte. `leads` start those of two, three and four bytes."""
    longer = (f"{lead}(?:{mark}{follower}){{{more}}}" for more, lead in enumerate(leads, 1))
    return f"{mark}(?:{'|'.join(longer)}|{any_byte})"


def _in_hex(mark: str) -> str:
    return _one_character(mark, (f"[cdCD]{_HEX}", f"[eE]{_HEX}", "[fF][0-4]"), f"[89abAB]{_HEX}", _HEX * 2)


_WAYS = (
    CONTROL_CODE,
    "[\r\u00ad\u200b\u2060\ufeff]",  # these cannot be seen either
    _in_hex("%"),
    _in_hex(r"\\x"),
    _one_character(r"\\", ("3[0-3][0-7]", "3[45][0-7]", "36[0-4]"), "2[0-7][0-7]", "[0-3][0-7][0-7]"),
    rf"\\u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}|\\u{_HEX}{{4}}|\\u\{{{_HEX}{{1,6}}\}}|\\U{_HEX}{{8}}",
    rf"\\[ -/:-@\[-`{{-~{''.join(_LETTERS)}]",
    rf"&(?:#[0-9]{{1,8}}|#[xX]{_HEX}{{1,8}}|[A-Za-z][A-Za-z0-9]{{1,31}});",
)
# With this look-ahead, ordinary characters are passed over several times as fast.
_START = "(?=[%&\\\\\x00-\x08\r-\x1f\x7f-\x9f\u00ad\u200b-\u2069\ufeff])"


@lru_cache(maxsize=1)
def _escape() -> re.Pattern[str]:
    return re.compile(f"{_START}(?:{'|'.join(_WAYS)})")


@lru_cache(maxsize=4096)
def _meaning(escape: str) -> str:
    if escape[0] == "&":
        import html

        return html.unescape(escape)
    if escape[0] not in "%\\":
        return ""
    if len(escape) == 2:
        return _LETTERS.get(escape[1], escape[1])
    numbers = [int(digits, 8 if re.match(r"\\\d", escape) else 16) for digits in re.findall(f"{_HEX}+", escape)]
    if escape[1] not in "uU":
        with suppress(UnicodeDecodeError):
            return bytes(numbers).decode()
    elif len(numbers) == 2:  # a surrogate pair
        return "".join(map(chr, numbers)).encode("utf-16", "surrogatepass").decode("utf-16")
    return "".join(map(chr, numbers)) if max(numbers) <= 0x10FFFF else escape


def layers_of(text: str) -> list[str]:
    """The text, then the text without control codes and one layer of escapes, and so on while any are left."""
    layers = [text]
    while len(layers) <= LAYERS and (inner := _escape().sub(lambda found: _meaning(found[0]), text)) != text:
        layers.append(text := inner)
    return layers


def spans_in(outer: str, spans: Iterable[Span]) -> list[Span]:
    """Where these spans of the next layer stand in `outer`. No escape is cut in two."""
    inner_starts, escapes, shrunk = [0], [(0, 0, 0)], 0
    for found in _escape().finditer(outer):
        size = len(_meaning(found[0]))
        inner_starts.append(found.start() - shrunk)
        escapes.append((size, *found.span()))
        shrunk += len(found[0]) - size

    def source_of(at: int) -> Span:
        index = bisect_right(inner_starts, at) - 1
        size, start, end = escapes[index]
        past = at - inner_starts[index] - size
        return (start, end) if past < 0 else (end + past, end + past + 1)

    return [(source_of(start)[0], source_of(end - 1)[1]) for start, end in spans]
