"""A proxy's handler that turns away all but the hosts that a case may reach."""

from typing import TYPE_CHECKING

from test_agent.core.reach import Host, allows
from test_agent.sites.misses import Miss, Visitor, wants_page
from test_agent.sites.proxy import PageHandler

if TYPE_CHECKING:
    from aiohttp import web

OUT_OF_REACH = "is neither the app nor among the hosts under [scenarios]"


def guarded(handler: PageHandler, reach: tuple[Host, ...], visitor: Visitor) -> PageHandler:
    async def handle(request: "web.BaseRequest", url: str, data: bytes) -> "web.StreamResponse":
        from aiohttp.web_response import Response

        if allows(reach, url):
            return await handler(request, url, data)
        visitor.add(Miss(url, 403, wants_page(request), f"this {OUT_OF_REACH}"))
        return Response(status=403, text=f"403: this {OUT_OF_REACH}")

    return handle
