"""Running cases side by side, and those of a group one after another."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import groupby

from test_agent.agents.providers import how_to_turn_on
from test_agent.app.set_up import Scope, SetUp
from test_agent.app.start import start
from test_agent.core.errors import SetupError
from test_agent.core.events import CaseStarted, Listener
from test_agent.core.results import Attempt, CaseResult, Cause, CheckResult, Verdict
from test_agent.core.settings import Settings
from test_agent.runner.attempts import RunContext, make_attempt
from test_agent.runner.case import Case
from test_agent.runner.log_plan import log_plan
from test_agent.runner.verdicts import CaseVerdict, needs_confirming, pause_before_another, verdict_of


async def run_cases(run: RunContext, emit: Listener) -> None:
    scheduler = _Scheduler(run, emit)
    side_by_side, exclusive = _queues(run.plan.cases, run.settings)
    try:
        await scheduler.work_through(side_by_side, run.plan.jobs)
        await scheduler.work_through(exclusive, 1)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    scheduler.skip_the_rest()


def _queues(cases: Sequence[Case], settings: Settings) -> tuple[deque[list[Case]], deque[list[Case]]]:
    """The lists of cases that may run side by side, and those that must run alone. Each list runs in order."""
    units: dict[str, list[Case]] = {}
    for case in cases:
        units.setdefault(case.unit, []).append(case)
    exclusive = dict.fromkeys(case.unit for case in cases if _runs_alone(case, settings))
    alone = deque(units.pop(unit) for unit in exclusive)
    # Two set-ups may want the same port or file, so they take turns. They start first, since they take longest.
    with_set_up = dict.fromkeys(case.unit for case in cases if case.set_up and case.unit in units)
    in_turns = [case for unit in with_set_up for case in units.pop(unit)]
    return deque(filter(None, [in_turns, *units.values()])), alone


def _runs_alone(case: Case, settings: Settings) -> bool:
    return bool(case.set_up and case.set_up.exclusive) or log_plan(case, settings).watched_ports is not None


class _Scheduler:
    def __init__(self, run: RunContext, emit: Listener) -> None:
        self._run, self._plan, self._emit = run, run.plan, emit
        self._attempts: dict[str, list[Attempt]] = {case.id: [] for case in run.plan.cases}  # of unfinished cases
        self._workers: list[asyncio.Task[None]] = []
        self._has_failed_fast = False

    async def work_through(self, queue: deque[list[Case]], jobs: int) -> None:
        if not any(worker.cancelled() for worker in self._workers):
            async with asyncio.TaskGroup() as group:
                self._workers = [group.create_task(self._work(queue)) for _ in range(min(jobs, len(queue)))]

    def skip_the_rest(self) -> None:
        """Only after --fail-fast. Any other gap leaves the run incomplete."""
        if self._has_failed_fast:
            for case in self._unfinished(self._plan.cases):
                self._finish(case, CaseVerdict(Verdict.SKIP, "was stopped by --fail-fast"))

    def _unfinished(self, cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if case.id in self._attempts]

    async def _work(self, queue: deque[list[Case]]) -> None:
        """Under --repeat the cases go round by round, each round with its set-ups, as in so many runs."""
        while queue:
            cases, again = queue.popleft(), False
            while cases := self._unfinished(cases):
                for _, together in groupby(cases, lambda case: case.set_up and case.set_up.name):
                    await self._run_together(list(together), again=again)
                if self._plan.updating_goldens:
                    self._finish_unchanged_groups(cases)
                again = True

    async def _run_together(self, cases: list[Case], *, again: bool) -> None:
        """They have the same set-up, or none. It starts with the first of them that is not skipped."""
        async with AsyncExitStack() as stack:
            run = None
            for case in cases:
                if not case.can_run:
                    why = case.skip or f"needs a model: {how_to_turn_on(case.target.model.provider)}"
                    self._finish(case, CaseVerdict(Verdict.SKIP, self._run.secrets.redact(why)))
                    continue
                if not (attempts := self._attempts[case.id]):
                    self._emit(CaseStarted(case.id))
                run = run or await self._with_set_up(case.set_up, stack, again=again)
                if (verdict := await _run_case(case, attempts, run)) is None:
                    continue
                if self._plan.updating_goldens and "group" in case.options and attempts and not again:
                    continue  # its group may get a second round
                self._finish(case, verdict)
                if self._plan.fail_fast and verdict.verdict.failed:
                    await self._fail_fast()

    async def _with_set_up(self, set_up: SetUp | None, stack: AsyncExitStack, *, again: bool) -> RunContext:
        run = self._run
        if set_up is None or set_up.scope is not Scope.GROUP:
            return run
        try:
            return replace(
                run, app=await stack.enter_async_context(start(set_up, run.app.context, run.app, again=again))
            )
        except SetupError as error:
            return replace(run, set_up_error=error)

    async def _fail_fast(self) -> None:
        self._has_failed_fast = True
        for worker in self._workers:
            worker.cancel()
        await asyncio.sleep(0)  # where this worker is cancelled too

    def _finish_unchanged_groups(self, cases: list[Case]) -> None:
        """The others get a second round, which shows whether their new results are stable."""
        waiting = self._unfinished(cases)
        changed = {case.unit for case in waiting if needs_confirming(case, self._attempts[case.id])}
        for case in waiting:
            if case.unit not in changed:
                self._finish(case, verdict_of(self._attempts[case.id], self._plan, None))

    def _finish(self, case: Case, verdict: CaseVerdict) -> None:
        result = CaseResult(
            id=case.id,
            kind=case.kind,
            layer=case.layer,
            source=str(case.source.relative_to(self._run.settings.root)),
            line=case.line,
            tags=case.tags,
            verdict=verdict.verdict,
            message=verdict.message,
            attempts=tuple(self._attempts.pop(case.id)),
            cause=verdict.cause,
            identity=case.identity,
        )
        self._emit(result)


async def _run_case(case: Case, attempts: list[Attempt], run: RunContext) -> CaseVerdict | None:
    """It adds to `attempts`, which are kept even if the case is cut short. None: it is due in the next round."""

    def refusal() -> CheckResult | None:
        return run.budget.next_attempt(case.target.model) if case.uses_live_model else None

    pause = pause_before_another(case, attempts, run.plan) if attempts and run.plan.repeat else 0.0
    while pause is not None:
        if pause and not refusal():
            await asyncio.sleep(pause)
        if refused := refusal():
            return verdict_of(attempts, run.plan, refused)
        attempts.append(attempt := await make_attempt(case, len(attempts) + 1, run))
        if case.uses_live_model and any(check.cause == Cause.KEY for check in attempt.checks):
            run.budget.refused_models.append(case.target.model)
        pause = pause_before_another(case, attempts, run.plan)
        if run.plan.repeat and pause is not None:
            return None
    return verdict_of(attempts, run.plan, None)
