"""Holding each distinct part of an attempt's requests once, since an agent resends its whole history on every turn."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple, TypeVar

from test_agent.core import limits

T = TypeVar("T")

_MARK = re.compile(r"[^ \t\n\r]")
_LOOK_AHEAD = 16
_DECODER = json.JSONDecoder()
_BYTES_OF_A_VALUE = 100  # about what Python needs beside its content


class TooDeep(ValueError):
    """The JSON is nested past the limit."""


class _Part(NamedTuple):
    """A field of a request, or one item of a field that is a list."""

    text: str  # as it was sent
    value: Any


class Pool:
    """Equal values from one pool are the same object, so they must never be changed in place."""

    def __init__(self) -> None:
        self.size = 0  # in bytes, roughly
        self.joined: Callable[[tuple[str, ...]], str] = cache("".join)
        self._values: dict[object, Any] = {}
        self._results: dict[tuple[Callable[[Any], Any], int], tuple[Any, Any]] = {}
        self._latest: dict[str, list[_Part]] = {}

    def parse(self, chunks: Iterable[bytes], path: str) -> dict[str, Any]:
        """A request's JSON object. What repeats the last request to that path is not even read again.

        Raises `ValueError`.
        """
        parser = _Parser(codecs.iterdecode(chunks, "utf-8-sig", "surrogatepass"), self._latest.pop(path, []), self)
        try:
            body = parser.body()
        except RecursionError:
            raise TooDeep from None
        self._latest[path] = parser.parts
        return body

    def intern(self, value: Any, depth: int = 0) -> Any:
        """`depth` is how many objects and lists lie around it."""
        key: object
        if isinstance(value, dict | list) and depth >= limits.NESTING:
            raise TooDeep
        if isinstance(value, dict):
            value = {self.intern(name): self.intern(item, depth + 1) for name, item in value.items()}
            key = (dict, *value, *map(id, value.values()))
        elif isinstance(value, list):
            value = [self.intern(item, depth + 1) for item in value]
            key = (list, *map(id, value))
        else:
            key = value if isinstance(value, str) else (type(value), repr(value))
        if key not in self._values:
            self._values[key] = value
            self.size += _BYTES_OF_A_VALUE + (len(value) if isinstance(value, str) else 0)
        return self._values[key]

    def once(self, function: Callable[[Any], T], value: Any) -> T:
        """The result of a pure function, which is worked out once for each object."""
        key = function, id(value)
        if key not in self._results:
            self._results[key] = function(value), value  # holding the value keeps its id from being used again
        result: T = self._results[key][0]
        return result


class _Parser:
    """Steps over the two outer levels of a request, and leaves each part that is new to `json`.

    It never joins the whole request. Buffers that are a little larger on every turn leave holes in the heap that no
    later one fits, and those came to ten times the content.
    """

    def __init__(self, pieces: Iterator[str], earlier: list[_Part], pool: Pool) -> None:
        self.parts: list[_Part] = []
        self._pieces, self._text, self._at, self._pool = pieces, "", 0, pool
        self._earlier, self._expected = earlier, 0
        self._positions = {id(part.value): index for index, part in reversed(list(enumerate(earlier)))}

    def body(self) -> dict[str, Any]:
        self._require("{")
        body = dict(self._items(self._field, "}"))
        if self._next_mark():
            raise ValueError("extra data after the object")
        return body

    def _field(self) -> tuple[str, Any]:
        if self._next_mark() != '"':
            raise ValueError("a name in double quotes is missing")
        name = self._decode().value
        self._require(":")
        return name, self._items(lambda: self._part(2), "]") if self._take("[") else self._part(1)

    def _items(self, read: Callable[[], T], end: str) -> list[T]:
        items: list[T] = []
        while not self._take(end):
            if items:
                self._require(",")
            items.append(read())
        return items

    def _part(self, depth: int) -> Any:
        # A number may go on, so only a value with a closing mark is known by its start.
        is_closed = self._next_mark() in ('"', "{", "[")
        part = self._earlier[self._expected] if self._expected < len(self._earlier) else None
        if is_closed and part and self._load(len(part.text)) and self._text.startswith(part.text, self._at):
            self._at += len(part.text)
        else:
            text, value = self._decode()
            part = _Part(text, self._pool.intern(value, depth))
            self._expected = self._positions.get(id(part.value), self._expected)
        self._expected += 1
        self.parts.append(part)
        return part.value

    def _decode(self) -> _Part:
        wanted = _LOOK_AHEAD
        while True:
            has_more = self._load(wanted)
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if not has_more:
                    raise ValueError(error.msg) from None
            else:
                if not has_more or end + len("e+") < len(self._text):  # a number may go on
                    text, self._at = self._text[self._at : end], end
                    return _Part(text, value)
            wanted = 4 * (len(self._text) - self._at)

    def _load(self, size: int) -> bool:
        """Have that many characters at hand, if the request has them."""
        lacking = size - (len(self._text) - self._at)
        if lacking > 0:
            loaded = [self._text[self._at :]]
            while lacking > 0 and (piece := next(self._pieces, None)) is not None:
                loaded.append(piece)
                lacking -= len(piece)
            if len(loaded) > 1:
                self._text, self._at = "".join(loaded), 0
        return lacking <= 0

    def _next_mark(self) -> str:
        """The first character after any white space, or nothing at the end."""
        while self._load(1):
            if found := _MARK.search(self._text, self._at):
                self._at = found.start()
                return found[0]
            self._at = len(self._text)
        return ""

    def _take(self, mark: str) -> bool:
        if self._next_mark() != mark:
            return False
        self._at += 1
        return True

    def _require(self, mark: str) -> None:
        if not self._take(mark):
            raise ValueError(f"a {mark!r} is missing")
