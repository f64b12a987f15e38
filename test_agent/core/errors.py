"""Expected errors: they are shown as messages, never as tracebacks."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_MOST_SUGGESTIONS = 5


class Problem(NamedTuple):
    """Something wrong, and where."""

    what: str
    path: Path | None = None
    line: int = 1

    def shown(self, root: Path | None = None) -> str:
        if self.path is None:
            return self.what
        path = self.path.relative_to(root) if root and self.path.is_relative_to(root) else self.path
        return f"{path}:{self.line}: {self.what}"


class SetupError(Exception):
    """The run cannot be made or judged. `quoted` is what another program said about it."""

    def __init__(self, what: str, path: Path | None = None, line: int = 1, *, quoted: str = "") -> None:
        self.problems = [Problem(what, path, line)]
        self.quoted = quoted
        super().__init__(self.problems[0].shown())

    @property
    def path(self) -> Path | None:
        """The file of the first problem, if it is about one."""
        return self.problems[0].path

    @property
    def line(self) -> int | None:
        return self.problems[0].line if self.path else None


class UsageError(SetupError):
    """The options make no sense, so nothing has been selected."""


class Interrupted(BaseException):
    """A signal asked us to stop."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.exit_code = 128 + number


class Diagnostics:
    """Errors and warnings, gathered so that all can be listed at once."""

    def __init__(self) -> None:
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self._suggestions = 0

    def error(self, what: str, path: Path | None = None, line: int = 1) -> None:
        self.errors.append(Problem(what, path, line))

    def warn(self, what: str, path: Path | None = None, line: int = 1) -> None:
        self.warnings.append(Problem(what, path, line))

    def suggestion(self, word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
        """`nearest`, for the first few errors. Each search goes over all that is known, and both can be thousands."""
        self._suggestions += 1
        return nearest(word, known, cutoff) if self._suggestions <= _MOST_SUGGESTIONS else None

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Note a `SetupError` and carry on after the block."""
        try:
            yield
        except SetupError as error:
            self.errors += error.problems

    def raise_errors(self) -> None:
        if self.errors:
            error = SetupError(*self.errors[0])
            error.problems = sorted(set(self.errors), key=lambda p: (str(p.path or ""), p.line, p.what))
            raise error


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that was probably meant."""
    import difflib

    return next(iter(difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)), None)


def unknown(what: str, word: str, known: Iterable[str]) -> str:
    """The message for a word that is not one of `known`."""
    choices = sorted(known)
    if meant := nearest(word, choices):
        return f"unknown {what} {word!r}; did you mean {meant!r}?"
    return f"unknown {what} {word!r}" + (f"; known: {', '.join(choices)}" if 0 < len(choices) <= 16 else "")
