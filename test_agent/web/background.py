"""What an agent's Chromium asks for on its own. It is never forwarded, frozen, logged or listed as a miss."""

import re
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from test_agent.core.hosts import is_loopback
from test_agent.web.request_log import LogPlan, RequestLog

if TYPE_CHECKING:
    from aiohttp import web

    from test_agent.web.proxy import PageHandler

# Over HTTPS these headers mark a request that no page made, and that opens none.
_OF_THE_BROWSER = {"Sec-Fetch-Site": "none", "Sec-Fetch-Mode": "no-cors", "Sec-Fetch-Dest": "empty"}
# Plain HTTP has no such headers, and Debian's new tab looks like any page.
_KNOWN = (
    r"https?://(?:clients\d?\.google\.com/(?:time|service/update2)/|update\.googleapis\.com/"
    r"|connectivitycheck\.gstatic\.com/|www\.gstatic\.com/generate_204|[\w.-]+\.gvt[12]\.com/"
    r"|start\.duckduckgo\.com/(?:$|favicon))"
)
_ICON = "favicon.ico"


def is_background(request: "web.BaseRequest", url: str, plan: LogPlan) -> bool:
    """What the case names is never that."""
    if plan.names is None:
        return False
    if request.path.endswith(f"/{_ICON}") and request.headers.get("Accept", "").startswith("image/"):
        return _ICON not in plan.names
    is_marked = all(request.headers.get(name) == value for name, value in _OF_THE_BROWSER.items())
    if not (is_marked or re.match(_KNOWN, url)):
        return False
    host = urlsplit(url).hostname or ""
    return not is_loopback(host) and host not in plan.names


def without_background(handler: "PageHandler", request_log: RequestLog) -> "PageHandler":
    from aiohttp import web

    async def handle(request: web.BaseRequest, url: str, data: bytes) -> web.StreamResponse:
        if not is_background(request, url, request_log.plan):
            return await handler(request, url, data)
        request_log.used_the_proxy = True
        return web.Response(status=204)  # a 404 would reach the page's console, which some agents read

    return handle
