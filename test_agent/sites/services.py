"""The suite's own servers: started before the cases, watched, and stopped after them."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from test_agent.core import limits, process
from test_agent.core.errors import SetupError
from test_agent.core.settings import Ready, Service
from test_agent.sites.listening import is_open

KeepLog = Callable[[str, str], None]


class Running(NamedTuple):
    service: Service
    child: process.Child

    @property
    def log(self) -> str:
        return self.child.streams[0].text()

    @property
    def crash(self) -> str | None:
        code = self.child.code
        if code is None or (code == 0 and self.service.detaches):
            return None
        return f"the service {self.service.name} {process.describe_exit(code)}"

    @property
    def death(self) -> str | None:
        """Once it has been ready. Of one that has detached, only its port tells."""
        ready = self.service.ready
        if not self.crash and self.child.code == 0 and ready and ready.port and not is_open(ready.host, ready.port):
            return f"the service {self.service.name} no longer answers on port {ready.port}"
        return self.crash


def require_free_ports(services: Sequence[Service]) -> None:
    for name, _, _, ready, _ in services:
        if ready and ready.port and is_open(ready.host, ready.port):
            raise SetupError(f"port {ready.port} already answers, before the service {name} was started; stop that")


@asynccontextmanager
async def started(service: Service, root: Path, keep_log: KeepLog) -> AsyncIterator[Running]:
    async with AsyncExitStack() as stack:
        child = await stack.enter_async_context(process.started(service.command, cwd=root, env=service.env, log=True))
        try:
            yield (one := Running(service, child))
        finally:
            await stack.aclose()
            keep_log(service.name, one.log)


@asynccontextmanager
async def running(services: Sequence[Service], root: Path, keep_log: KeepLog) -> AsyncIterator[list[Running]]:
    """Start each service once the one before it is ready, and stop them in reverse."""
    up: list[Running] = []
    async with AsyncExitStack() as stack:
        for service in services:
            up.append(await stack.enter_async_context(started(service, root, keep_log)))
            if service.ready:
                await wait_until_ready(f"the service {service.name}", service.ready, up[-1:])
        yield up


def _require_alive(watched: Sequence[Running]) -> None:
    for each in watched:
        if each.crash:
            raise SetupError(f"{each.crash} before it was ready", quoted=each.log)


async def wait_until_ready(who: str, ready: Ready, watched: Sequence[Running]) -> None:
    """`watched` are the commands that are to make it so."""
    deadline, successes = time.monotonic() + ready.timeout, 0
    while True:
        log = "\n".join(filter(None, (each.log.rstrip("\n") for each in watched)))
        if ready.port:
            fault = await _fault(ready, ready.port, patience=min(5.0, max(0.5, deadline - time.monotonic())))
        else:
            fault = None if str(ready.contains) in log else f"its output does not hold {ready.contains!r}"
        _require_alive(watched)
        successes = 0 if fault else successes + 1
        if successes >= (ready.stable_count if ready.port else 1):
            return
        if fault and time.monotonic() > deadline:
            raise SetupError(f"{who} was not ready after {ready.timeout:g} s: {fault}", quoted=log)
        await asyncio.sleep(ready.interval if successes else 0.05)


async def wait_until_settled(one: Running, seconds: float) -> None:
    """For a command that may end or stay, and has no ready check. Listening on a port shows that it stays."""
    deadline = time.monotonic() + seconds
    while one.child.code is None and time.monotonic() < deadline:
        with suppress(TimeoutError):
            await asyncio.wait_for(one.child.over.wait(), 0.2)
        if _listens(one.child.pid):
            break
    _require_alive([one])


def _listens(leader: int) -> bool:
    import psutil

    with suppress(psutil.Error, OSError):
        for each in (psutil.Process(leader), *psutil.Process(leader).children(recursive=True)):
            # A daemon has left the group, and the script that started it is going to end.
            if os.getpgid(each.pid) == leader and any(c.status == "LISTEN" for c in each.net_connections("tcp")):
                return True
    return False


async def _fault(ready: Ready, port: int, patience: float) -> str | None:
    if ready.url is None:
        return None if is_open(ready.host, port) else f"port {port} is closed"
    import aiohttp

    body, reads = b"", bool(ready.contains or ready.pattern)
    try:
        # A development server's certificate is its own, and nothing here depends on who answers.
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(patience)) as session,
            session.get(ready.url, ssl=False, allow_redirects=reads) as response,
        ):
            if response.status >= 400:
                return f"{ready.url} answers {response.status}"
            while reads and len(body) <= limits.MB and (chunk := await response.content.readany()):
                body += chunk
                if ready.contains and ready.contains.encode() in body:
                    return None
    except (aiohttp.ClientError, TimeoutError):
        return f"{ready.url} does not answer"
    if ready.pattern:
        from test_agent.core.isolation import Unfinished, isolated
        from test_agent.core.patterns import matching

        with suppress(Unfinished):
            if await isolated(matching, [ready.pattern], body.decode(errors="replace"), timeout=10) == [True]:
                return None
        return f"{ready.url} does not match {ready.pattern!r}"
    return f"{ready.url} does not hold {ready.contains!r}" if reads else None
