"""The requests of one attempt, and the pages that it asked for and that weren't there."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from test_agent.core import limits
from test_agent.core.hosts import Host
from test_agent.web.har.entry import Headers, header

if TYPE_CHECKING:
    from aiohttp import web

    from test_agent.web.bypass import BypassWatch

_MOST = 20
_RESOURCES = (".css", ".js", ".mjs", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".woff", ".woff2")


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


@dataclass(eq=False, kw_only=True)
class LoggedRequest:
    """It is logged when it arrives, and filled in when it is answered."""

    method: str
    url: str
    headers: Headers
    sent: bytes | None = None  # its body. None: that was not seen whole.
    is_resource: bool = False  # a page's picture, script or style
    at: float = field(default_factory=time.monotonic)
    status: int | None = None
    failure: str = ""  # why our proxy could not deliver it
    response_headers: Headers = ()
    page: bytes | None = None  # the response's body, if that is text and the log keeps pages
    seconds: float = 0.0
    is_changed: bool = False  # by a mutant or a perturbation

    @property
    def content_type(self) -> str:
        return header(self.headers, "content-type")

    @property
    def got_text(self) -> bool:
        return self.status is not None and is_text(header(self.response_headers, "content-type"))


class LogPlan(NamedTuple):
    """What a case wants of its log, and what may get past it."""

    keeps_requests: bool = False
    keeps_pages: bool = False
    by_steps: bool = False  # our own tools fill it in
    through_proxy: bool = False  # requests to this machine are sent through our proxy too
    opens_https: bool = False  # else the proxy passes it on unread
    may_bypass: bool = False  # the agent is free to ignore our proxy
    is_public: bool = False  # the case is about a public site
    is_judged: bool = False  # else the log is only shown
    gap: str | None = None  # why any request may be missing
    names: str | None = None  # its task and its patterns, in lower case, if its agent may start a Chromium
    watched_ports: frozenset[int] | None = None  # of the app, beside the services' own. None: it is not watched.


class RequestLog:
    def __init__(self, plan: LogPlan | None = None) -> None:
        self.plan = plan or LogPlan()
        self.pids: set[int] = set()  # the attempt's children, while they run
        self.misses: list[Miss] = []
        self.requests: list[LoggedRequest] = []
        self.gap = self.plan.gap
        self.unowned: list[LoggedRequest] = []  # came to the fixture server from a process that was not found
        self.tunnels: set[Host] = set()  # whose HTTPS the proxy passed on unread
        self.used_the_proxy = False
        self.watch: BypassWatch | None = None
        self.is_paused = False  # steps beside the case's own are under way
        self._size = self._pages_size = 0

    def keep(self, request: LoggedRequest) -> None:
        if len(self.requests) < limits.LOGGED_REQUESTS:
            self.requests.append(request)
        else:
            self.gap = f"the request log is over its limit of {limits.LOGGED_REQUESTS:,} requests"

    def keep_body(self, request: LoggedRequest, body: bytes) -> None:
        self._size += len(body)
        request.sent = body if not body or self._size <= limits.LOGGED_BYTES else None

    def keep_page(self, request: LoggedRequest, body: bytes) -> None:
        if self.plan.keeps_pages and request.got_text:
            self._pages_size += len(body)
            request.page = body if self._pages_size <= limits.LOGGED_BYTES else None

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

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.is_paused = True
        try:
            yield
        finally:
            self.is_paused = False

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


def wants_page(request: "web.BaseRequest") -> bool:
    accept, destination = request.headers.get("Accept", ""), request.headers.get("Sec-Fetch-Dest")
    return destination in ("document", "iframe") if destination else accept.startswith("text/html")


def wants_resource(request: "web.BaseRequest") -> bool:
    """Not every browser says, so the file's ending counts too."""
    if request.method != "GET" or wants_page(request):
        return False
    destination = request.headers.get("Sec-Fetch-Dest")
    return destination != "empty" if destination else request.path.lower().endswith(_RESOURCES)


def is_text(content_type: str) -> bool:
    kind = content_type.partition(";")[0].strip().lower()
    return kind.startswith("text/") or kind.endswith(("json", "xml", "javascript"))
