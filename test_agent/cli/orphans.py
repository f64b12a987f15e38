"""Ending the processes that left their group, as a daemon does. This acts on the whole program."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from test_agent.core.watchdog import Watchdog

_PR_SET_CHILD_SUBREAPER = 36


class Descendants(NamedTuple):
    """Ours, without the watchdog."""

    inherited: frozenset[int]
    watchdog: Watchdog

    def kill(self) -> None:
        _kill(_descendants(sparing=self.inherited | self.watchdog.pids))

    def show_to_watchdog(self) -> None:
        """Only Linux lists a process's children, and only there do we adopt any."""
        with suppress(OSError), open(f"/proc/self/task/{os.getpid()}/children") as file:
            self.watchdog.set_children(set(map(int, file.read().split())) - self.inherited - self.watchdog.pids)


@contextmanager
def no_orphans() -> Iterator[Descendants]:
    """Adopt what our children leave behind, where Linux lets us, and kill it at the end, or if we are killed."""
    if sys.platform == "linux":
        with suppress(ImportError):  # a Python built without libffi
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
    # A shell that ends in `exec test-agent` hands us its background jobs, and those are not ours to end.
    inherited = _descendants()
    try:
        with Watchdog().watching() as watchdog:
            yield Descendants(inherited, watchdog)
    finally:
        for _ in range(10):  # one may fork while it is being killed
            if not (strays := _descendants(sparing=inherited)):
                break
            _kill(strays)


def reap(seen: frozenset[int], sparing: Collection[int]) -> frozenset[int]:
    """Release the adopted that had exited at the last call too, and give those that have exited now.

    Until then `kill -0` finds them, and a script that waits for its daemon to go would wait for ever.
    """
    try:
        if sys.platform != "linux" or not os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return frozenset()
    except ChildProcessError:
        return frozenset()
    import psutil

    zombies = set()
    for child in psutil.Process().children():
        with suppress(psutil.Error, ChildProcessError, ProcessLookupError):
            # One in our own session may be a plugin's child, whose `wait` would then give the exit code 0.
            is_adopted = child.pid not in sparing and os.getsid(child.pid) != os.getsid(0)
            if is_adopted and child.status() == psutil.STATUS_ZOMBIE:
                zombies.add(child.pid)
                if child.pid in seen:
                    os.waitpid(child.pid, os.WNOHANG)
    return frozenset(zombies)


def _descendants(sparing: frozenset[int] = frozenset()) -> frozenset[int]:
    try:
        os.waitpid(-1, os.WNOHANG)  # fails at once if there is no child, which spares the import
    except ChildProcessError:
        return frozenset()
    import psutil

    found = set()
    for child in psutil.Process().children():
        if child.pid not in sparing:
            with suppress(psutil.Error):
                found |= {child.pid, *(process.pid for process in child.children(recursive=True))}
    return frozenset(found)


def _kill(pids: frozenset[int]) -> None:
    import psutil

    killed = []
    for pid in pids:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            process.kill()
            killed.append(process)
    psutil.wait_procs(killed, timeout=0.5)
