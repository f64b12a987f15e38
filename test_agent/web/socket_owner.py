"""Finding out which of our children stands behind a connection."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from test_agent.web import sockets


def session_behind(host: str, port: int, server_port: int, likely: Iterable[int]) -> int | None:
    """For a client of one of our servers: the session of our child that holds its socket, or whose descendant does.

    Each child that we start leads a session, so that is its pid. The `likely` ones are asked first, which is quick.
    """
    try:
        client = sockets.client_socket(host, port, server_port)
    except OSError:
        return _session_of(partial(_holds_port, port), likely)
    return _session_of(partial(_holds_inode, client.inode), likely) if client and client.inode else None


def _session_of(holds: Callable[[int], bool], likely: Iterable[int]) -> int | None:
    with suppress(ProcessLookupError):
        if found := next(filter(holds, likely), None):
            return os.getsid(found)
    import psutil

    with suppress(psutil.Error, OSError):
        for each in psutil.Process().children(recursive=True):
            if holds(each.pid):
                child = next((up for up in (each, *each.parents()) if up.ppid() == os.getpid()), None)
                return os.getsid(child.pid) if child else None
    return os.getsid(0) if holds(os.getpid()) else None


def _holds_inode(inode: int, pid: int) -> bool:
    with suppress(OSError):
        for name in os.listdir(folder := f"/proc/{pid}/fd"):
            with suppress(OSError):
                if os.readlink(f"{folder}/{name}") == f"socket:[{inode}]":
                    return True
    return False


def _holds_port(port: int, pid: int) -> bool:
    import psutil

    with suppress(psutil.Error):
        return any(each.laddr and each.laddr[1] == port for each in psutil.Process(pid).net_connections("tcp"))
    return False
