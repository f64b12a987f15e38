"""A proxy's handler for the servers on this machine, which are never frozen unless a HAR file has them."""

from collections.abc import Collection
from typing import NamedTuple

from aiohttp import web

from test_agent.core.hosts import LOOPBACK, LOOPBACK_HOSTS, is_loopback
from test_agent.web.har.masks import masked_url
from test_agent.web.matcher import Address
from test_agent.web.proxy import PageHandler
from test_agent.web.relay import BadGateway
from test_agent.web.request_log import Miss, RequestLog, wants_page
from test_agent.web.server import Handler


class LocalServers(NamedTuple):
    relay: PageHandler
    fixtures: Handler | None  # it is called directly, so that the fixture server does not log the request again
    fixtures_port: int

    def before(
        self, handler: PageHandler, request_log: RequestLog, frozen: Collection[tuple[str, str, int]] = ()
    ) -> PageHandler:
        """`handler` gets the public sites, and the `frozen` origins."""
        is_logged = request_log.plan.through_proxy

        async def handle(request: web.BaseRequest, url: str, data: bytes) -> web.StreamResponse:
            address = Address.of(request.method, url)
            # A recording may hold the pages of a name such as shop.localhost, unless its requests were logged.
            is_local = is_loopback(address.host) if is_logged else address.host in LOOPBACK_HOSTS
            if not is_local or address.origin in frozen:
                return await handler(request, url, data)
            if self.fixtures and address.port == self.fixtures_port:
                response = await self.fixtures(request)
            else:
                response = await self.relay(request, url, data)
            if response.status >= 400:
                note = response.failure if is_logged and isinstance(response, BadGateway) else ""
                request_log.add(Miss(masked_url(url), response.status, wants_page(request), note))
            return response

        return handle

    def with_gateway(self, handler: PageHandler, port: int | None) -> PageHandler:
        """A call to the gateway is no request to the web, though some clients send it through the proxy."""

        async def handle(request: web.BaseRequest, url: str, data: bytes) -> web.StreamResponse:
            return await (self.relay if url.startswith(f"http://{LOOPBACK}:{port}/") else handler)(request, url, data)

        return handle
