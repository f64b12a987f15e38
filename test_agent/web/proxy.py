"""A proxy for one attempt, which opens HTTPS tunnels itself and hands every request to a function."""

import asyncio
import re
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakSet

from aiohttp import web

from test_agent.core.hosts import LOOPBACK
from test_agent.web.server import http_server, listen, read_body

if TYPE_CHECKING:
    from test_agent.web.authority import Authority

PageHandler = Callable[[web.BaseRequest, str, bytes], Awaitable[web.StreamResponse]]  # with its URL and body
# Takes a client over, if it is not to be read. It gets its tunnel's address, and what it has sent unless that is HTTPS.
Passes = Callable[[socket.socket, tuple[str, int] | None, bytes | None], Awaitable[bool]]

_TLS_HANDSHAKE, _SOCKS = b"\x16", b"\x05"
_SOCKS_CONNECT = rb"(?s)\x05\x01\0(?:\x01(.{4})|\x04(.{16})|\x03.([\w.:-]+))(..)"  # IPv4, IPv6 or a name, and a port
_LONGEST_HEAD = 1 << 16


class Proxy(NamedTuple):
    url: str
    certificate: Path | None  # the one to trust


@asynccontextmanager
async def proxy(
    handler: PageHandler, authority: "Authority | None", passes: Passes | None = None
) -> AsyncIterator[Proxy]:
    """Its server is made only once a client connects. Most replays never do.

    Without an `authority`, `passes` must take all HTTPS.
    """
    loop = asyncio.get_running_loop()
    servers: list[web.Server] = []
    tasks: set[asyncio.Task[None]] = set()
    clients: WeakSet[socket.socket] = WeakSet()

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        target, host = request.raw_path, request.headers.get("Host", request.host)
        url = f"{request.scheme}://{host}{target}" if target.startswith("/") else target
        return await handler(request, url, await read_body(request))

    async def take(client: socket.socket) -> None:
        try:
            tunnel = await _tunnel(client)
            secure = tunnel is not None and await _peek(client, 1) == _TLS_HANDSHAKE
            if passes and await passes(client, tunnel, None if secure else await _peek(client, _LONGEST_HEAD)):
                return
            if not servers:
                servers.append(http_server(handle))
            context = authority.context_for(tunnel[0]) if authority and tunnel and secure else None
            await loop.connect_accepted_socket(servers[0], client, ssl=context)
            clients.add(client)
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
            yield Proxy(f"http://{LOOPBACK}:{listener.getsockname()[1]}", authority.certificate if authority else None)
        finally:
            loop.remove_reader(listener)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            for server in servers:
                server.pre_shutdown()
                await server.shutdown(0.05)
            for client in list(clients):  # TLS waits for the client's goodbye, which may come after the loop's end
                with suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)


async def _tunnel(client: socket.socket) -> tuple[str, int] | None:
    """Accept a CONNECT, of HTTP or of SOCKS 5, and give its host and port. Any other request is left unread."""
    if (start := await _peek(client, 2)).startswith(_SOCKS):
        return await _socks_tunnel(client)
    if start != b"CO":
        return None
    loop, head = asyncio.get_running_loop(), b""
    while b"\r\n\r\n" not in head:
        if len(head) > _LONGEST_HEAD or not (chunk := await loop.sock_recv(client, 4096)):
            raise ValueError("no whole request")
        head += chunk
    if not (asked := re.match(rb"CONNECT \[?([\w.:-]+)\]?:(\d{1,5}) ", head)):
        raise ValueError("not a CONNECT")
    await loop.sock_sendall(client, b"HTTP/1.1 200 Connection established\r\n\r\n")
    return asked[1].decode(), int(asked[2])


async def _socks_tunnel(client: socket.socket) -> tuple[str, int]:
    """As in RFC 1928, with no login. The client waits for each answer, and sends each message in one piece."""
    loop = asyncio.get_running_loop()
    await loop.sock_recv(client, 257)
    await loop.sock_sendall(client, _SOCKS + b"\0")
    if not (asked := re.fullmatch(_SOCKS_CONNECT, await loop.sock_recv(client, 262))):
        raise ValueError("not a CONNECT")
    await loop.sock_sendall(client, _SOCKS + b"\0\0\1" + bytes(6))
    return asked[3].decode() if asked[3] else str(ip_address(asked[1] or asked[2])), int.from_bytes(asked[4])


async def _peek(client: socket.socket, size: int) -> bytes:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(client, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(client)
    return client.recv(size, socket.MSG_PEEK)
