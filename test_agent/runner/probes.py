"""`probe`: running probes that are no cases, side by side, with the suite's fixtures and frozen sites."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial

from test_agent.core.errors import Diagnostics
from test_agent.core.redaction import Secrets
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.settings import Settings
from test_agent.tools.probe.code import uses_a_neighbour
from test_agent.tools.probe.execution import Probe, ProbeContext, run_probe
from test_agent.tools.probe.result import ProbeResult
from test_agent.web import outgoing
from test_agent.web.authority import authority
from test_agent.web.fixtures import Fixtures
from test_agent.web.frozen import FrozenWeb
from test_agent.web.local_servers import LocalServers
from test_agent.web.proxy import proxy
from test_agent.web.relay import relay
from test_agent.web.request_log import RequestLog
from test_agent.web.route import WebRoute
from test_agent.web.server import is_taken, listen, serving
from test_agent.web.site import read_sites

_AT_A_TIME = 8


async def run_probes(settings: Settings, probes: Sequence[Probe], *, live: bool) -> list[ProbeResult]:
    diagnostics, slots = Diagnostics(), asyncio.Semaphore(_AT_A_TIME)
    site = None if live else read_sites(settings, diagnostics)
    diagnostics.raise_errors()
    async with AsyncExitStack() as stack:
        # Whatever else holds the port would answer with other pages. Probes of other sites need not mind it.
        is_needed = any(str(settings.port) in probe.code or uses_a_neighbour(probe.code) for probe in probes)
        if settings.fixtures and (is_needed or not is_taken(settings.port)):
            listener = stack.enter_context(listen(settings.port))
            await stack.enter_async_context(serving(listener, Fixtures(settings.fixtures, settings.routes).handle))
        session = await stack.enter_async_context(outgoing.session()) if site is not None else None

        async def one(probe: Probe) -> ProbeResult:
            async with slots, AsyncExitStack() as own:
                web = WebRoute(settings.agent.proxy)
                if site is not None and session:
                    frozen = FrozenWeb(site, settings.frozen, request_log := RequestLog(), Sanitizer(settings, {}))
                    local = LocalServers(partial(relay, lambda: session, None), None, settings.port)
                    handler = local.before(frozen.handle, request_log, frozen.local_origins)
                    through = await own.enter_async_context(proxy(handler, own.enter_context(authority())))
                    web = WebRoute(*through, bool(frozen.local_origins))
                return await run_probe(
                    probe, ProbeContext(settings, web, Secrets(settings.secrets), settings.environ, settings.root)
                )

        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(one(probe)) for probe in probes]
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
    return [task.result() for task in tasks]
