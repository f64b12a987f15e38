"""The handler that applies an attempt's change to each of its requests, and notes all that passes."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from test_agent.web.log_handler import answered, entry_for
from test_agent.web.request_log import LoggedRequest, LogPlan, RequestLog

if TYPE_CHECKING:
    from aiohttp import web

    from test_agent.web.proxy import PageHandler

Forward = Callable[[], Awaitable["web.StreamResponse"]]


class Visit(NamedTuple):
    """A request on its way to the site."""

    request: LoggedRequest
    traffic: Sequence[LoggedRequest]  # of its attempt
    forward: Forward

    @property
    def earlier(self) -> list[LoggedRequest]:
        return list(takewhile(lambda each: each is not self.request, self.traffic))


# It keeps no state, so that it holds for each attempt alone. It sets `is_changed` on a request that it acts on.
WebChange = Callable[[Visit], Awaitable["web.StreamResponse"]]


async def unchanged(visit: Visit) -> "web.StreamResponse":
    """For a control, which takes the same way as its variants."""
    return await visit.forward()


class ChangedWeb:
    """One attempt's. `traffic` has all that has passed, with the pages as the attempt got them."""

    def __init__(self, change: WebChange, request_log: RequestLog) -> None:
        self.traffic = RequestLog(LogPlan(keeps_requests=True, keeps_pages=True))
        self._change, self._request_log = change, request_log

    def before(self, handler: "PageHandler") -> "PageHandler":
        async def handle(request: "web.BaseRequest", url: str, data: bytes) -> "web.StreamResponse":
            if self._request_log.is_paused:  # for a login, which other cases share
                return await handler(request, url, data)
            self.traffic.keep(entry := entry_for(request, url))
            self.traffic.keep_body(entry, data)
            visit = Visit(entry, self.traffic.requests, partial(handler, request, url, data))
            return await answered(entry, self._change(visit), self.traffic)

        return handle
