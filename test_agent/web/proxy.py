"""An HTTP proxy for one attempt, which opens HTTPS tunnels itself and hands every request to a function."""

import asyncio
import re
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from test_agent.core import limits
from test_agent.core.hosts import LOOPBACK
from test_agent.web.authority import Authority
from test_agent.web.server import http_server, listen

PageHandler = Callable[[web.BaseRequest, str, bytes], Awaitable[web.StreamResponse]]  # with its URL and body

_TLS_HANDSHAKE = b"\x16"
_LONGEST_HEAD = 1 << 16


class Proxy(NamedTuple):
    url: str
    certificate: Path  # the one to trust


@asynccontextmanager
async def proxy(handler: PageHandler, authority: Authority) -> AsyncIterator[Proxy]:
    """Its server is made only once a client connects. Most replays never do."""
    loop = asyncio.get_running_loop()
    servers: list[web.Server] = []
    tasks: set[asyncio.Task[None]] = set()

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        target = request.message.path
        url = f"{request.scheme}://{request.host}{target}" if target.startswith("/") else target
        return await handler(request, url, await request.clone(client_max_size=limits.REQUEST_BYTES).read())

    async def take(client: socket.socket) -> None:
        try:
            host = await _tunnel(client)
            secure = host and await _peek(client, 1) == _TLS_HANDSHAKE
            servers[:] = servers or [http_server(handle)]
            await loop.connect_accepted_socket(servers[0], client, ssl=authority.context_for(host) if secure else None)
        except (OSError, ValueError):
            client.close()
        except asyncio.CancelledError:
            client.close()
            raise

    def accept() -> None:
        with suppress(OSError):
            client = listener.accept()[0]
            client.setblocking(False)
            tasks.add(task := loop.create_task(take(client)))
            task.add_done_callback(tasks.discard)

    with listen(0) as listener:
        listener.setblocking(False)
        loop.add_reader(listener, accept)
        try:
            yield Proxy(f"http://{LOOPBACK}:{listener.getsockname()[1]}", authority.certificate)
        finally:
            loop.remove_reader(listener)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            for server in servers:
                server.pre_shutdown()
                await server.shutdown(0.05)


async def _tunnel(client: socket.socket) -> str:
    """Accept a CONNECT and give its host. Any other request is left unread."""
    if await _peek(client, 2) != b"CO":
        return ""
    loop, head = asyncio.get_running_loop(), b""
    while b"\r\n\r\n" not in head:
        if len(head) > _LONGEST_HEAD or not (chunk := await loop.sock_recv(client, 4096)):
            raise ValueError("no whole request")
        head += chunk
    if not (asked := re.match(rb"CONNECT \[?([\w.:-]+)\]?:\d+ ", head)):
        raise ValueError("not a CONNECT")
    await loop.sock_sendall(client, b"HTTP/1.1 200 Connection established\r\n\r\n")
    return asked[1].decode()


async def _peek(client: socket.socket, size: int) -> bytes:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(client, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(client)
    return client.recv(size, socket.MSG_PEEK)
