"""Telling what a plugin prints from our own output, which programs read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

PLUGIN_THREAD = "test-agent plugin"  # the name of each call's
Show = Callable[[str, str], None]  # takes a plugin's name, and what it printed


class _Printed:
    """By one call. It is shown when the call ends, so that a secret that is printed in pieces is still found."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.show: Show | None = None


_PRINTED: ContextVar[_Printed | None] = ContextVar("printed", default=None)


@contextmanager
def printing_as(plugin: str) -> Iterator[None]:
    """Around a plugin's code. It changes nothing unless the program has put a `DivertingStream` in place."""
    token = _PRINTED.set(printed := _Printed())
    try:
        yield
    finally:
        _PRINTED.reset(token)
        if printed.show:
            printed.show(plugin, "".join(printed.pieces))


class DivertingStream:
    """In place of `sys.stdout` or `sys.stderr`. What a plugin writes goes to `show`, and the rest to `stream`."""

    def __init__(self, stream: TextIO, show: Show) -> None:
        self._stream, self._show = stream, show

    def write(self, text: str) -> int:
        printed = _PRINTED.get()
        if printed is None or not isinstance(text, str):  # click writes bytes, to learn whether a stream takes them
            return self._stream.write(text)
        printed.pieces.append(text)
        printed.show = self._show
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
