"""The regexes of a JSON Schema, which are Python's, or else JavaScript's (ECMA-262)."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache

from regress import Regex, RegressError

from test_agent.core.library_warnings import without_warnings

# Python and pydantic write these, and JavaScript has another way to.
_RESPELT = {"(?P<": "(?<", r"\A": "^", r"\z": "$", r"\Z": "$"}
_TO_RESPELL = r"(\\[pP](?:\{[^{}]*\}|\w)|\\[dDsSwW])(-?)|\\.|\(\?P<"


@cache
def searcher(pattern: str) -> Callable[[str], object]:
    """A function that is truthy for a text that holds a match. Raises `re.error` for a bad pattern."""
    with suppress(re.error, RecursionError, OverflowError), without_warnings():
        return re.compile(pattern).search
    # pydantic mixes the two, as in `(?i)\p{L}`.
    flags = found[1] if (found := re.match(r"\(\?([ims]+)\)", pattern)) else ""
    respelt = re.sub(_TO_RESPELL, _respell, pattern.removeprefix(f"(?{flags})"))
    try:
        return _ecma(_without_needless_escapes(respelt), f"u{flags}")
    except re.error as error:
        fault = error
    # Without the `u` flag JavaScript allows more, such as a lone `}`, but takes `\p` for the letter p.
    if not set(re.findall(r"\\([A-Za-z])|\\.", pattern)) <= {"", *"bBcdDfknrsStuvwWx"}:
        raise fault
    return _ecma(pattern, "")


def for_python(pattern: str, texts: Collection[str]) -> str:
    """A pattern with which Python's `re` matches the same of these texts. If need be, it lists them."""
    matching = [*filter(searcher(pattern), texts)]
    with suppress(re.error), without_warnings():
        if matching == [*filter(re.compile(pattern).search, texts)]:
            return pattern
    listed = "|".join(map(re.escape, matching)) if matching else "(?!)"
    return rf"(?#{hash(pattern)})\A(?:{listed})\Z"  # the comment keeps two patterns apart that match the same


def _respell(part: re.Match[str]) -> str:
    r"""JavaScript's way to write `\pL`, `\p{Han}`, the hyphen of `[\s-.]`, and what `_RESPELT` lists."""
    group, hyphen = part.groups()
    if not group:
        return _RESPELT.get(part[0], part[0])
    if name := group[2:].strip("{}"):
        try:
            _ecma(rf"\p{{{name}}}", "u")
        except re.error:
            name = f"Script={name}"
        group = f"{group[:2]}{{{name}}}"
    return rf"{group}\-" if hyphen else group


def _without_needless_escapes(pattern: str) -> str:
    """The `u` flag forbids an escape such as `\\-` or `\\@`, which every other dialect allows."""
    return re.sub(r"\\([ -/:-@\[-`{-~])", lambda found: rf"\x{ord(found[1]):02x}", pattern)


def _ecma(pattern: str, flags: str) -> Callable[[str], object]:
    try:
        regex = Regex(_whole_characters(pattern), flags)
    except RegressError as error:
        raise re.error(str(error)) from None
    return lambda text: regex.find(_whole_characters(text))


def _whole_characters(text: str) -> str:
    """JSON may hold half of a surrogate pair, which regress cannot take."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)
