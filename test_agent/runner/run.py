"""A whole run: find the agent, take the port, start the services, run the cases, and write the report."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from test_agent.agents import lightpanda
from test_agent.agents.agent import Agent
from test_agent.agents.registry import preset_named
from test_agent.app import services
from test_agent.core.errors import SetupError
from test_agent.core.events import CaseTriaged, Event, Listener, Note, RunFinished, RunStarted
from test_agent.core.files import checkout_of, read_text
from test_agent.core.redaction import Secrets
from test_agent.core.results import CaseResult, Run
from test_agent.core.settings import Settings
from test_agent.core.text import clip, one_line
from test_agent.formats.bench import Binaries
from test_agent.formats.kind import SetUpContext
from test_agent.reporters.run_folder import RunFolder, note_as_last
from test_agent.runner.attempts import RunContext
from test_agent.runner.budget import Budget
from test_agent.runner.connections import Connector
from test_agent.runner.plan import Plan
from test_agent.runner.result_recorder import ResultRecorder
from test_agent.runner.scheduler import run_cases
from test_agent.web.chromium import Chromium
from test_agent.web.fixtures import Fixtures
from test_agent.web.request_log import RequestTracker
from test_agent.web.server import busy, is_taken, listen, serving


async def run_suite(settings: Settings, plan: Plan, listener: Listener) -> RunFinished:
    """Once the run has started, it ends in a report and a `RunFinished`, also when it is cancelled."""
    started, secrets, misses = time.monotonic(), Secrets(settings.secrets), RequestTracker()
    settings = settings._replace(services=()) if plan.no_setup else settings
    cast = await _find_programs(settings, plan)
    async with _fixture_server(settings, plan, misses) as start_serving:
        services.require_free_ports(settings.services)
        run = _describe(settings, cast, plan, secrets)
        folder = RunFolder.create(settings.root, plan.out, run, secrets)
        if not plan.updating_goldens:
            note_as_last(settings.root, folder.path)
        recorder = ResultRecorder(settings, plan, run)
        budget = Budget(settings.budgets, recorder.paid)
        faults: tuple[str, ...] = ()

        def emit(event: Event) -> None:
            if isinstance(event, CaseResult):
                folder.append(event := recorder.add(event, budget.spent))
            elif isinstance(event, CaseTriaged):
                recorder.results[event.case.id] = event.case
            listener(event)

        def warn(warning: str) -> None:
            recorder.warn(clip(secrets.redact(one_line(warning)), 600))

        try:
            emit(RunStarted(run))
            start_serving()
            asyncio.get_running_loop().call_later(0.01, recorder.open)
            async with AsyncExitStack() as stack:
                stack.push_async_callback(cast.chromium.close)
                running = await stack.enter_async_context(
                    services.running(settings.services, settings.root, folder.keep_log)
                )
                connector = Connector(settings, plan, cast, budget, stack)
                grounds = SetUpContext(
                    settings, not plan.no_setup, running, folder.keep_log, warn, lambda text: emit(Note(text))
                )
                run_context = RunContext(settings, plan, cast, connector, budget, secrets, misses, folder, grounds)
                await run_cases(run_context, emit)
                failed = (result for result in recorder.results.values() if result.verdict.failed and result.attempts)
                wanted = plan.triaged
                if failures := [result for result in failed if result.id in wanted]:
                    from test_agent.runner.triage import triage

                    await triage(failures, run_context, emit)
        except SetupError as error:
            faults = (secrets.redact(one_line(error.problems[0].shown(settings.root))),)
            raise
        except Exception as error:  # such as a full disk; the report must not be green where the exit code is not
            faults = (secrets.redact(one_line(f"{type(error).__name__}: {error}")),)
            raise
        finally:
            run = recorder.close(budget.spent, round(time.monotonic() - started, 3), faults)
            folder.finish(run)
            if not plan.updating_goldens:  # again, since a command that did not start may have come in between
                note_as_last(settings.root, folder.path)
            emit(finished := RunFinished(run, folder.path))
    return finished


async def _find_programs(settings: Settings, plan: Plan) -> Binaries:
    cases, preset = plan.runnable(settings), preset_named(settings.agent.preset)
    # A run that is all skips still says what it would have tested.
    has_use = any(case.kind.replays or case.needs.agent for case in plan.cases) or not plan.cases
    is_lightpanda = has_use and preset is lightpanda.PRESET
    agent = await Agent.find(preset, settings) if is_lightpanda or any(case.needs.agent for case in cases) else None
    if is_lightpanda or not any(case.kind.replays for case in cases):
        return Binaries(agent, agent.binary if agent and is_lightpanda else None, Chromium(settings))
    return Binaries(agent, (await Agent.find(lightpanda.PRESET, settings)).binary, Chromium(settings))


def _describe(settings: Settings, cast: Binaries, plan: Plan, secrets: Secrets) -> Run:
    model, binary = settings.model, cast.agent.binary if cast.agent else cast.lightpanda
    asks = model.available and any(case.uses_live_model for case in plan.cases)
    name = cast.agent.preset.title if cast.agent else lightpanda.PRESET.title
    replays = cast.lightpanda if cast.lightpanda != binary else None
    tested = {
        "name": name if binary else None,
        "binary": str(binary.path) if binary else None,
        "version": binary.version if binary else None,
        "replays": {"binary": str(replays.path), "version": replays.version} if replays else None,
        "provider": model.provider if asks else None,
        "model": model.name if asks else None,
        "base_url": secrets.redact(model.base_url) if asks and model.base_url else None,
        "direct": asks and plan.direct,
        "sealed": plan.sealed,
    }
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    suite = str(settings.root.relative_to(checkout_of(settings.root) or settings.root))
    facts = (plan.layer, now, tested, tuple(case.id for case in plan.cases))
    return Run(*facts, shard=plan.shard, may_be_empty=plan.may_be_empty, suite=suite, budgets=settings.budgets)


@asynccontextmanager
async def _fixture_server(settings: Settings, plan: Plan, misses: RequestTracker) -> AsyncIterator[Callable[[], None]]:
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
