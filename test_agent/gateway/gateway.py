"""The gateway of a run: one port, and on it a session for each attempt, at an address that cannot be guessed."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from test_agent.core.hosts import LOOPBACK
from test_agent.gateway.backend import ModelBackend
from test_agent.gateway.session import GatewaySession, SessionLimits
from test_agent.gateway.traits import AgentTraits
from test_agent.web.server import listen, serving


class Gateway:
    def __init__(self, port: int) -> None:
        self._port = port
        self._sessions: dict[str, tuple[str, GatewaySession]] = {}

    @asynccontextmanager
    async def session(
        self, backend: ModelBackend, session_limits: SessionLimits, traits: AgentTraits, path: str = ""
    ) -> AsyncIterator[GatewaySession]:
        """The address ends in `path`, as the provider's does, since clients look at that before they add a version."""
        token = os.urandom(16).hex()
        base = f"/{token}{path}"
        session = GatewaySession(f"http://{LOOPBACK}:{self._port}{base}", backend, session_limits, traits)
        self._sessions[token] = base, session
        try:
            yield session
        finally:
            del self._sessions[token]
            await session.close()

    async def handle(self, http: web.BaseRequest) -> web.StreamResponse:
        base, session = self._sessions.get(http.raw_path[1:].partition("/")[0], ("", None))
        if session is None or not http.raw_path.startswith(f"{base}/"):
            return web.Response(status=404, text="404: no attempt has this address")
        return await session.handle(http, http.raw_path.removeprefix(base))


@asynccontextmanager
async def serve_gateway() -> AsyncIterator[Gateway]:
    with listen(0) as listener:
        gateway = Gateway(listener.getsockname()[1])
        async with serving(listener, gateway.handle):
            yield gateway
