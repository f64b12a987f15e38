"""`probe`: running probes that are no cases, side by side, with the suite's fixtures and frozen sites."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack

from test_agent.agents.preset import Web
from test_agent.core.errors import Findings
from test_agent.core.placeholders import Placeholders
from test_agent.core.redaction import Secrets
from test_agent.core.settings import Settings
from test_agent.sites import outgoing
from test_agent.sites.authority import authority
from test_agent.sites.fixtures import Fixtures
from test_agent.sites.frozen import Frozen, read_sites
from test_agent.sites.listening import is_taken, listen, serving
from test_agent.sites.misses import Misses, Visitor
from test_agent.sites.proxy import proxy
from test_agent.tools.probe.code import uses_a_neighbour
from test_agent.tools.probe.result import ProbeResult
from test_agent.tools.probe.running import Probe, Surroundings, run_probe

_AT_A_TIME = 8


async def run_probes(settings: Settings, probes: Sequence[Probe], *, live: bool) -> list[ProbeResult]:
    findings, slots = Findings(), asyncio.Semaphore(_AT_A_TIME)
    site = None if live else read_sites(settings, findings)
    findings.raise_errors()
    async with AsyncExitStack() as stack:
        # Whatever else holds the port would answer with other pages. Probes of other sites need not mind it.
        is_needed = any(str(settings.port) in probe.code or uses_a_neighbour(probe.code) for probe in probes)
        if settings.fixtures and (is_needed or not is_taken(settings.port)):
            listener = stack.enter_context(listen(settings.port))
            await stack.enter_async_context(serving(listener, Fixtures(settings.fixtures, Misses()).handle))
        session = await stack.enter_async_context(outgoing.session()) if site is not None else None

        async def one(probe: Probe) -> ProbeResult:
            async with slots, AsyncExitStack() as own:
                web = Web(settings.agent.proxy)
                if site is not None and session:
                    frozen = Frozen(site, settings.frozen, Visitor(), Placeholders(settings, {}), lambda: session)
                    through = await own.enter_async_context(proxy(frozen.handle, own.enter_context(authority())))
                    web = Web(*through, bool(frozen.local_origins))
                return await run_probe(
                    probe, Surroundings(settings, web, Secrets(settings.secrets), settings.environ, settings.root)
                )

        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(one(probe)) for probe in probes]
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
    return [task.result() for task in tasks]
