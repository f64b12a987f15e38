"""Loopback ports, and serving HTTP on them."""

import asyncio
import errno
import logging
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.hosts import LOOPBACK
from test_agent.web.outgoing import HEAD_LIMITS

if TYPE_CHECKING:
    from aiohttp import web

Handler = Callable[["web.BaseRequest"], Awaitable["web.StreamResponse"]]


def is_open(host: str, port: int, *, if_silent: bool = False) -> bool:
    """Silence comes from a server whose backlog is full, and also from a firewall."""
    try:
        socket.create_connection((host.encode(), port), timeout=0.5).close()  # type: ignore[arg-type]
    except TimeoutError:
        return if_silent
    except OSError:
        return False
    return True


def is_taken(port: int, *, if_silent: bool = False) -> bool:
    """Binding would not tell: `localhost` may mean ::1, and macOS lets us bind beside a server on every address."""
    return any(is_open(host, port, if_silent=if_silent) for host in (LOOPBACK, "::1"))


def busy(port: int) -> SetupError:
    return SetupError(f"port {port} is in use by another server; stop it first (`lsof -i :{port}` names it)")


def listen(port: int) -> socket.socket:
    """Take a port. Clients then wait in the backlog until it is served."""
    if port and is_taken(port):
        raise busy(port)
    try:
        return socket.create_server((LOOPBACK, port), backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise busy(port) from None
        raise SetupError(f"cannot use port {port}: {os.strerror(error.errno or 0)}") from None


async def read_body(request: "web.BaseRequest") -> bytes:
    return await request.clone(client_max_size=limits.REQUEST_BYTES).read() if request.body_exists else b""


def http_server(handler: Handler) -> "web.Server":
    from aiohttp.web_server import Server  # slow, so a run starts its first agents before it serves

    # A malformed request gets its 400. aiohttp would also print a traceback into our output.
    silent = logging.Logger("test-agent", logging.CRITICAL)
    return Server(handler, access_log=None, logger=silent, handler_cancellation=True, **HEAD_LIMITS)


@asynccontextmanager
async def serving(listener: socket.socket, handler: Handler) -> AsyncIterator[None]:
    protocol = http_server(handler)
    server = await asyncio.get_running_loop().create_server(protocol, sock=listener, backlog=1024)
    try:
        yield
    finally:
        server.close()
        protocol.pre_shutdown()
        await protocol.shutdown(0.05)
