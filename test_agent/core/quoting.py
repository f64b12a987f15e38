"""Writing a value into a text of some language, so that it stays one value. Each HOLE in the text takes one."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from urllib.parse import quote

from test_agent.core import shell_text
from test_agent.core.shell_text import HOLE

_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?"


def _plain(holed: str, values: Sequence[str]) -> str:
    waiting = iter(values)
    return re.sub(HOLE, lambda _: next(waiting), holed)


def _by_place(places: str, spell: Callable[[str, str], str]) -> Callable[[str, Sequence[str]], str]:
    """`places` matches the strings and comments of a language. `spell` gets a value, and the mark that opened one."""

    def fill(holed: str, values: Sequence[str]) -> str:
        marks = [
            found[0][0] for found in re.finditer(f"(?s){places}|{HOLE}", holed) for _ in range(found[0].count(HOLE))
        ]
        return _plain(holed, [spell(value, mark.strip(HOLE)) for value, mark in zip(values, marks, strict=True)])

    return fill


def _string(quote: str) -> str:
    return rf"{quote}(?:[^{quote}\\]|\\.)*{quote}"


def _in_json(value: str, mark: str) -> str:
    if mark:
        return json.dumps(value, ensure_ascii=False)[1:-1]
    with suppress(ValueError, RecursionError):
        if not isinstance(json.loads(value, parse_constant=str), str):
            return value
    return json.dumps(value, ensure_ascii=False)


def _in_js(value: str, mark: str) -> str:
    # Safe between any quotes, and so also where a regex literal has misled us about the place.
    marks = re.compile(r"['`$/*\u2028\u2029]")
    return marks.sub(lambda found: f"\\u{ord(found[0]):04x}", _in_json(value, mark))


def _in_sql(value: str, mark: str) -> str:
    if mark in ("'", '"'):
        return value.replace(mark, mark * 2)
    if mark:  # a comment
        return ""
    # The space keeps a minus from starting a comment with the one before it.
    return f" {value}" if re.fullmatch(_NUMBER, value) else "'" + value.replace("'", "''") + "'"


def _in_selector(value: str, mark: str) -> str:
    return re.sub(r"""[\\"']""", r"\\\g<0>", value) if mark else value


def _url(holed: str, values: Sequence[str]) -> str:
    """Before the query a value may be a host or a path. After an `=` in it, it is one value."""
    before = holed.split(HOLE)
    in_query = [re.search(r"\?(?:.*&)?[^&]*=[^&]*$", "x".join(before[: at + 1])) for at in range(len(values))]
    return _plain(
        holed, [quote(v, safe="", errors="replace") if q else v for v, q in zip(values, in_query, strict=True)]
    )


def looks_like_json(body: str) -> bool:
    return body.lstrip()[:1] in ("{", "[")


def looks_like_a_form(body: str) -> bool:
    return re.fullmatch(r"[\w.%\[\]-]+=.*\n?", body) is not None


def _body(holed: str, values: Sequence[str]) -> str:
    if looks_like_a_form(holed):
        return _plain(holed, [quote(value, safe="", errors="replace") for value in values])
    return LANGUAGES["json" if looks_like_json(holed) else "text"](holed, values)


_QUOTED = "|".join(map(_string, "\"'"))


LANGUAGES: dict[str, Callable[[str, Sequence[str]], str]] = {
    "text": _plain,
    "shell": shell_text.with_variables,
    "url": _url,
    "body": _body,
    "json": _by_place(_string('"'), _in_json),
    "jq": _by_place(_string('"') + r"|#[^\n]*", _in_json),
    "js": _by_place(rf"{_QUOTED}|{_string('`')}|//[^\n]*|/\*.*?\*/", _in_js),
    "sql": _by_place(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/""", _in_sql),
    "selector": _by_place(_QUOTED, _in_selector),
    "regex": lambda holed, values: _plain(holed, [re.escape(value) for value in values]),
}
