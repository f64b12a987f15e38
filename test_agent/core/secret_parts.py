"""Which parts of a secret are secret by themselves: its lines, and the values in it if it is JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from test_agent.core.text import plain

SECRET_NAME = re.compile(r"PASSWORD|PASSWD|PASSPHRASE|SECRET|(?:TOKEN|APIKEY|(?:^|_)(?:KEY|PASS))_?\d*$", re.IGNORECASE)
PUBLIC_FIELDS = ("type", "username", "user", "header")  # masking `admin` would wreck every line

_FRAME = re.compile(r"-{4,} ?(?:BEGIN|END) .*|(?:Proc-Type|Version): .*|(?i:true|false|null|none)")
_PUBLIC_NAME = re.compile(r"(?i)(?:^|_)(?:(?:project|client)_id|email|domain|host|model|name)$")
_NAMED_VALUE = re.compile(r"""(?:export |- )?["']?([A-Za-z_][\w.-]{0,39})["']?(?:: | ?= ?)(?!=)(.+)""")


def lines_of(secret: str) -> list[str]:
    return [line for each in plain(secret).split("\n") if (line := each.strip())]


def is_common(line: str) -> bool:
    """Any key file may have it, as with the first line of a PEM."""
    return _FRAME.fullmatch(line) is not None


def fields_in(text: str, field: str = "") -> Iterator[tuple[str, str]]:
    """Each string and number in a JSON text, at any depth, with the name of its field. A number keeps its spelling."""
    waiting: list[tuple[str, object]] = []
    if text.lstrip().startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            waiting.append((field, json.loads(text, parse_int=str, parse_float=str)))
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, list):
            waiting += [(name, item) for item in value]
        elif isinstance(value, str):
            yield name, value
            yield from fields_in(value, name)


def parts_of(secret: str) -> Iterator[str]:
    """Those that innocent text is unlikely to hold."""
    if fields := list(fields_in(secret)):
        for name, value in fields:
            if _is_telling(name, value):
                yield value
                yield from _telling_lines(value)
    else:
        yield from _telling_lines(secret)


def _telling_lines(secret: str) -> Iterator[str]:
    lines = lines_of(secret)
    for line in lines if len(lines) > 1 else ():
        if is_common(line) or line.startswith("# "):
            continue
        named = _NAMED_VALUE.fullmatch(line)
        name, value = (named[1], named[2].strip("\"', ")) if named else ("", line)
        if _is_telling(name, value):
            yield value


def _is_telling(name: str, value: str) -> bool:
    if name in PUBLIC_FIELDS or is_common(value):
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name)
    if name == "key":  # as often the name of an entry
        return len(value) >= 8
    if SECRET_NAME.search(words) or re.search(r"(?i)(?:^|_)(?:pin|pwd?|otp|codes|keys|tokens)$", words):
        return True
    if not name:
        return len(value) >= (8 if _looks_random(value) else 16)
    if _PUBLIC_NAME.search(words) or "://" in value:
        return False
    # A region, a date or a version has digits too, but in short words.
    return any(_looks_random(word) and not word.isdigit() for word in re.findall(r"[A-Za-z0-9]{12,}", value))


def _looks_random(text: str) -> bool:
    return re.search(r"\d|[a-z][A-Z]|[A-Z]{2}[a-z]", text) is not None
