"""A proxy's handler that turns away all but the hosts that a case may reach."""

from aiohttp import web

from test_agent.core.hosts import Host, allows
from test_agent.web.proxy import PageHandler
from test_agent.web.request_log import Miss, RequestLog, wants_page
from test_agent.web.route import HOST_NOT_ALLOWED


def guarded(handler: PageHandler, allowed_hosts: tuple[Host, ...], request_log: RequestLog) -> PageHandler:
    async def handle(request: web.BaseRequest, url: str, data: bytes) -> web.StreamResponse:
        if allows(allowed_hosts, url):
            return await handler(request, url, data)
        request_log.add(Miss(url, 403, wants_page(request), f"this {HOST_NOT_ALLOWED}"))
        return web.Response(status=403, text=f"403: this {HOST_NOT_ALLOWED}")

    return handle
