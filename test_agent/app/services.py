"""The suite's own servers: started before the cases, watched, and stopped after them."""

import asyncio
import os
import signal
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from test_agent.core import limits, process
from test_agent.core.errors import SetupError
from test_agent.core.isolation import Unfinished, has_match
from test_agent.core.settings import Ready, Service
from test_agent.web.server import is_open

KeepLog = Callable[[str, str], None]


class RunningService(NamedTuple):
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
        if not self.crash and self.child.code == 0 and ready and ready.port and not answers(ready):
            return f"the service {self.service.name} no longer answers on port {ready.port}"
        return self.crash

    async def catch_up(self) -> None:
        """One that dies closes its port a moment before its exit is known."""
        if (ready := self.service.ready) and ready.port and self.child.code is None and not answers(ready):
            with suppress(TimeoutError):
                await asyncio.wait_for(self.child.over.wait(), 2)


def answers(ready: Ready) -> bool:
    return ready.port is not None and is_open(ready.host, ready.port)


def require_free_ports(services: Sequence[Service]) -> None:
    for service in services:
        if (ready := service.ready) and answers(ready):
            raise SetupError(
                f"port {ready.port} already answers before the service {service.name} has started; stop that server"
            )


class ServiceGroup:
    """The services of one set-up. They stop with `stack`, in reverse order."""

    def __init__(self, root: Path, keep_log: KeepLog, stack: AsyncExitStack) -> None:
        self.running: list[RunningService] = []
        self.database: Path | None = None  # while the app runs on another than its usual one
        self.as_started: dict[str, Service] = {}  # at first, by name
        self._root, self._keep_log, self._stack = root, keep_log, stack
        self._stops: dict[str, AsyncExitStack] = {}

    async def start(self, service: Service) -> None:
        started = []
        self.as_started.setdefault(service.name, service)
        if service.command:
            self._stops[service.name] = stop = await self._stack.enter_async_context(AsyncExitStack())
            started.append(await stop.enter_async_context(self._started(service)))
        if service.ready:
            await wait_until_ready(f"the service {service.name}", service.ready, started or self.running)
        self.running += started

    async def stop(self, name: str) -> None:
        self.running = [each for each in self.running if each.service.name != name]
        await self._stops[name].aclose()

    async def restart(self, service: Service) -> None:
        """In place of the one of that name."""
        await self.stop(service.name)
        require_free_ports([service])
        await self.start(service)

    @asynccontextmanager
    async def _started(self, service: Service) -> AsyncIterator[RunningService]:
        async with AsyncExitStack() as stack:
            child = await stack.enter_async_context(
                process.started(service.command, cwd=self._root, env=service.env, log=True)
            )
            running = RunningService(service, child)
            try:
                yield running
            finally:
                await stack.aclose()
                self._keep_log(service.name, running.log)


def _require_alive(watched: Sequence[RunningService]) -> None:
    for each in watched:
        if each.crash:
            raise SetupError(f"{each.crash} before it was ready", quoted=each.log)


async def wait_until_ready(who: str, ready: Ready, watched: Sequence[RunningService]) -> None:
    """`watched` are the commands that are to make it so."""
    deadline, successes = time.monotonic() + ready.timeout, 0
    while True:
        log = "\n".join(filter(None, (each.log.rstrip("\n") for each in watched)))
        if ready.port:
            fault = await _fault(ready, ready.port, patience=min(5.0, max(0.5, deadline - time.monotonic())))
        else:
            fault = None if str(ready.contains) in log else f"its output does not contain {ready.contains!r}"
        _require_alive(watched)
        successes = 0 if fault else successes + 1
        if successes >= (ready.stable_count if ready.port else 1):
            return
        if fault and time.monotonic() > deadline:
            raise SetupError(f"{who} was not ready after {ready.timeout:g} s: {fault}", quoted=log)
        await asyncio.sleep(ready.interval if successes else 0.05)


async def wait_until_settled(one: RunningService, seconds: float) -> bool:
    """For a command that may end or stay, and has no ready check. Listening on a port shows that it stays."""
    deadline, stays = time.monotonic() + seconds, False
    while one.child.code is None and not stays and time.monotonic() < deadline:
        with suppress(TimeoutError):
            await asyncio.wait_for(one.child.over.wait(), 0.2)
        # A daemon has left the group, and the script that started it is going to end.
        stays = any(group == one.child.pid for _, group in _listeners())
    _require_alive([one])
    return stays or one.child.code is not None


def listening_ports(up: Sequence[RunningService]) -> set[int]:
    """Of the services, while nothing else of ours runs. A container's is known only from its ready check."""
    checks = (each.service.ready for each in up)
    return {port for port, _ in _listeners()} | {ready.port for ready in checks if ready and ready.port}


def is_a_daemons(port: int, up: Sequence[RunningService]) -> bool:
    return any(found == port and all(group != each.child.pid for each in up) for found, group in _listeners())


async def end_daemons(checks: Sequence[Ready], up: Sequence[RunningService]) -> None:
    """Free the ports that an earlier start's daemons still hold, as the end of a run would."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        if not (ports := {ready.port for ready in checks if answers(ready)}):
            return
        spared = {os.getpgrp(), *(each.child.pid for each in up)}
        for group in {group for port, group in _listeners() if port in ports} - spared:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)
        deadline = time.monotonic() + process.GRACE
        while any(map(answers, checks)) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)


def _listeners() -> Iterator[tuple[int, int]]:
    """Each port on which one of our descendants listens, with its process group."""
    import psutil

    for each in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            ports = [
                found.laddr[1] for found in each.net_connections("tcp") if found.status == "LISTEN" and found.laddr
            ]
            yield from [(port, os.getpgid(each.pid)) for port in ports]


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
        with suppress(Unfinished):
            if await has_match(ready.pattern, body.decode(errors="replace"), timeout=10):
                return None
        return f"{ready.url} does not match {ready.pattern!r}"
    return f"{ready.url} does not contain {ready.contains!r}" if reads else None
