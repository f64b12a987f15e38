"""Ending what a killed run has left. The watchdog runs it as a script: `sweep.py VARIABLE MARK PID...`."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress

import psutil

_GRACE = 2.0  # seconds between TERM and KILL


def sweep(variable: str, mark: str, pids: Collection[int]) -> None:
    """End these processes, the sessions that they lead, those with the mark, and the descendants of all."""
    found = _left(variable, mark, pids, ())
    for process in found:
        with suppress(psutil.Error):
            process.terminate()
    psutil.wait_procs(found, timeout=_GRACE)
    for _ in range(10):  # one may fork while it is being killed
        if not (found := _left(variable, mark, pids, found)):
            break
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(found, timeout=0.2)


def _left(variable: str, mark: str, pids: Collection[int], known: Collection[psutil.Process]) -> set[psutil.Process]:
    found = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process in found or process.status() == psutil.STATUS_ZOMBIE:
                continue
            is_listed = process in known or process.pid in pids or os.getsid(process.pid) in pids
            if is_listed or mark in process.environ().get(variable, "").split():
                found |= {process, *process.children(recursive=True)}
    return found


if __name__ == "__main__":
    sweep(sys.argv[1], sys.argv[2], set(map(int, sys.argv[3:])))
