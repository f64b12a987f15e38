"""Putting values in place of `{{KEY}}` and `{KEY}`, so that each stays text in the language around it."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from test_agent.core import shell_text
from test_agent.core.credentials import Keyring
from test_agent.core.errors import unknown

NAME = r"[^\W\d][\w-]*"
_PLACEHOLDER = rf"\{{\{{(CREDENTIAL:[^{{}}:]+(?::[^{{}}:]+)?|{NAME})\}}\}}|(?<!\{{)\{{({NAME})\}}"
_HOLE = shell_text.HOLE
_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?"


def credentials_in(text: str) -> list[str]:
    return re.findall(r"\{\{CREDENTIAL:([^{}:]+)", text)


class Values(NamedTuple):
    """Without a keyring, the file is only being checked, and a saved value is None."""

    parameters: Mapping[str, str]
    saved: Mapping[str, str | None]
    keyring: Keyring | None = None

    def _value(self, name: str) -> str | None:
        if name.startswith("CREDENTIAL:"):
            _, credential, *field = name.split(":")
            return self.keyring.get(credential).field(field[0] if field else None) if self.keyring else None
        if name in self.saved:
            return self.saved[name]
        if name not in self.parameters:
            raise ValueError(f"holds an {unknown('placeholder', name, [*self.parameters, *self.saved])}")
        # A parameter may stand for a credential, or hold the one name that is always there.
        value = self.parameters[name]
        if found := re.fullmatch(r"\{\{(CREDENTIAL:[^{}:]+(?::[^{}:]+)?)\}\}", value):
            return self._value(found[1])
        return value.replace("{{CONTAINER_IP}}", self.parameters.get("CONTAINER_IP", ""))

    def fill(self, text: str, language: str = "text", *, unknown_as: str | None = None) -> str | None:
        """None while a value is not known. Raises `ValueError`, and `SetupError` for a missing credential."""
        found: list[str | None] = []

        def hole(match: re.Match[str]) -> str:
            is_variable = language in ("shell", "js") and text.endswith("$", 0, match.start())
            if match[2] and (is_variable or match[2] not in self.parameters):
                return match[0]
            found.append(self._value(match[1] or match[2]))
            return _HOLE

        if _HOLE in text:
            raise ValueError("holds a NUL")
        holed = re.sub(_PLACEHOLDER, hole, text)
        known = [unknown_as if value is None else value for value in found]
        if None in known:
            return None
        if not known or (holed.strip() == _HOLE and language != "text"):
            return known[0] if known else text  # a placeholder that is the whole is meant as written
        return _LANGUAGES[language](holed, [str(value) for value in known])


def _plain(holed: str, values: Sequence[str]) -> str:
    waiting = iter(values)
    return re.sub(_HOLE, lambda _: next(waiting), holed)


def _by_place(places: str, spell: Callable[[str, str], str]) -> Callable[[str, Sequence[str]], str]:
    """`places` matches the strings and comments of a language. `spell` gets a value, and the mark that opened one."""

    def fill(holed: str, values: Sequence[str]) -> str:
        marks = [
            found[0][0] for found in re.finditer(f"(?s){places}|{_HOLE}", holed) for _ in range(found[0].count(_HOLE))
        ]
        return _plain(holed, [spell(value, mark.strip(_HOLE)) for value, mark in zip(values, marks, strict=True)])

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
    before = holed.split(_HOLE)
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
    return _LANGUAGES["json" if looks_like_json(holed) else "text"](holed, values)


_QUOTED = "|".join(map(_string, "\"'"))
_LANGUAGES: dict[str, Callable[[str, Sequence[str]], str]] = {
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
