"""Running cases side by side, and those of a group one after another."""

import asyncio
from collections import deque
from contextlib import AsyncExitStack
from itertools import chain, groupby
from typing import Any

from test_agent.agents.providers import how_to_turn_on
from test_agent.core.errors import SetupError
from test_agent.core.events import CaseStarted, Listener
from test_agent.core.results import Attempt, CaseResult, Cause, CheckResult, Verdict
from test_agent.formats.kind import Case
from test_agent.runner.attempts import RunContext, make_attempt
from test_agent.runner.verdicts import CaseVerdict, needs_confirming, pause_before_another, verdict_of


async def run_cases(run_context: RunContext, emit: Listener) -> None:
    settings, plan = run_context.settings, run_context.plan
    groups: dict[str, list[Case[Any]]] = {}
    for case in plan.cases:
        groups.setdefault(case.unit, []).append(case)
    # Two set-ups may want the same port or file, so they take turns, and start first since they take longest.
    last = [groups.pop(unit) for unit in dict.fromkeys(c.unit for c in plan.cases if c.set_up and c.set_up.alone)]
    shared = [groups.pop(unit) for unit in dict.fromkeys(c.unit for c in plan.cases if c.set_up and c.unit in groups)]
    waiting = deque(filter(None, [list(chain(*shared)), *groups.values()]))
    unfinished: dict[str, tuple[Case[Any], list[Attempt]]] = {case.id: (case, []) for case in plan.cases}
    failures: list[str] = []  # under --fail-fast

    def finish(case: Case[Any], ruled: CaseVerdict) -> None:
        attempts = tuple(unfinished.pop(case.id)[1])
        source = str(case.source.relative_to(settings.root))
        facts = (case.id, case.kind.name, case.layer, source, case.line, case.tags)
        emit(CaseResult(*facts, ruled.verdict, ruled.message, attempts, ruled.cause, identity=case.identity))

    async def run_together(cases: list[Case[Any]], run_context: RunContext) -> None:
        """They have the same set-up, or none."""
        async with AsyncExitStack() as stack:
            ready = None
            for case in cases:
                if case.skip:
                    finish(case, CaseVerdict(Verdict.SKIP, run_context.secrets.redact(case.skip)))
                    continue
                if case.uses_live_model and not settings.model.available:
                    finish(case, CaseVerdict(Verdict.SKIP, f"needs a model: {how_to_turn_on(settings.model.provider)}"))
                    continue
                if not (attempts := unfinished[case.id][1]):
                    emit(CaseStarted(case.id))
                ready = ready or await _set_up(case, run_context, stack)
                if (ruled := await _run_case(case, attempts, ready)) is None:
                    continue
                if plan.updating_goldens and "group" in case.options and attempts and not run_context.grounds.repeating:
                    continue  # its group may get a second round
                finish(case, ruled)
                if plan.fail_fast and ruled.verdict.failed:
                    failures.append(case.id)
                    for worker in workers:
                        worker.cancel()
                    await asyncio.sleep(0)  # where this one is cancelled too

    def finish_unchanged_groups(cases: list[Case[Any]]) -> None:
        """The others get a second round, which shows whether their new results are stable."""
        held = [unfinished[case.id] for case in cases if case.id in unfinished]
        changed = {case.unit for case, attempts in held if needs_confirming(case, attempts)}
        for case, attempts in held:
            if case.unit not in changed:
                finish(case, verdict_of(attempts, plan, None))

    async def work() -> None:
        """Under --repeat the cases go round by round, each with its set-ups, as in so many runs."""
        while waiting:
            cases, this_round = waiting.popleft(), run_context
            while cases := [case for case in cases if case.id in unfinished]:
                for _, together in groupby(cases, lambda case: case.set_up and case.set_up.name):
                    await run_together(list(together), this_round)
                if plan.updating_goldens:
                    finish_unchanged_groups(cases)
                this_round = run_context._replace(grounds=run_context.grounds._replace(repeating=True))

    try:
        async with asyncio.TaskGroup() as group:
            workers = [group.create_task(work()) for _ in range(min(plan.jobs, len(waiting)))]
        if last and not any(worker.cancelled() for worker in workers):
            waiting += last
            async with asyncio.TaskGroup() as group:
                workers = [group.create_task(work())]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    for case, _ in list(unfinished.values()) if failures else ():  # any other gap leaves the run incomplete
        finish(case, CaseVerdict(Verdict.SKIP, "was cut by --fail-fast"))


async def _set_up(case: Case[Any], run_context: RunContext, stack: AsyncExitStack) -> RunContext:
    if case.set_up is None:
        return run_context
    try:
        running = await stack.enter_async_context(case.set_up.enter(run_context.grounds))
    except SetupError as error:
        return run_context._replace(unready=error)
    return run_context._replace(set_up=running)


async def _run_case(case: Case[Any], attempts: list[Attempt], run_context: RunContext) -> CaseVerdict | None:
    """It adds to `attempts`, which are kept even if the case is cut short. None: it is due in the next round."""
    pause = pause_before_another(case, attempts, run_context.plan) if attempts and run_context.plan.repeat else 0.0
    while pause is not None:
        if pause and not _barred(case, run_context):
            await asyncio.sleep(pause)
        if barred := _barred(case, run_context):
            return verdict_of(attempts, run_context.plan, barred)
        attempts.append(attempt := await make_attempt(case, len(attempts) + 1, run_context))
        if case.uses_live_model and any(check.cause == Cause.KEY for check in attempt.checks):
            run_context.budget.key_refused = True
        pause = pause_before_another(case, attempts, run_context.plan)
        if run_context.plan.repeat and pause is not None:
            return None
    return verdict_of(attempts, run_context.plan, None)


def _barred(case: Case[Any], run_context: RunContext) -> CheckResult | None:
    return run_context.budget.next_attempt() if case.uses_live_model else None
