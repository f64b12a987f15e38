"""One attempt at a case: run it, then redact and keep what it produced."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from test_agent.core.errors import SetupError
from test_agent.core.redaction import Secrets
from test_agent.core.results import Attempt, Cause, Changed, Check, Step, first_failure
from test_agent.core.settings import Settings
from test_agent.core.text import clip, excerpt, one_line, plain, quoted
from test_agent.engine.budget import Budget
from test_agent.engine.plan import Plan
from test_agent.engine.wiring import Wired, Wiring
from test_agent.kinds.bench import Bench, Cast
from test_agent.kinds.kind import Case, Grounds
from test_agent.report.run_folder import RunFolder
from test_agent.sites.misses import Misses, lines_of
from test_agent.sites.services import Running


class Stage(NamedTuple):
    """What the attempts of a run share."""

    settings: Settings
    plan: Plan
    cast: Cast
    wiring: Wiring
    budget: Budget
    secrets: Secrets
    misses: Misses
    folder: RunFolder
    grounds: Grounds
    set_up: Sequence[Running] = ()  # what the set-up of these cases has started
    unready: SetupError | None = None  # why the set-up of these cases failed


async def make_attempt(case: Case[Any], number: int, stage: Stage) -> Attempt:
    started, timeout = time.monotonic(), stage.plan.timeout or case.options.get("timeout")
    folder = stage.folder.place_of(case.id, number)
    with stage.misses.visitor() as visitor:
        async with stage.wiring.connect(case, visitor) as wired:
            bench = Bench(
                stage.grounds._replace(settings=wired.settings),
                stage.cast,
                wired.link,
                wired.web,
                stage.secrets,
                visitor,
                timeout,
            )
            bench.folder, bench.place, bench.updating = folder, stage.folder.path / folder, stage.plan.confirm
            bench.retry = 0 if stage.plan.confirm or stage.plan.repeat else number - 1
            with stage.budget.account(bench.spent):
                checks = await _checks(case, bench, wired, stage)
    if failed := first_failure(checks):
        misses = lines_of(visitor.misses)
        # A page that is gone, or a script that no model had a hand in, points away from the agent.
        elsewhere = any(miss.is_page for miss in visitor.misses) or not case.asks_a_model
        cause = Cause.SITE if elsewhere and failed.cause == Cause.AGENT else failed.cause
        checks[checks.index(failed)] = replace(failed, evidence=(*misses, *failed.evidence), cause=cause)
    elif lacking := lines_of(miss for miss in visitor.misses if miss.note):
        checks.append(Check.passed("frozen", *lacking))
    seconds = round(time.monotonic() - started, 3)
    stage.folder.keep_attempt(folder, bench.files)
    shown = tuple(_presentable(check, stage.secrets) for check in checks)
    ceiling = stage.settings.case_tokens if case.asks_a_model else None
    steps = tuple(_presentable_step(step, stage.secrets) for step in bench.steps)
    facts = (shown, seconds, bench.tokens, folder, tuple(bench.files), bench.spent(), ceiling, bench.talk, steps)
    return Attempt(*facts, retry_after=bench.retry_after)


async def _checks(case: Case[Any], bench: Bench, wired: Wired, stage: Stage) -> list[Check]:
    try:
        if stage.unready:
            raise stage.unready
        # A case that runs alone prepares the app for itself, and may well restart it.
        dead = [] if case.set_up and case.set_up.alone else _dead_services(stage)
        checks = dead or bench.explained(await case.kind.attempt(case, bench))
        for each in (*stage.grounds.services.up, *stage.set_up) if first_failure(checks) else ():
            await each.catch_up()
        # Beside a dead service, neither a pass nor a failure says anything about the case.
        checks = _dead_services(stage) or checks or [Check.error("setup", "was not judged by any check")]
        if all(check.verdict.passed for check in checks):
            checks += stage.budget.covers(bench.spent())
        if stage.plan.record and all(check.verdict.passed for check in checks):
            from test_agent.engine.recording import keep

            checks.append(await case.kind.keep(case, bench) if case.kind.keep else keep(case, wired, stage.cast.agent))
    except SetupError as error:
        what = error.problems[0].shown(stage.settings.root)
        return _dead_services(stage) or [Check.error("setup", f"could not be run: {what}", quoted(error.quoted))]
    return checks


def _dead_services(stage: Stage) -> list[Check]:
    dead = {death: each for each in (*stage.grounds.services.up, *stage.set_up) if (death := each.death)}
    return [Check.error("service", f"could not be judged: {death}", quoted(each.log)) for death, each in dead.items()]


def _presentable(check: Check, secrets: Secrets) -> Check:
    """Redact first and cut afterwards, so that no half of a secret stays."""
    evidence = tuple(line for piece in check.evidence for line in excerpt(secrets.redact(plain(piece))))
    proposal = check.proposal and check.proposal._replace(doubts=tuple(map(secrets.redact, check.proposal.doubts)))
    message = clip(secrets.redact(one_line(secrets.redact(check.message))), 300)
    diff = tuple(Changed(clip(secrets.redact(path), 400), old, new) for path, old, new in check.diff)
    return replace(check, message=message, evidence=evidence, proposal=proposal, diff=diff)


def _presentable_step(step: Step, secrets: Secrets) -> Step:
    def short(text: str, width: int) -> str:
        return clip(secrets.redact(plain(text)).strip("\n"), width)

    calls = tuple((short(call, 600), short(output, 2000)) for call, output in step.calls)
    return step._replace(name=short(step.name, 400), calls=calls, notes=tuple(short(note, 600) for note in step.notes))
