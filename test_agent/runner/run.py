"""A whole run: find the agent, take the port, start the services, run the cases, and write the report."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from test_agent.agents import lightpanda
from test_agent.agents.agent import Agent
from test_agent.agents.registry import preset_of
from test_agent.app import services
from test_agent.app.app import SetUpContext
from test_agent.app.set_up import run_set_up
from test_agent.app.start import start
from test_agent.attempt.context import Binaries
from test_agent.core.errors import SetupError
from test_agent.core.events import CaseTriaged, Event, Listener, Note, RunFinished, RunStarted
from test_agent.core.files import checkout_of, read_text
from test_agent.core.redaction import Secrets
from test_agent.core.results import CaseResult, Run
from test_agent.core.settings import Settings
from test_agent.core.text import clip, one_line, plain
from test_agent.reporters.run_folder import RunFolder, note_as_last
from test_agent.runner.attempts import Checker, Recorder, RunContext
from test_agent.runner.budget import Budget
from test_agent.runner.case import Case
from test_agent.runner.connections import Connector
from test_agent.runner.plan import Plan, by_target
from test_agent.runner.result_recorder import ResultRecorder
from test_agent.runner.scheduler import run_cases
from test_agent.web.chromium import Chromium
from test_agent.web.fixtures import Fixtures
from test_agent.web.server import busy, is_taken, listen, serving
from test_agent.web.tracker import RequestTracker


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
    started, targets = time.monotonic(), by_target(plan.cases, settings)
    tracker = RequestTracker(Fixtures(settings.fixtures, settings.routes).handle if settings.fixtures else None)
    of_targets = (secret for own, _ in targets for secret in own.target.secrets)
    settings = settings._replace(secrets=tuple(dict.fromkeys([*settings.secrets, *of_targets])))
    secrets = Secrets(settings.secrets)
    settings = settings._replace(services=()) if plan.no_setup else settings
    binaries = {own.target.name: await _find_binaries(own, cases) for own, cases in targets}
    async with _fixture_server(settings, plan, tracker, before_serving) as start_serving:
        services.require_free_ports(settings.services)
        run = _describe(settings, binaries, plan, secrets)
        folder = RunFolder.create(settings.root, plan.out, run, secrets)
        if not plan.updating_goldens:
            note_as_last(settings.root, folder.path)
        results = ResultRecorder(settings, plan, run)
        budget = Budget(settings.budgets, results.paid)
        faults: tuple[str, ...] = ()

        def emit(event: Event) -> None:
            if isinstance(event, CaseResult):
                folder.append(event := results.add(event, budget.spent))
            elif isinstance(event, CaseTriaged):
                results.by_id[event.case.id] = event.case
            listener(event)

        def warn(warning: str) -> None:
            results.warn("\n".join(clip(line, 800) for line in secrets.redact(plain(warning)).split("\n")))

        try:
            emit(RunStarted(run))
            start_serving()
            asyncio.get_running_loop().call_later(0.01, results.open)
            set_up_context = SetUpContext(
                settings=settings,
                no_setup=plan.no_setup,
                keep_log=folder.keep_log,
                warn=warn,
                note=lambda text: emit(Note(text)),
            )
            async with AsyncExitStack() as stack:
                chromium = Chromium(settings)
                stack.push_async_callback(chromium.close)
                context = RunContext(
                    settings=settings,
                    plan=plan,
                    binaries=binaries,
                    chromium=chromium,
                    app=await stack.enter_async_context(start(run_set_up(settings), set_up_context)),
                    connector=Connector(settings, plan, budget, tracker.fixtures, stack),
                    budget=budget,
                    secrets=secrets,
                    tracker=tracker,
                    folder=folder,
                    recorder=keep,
                )
                await run_cases(context, emit)
                if check:
                    await check(list(results.by_id.values()), context)
                failed = (result for result in results.by_id.values() if result.verdict.failed and result.attempts)
                wanted = plan.triaged
                if failures := [result for result in failed if result.id in wanted]:
                    from test_agent.runner.triage import triage

                    await triage(failures, context, emit)
        except SetupError as error:
            faults = (secrets.redact(one_line(error.problems[0].shown(settings.root))),)
            raise
        except Exception as error:  # such as a full disk; the report must not be green where the exit code is not
            faults = (secrets.redact(one_line(f"{type(error).__name__}: {error}")),)
            raise
        finally:
            run = results.close(budget.spent, round(time.monotonic() - started, 3), faults)
            folder.finish(run)
            if not plan.updating_goldens:  # again, since a command that did not start may have come in between
                note_as_last(settings.root, folder.path)
            emit(finished := RunFinished(run, folder.path))
    return finished


async def _find_binaries(settings: Settings, cases: Sequence[Case]) -> Binaries:
    """For the cases of one target."""
    needs, preset = [case.needs for case in cases if case.can_run], preset_of(settings.agent)
    # A run that is all skips still says what it would have tested.
    has_use = any(case.needs.lightpanda or case.needs.agent for case in cases) or not cases
    if has_use and preset is lightpanda.PRESET:
        found = await Agent.find(preset, settings)
        return Binaries(agent=found, lightpanda=found.binary)
    agent = await Agent.find(preset, settings) if any(each.agent for each in needs) else None
    browser = await Agent.find(lightpanda.PRESET, settings) if any(each.lightpanda for each in needs) else None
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
        started=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        agent=tested,
        selected=tuple(case.id for case in plan.cases),
        shard=plan.shard,
        may_be_empty=plan.may_be_empty,
        suite=str(settings.root.relative_to(checkout_of(settings.root) or settings.root)),
        budgets=settings.budgets,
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
