"""One attempt at a case: run it, then redact and keep what it produced."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from test_agent.app.services import RunningService
from test_agent.core.errors import SetupError
from test_agent.core.redaction import Secrets
from test_agent.core.results import Attempt, Cause, CheckResult, DiffRow, Step, first_failure
from test_agent.core.settings import Settings
from test_agent.core.text import clip, excerpt, one_line, plain, quoted
from test_agent.formats.bench import Bench, Binaries
from test_agent.formats.kind import Case, SetUpContext
from test_agent.reporters.run_folder import RunFolder
from test_agent.runner.budget import Budget
from test_agent.runner.connections import Connections, Connector
from test_agent.runner.plan import Plan
from test_agent.web.request_log import RequestTracker, lines_of


class RunContext(NamedTuple):
    """What the attempts of a run share."""

    settings: Settings
    plan: Plan
    cast: Binaries
    connector: Connector
    budget: Budget
    secrets: Secrets
    misses: RequestTracker
    folder: RunFolder
    grounds: SetUpContext
    set_up: Sequence[RunningService] = ()  # what the set-up of these cases has started
    unready: SetupError | None = None  # why the set-up of these cases failed


async def make_attempt(case: Case[Any], number: int, run_context: RunContext) -> Attempt:
    started, timeout = time.monotonic(), run_context.plan.timeout or case.options.get("timeout")
    folder = run_context.folder.place_of(case.id, number)
    with run_context.misses.request_log() as request_log:
        async with run_context.connector.connect(case, request_log) as wired:
            bench = Bench(
                run_context.grounds._replace(settings=wired.settings),
                run_context.cast,
                wired.link,
                wired.web,
                run_context.secrets,
                request_log,
                timeout,
            )
            bench.folder, bench.place, bench.updating = (
                folder,
                run_context.folder.path / folder,
                run_context.plan.updating_goldens,
            )
            bench.retry = 0 if run_context.plan.updating_goldens or run_context.plan.repeat else number - 1
            with run_context.budget.account(bench.spent):
                checks = await _checks(case, bench, wired, run_context)
    if failed := first_failure(checks):
        misses = lines_of(request_log.misses)
        # A page that is gone, or a script that no model had a hand in, points away from the agent.
        elsewhere = any(miss.is_page for miss in request_log.misses) or not case.asks_a_model
        cause = Cause.SITE if elsewhere and failed.cause == Cause.AGENT else failed.cause
        checks[checks.index(failed)] = replace(failed, evidence=(*misses, *failed.evidence), cause=cause)
    elif lacking := lines_of(miss for miss in request_log.misses if miss.note):
        checks.append(CheckResult.passed("frozen", *lacking))
    seconds = round(time.monotonic() - started, 3)
    run_context.folder.keep_attempt(folder, bench.files)
    shown = tuple(_presentable(check, run_context.secrets) for check in checks)
    ceiling = run_context.settings.case_tokens if case.asks_a_model else None
    steps = tuple(_presentable_step(step, run_context.secrets) for step in bench.steps)
    facts = (shown, seconds, bench.tokens, folder, tuple(bench.files), bench.spent(), ceiling, bench.talk, steps)
    return Attempt(*facts, retry_after=bench.retry_after)


async def _checks(case: Case[Any], bench: Bench, wired: Connections, run_context: RunContext) -> list[CheckResult]:
    try:
        if run_context.unready:
            raise run_context.unready
        # A case that runs alone prepares the app for itself, and may well restart it.
        dead = [] if case.set_up and case.set_up.alone else _dead_services(run_context)
        checks = dead or bench.explained(await case.kind.attempt(case, bench))
        for each in (*run_context.grounds.services.up, *run_context.set_up) if first_failure(checks) else ():
            await each.catch_up()
        # Beside a dead service, neither a pass nor a failure says anything about the case.
        checks = _dead_services(run_context) or checks or [CheckResult.error("setup", "was not judged by any check")]
        if all(check.verdict.passed for check in checks):
            checks += run_context.budget.covers(bench.spent())
        if run_context.plan.record and all(check.verdict.passed for check in checks):
            from test_agent.runner.recording import keep

            checks.append(
                await case.kind.keep(case, bench) if case.kind.keep else keep(case, wired, run_context.cast.agent)
            )
    except SetupError as error:
        what = error.problems[0].shown(run_context.settings.root)
        return _dead_services(run_context) or [
            CheckResult.error("setup", f"could not be run: {what}", quoted(error.quoted))
        ]
    return checks


def _dead_services(run_context: RunContext) -> list[CheckResult]:
    dead = {death: each for each in (*run_context.grounds.services.up, *run_context.set_up) if (death := each.death)}
    return [
        CheckResult.error("service", f"could not be judged: {death}", quoted(each.log)) for death, each in dead.items()
    ]


def _presentable(check: CheckResult, secrets: Secrets) -> CheckResult:
    """Redact first and cut afterwards, so that no half of a secret stays."""
    evidence = tuple(line for piece in check.evidence for line in excerpt(secrets.redact(plain(piece))))
    proposal = check.proposal and check.proposal._replace(doubts=tuple(map(secrets.redact, check.proposal.doubts)))
    message = clip(secrets.redact(one_line(secrets.redact(check.message))), 300)
    diff = tuple(DiffRow(clip(secrets.redact(path), 400), old, new) for path, old, new in check.diff)
    return replace(check, message=message, evidence=evidence, proposal=proposal, diff=diff)


def _presentable_step(step: Step, secrets: Secrets) -> Step:
    def short(text: str, width: int) -> str:
        return clip(secrets.redact(plain(text)).strip("\n"), width)

    calls = tuple((short(call, 600), short(output, 2000)) for call, output in step.calls)
    return step._replace(name=short(step.name, 400), calls=calls, notes=tuple(short(note, 600) for note in step.notes))
