"""Why a request may have been made, and yet be missing from the attempt's log."""

import re

from test_agent.core.hosts import LOOPBACK, is_loopback
from test_agent.core.request_pattern import RequestPattern
from test_agent.web.request_log import RequestLog

ANY_REQUEST = RequestPattern("*", "*")

_USE_THE_PROXY = "The agent and its browser must use the proxy in http_proxy, and keep no_proxy as it is given."
_IF_DIRECT = "With --direct or a login file, it gets no proxy for a public site."
_NAME_THE_SERVER = "If one service calls another there, write the URL in full, so that only its server counts."


async def blind_spot(request_log: RequestLog, pattern: RequestPattern) -> tuple[str, ...] | None:
    """The cause and any advice, or None if every request that fits the pattern was seen."""
    plan = request_log.plan
    if request_log.gap:
        return (request_log.gap,)
    if any(pattern.matches(each.method, each.url) for each in request_log.unowned):
        return "such a request came straight to the fixture server, and we cannot tell whose it was", _USE_THE_PROXY
    for host in request_log.tunnels:
        is_named = pattern.origin and pattern.is_on(f"https://{host.spellings()[0]}")
        if is_named or (host.is_local and host.port and _may_go_to(pattern, host.port)):
            return f"the HTTPS to {host.name}:{host.port} was not read", "Name its https:// address in the task."
    if watch := request_log.watch:
        ports = {port for port in watch.ports if _may_go_to(pattern, port)}
        bypassed = await watch.bypassed_ports() if ports else set()
        if bypassed is None:
            what = "this system cannot show whether a request went around our proxy to the app"
            return what, "That takes Linux, unless the agent is Lightpanda. Check the app's state with `db` instead."
        if around := sorted(bypassed & ports):
            what = f"a request went around our proxy to port {around[0]}, so it is not in the log"
            return what, _USE_THE_PROXY, *([_NAME_THE_SERVER] if len(ports) > 1 else [])
    is_public = not is_loopback(_host_of(pattern)) if pattern.origin else plan.is_public
    if plan.may_bypass and is_public and not request_log.used_the_proxy:
        return "no request came through our proxy, so the agent may have gone around it", _USE_THE_PROXY, _IF_DIRECT
    return None


def _may_go_to(pattern: RequestPattern, port: int) -> bool:
    """On this machine."""
    host = name if is_loopback(name := _host_of(pattern)) and ":" not in name else LOOPBACK
    return any(pattern.is_on(f"{scheme}://{host}:{port}") for scheme in ("http", "https"))


def _host_of(pattern: RequestPattern) -> str:
    return re.sub(r":[\d*]+$", "", pattern.origin.lower().partition("://")[2].rpartition("@")[2]).strip("[]")
