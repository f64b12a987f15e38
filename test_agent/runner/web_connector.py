"""Giving an attempt a proxy of its own: for a frozen site, to keep the pages that it loads, or to limit its hosts."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import TYPE_CHECKING

from test_agent.core.sanitizer import Sanitizer
from test_agent.core.settings import FrozenSettings
from test_agent.runner.case import Case
from test_agent.web.authority import Authority, authority
from test_agent.web.freezer import Freezer
from test_agent.web.frozen import FrozenWeb
from test_agent.web.host_guard import guarded
from test_agent.web.proxy import PageHandler, proxy
from test_agent.web.relay import relay
from test_agent.web.request_log import RequestLog
from test_agent.web.route import WebRoute

if TYPE_CHECKING:
    import aiohttp


class WebConnector:
    def __init__(
        self, rules: FrozenSettings, http_client: "Callable[[], aiohttp.ClientSession]", stack: AsyncExitStack
    ) -> None:
        self._rules, self._http_client = rules, http_client
        self._authority: Authority = stack.enter_context(authority())

    async def connect(
        self,
        case: Case,
        upstream: str | None,
        request_log: RequestLog,
        sanitizer: Sanitizer,
        stack: AsyncExitStack,
        *,
        freezes: bool,
    ) -> tuple[WebRoute, Freezer | None]:
        """`upstream` is the user's proxy. Ours ends with `stack`."""
        handler: PageHandler
        freezer, has_local_origins = None, False
        if case.site is not None:
            frozen = FrozenWeb(case.site, self._rules, request_log, sanitizer, self._http_client)
            handler, has_local_origins = frozen.handle, bool(frozen.local_origins)
        elif freezes:
            freezer = Freezer(self._http_client(), upstream, self._rules, request_log)
            handler = freezer.handle
        else:
            handler = partial(relay, self._http_client, upstream)
        if case.allowed_hosts is not None:
            handler = guarded(handler, case.allowed_hosts, request_log)
        url, certificate = await stack.enter_async_context(proxy(handler, self._authority))
        if case.allowed_hosts is None:
            return WebRoute(url, certificate, with_loopback=has_local_origins), freezer
        # What needs nothing from the proxy bypasses it, so that WebSockets and streams work.
        is_public = case.site is None and not upstream
        direct = tuple(host for host in case.allowed_hosts if (not has_local_origins if host.is_local else is_public))
        return WebRoute(url, certificate, with_loopback=True, allowed_hosts=case.allowed_hosts, direct=direct), freezer
