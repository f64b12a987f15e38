"""What the proxy of a logged attempt passes on unread, so that sending everything through it breaks nothing."""

import asyncio
import re
import socket
from contextlib import suppress

from test_agent.core.hosts import LOOPBACK, Host, host_of, is_loopback, resolvable
from test_agent.web.request_log import LoggedRequest, RequestLog

_WEBSOCKET = (
    r"(?i)GET (\w+://[^/\s]+)?(/\S*) HTTP/1\.1\r\n(?=(?:[^\r\n]+\r\n)*upgrade: *websocket\r\n)((?:[^\r\n]+\r\n)*)"
)


async def pass_on(
    request_log: RequestLog,
    opens_https: bool,
    client: socket.socket,
    tunnel: tuple[str, int] | None,
    head: bytes | None,
) -> bool:
    """A WebSocket, such as the one by which an agent steers Chromium, or HTTPS that no check needs, until it ends.

    `head` is what the client has sent so far, unless that is encrypted. Raises `OSError` and `ValueError`.
    """
    request_log.used_the_proxy = True
    handshake = re.match(_WEBSOCKET, head.decode("latin-1")) if head is not None else None
    if handshake and handshake[1]:  # some clients send no CONNECT first
        named = host_of(handshake[1])
        tunnel = named.name, named.port or 80
    if tunnel is None or (head is not None and not handshake):
        return False
    name, port = tunnel
    if opens_https and not (handshake and is_loopback(name)):
        return False
    logged = None
    if handshake and not handshake[2].startswith("/devtools/"):  # by which the agent steers its browser
        headers = tuple(re.findall(r"([^:\r\n]+): *([^\r\n]*)", handshake[3]))
        url = f"http://{f'[{name}]' if ':' in name else name}:{port}{handshake[2]}"
        request_log.keep(logged := LoggedRequest(method="GET", url=url, headers=headers, sent=b""))
    elif not handshake:
        request_log.tunnels.add(Host(LOOPBACK if is_loopback(name) else name, port))
    with client, await _connected(name, port, request_log) as server:
        if handshake and handshake[1]:
            client.recv(handshake.start(2))
            await asyncio.get_running_loop().sock_sendall(server, b"GET ")
        await asyncio.gather(_copy(client, server), _copy(server, client, logged))
    return True


async def _copy(source: socket.socket, sink: socket.socket, answers: LoggedRequest | None = None) -> None:
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        while chunk := await loop.sock_recv(source, 1 << 16):
            if answers and not answers.status and (status := re.match(rb"HTTP/\S+ (\d{3})", chunk)):
                answers.status = int(status[1])
            await loop.sock_sendall(sink, chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


async def _connected(host: str, port: int, request_log: RequestLog) -> socket.socket:
    loop, failure = asyncio.get_running_loop(), OSError()
    for address in await loop.getaddrinfo(resolvable(host), port, type=socket.SOCK_STREAM):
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
