"""Noticing the connections to the app that did not come through our proxy.

A service is not our server, so only the kernel can tell. It does not say who held a socket that has closed, which is
why an attempt that is watched runs alone.
"""

import asyncio
import socket
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from test_agent.web import sockets

_MARK_SECONDS = 10.0


class BypassWatch:
    def __init__(self) -> None:
        self.ports = frozenset[int]()
        self._is_on = False
        self._earlier: dict[int, int] = {}  # the segments that each socket had carried before, by its cookie
        self._relayed: set[int] = set()  # cookies
        self._closed: list[sockets.TcpSocket] = []
        self._marks: dict[int, asyncio.Event] = {}

    @contextmanager
    def watching(self, ports: Collection[int]) -> Iterator[None]:
        self.ports = frozenset(ports)
        try:
            self._earlier = {each.cookie: each.data_segments for each in sockets.connected_sockets()}
            netlink = sockets.closed_sockets(self.ports)
        except OSError:
            netlink = None
        if netlink is None:
            yield
            return
        self._is_on = True
        asyncio.get_running_loop().add_reader(netlink, self._read, netlink)
        try:
            yield
        finally:
            asyncio.get_running_loop().remove_reader(netlink)
            netlink.close()

    def relay_socket(self, address: Any) -> socket.socket:
        """aiohttp's `socket_factory` for our proxy, whose own connections go around nothing."""
        made = socket.socket(*address[:3])
        if self._is_on:
            self._relayed.add(sockets.cookie_of(made))
        return made

    async def bypassed_ports(self) -> set[int] | None:
        """Those that were sent data directly so far. None: this machine cannot tell."""
        if not self._is_on:
            return None
        still_open = [each for each in sockets.connected_sockets() if {each.port, each.peer_port} & self.ports]
        if not await self._caught_up():
            return None
        new = [each for each in (*still_open, *self._closed) if each.data_segments > self._earlier.get(each.cookie, 0)]
        clients = [each for each in new if each.is_local and each.peer_port in self.ports]
        known = {each.cookie: each.port for each in clients if each.cookie in self._relayed}
        # Of a client in a container, only the server's end is in our network.
        servers = (each for each in new if each.port in self.ports and each.peer_port not in known.values())
        return {each.peer_port for each in clients if each.cookie not in known} | {each.port for each in servers}

    async def _caught_up(self) -> bool:
        """The kernel reports a moment late, so we close a socket of our own, and wait to hear of it."""
        with socket.socket() as mark:
            heard = self._marks[sockets.cookie_of(mark)] = asyncio.Event()
        with suppress(TimeoutError):
            await asyncio.wait_for(heard.wait(), _MARK_SECONDS)
        return heard.is_set() and self._is_on

    def _read(self, netlink: socket.socket) -> None:
        while True:
            try:
                data = netlink.recv(1 << 16)
            except BlockingIOError:
                return
            except OSError:  # the buffer has overflowed
                self._is_on = False
                return
            for each in sockets.sockets_in(data):
                if each.cookie in self._marks:
                    self._marks[each.cookie].set()
                elif each.data_segments:
                    self._closed.append(each)
