"""A process that outlives us, to end what we started if we are killed.

It is a shell that waits for our end of a pipe to close, so a run pays for no second Python unless it is killed.
"""

import os
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Self

from test_agent.core.errors import SetupError
from test_agent.core.lazy import Lazy

# Its command line does not name us, so that killing us by name spares it.
_SCRIPT = 'while read -r line; do pids=$line; done; exec "$PYTHON" -P "$SWEEP" "$VARIABLE" "$MARK" $pids'
_VARIABLE = "TEST_AGENT_RUN"
_sweep = Lazy("core.sweep:sweep")
_current: "ContextVar[Watchdog]" = ContextVar("watchdog")  # a program may have several runs at once


class Watchdog:
    """It does nothing until it is `watching`."""

    def __init__(self) -> None:
        self._shell: subprocess.Popen[bytes] | None = None
        self._mark = os.urandom(8).hex()
        self._sessions: set[int] = set()
        self._children: Collection[int] = ()

    @property
    def pids(self) -> frozenset[int]:
        """Its own."""
        return frozenset([self._shell.pid] if self._shell else [])

    @contextmanager
    def watching(self) -> Iterator[Self]:
        """In a session of its own, which a signal to our whole process group does not reach."""
        sweep = os.path.join(os.path.dirname(os.path.abspath(__file__)), "sweep.py")
        try:
            self._shell = shell = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT],
                bufsize=0,
                cwd="/",
                env={**os.environ, "PYTHON": sys.executable, "SWEEP": sweep, "VARIABLE": _VARIABLE, "MARK": self._mark},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            raise SetupError(f"cannot start /bin/sh: {error.strerror}") from None
        with shell:
            token = _current.set(self)
            try:
                yield self
            finally:
                _current.reset(token)
                self._shell, self._children = None, ()
                shell.kill()

    def end_the_marked(self) -> None:
        """For a program that cannot adopt its orphans. The mark tells them from its other children."""
        _sweep(_VARIABLE, self._mark, ())

    def marked(self, env: Mapping[str, str]) -> Mapping[str, str]:
        """With a variable by which a daemon can be found after it has left its session and its parent."""
        marks = [*os.environ.get(_VARIABLE, "").split(), self._mark]  # first those of the runs that started this one
        return {**env, _VARIABLE: " ".join(marks)} if self._shell else env

    def add_session(self, leader: int) -> None:
        self._sessions.add(leader)
        self._send()

    def remove_session(self, leader: int) -> None:
        """Once it has ended, since the system may give its id to another."""
        self._sessions.discard(leader)
        self._send()

    def set_children(self, pids: Collection[int]) -> None:
        """They include Playwright, and adopted daemons that have dropped their variables."""
        if pids != self._children:
            self._children = pids
            self._send()

    def _send(self) -> None:
        if self._shell and self._shell.stdin:
            with suppress(BrokenPipeError):  # somebody has killed it
                self._shell.stdin.write(f"{' '.join(map(str, {*self._sessions, *self._children}))}\n".encode())


def current_watchdog() -> Watchdog:
    return _current.get(None) or Watchdog()
