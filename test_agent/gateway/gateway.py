"""The gateway of a run: one port, and on it a line for each attempt, at an address that cannot be guessed."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from test_agent.core.settings import LOOPBACK
from test_agent.gateway.backend import ModelBackend
from test_agent.gateway.session import GatewaySession, SessionLimits
from test_agent.web.server import listen, serving


class Gateway:
    def __init__(self, port: int) -> None:
        self._port = port
        self._lines: dict[str, tuple[str, GatewaySession]] = {}

    @asynccontextmanager
    async def line(self, source: ModelBackend, rules: SessionLimits, path: str = "") -> AsyncIterator[GatewaySession]:
        """The address ends in `path`, as the provider's does, since clients look at that before they add a version."""
        token = os.urandom(16).hex()
        base = f"/{token}{path}"
        line = GatewaySession(f"http://{LOOPBACK}:{self._port}{base}", source, rules)
        self._lines[token] = base, line
        try:
            yield line
        finally:
            del self._lines[token]
            await line.close()

    async def handle(self, http: web.BaseRequest) -> web.StreamResponse:
        base, line = self._lines.get(http.raw_path[1:].partition("/")[0], ("", None))
        if line is None or not http.raw_path.startswith(f"{base}/"):
            return web.Response(status=404, text="404: no attempt has this address")
        return await line.handle(http, http.raw_path.removeprefix(base))


@asynccontextmanager
async def switchboard() -> AsyncIterator[Gateway]:
    with listen(0) as listener:
        board = Gateway(listener.getsockname()[1])
        async with serving(listener, board.handle):
            yield board
