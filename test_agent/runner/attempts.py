"""One attempt at a case: connect it, execute it, and then redact and keep what it produced."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from test_agent.actions.agent import ANSWER_SECONDS
from test_agent.app.app import App
from test_agent.app.database_copy import copy_of
from test_agent.attempt.context import AttemptContext, Binaries
from test_agent.core.errors import SetupError
from test_agent.core.lazy import Lazy
from test_agent.core.redaction import Secrets
from test_agent.core.results import Attempt, CaseResult, Cause, CheckResult, DiffRow, Step, first_failure
from test_agent.core.settings import Settings
from test_agent.core.spending import Spent
from test_agent.core.text import clip, excerpt, one_line, plain
from test_agent.reporters.run_folder import RunFolder
from test_agent.runner.budget import Budget
from test_agent.runner.case import Case
from test_agent.runner.connections import Connections, Connector
from test_agent.runner.execution import Execution, execute
from test_agent.runner.log_plan import log_plan, task_of
from test_agent.runner.plan import Plan
from test_agent.web.changes.handler import ChangedWeb
from test_agent.web.chromium import Chromium
from test_agent.web.request_log import RequestLog, lines_of
from test_agent.web.tracker import RequestTracker

# For `record`: keeps a passing attempt, and says how that went.
Recorder = Callable[[Case, Execution, AttemptContext, Connections], Awaitable[CheckResult]]
Checker = Callable[[Sequence[CaseResult], "RunContext"], Awaitable[None]]  # of what it has kept
Observer = Callable[[Case, Execution, AttemptContext, ChangedWeb | None], None]  # of each attempt, as it has ended
_keep_traces = Lazy("runner.traces:keep_traces")


@dataclass(frozen=True, kw_only=True)
class RunContext:
    """What the attempts of a run share."""

    settings: Settings
    plan: Plan
    binaries: Mapping[str, Binaries]  # by the name of each target
    chromium: Chromium
    connector: Connector
    budget: Budget
    secrets: Secrets
    tracker: RequestTracker
    folder: RunFolder
    recorder: Recorder | None
    app: App  # with the set-up that these cases share
    set_up_error: SetupError | None = None  # why that did not start
    observer: Observer | None = None


async def make_attempt(case: Case, number: int, retry: int, run: RunContext) -> Attempt:
    """`retry` counts from the first attempt of its round, which is 0."""
    started, plan = time.monotonic(), run.plan
    folder, timeout = run.folder.place_of(case.id, number), plan.timeout or case.options.get("timeout")
    binaries = run.binaries[case.target.name]
    agent = None if case.decoy else binaries.agent
    with (
        run.tracker.request_log(log_plan(case, run.settings)) as request_log,
        run.tracker.changed_web(case.web_change, request_log) as changed,
    ):
        async with run.connector.connect(case, agent, request_log, timeout, changed) as connections:
            model = connections.model
            context = AttemptContext(
                settings=connections.settings,
                secrets=run.secrets,
                binaries=binaries,
                chromium=run.chromium,
                app=run.app,
                model=model,
                web=connections.web,
                request_log=request_log,
                source=str(case.source.relative_to(run.settings.root)),
                folder=folder,
                path=run.folder.path / folder,
                files={},
                stop=model.endpoint.session.stopped if model and model.endpoint.session else asyncio.Event(),
                timeout=timeout,
                retry=0 if plan.updating_goldens else retry,
                updating_goldens=plan.updating_goldens,
                decoy=case.decoy,
            )
            spent = model.spent if model else Spent
            with run.budget.account(spent):
                execution = await _execute_and_record(case, context, connections, run)

    if run.observer:
        run.observer(case, execution, context, changed)
    checks = _with_misses(execution.checks, case, request_log)
    seconds = round(time.monotonic() - started, 3)
    talk, timeline = None, ()
    if model or request_log.plan.keeps_requests:
        talk, timeline = _keep_traces(context, execution, task_of(case), started)
    run.folder.keep_attempt(folder, context.files)
    return Attempt(
        checks=tuple(_presentable(check, run.secrets) for check in checks),
        seconds=seconds,
        tokens=model.all_tokens if model else 0,
        folder=folder,
        files=tuple(context.files),
        spent=spent(),
        ceiling=run.settings.case_tokens if model else None,
        talk=talk,
        timeline=timeline,
        steps=tuple(_presentable_step(step, run.secrets) for step in execution.steps),
        retry_after=model.retry_after(timeout or ANSWER_SECONDS) if model else 0.0,
    )


async def _execute_and_record(
    case: Case, context: AttemptContext, connections: Connections, run: RunContext
) -> Execution:
    if run.set_up_error:
        return Execution(context.setup_failure(run.set_up_error))
    app = run.settings.app
    if not (run.recorder and case.drill_header and app.restores_db and app.db):
        return await _recorded(case, await execute(case, context), context, connections, run)
    try:
        async with copy_of(app.db) as before:
            execution = (await execute(case, context))._replace(database_before=before)
            execution = await _recorded(case, execution, context, connections, run)
            if first_failure(execution.checks):  # for the next attempt
                await before.restore()
            return execution
    except SetupError as error:
        return Execution(context.setup_failure(error))


async def _recorded(
    case: Case, execution: Execution, context: AttemptContext, connections: Connections, run: RunContext
) -> Execution:
    checks = execution.checks
    if context.model and not first_failure(checks):
        checks = [*checks, *run.budget.covers(context.model.spent())]
    if run.recorder and not first_failure(checks):
        try:
            checks = [*checks, await run.recorder(case, execution, context, connections)]
        except SetupError as error:
            checks = context.setup_failure(error)
    return execution._replace(checks=checks)


def _with_misses(checks: list[CheckResult], case: Case, request_log: RequestLog) -> list[CheckResult]:
    """A failure lists the pages that were not found. A pass lists what a frozen site lacked."""
    misses = request_log.misses
    if not (failure := first_failure(checks)):
        lacking = lines_of(miss for miss in misses if miss.note)
        return [*checks, CheckResult.passed("frozen", *lacking)] if lacking else checks
    # A page that is gone, or a script that no model wrote, points away from the agent.
    elsewhere = any(miss.is_page for miss in misses) or not case.asks_a_model
    cause = Cause.SITE if elsewhere and failure.cause == Cause.AGENT else failure.cause
    noted = replace(failure, evidence=(*lines_of(misses), *failure.evidence), cause=cause)
    return [noted if check is failure else check for check in checks]


def _presentable(check: CheckResult, secrets: Secrets) -> CheckResult:
    """Redact first and cut afterwards, so that no half of a secret stays."""
    evidence = tuple(line for piece in check.evidence for line in excerpt(secrets.redact(plain(piece))))
    proposal = check.proposal and check.proposal._replace(doubts=tuple(map(secrets.redact, check.proposal.doubts)))
    message = clip(secrets.redact(one_line(secrets.redact(check.message))), 300)
    diff = tuple(DiffRow(clip(secrets.redact(path), 400), old, new) for path, old, new in check.diff)
    return replace(check, message=message, evidence=evidence, proposal=proposal, diff=diff, cites=())


def _presentable_step(step: Step, secrets: Secrets) -> Step:
    def short(text: str, width: int) -> str:
        return clip(secrets.redact(plain(text)).strip("\n"), width)

    calls = tuple((short(call, 600), short(output, 2000)) for call, output in step.calls)
    return step._replace(name=short(step.name, 400), calls=calls, notes=tuple(short(note, 600) for note in step.notes))
