"""Giving an attempt a proxy of its own: for a frozen site, to keep or to log what it loads, or to limit its hosts."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING

from test_agent.core.hosts import LOOPBACK, LOOPBACK_HOSTS
from test_agent.core.lazy import Lazy
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.settings import Settings
from test_agent.runner.case import Case
from test_agent.web import outgoing
from test_agent.web.background import without_background
from test_agent.web.bypass import BypassWatch
from test_agent.web.changes.handler import ChangedWeb
from test_agent.web.freezer import Freezer
from test_agent.web.frozen import FrozenWeb
from test_agent.web.host_guard import guarded
from test_agent.web.local_servers import LocalServers
from test_agent.web.log_handler import logged
from test_agent.web.proxy import PageHandler, proxy
from test_agent.web.relay import relay
from test_agent.web.request_log import RequestLog
from test_agent.web.route import WebRoute
from test_agent.web.server import Handler
from test_agent.web.tunnels import pass_on

if TYPE_CHECKING:
    import aiohttp

    from test_agent.web.authority import Authority

HttpClient = Callable[[], "aiohttp.ClientSession"]


class WebConnector:
    def __init__(
        self, settings: Settings, fixtures: Handler | None, http_client: HttpClient, stack: AsyncExitStack
    ) -> None:
        self._settings, self._fixtures, self._http_client = settings, fixtures, http_client
        self._stack = stack

    @cached_property
    def _authority(self) -> "Authority":
        """Its library is slow to import, and a log of local requests does without."""
        made: Authority = self._stack.enter_context(Lazy("web.authority:authority")())
        return made

    async def connect(
        self,
        case: Case,
        upstream: str | None,
        request_log: RequestLog,
        sanitizer: Sanitizer,
        stack: AsyncExitStack,
        *,
        freezes: bool,
        gateway_port: int | None,
        changed: ChangedWeb | None,
    ) -> tuple[WebRoute, Freezer | None]:
        """`upstream` is the user's proxy. Ours ends with `stack`."""
        plan, rules = request_log.plan, self._settings.frozen
        client = await self._client_for(request_log, stack)
        handler: PageHandler = partial(relay, client, upstream, reads_pages=plan.keeps_pages or bool(changed))
        local = LocalServers(handler, self._fixtures, self._settings.port)
        freezer, local_origins = None, set[tuple[str, str, int]]()
        if case.site is not None:
            frozen = FrozenWeb(case.site, rules, request_log, sanitizer)
            handler, local_origins = frozen.handle, frozen.local_origins
        elif freezes:
            freezer = Freezer(client(), upstream, rules, request_log)
            handler = freezer.handle
        if case.site is not None or freezes or plan.through_proxy:
            handler = local.before(handler, request_log, local_origins)
        if changed:
            handler = changed.before(handler)
        if case.allowed_hosts is not None:
            handler = guarded(handler, case.allowed_hosts, request_log)
        if plan.keeps_requests and not plan.by_steps:
            handler = logged(handler, request_log)
        handler = local.with_gateway(without_background(handler, request_log), gateway_port)

        opens_https = plan.opens_https or case.site is not None or freezes or not plan.through_proxy
        passes = partial(pass_on, request_log, opens_https) if plan.through_proxy else None
        url, certificate = await stack.enter_async_context(
            proxy(handler, self._authority if opens_https else None, passes)
        )
        if plan.through_proxy:
            no_proxy = _no_proxy(case.target.agent.env.get("no_proxy", ""), gateway_port, is_judged=plan.is_judged)
            route = WebRoute(url, certificate, with_loopback=True, allowed_hosts=case.allowed_hosts, no_proxy=no_proxy)
            return route, freezer
        if case.allowed_hosts is None:
            return WebRoute(url, certificate, with_loopback=bool(local_origins)), freezer
        # What needs nothing from the proxy bypasses it, so that WebSockets and streams work.
        is_public = case.site is None and not upstream
        direct = tuple(host for host in case.allowed_hosts if (not local_origins if host.is_local else is_public))
        return WebRoute(url, certificate, with_loopback=True, allowed_hosts=case.allowed_hosts, direct=direct), freezer

    async def _client_for(self, request_log: RequestLog, stack: AsyncExitStack) -> HttpClient:
        """A watched attempt has its own, whose sockets the watch knows."""
        if request_log.plan.watched_ports is None:
            return self._http_client
        request_log.watch = BypassWatch()
        client = await stack.enter_async_context(outgoing.session(sockets=request_log.watch.relay_socket))
        return lambda: client


def _no_proxy(usual: str, gateway_port: int | None, *, is_judged: bool) -> str:
    """Chromium sends loopback through a proxy only for the last token. Other clients go by the names before it."""
    if not is_judged:
        return f"{usual},<-loopback>"
    # curl and Python take no wildcards, and so use the proxy. Playwright does: it cannot reach Chromium through one.
    for_playwright = [f"*{LOOPBACK}", "*localhost"]
    ports = [each for each in usual.split(",") if each.rpartition(":")[0] in LOOPBACK_HOSTS]  # that the suite exempts
    return ",".join([*for_playwright, *ports, *([f"{LOOPBACK}:{gateway_port}"] if gateway_port else []), "<-loopback>"])
