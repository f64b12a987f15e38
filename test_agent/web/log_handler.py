"""Entering the requests that our proxy and our fixture server answer in an attempt's log."""

import time
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from test_agent.web.request_log import LoggedRequest, RequestLog, wants_resource

if TYPE_CHECKING:
    from aiohttp import web

    from test_agent.web.proxy import PageHandler


def entry_for(request: "web.BaseRequest", url: str) -> LoggedRequest:
    headers, is_resource = tuple(request.headers.items()), wants_resource(request)
    return LoggedRequest(method=request.method, url=url, headers=headers, is_resource=is_resource)


async def answered(
    entry: LoggedRequest, answer: "Awaitable[web.StreamResponse]", request_log: RequestLog
) -> "web.StreamResponse":
    response = await answer
    entry.seconds, entry.failure = time.monotonic() - entry.at, getattr(response, "failure", "")
    if not entry.failure:
        entry.status, entry.response_headers = response.status, tuple(response.headers.items())
    if isinstance(body := getattr(response, "body", False), bytes | None):  # and no stream
        request_log.keep_page(entry, body or b"")
    return response


def logged(handler: "PageHandler", request_log: RequestLog) -> "PageHandler":
    async def handle(request: "web.BaseRequest", url: str, data: bytes) -> "web.StreamResponse":
        request_log.used_the_proxy = True
        request_log.keep(entry := entry_for(request, url))
        request_log.keep_body(entry, data)
        response = await answered(entry, handler(request, url, data), request_log)
        if entry.failure and request_log.plan.through_proxy and request.transport:
            request.transport.close()  # without us, the browser would have got no page either
        return response

    return handle
