"""A whole run: find the agent, take the port, start the services, run the cases, and write the report."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from test_agent.agents import lightpanda
from test_agent.agents.agent import Agent
from test_agent.agents.registry import preset_of
from test_agent.app import services
from test_agent.app.app import App, SetUpContext
from test_agent.app.set_up import run_set_up
from test_agent.app.start import start
from test_agent.attempt.context import Binaries
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.events import Listener, Note, RunFinished, RunStarted
from test_agent.core.files import checkout_of, read_text
from test_agent.core.lazy import Lazy
from test_agent.core.redaction import Secrets
from test_agent.core.runs import TIME_FORMAT, Run
from test_agent.core.settings import Settings
from test_agent.core.text import one_line
from test_agent.runner.attempts import Checker, Recorder, RunContext
from test_agent.runner.budget import Budget
from test_agent.runner.case import Case
from test_agent.runner.case_runner import CaseRunner
from test_agent.runner.connections import Connector
from test_agent.runner.plan import Plan, by_target, naming
from test_agent.runner.run_log import RunLog
from test_agent.runner.scheduler import run_cases
from test_agent.web.chromium import Chromium
from test_agent.web.fixtures import Fixtures
from test_agent.web.server import busy, is_taken, listen, serving
from test_agent.web.tracker import RequestTracker

RestartServices = Callable[[], Awaitable[App]]  # of the run's services
# It runs cases of its own choosing, in place of the plan's.
Driver = Callable[[RunContext, Listener, RestartServices], Awaitable[None]]
_triage = Lazy("runner.triage:triage")


async def run_suite(
    settings: Settings,
    plan: Plan,
    listener: Listener,
    keep: Recorder | None = None,
    before_serving: Callable[[], None] = lambda: None,
    check: Checker | None = None,
) -> RunFinished:
    """Once the run has started, it ends in a report and a `RunFinished`, also when it is cancelled.

    `keep` is given each passing attempt of `record`, and `check` all results at its end, while the services are up.
    `before_serving` is called before the fixture server is imported.
    """
    (finished,) = await run_plans(settings, [plan], listener, keep, before_serving, check)
    return finished


async def run_plans(
    settings: Settings,
    plans: Sequence[Plan],
    listener: Listener,
    keep: Recorder | None = None,
    before_serving: Callable[[], None] = lambda: None,
    check: Checker | None = None,
    driver: Driver | None = None,
) -> list[RunFinished]:
    """`run_suite`, for plans that differ only in their target and their folder. They share services and budgets."""
    started, cases = time.monotonic(), [case for plan in plans for case in plan.cases]
    targets, no_setup = by_target(cases, settings), plans[0].no_setup
    tracker = RequestTracker(Fixtures(settings.fixtures, settings.routes).handle if settings.fixtures else None)
    of_targets = (secret for own, _ in targets for secret in own.target.secrets)
    settings = settings._replace(secrets=tuple(dict.fromkeys([*settings.secrets, *of_targets])))
    secrets = Secrets(settings.secrets)
    settings = settings._replace(services=()) if no_setup else settings
    binaries = {}
    for own, own_cases in targets:
        with naming(own.target, Diagnostics()):
            binaries[own.target.name] = await _find_binaries(own, own_cases, plans[0])
    async with _fixture_server(settings, plans[0], tracker, before_serving) as start_serving:
        services.require_free_ports(settings.services)
        logs: list[RunLog] = []
        pool: list[Budget] = []
        faults: tuple[str, ...] = ()
        try:
            for plan in plans:
                logs.append(
                    log := RunLog(settings, plan, _describe(settings, binaries, plan, secrets), secrets, listener, pool)
                )
                log.emit(RunStarted(log.run))
                asyncio.get_running_loop().call_later(0.01, log.results.open)
            start_serving()
            async with AsyncExitStack() as stack:
                chromium = Chromium(settings)
                stack.push_async_callback(chromium.close)
                running = await stack.enter_async_context(AsyncExitStack())
                start_services = partial(_start_services, _set_up_context(settings, logs), running)
                app = await start_services(again=False)
                contexts = [
                    RunContext(
                        settings=settings,
                        plan=log.plan,
                        binaries=binaries,
                        chromium=chromium,
                        app=app,
                        connector=Connector(settings, log.plan, log.budget, tracker.fixtures, stack),
                        budget=log.budget,
                        secrets=secrets,
                        tracker=tracker,
                        folder=log.folder,
                        recorder=keep,
                    )
                    for log in logs
                ]
                if driver:
                    await driver(contexts[0], logs[0].emit, partial(start_services, again=True))
                else:
                    await run_cases(*(CaseRunner(each, log.emit) for each, log in zip(contexts, logs, strict=True)))
                for context, log in zip(contexts, logs, strict=True):
                    await _follow_up(log, context, check)
        except SetupError as error:
            faults = (secrets.redact(one_line(error.problems[0].shown(settings.root))),)
            raise
        except Exception as error:  # such as a full disk; the report must not be green where the exit code is not
            faults = (secrets.redact(one_line(f"{type(error).__name__}: {error}")),)
            raise
        except asyncio.CancelledError:
            if plans[0].rounds or driver:  # every case may have a result by now
                faults = ("it was stopped before its rounds were over",)
            raise
        finally:
            finished = [log.close(round(time.monotonic() - started, 3), faults) for log in logs]
    return finished


async def _start_services(context: SetUpContext, running: AsyncExitStack, *, again: bool) -> App:
    await running.aclose()
    return await running.enter_async_context(start(run_set_up(context.settings), context, again=again))


def _set_up_context(settings: Settings, logs: Sequence[RunLog]) -> SetUpContext:
    def keep_log(service: str, text: str) -> None:
        for log in logs:
            log.folder.keep_log(service, text)

    first = logs[0]
    return SetUpContext(
        settings=settings,
        no_setup=first.plan.no_setup,
        keep_log=keep_log,
        warn=first.warn,
        note=lambda text: first.emit(Note(text)),
    )


async def _follow_up(log: RunLog, context: RunContext, check: Checker | None) -> None:
    """What comes after the last case, while the services are up."""
    results, wanted = log.results.by_id, log.plan.triaged
    if check:
        await check(list(results.values()), context)
    if failures := [each for each in results.values() if each.verdict.failed and each.attempts and each.id in wanted]:
        await _triage(failures, context, log.emit)


async def _find_binaries(settings: Settings, cases: Sequence[Case], plan: Plan) -> Binaries:
    """For the cases of one target."""
    needs, preset = [case.needs for case in cases if case.can_run], preset_of(settings.agent)
    # A run that is all skips still says what it would have tested.
    has_use = any(case.needs.lightpanda or case.needs.agent for case in cases) or not cases or plan.needs_lightpanda
    if has_use and preset is lightpanda.PRESET:
        found = await Agent.find(preset, settings)
        return Binaries(agent=found, lightpanda=found.binary)
    agent = await Agent.find(preset, settings) if any(each.agent for each in needs) else None
    runs_scripts = plan.needs_lightpanda or any(each.lightpanda for each in needs)
    browser = await Agent.find(lightpanda.PRESET, settings) if runs_scripts else None
    return Binaries(agent=agent, lightpanda=browser.binary if browser else None)


def _describe(settings: Settings, binaries: Mapping[str, Binaries], plan: Plan, secrets: Secrets) -> Run:
    """A report names one agent and model: those of the first case that runs."""
    cases = plan.runnable or plan.cases
    target = cases[0].target if cases else settings.target
    model, (agent, browser) = target.model, binaries[target.name]
    binary = agent.binary if agent else browser
    asks = model.available and any(case.uses_live_model for case in plan.cases)
    name = agent.preset.title if agent else lightpanda.PRESET.title
    replays = browser if browser != binary else None
    tested = {
        "name": name if binary else None,
        "binary": str(binary.path) if binary else None,
        "version": binary.version if binary and not (agent and target.agent.command and target.agent.preset) else None,
        "replays": {"binary": str(replays.path), "version": replays.version} if replays else None,
        "provider": model.provider if asks else None,
        "model": model.name if asks else None,
        "base_url": secrets.redact(model.base_url) if asks and model.base_url else None,
        "direct": target.name in plan.direct_targets,
        "sealed": plan.sealed,
    }
    return Run(
        layer=plan.layer,
        started=time.strftime(TIME_FORMAT, time.gmtime()),
        agent=tested,
        selected=tuple(case.id for case in plan.cases),
        shard=plan.shard,
        may_be_empty=plan.may_be_empty,
        suite=str(settings.root.relative_to(checkout_of(settings.root) or settings.root)),
        budgets=settings.budgets,
        target=target.name,
        judge=settings.judge_model.title
        if any(case.uses_live_model and case.needs.judge for case in plan.runnable)
        else None,
        gate=plan.gate,
        variants=plan.variants,
    )


@asynccontextmanager
async def _fixture_server(
    settings: Settings, plan: Plan, tracker: RequestTracker, before_serving: Callable[[], None]
) -> AsyncIterator[Callable[[], None]]:
    """Take the port now. Importing aiohttp is most of a short run, so it waits until the first agents have started."""
    if settings.fixtures is None:
        sources = {case.source for case in plan.cases}
        if is_taken(settings.port) and any(f":{settings.port}" in read_text(source) for source in sources):
            raise busy(settings.port)
        yield lambda: None
        return
    tasks: list[asyncio.Task[None]] = []
    async with AsyncExitStack() as stack:
        port = stack.enter_context(listen(settings.port))

        async def serve() -> None:
            await asyncio.sleep(0)  # the workers' turn
            before_serving()
            await stack.enter_async_context(serving(port, tracker.handle))

        try:
            yield lambda: tasks.append(asyncio.create_task(serve()))
        finally:
            await asyncio.gather(*tasks)
