"""A whole run: find the agent, take the port, start the services, run the cases, and write the report."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from test_agent.agents.lightpanda import Lightpanda
from test_agent.core.files import read_text
from test_agent.core.redaction import Secrets
from test_agent.core.results import CaseResult, Event, Listener, Run, RunFinished, RunStarted
from test_agent.core.settings import Settings
from test_agent.engine.attempts import Stage
from test_agent.engine.schedule import Plan, run_cases
from test_agent.kinds.kind import LIVE
from test_agent.report.run_folder import RunFolder
from test_agent.sites import services
from test_agent.sites.fixtures import Fixtures
from test_agent.sites.listening import busy, is_taken, listen, serving
from test_agent.sites.misses import Misses


async def run_suite(settings: Settings, plan: Plan, listener: Listener) -> RunFinished:
    """Once the run has started, it ends in a report and a `RunFinished`, also when it is cancelled."""
    started, secrets, misses = time.monotonic(), Secrets(settings.secrets), Misses()
    agent = await Lightpanda.find(settings)
    async with _fixture_server(settings, plan, misses) as start_serving:
        services.require_free_ports(settings.services)
        run = _describe(agent, plan, secrets)
        folder = RunFolder.create(settings.root, plan.out, run, secrets)
        results: dict[str, CaseResult] = {}

        def emit(event: Event) -> None:
            if isinstance(event, CaseResult):
                results[event.id] = event
                folder.append(event)
            listener(event)

        try:
            emit(RunStarted(run))
            start_serving()
            async with services.running(settings.services, settings.root, folder.keep_log) as running:
                await run_cases(plan, Stage(agent, secrets, misses, running, folder, plan.timeout), emit)
        finally:
            cases = tuple(results[name] for name in run.selected if name in results)
            seconds = round(time.monotonic() - started, 3)
            run = replace(run, cases=cases, complete=len(cases) == len(run.selected), seconds=seconds)
            folder.finish(run)
            emit(finished := RunFinished(run, folder.path))
    return finished


def _describe(agent: Lightpanda, plan: Plan, secrets: Secrets) -> Run:
    model = agent.settings.model
    asks = model.available and any(case.layer == LIVE for case in plan.cases)
    tested = {
        "binary": str(agent.binary.path),
        "version": agent.binary.version,
        "provider": model.provider if asks else None,
        "model": model.name if asks else None,
        "base_url": secrets.redact(model.base_url) if asks and model.base_url else None,
    }
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return Run(plan.layer, now, tested, tuple(case.id for case in plan.cases))


@asynccontextmanager
async def _fixture_server(settings: Settings, plan: Plan, misses: Misses) -> AsyncIterator[Callable[[], None]]:
    """Take the port now. Importing aiohttp is most of a short run, so it waits until the first agents have started."""
    if settings.fixtures is None:
        sources = {case.source for case in plan.cases}
        if is_taken(settings.port) and any(f":{settings.port}" in read_text(source) for source in sources):
            raise busy(settings.port)
        yield lambda: None
        return
    handler = Fixtures(settings.fixtures, misses).handle
    tasks: list[asyncio.Task[None]] = []
    async with AsyncExitStack() as stack:
        port = stack.enter_context(listen(settings.port))

        async def serve() -> None:
            await asyncio.sleep(0)  # the workers' turn
            await stack.enter_async_context(serving(port, handler))

        try:
            yield lambda: tasks.append(asyncio.create_task(serve()))
        finally:
            await asyncio.gather(*tasks)
