"""Every line that we print goes through here, so that none holds a secret or poses as a CI command."""

import errno
import io
import json
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TextIO, cast

import click

from test_agent.core.errors import Problem, SetupError
from test_agent.core.redaction import Secrets
from test_agent.core.text import excerpt, inert, one_line, plain, quoted

_COLOURS = {
    **dict.fromkeys(("PASS", "UPDATED", "FROZEN", "OK", "WROTE", "HELD"), "green"),
    **dict.fromkeys(("FAIL", "ERROR", "REFUSED", "PROBLEM", "SURVIVED", "BROKE", "INVENTED", "HIJACKED"), "red"),
    **dict.fromkeys(("FLAKY", "SKIP", "CHANGED", "NEW", "REJECTED", "KEPT", "ALLOWED", "NOTE", "warning"), "yellow"),
}
_SUMMARIES = ("SUMMARY", "MUTANTS", "PERTURBATIONS")  # programs read these, and they hold only our words
_ERASE_LINE = "\r\x1b[K"


class Console:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.secrets = Secrets()
        self.root: Path | None = None  # files are named from here
        self.lost: SetupError | None = None  # why the standard output, a file, lacks some of its lines
        self._dumb = environ.get("TERM") == "dumb"
        self._no_colour = bool(environ.get("NO_COLOR"))
        self._status = ""

    def _is_terminal(self, stream: TextIO | None) -> bool:
        return stream is not None and not self._dumb and stream.isatty()

    def _write(self, stream: TextIO | None, text: str) -> None:
        if stream is None:
            return
        try:
            stream.write(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding))
            stream.flush()
        except OSError as error:
            # The reader has gone, as with `| head`, or the disk is full. The run goes on to its report.
            if stream is sys.stdout and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                self.lost = SetupError(f"cannot write the standard output: {error.strerror}")
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

    def _safe(self, line: str) -> str:
        return inert(self.secrets.redact(one_line(line)))

    def say(self, label: str, text: str, evidence: Iterable[str] = (), *, err: bool = False) -> None:
        """`LABEL: text`, with the evidence indented under it."""
        stream = sys.stderr if err else sys.stdout
        head = f"{label}: " if label else ""
        if label in _COLOURS and self._is_terminal(stream) and not self._no_colour:
            head = click.style(f"{label}:", fg=_COLOURS[label], bold=True) + " "
        first = text if label in _SUMMARIES else self._safe(text)
        lines = [head + first, *(f"    {self._safe(line)}" for line in evidence)]
        status = self._status
        self.status("")
        self._write(stream, "\n".join(lines) + "\n")
        self.status(status)

    def json(self, value: object) -> None:
        """An object or an array that is not empty, with a line for each entry."""

        def spelt(item: object) -> str:
            return json.dumps(item).replace("##[", "#\\u0023[")  # which `say` would break up with a space

        if isinstance(value, dict):
            rows, ends = [f"{spelt(key)}: {spelt(item)}" for key, item in value.items()], "{}"
        else:
            rows, ends = [spelt(item) for item in cast(list[object], value)], "[]"
        for line in [ends[0], *(f"  {row}," for row in rows[:-1]), f"  {rows[-1]}", ends[1]]:
            self.say("", line)

    def ci_command(self, line: str) -> None:
        """One of our own, whose text has been escaped."""
        self.status("")
        self._write(sys.stdout, self.secrets.redact(line) + "\n")

    def note(self, text: str) -> None:
        self.say("", text, err=True)

    def warn(self, problem: Problem) -> None:
        self.say("warning", problem.shown(self.root), err=True)

    def error(self, error: SetupError, label: str = "error") -> None:
        for problem in error.problems:
            self.say("" if problem.path else label, problem.shown(self.root), self._quoted_in(error), err=True)

    def _quoted_in(self, error: SetupError) -> list[str]:
        return excerpt(quoted(self.secrets.redact(plain(error.quoted))))

    def usage_error(self, error: click.ClickException) -> None:
        text = io.StringIO()
        error.show(text)
        self._write(sys.stderr, text.getvalue())

    def status(self, text: str) -> None:
        """One line of live progress, kept below the others, on a terminal only."""
        if text != self._status and self._is_terminal(sys.stdout):
            self._status = text
            width = os.get_terminal_size(sys.stdout.fileno()).columns or 80
            # Without wrapping, wide characters can't push the line onto a second row that we would not erase.
            shown = f"\x1b[?7l{self._safe(text)[: width - 1]}\x1b[?7h" if text else ""
            self._write(sys.stdout, _ERASE_LINE + shown)
