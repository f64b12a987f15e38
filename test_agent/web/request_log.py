"""Which attempt asked for a page that isn't there."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from aiohttp import web

_MOST = 20


class Miss(NamedTuple):
    url: str
    status: int
    is_page: bool  # and not a stylesheet, image or fetch
    note: str = ""  # why our proxy gave that status. Such a miss is listed with a pass too.
    details: tuple[str, ...] = ()  # lines to show below it

    def shown(self) -> str:
        return f"{self.status}: {self.url}" + (f" ({self.note})" if self.note else "")


def lines_of(misses: Iterable[Miss]) -> list[str]:
    """Each miss once, with its details."""
    details = {miss.shown(): miss.details for miss in misses}
    return [line for shown, below in details.items() for line in (shown, *below)]


class RequestLog:
    """The processes of one attempt, and what they missed."""

    def __init__(self) -> None:
        self.pids: set[int] = set()
        self.misses: list[Miss] = []

    @contextmanager
    def in_this_process(self) -> Iterator[None]:
        """For an attempt that asks from this process, or through the run's browser, so that its misses go to no other.

        That cannot be told from what our other children ask, so it keeps only what its own proxy noted.
        """
        self.pids.add(os.getpid())
        try:
            yield
        finally:
            self.misses[:] = [miss for miss in self.misses if miss.note]

    @property
    def doubts(self) -> tuple[str, ...]:
        """Why a result may be unfit to become a golden."""
        return tuple(f"the page {miss.url} was a {miss.status}" for miss in self.misses if miss.is_page)

    def would_keep(self, miss: Miss) -> bool:
        known = [each for each in self.misses if each.is_page == miss.is_page]
        return len(known) < _MOST and not any(each[:2] == miss[:2] for each in known)

    def add(self, miss: Miss) -> None:
        if self.would_keep(miss):
            self.misses.append(miss)


class RequestTracker:
    """Cases run side by side on one port, so a request is traced to the process that owns its socket.

    That needs no flag from the agent, changes no request, and costs nothing until there is a 404.
    """

    def __init__(self) -> None:
        self._logs: list[RequestLog] = []

    @contextmanager
    def request_log(self) -> Iterator[RequestLog]:
        self._logs.append(request_log := RequestLog())
        try:
            yield request_log
        finally:
            self._logs.remove(request_log)

    def note(self, request: "web.BaseRequest", status: int) -> None:
        candidates = [request_log for request_log in self._logs if request_log.pids]
        if len(candidates) > 1 and request.transport and (peer := request.transport.get_extra_info("peername")):
            # Where no owner can be found, all get the miss: a needless warning is better than a golden made of a 404.
            candidates = [
                request_log for request_log in candidates if peer[1] in _ports(request_log.pids)
            ] or candidates
        for request_log in candidates:
            request_log.add(Miss(f"http://{request.host}{request.raw_path}", status, wants_page(request)))


def wants_page(request: "web.BaseRequest") -> bool:
    accept, destination = request.headers.get("Accept", ""), request.headers.get("Sec-Fetch-Dest")
    return destination in ("document", "iframe") if destination else accept.startswith("text/html")


def _ports(pids: set[int]) -> set[int]:
    import psutil

    ports: set[int] = set()
    for pid in pids:
        with suppress(psutil.Error):
            leader = psutil.Process(pid)
            for process in (leader, *leader.children(recursive=True)):
                ports.update(each.laddr[1] for each in process.net_connections("tcp") if each.laddr)
    return ports
