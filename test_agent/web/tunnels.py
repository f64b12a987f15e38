"""What the proxy of a logged attempt passes on unread, so that sending everything through it breaks nothing."""

import asyncio
import socket
from collections.abc import Awaitable

from test_agent.core.hosts import LOOPBACK_HOSTS, host_of
from test_agent.web.request_log import RequestLog


def tunnel_for(
    request_log: RequestLog, opens_https: bool, host: str, port: int, is_https: bool
) -> Awaitable[socket.socket] | None:
    """A WebSocket on this machine, such as the one by which an agent steers Chromium, or HTTPS that no check needs."""
    request_log.used_the_proxy = True
    if opens_https and (is_https or host not in LOOPBACK_HOSTS):
        return None
    if is_https:
        request_log.tunnels.add(host_of(f"[{host}]:{port}" if ":" in host else f"{host}:{port}"))
    return _connected(host, port, request_log)


async def _connected(host: str, port: int, request_log: RequestLog) -> socket.socket:
    """Raises `OSError`."""
    loop, failure = asyncio.get_running_loop(), OSError()
    for address in await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        server = request_log.watch.relay_socket(address) if request_log.watch else socket.socket(*address[:3])
        server.setblocking(False)
        try:
            await loop.sock_connect(server, address[4])
        except OSError as error:
            server.close()
            failure = error
        else:
            return server
    raise failure
