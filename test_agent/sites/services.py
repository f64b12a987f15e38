"""The suite's own servers: started before the cases, watched, and stopped after them."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from test_agent.core import limits, process
from test_agent.core.errors import SetupError
from test_agent.core.settings import Ready, Service
from test_agent.sites.listening import is_open


class Running(NamedTuple):
    service: Service
    child: process.Child

    @property
    def log(self) -> str:
        return self.child.streams[0].text()

    @property
    def death(self) -> str | None:
        code = self.child.code
        return None if code is None else f"the service {self.service.name} {process.describe_exit(code)}"


def require_free_ports(services: Sequence[Service]) -> None:
    for name, _, _, ready in services:
        if ready and is_open(ready.host, ready.port):
            raise SetupError(f"port {ready.port} already answers, before the service {name} was started; stop that")


@asynccontextmanager
async def running(
    services: Sequence[Service], root: Path, keep_log: Callable[[str, str], None]
) -> AsyncIterator[list[Running]]:
    """Start each service once the one before it is ready, and stop them in reverse."""
    started: list[Running] = []
    try:
        async with AsyncExitStack() as stack:
            for service in services:
                starting = process.started(service.command, cwd=root, env=service.env, log=True)
                started.append(Running(service, await stack.enter_async_context(starting)))
                if service.ready:
                    await _wait_until_ready(started[-1], service.ready)
            yield started
    finally:
        for each in started:
            keep_log(each.service.name, each.log)


async def _wait_until_ready(started: Running, ready: Ready) -> None:
    deadline = time.monotonic() + ready.timeout
    while True:
        fault = await _fault(ready, patience=min(5.0, max(0.5, deadline - time.monotonic())))
        if started.death:
            raise SetupError(f"{started.death} before it was ready", quoted=started.log)
        if fault is None:
            return
        if time.monotonic() > deadline:
            what = f"the service {started.service.name} was not ready after {ready.timeout:g} s: {fault}"
            raise SetupError(what, quoted=started.log)
        await asyncio.sleep(0.05)


async def _fault(ready: Ready, patience: float) -> str | None:
    if ready.url is None:
        return None if is_open(ready.host, ready.port) else f"port {ready.port} is closed"
    import aiohttp

    body = b""
    try:
        # A development server's certificate is its own, and nothing here depends on who answers.
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(patience)) as session,
            session.get(ready.url, ssl=False, allow_redirects=ready.contains is not None) as response,
        ):
            if response.status >= 400:
                return f"{ready.url} answers {response.status}"
            while ready.contains and ready.contains.encode() not in body:
                if len(body) > limits.MB or not (chunk := await response.content.readany()):
                    return f"{ready.url} does not hold {ready.contains!r}"
                body += chunk
    except (aiohttp.ClientError, TimeoutError):
        return f"{ready.url} does not answer"
    return None
