"""Reading the values in a user's file into typed ones. A reader raises `ValueError` with what it wanted."""

import re
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from test_agent.core.errors import Diagnostics, nearest, unknown
from test_agent.core.keys import Key, KeyPath, Reader, Table

TEXT = Key("string", "")  # an item of a list, which the reader of the list reads
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Bare(str):
    """A YAML scalar that stood without quotes. It is text until a reader wants something else."""


class Document(NamedTuple):
    """A parsed file, able to say on which line a key stands."""

    path: Path
    line_of: Callable[[KeyPath], int]
    diagnostics: Diagnostics

    def error(self, what: str, keys: KeyPath) -> None:
        self.diagnostics.error(what, self.path, self.line_of(keys))

    def table(self, raw: Any, keys: KeyPath, declared: Mapping[str, Key]) -> Table:
        """The entries of `raw` that could be read. The others are noted as errors."""
        if not isinstance(raw, dict):
            self.error(f"expected keys with values here, not {raw!r:.60}", keys)
            return Table(declared, {})
        values = {}
        for key, value in raw.items():
            if key not in declared:
                self.error(unknown("key", key, declared), (*keys, key))
                continue
            try:
                values[key] = declared[key].read(value)
            except ValueError as error:
                self.error(f"{key} {error}", (*keys, key))
        return Table(declared, values)

    def by_name(self, raw: Any, keys: KeyPath, item: Key) -> Table:
        """Like `table`, where the user chooses the names and each value is an `item`."""
        return self.table(raw, keys, dict.fromkeys(raw if isinstance(raw, dict) else (), item))


def anything(value: Any) -> Any:
    return value


def text(value: Any) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError("must be text in quotes, and not empty")
    return value


def name(value: Any) -> str:
    """A name that is safe in an id and as a file's name."""
    if not re.fullmatch(r"\w[\w.-]{0,79}", text(value)):
        raise ValueError("must be up to 80 letters, digits, `_`, `.` or `-`")
    return str(value)


def texts(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) and "\0" not in item for item in value):
        raise ValueError('must be a list of texts, such as ["a", "b"]')
    return tuple(value)


def command(value: Any) -> tuple[str, ...]:
    if not value or isinstance(value, str) or not texts(value)[0]:
        raise ValueError('must be a list of a program and its arguments, such as ["./app", "--port", "3000"]')
    return texts(value)


def variables(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        raise ValueError('must be a table, such as { NAME = "value" }')
    for name, item in value.items():
        if not re.fullmatch("[^=\0]+", name) or type(item) not in (str, int) or "\0" in str(item):
            raise ValueError(f"must give {name!r} a text in quotes, under a name without '='")
    return {name: str(item) for name, item in value.items()}


def _unquote(value: Any) -> str:
    """What to add to the message about a number that was written as text."""
    return ", without quotes" if isinstance(value, str) and re.fullmatch(r"[0-9]+(\.[0-9]+)?", value) else ""


def whole(low: int, high: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        if type(value) is not int or not low <= value <= high:
            raise ValueError(f"must be a whole number from {low} to {high}{_unquote(value)}")
        return value

    return read


def seconds(value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value < 1e9:
        raise ValueError(f"must be a number of seconds above 0{_unquote(value)}")
    return float(value)


class SpeltNumber:
    """A reader that takes its number as text too. It is a class so that the editors' schemas can tell."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def __call__(self, value: Any) -> Any:
        found = isinstance(value, str) and re.fullmatch(r"-?[0-9][0-9_]{0,17}(?<!_)(\.[0-9]+)?|\.[0-9]+", value.strip())
        return self._reader((float if "." in found[0] else int)(found[0].replace("_", "")) if found else value)


def spelt(reader: Reader) -> Reader:
    """The reader of a number, for a format in which that arrives as text."""
    return SpeltNumber(reader)


def boolean(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in BOOLEANS:
        raise ValueError("must be true or false")
    return BOOLEANS[word]


def words(value: Any) -> str:
    """Text in YAML, where it may be empty, and where quotes are often what is missing."""
    if value is None:
        raise ValueError('has no value. A # starts a comment, unless it is in quotes; write "" for empty text')
    if not isinstance(value, str):
        raise ValueError("must be text; put it in quotes")
    return str(value)


def one_or_more(value: Any) -> tuple[str, ...]:
    return tuple(map(words, value if isinstance(value, list) else [] if value is None else [value]))


def or_zero(reader: Callable[[Any], float]) -> Callable[[Any], float]:
    return lambda value: 0.0 if value == 0 and value is not False else reader(value)


def dollars(value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value < 1e9:
        raise ValueError("must be a number of dollars above 0, with no quotes or sign, such as 2.50")
    return float(value)


def tokens(value: Any) -> int:
    """A count such as 3000000, 3_000_000, 3,000,000, 500k or 1.5M."""
    spelling = r"(\d{1,15}|\d{1,3}(?:[_,]\d{3}){1,4})(\.\d+(?= ?[km]))? ?([km]?)"
    if found := re.fullmatch(spelling, str(value).strip().lower(), re.ASCII):
        number = Decimal(re.sub("[_,]", "", found[1]) + (found[2] or "")) * {"": 1, "k": 10**3, "m": 10**6}[found[3]]
        if number > 0 and number == int(number):
            return int(number)
    raise ValueError(f"must be a number of tokens above 0, such as 3_000_000, 500k or 3M, not {value!r}")


def one_of(what: str, known: Collection[str]) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if not isinstance(value, str) or value not in known:
            raise ValueError(f"names an {unknown(what, str(value), known)}")
        return value

    return read


def choice(what: str, known: Collection[str], help: str, default: str | None = None) -> Key:
    """A key that takes one of the `known` words. `what` names them in the error."""
    return Key("string", help, one_of(what, known), default, choices=known)


def choices(what: str, known: Collection[str], help: str) -> Key:
    """A key that takes a list of the `known` words."""

    def read(value: Any) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(one_of(what, known), texts(value))))

    return Key("array", help, read, (), items=choice(what, known, ""))


def text_list(help: str, reader: Reader = texts) -> Key:
    """A key that takes a list of texts, and is empty by default."""
    return Key("array", help, reader, (), items=TEXT)


def url(value: Any) -> str:
    try:
        parts = urlsplit(text(value))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return str(value)
    except ValueError:
        pass
    raise ValueError("must be a URL that starts with http:// or https://")


def time_zone(value: Any) -> str:
    """A browser takes a name that it does not know for UTC, in silence."""
    if text(value) == "UTC":
        return "UTC"
    from zoneinfo import available_timezones

    known = available_timezones() - {"localtime", "Factory"}
    if value not in known:
        # People write the city alone, or in lower case.
        typed = value.lower().replace(" ", "_")
        meant = sorted(zone for zone in known if typed in (zone.lower(), zone.lower().rpartition("/")[2]))
        zone = min(meant, key=len) if meant else nearest(value, sorted(known), 0.8)
        advice = f"did you mean {zone!r}?" if zone else 'use a name such as "UTC" or "Europe/Oslo"'
        raise ValueError(f"names an unknown time zone {value!r}; {advice}")
    return str(value)


def regex(value: Any) -> str:
    pattern = text(value)
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"has a bad regex, {pattern!r}: {error}") from None
    return pattern


def regexes(value: Any) -> tuple[str, ...]:
    return tuple(regex(item) for item in texts(value))
