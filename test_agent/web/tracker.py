"""Crediting each request that comes straight to the fixture server to the attempt that made it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from test_agent.core import limits
from test_agent.core.lazy import Lazy
from test_agent.web.background import is_background
from test_agent.web.changes.handler import ChangedWeb, WebChange
from test_agent.web.log_handler import answered, entry_for
from test_agent.web.request_log import LogPlan, Miss, RequestLog, wants_page
from test_agent.web.server import Handler, read_body

if TYPE_CHECKING:
    import asyncio

    from aiohttp import web

_session_behind, _masked_url = Lazy("web.socket_owner:session_behind"), Lazy("web.har.masks:masked_url")


class RequestTracker:
    """Cases run side by side on one port, so a request is traced to the process that holds its socket.

    That needs no flag from the agent, and changes no request. Where no log keeps requests, only a 404 is traced.
    """

    def __init__(self, fixtures: Handler | None) -> None:
        self.fixtures = fixtures
        self._logs: list[RequestLog] = []
        self._changed: dict[RequestLog, ChangedWeb] = {}
        self._sessions: WeakKeyDictionary[asyncio.Transport, int | None] = WeakKeyDictionary()

    @contextmanager
    def request_log(self, plan: LogPlan) -> Iterator[RequestLog]:
        self._logs.append(request_log := RequestLog(plan))
        try:
            yield request_log
        finally:
            self._logs.remove(request_log)

    @contextmanager
    def changed_web(self, change: WebChange | None, request_log: RequestLog) -> Iterator[ChangedWeb | None]:
        """The change holds for the attempt's requests that go around its proxy too."""
        if change:
            self._changed[request_log] = ChangedWeb(change, request_log)
        try:
            yield self._changed.get(request_log)
        finally:
            self._changed.pop(request_log, None)

    async def handle(self, request: "web.BaseRequest") -> "web.StreamResponse":
        assert self.fixtures, "else nothing is served"
        url = f"http://{request.host}{request.raw_path}"
        if self._is_background(request, url):
            return await self.fixtures(request)
        if any(each.plan.keeps_requests for each in self._logs):
            response = await self._logged(request, url, self.fixtures)
        else:
            response = await self.fixtures(request)
        if response.status in (404, 405):
            running = [each for each in self._logs if each.pids]
            # Where no owner is found, all get the miss: a needless warning is better than a golden made of a 404.
            for request_log in self._suspects(request, running) if len(running) > 1 else running:
                request_log.add(Miss(_masked_url(url), response.status, wants_page(request)))
        return response

    def _is_background(self, request: "web.BaseRequest", url: str) -> bool:
        if not any(is_background(request, url, each.plan) for each in self._logs):
            return False
        owner = self._owner(request)
        plans = [owner.plan] if owner else [each.plan for each in self._logs if each.plan.names is not None]
        return all(is_background(request, url, plan) for plan in plans)

    async def _logged(self, request: "web.BaseRequest", url: str, fixtures: Handler) -> "web.StreamResponse":
        entry, owner = entry_for(request, url), self._owner(request)
        if owner is None:
            for request_log in self._suspects(request, self._logs):
                if request_log.plan.may_bypass and len(request_log.unowned) < limits.LOGGED_REQUESTS:
                    request_log.unowned.append(entry)
        if owner is None or not owner.plan.keeps_requests:
            return await fixtures(request)
        owner.keep(entry)  # before any wait, in which the client may hang up
        owner.keep_body(entry, data := await read_body(request))
        if changed := self._changed.get(owner):
            return await answered(entry, changed.before(lambda *_: fixtures(request))(request, url, data), owner)
        return await answered(entry, fixtures(request), owner)

    def _owner(self, request: "web.BaseRequest") -> RequestLog | None:
        session = self._session(request)
        if session == os.getpid():  # every attempt that has steps lists us
            return None
        return next((each for each in self._logs if session in each.pids), None)

    def _suspects(self, request: "web.BaseRequest", among: list[RequestLog]) -> list[RequestLog]:
        if owner := self._owner(request):
            return [owner]
        # Our own session has the tools of drills. A service may be the browser that an agent steers.
        return [] if self._session(request) == os.getsid(0) else among

    def _session(self, request: "web.BaseRequest") -> int | None:
        if (transport := request.transport) is None:
            return None
        if transport not in self._sessions:
            client, server = map(transport.get_extra_info, ("peername", "sockname"))
            likely = [pid for each in self._logs for pid in each.pids]
            self._sessions[transport] = _session_behind(*client, server[1], likely) if client else None
        return self._sessions[transport]
