"""The gateway of a run: one port, and on it a line for each attempt, at an address that cannot be guessed."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from test_agent.core.settings import LOOPBACK
from test_agent.gateway.answers import Source
from test_agent.gateway.line import Line, Rules
from test_agent.sites.listening import listen, serving

if TYPE_CHECKING:
    from aiohttp import web


class Switchboard:
    def __init__(self, port: int) -> None:
        self._port = port
        self._lines: dict[str, tuple[str, Line]] = {}

    @asynccontextmanager
    async def line(self, source: Source, rules: Rules, path: str = "") -> AsyncIterator[Line]:
        """The address ends in `path`, as the provider's does, since clients look at that before they add a version."""
        token = os.urandom(16).hex()
        base = f"/{token}{path}"
        line = Line(f"http://{LOOPBACK}:{self._port}{base}", source, rules)
        self._lines[token] = base, line
        try:
            yield line
        finally:
            del self._lines[token]
            await line.hang_up()

    async def handle(self, http: "web.BaseRequest") -> "web.StreamResponse":
        from aiohttp.web_response import Response

        base, line = self._lines.get(http.raw_path[1:].partition("/")[0], ("", None))
        if line is None or not http.raw_path.startswith(f"{base}/"):
            return Response(status=404, text="404: no attempt has this address")
        return await line.handle(http, http.raw_path.removeprefix(base))


@asynccontextmanager
async def switchboard() -> AsyncIterator[Switchboard]:
    with listen(0) as listener:
        board = Switchboard(listener.getsockname()[1])
        async with serving(listener, board.handle):
            yield board
