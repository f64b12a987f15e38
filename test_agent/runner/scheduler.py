"""Running cases side by side, those of a group one after another, and a whole run round by round."""

import asyncio
from collections import deque
from collections.abc import Sequence

from test_agent.core.events import RoundStarted
from test_agent.runner.case import Case
from test_agent.runner.case_runner import CaseRunner
from test_agent.runner.log_plan import log_plan
from test_agent.runner.plan import Rounds

_Lane = list[str]  # the ids of cases that run in order


async def run_cases(*runners: CaseRunner, again: bool = False) -> None:
    """Several runners have the same cases, each for its own target, and take turns at them.

    `again` says that this run has started their set-ups before.
    """
    scheduler, rounds = _Scheduler(runners, again=again), runners[0].run.plan.rounds
    try:
        await (scheduler.run_in_rounds(rounds) if rounds else scheduler.run(runners[0].run.plan.cases))
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def _lanes(cases: Sequence[Case], alone: set[str]) -> tuple[deque[_Lane], deque[_Lane]]:
    """Those that may run side by side, and those of the cases that must run alone."""
    units: dict[str, _Lane] = {}
    for case in cases:
        units.setdefault(case.unit, []).append(case.id)
    exclusive = deque(units.pop(unit) for unit in dict.fromkeys(case.unit for case in cases if case.id in alone))
    # Two set-ups may want the same port or file, so they take turns. They start first, since they take longest.
    with_set_up = dict.fromkeys(case.unit for case in cases if case.set_up and case.unit in units)
    in_turns = [name for unit in with_set_up for name in units.pop(unit)]
    return deque(filter(None, [in_turns, *units.values()])), exclusive


def _runs_alone(case: Case, runner: CaseRunner) -> bool:
    return bool(case.set_up and case.set_up.exclusive) or log_plan(case, runner.run.settings).watched_ports is not None


class _Scheduler:
    def __init__(self, runners: Sequence[CaseRunner], *, again: bool) -> None:
        self._again = again
        self._runners, self._plan = runners, runners[0].run.plan
        self._alone = {case.id for each in runners for case in each.run.plan.cases if _runs_alone(case, each)}
        self._workers: list[asyncio.Task[None]] = []
        self._failures, self._has_failed_fast = 0, False
        self._round = 1

    async def run(self, cases: Sequence[Case]) -> None:
        for queue, jobs in zip(_lanes(cases, self._alone), (self._plan.jobs, 1), strict=True):
            if not any(worker.cancelled() for worker in self._workers):
                async with asyncio.TaskGroup() as group:
                    self._workers = [group.create_task(self._work(queue)) for _ in range(min(jobs, len(queue)))]
        if self._has_failed_fast:  # any other gap leaves the run incomplete
            for runner in self._runners:
                runner.skip_the_rest("was stopped by --fail-fast")

    async def run_in_rounds(self, rounds: Rounds) -> None:
        """However it ends, the cases that were waiting for another round get their results."""
        first, due = self._runners[0], self._plan.cases
        try:
            while True:
                turns = len(self._runners) * sum(case.can_run for case in due)
                first.emit(RoundStarted(self._round, rounds.most, turns, first.run.budget.spent_by_all))
                await self.run(due)
                due = [case for case in due if all(each.unfinished([case.id]) for each in self._runners)]
                if not due or not rounds.goes_on([each.results_so_far() for each in self._runners]):
                    break
                self._round += 1
        finally:
            for runner in self._runners:
                runner.finish_the_waiting()

    async def _work(self, queue: deque[_Lane]) -> None:
        while queue:
            lane = queue.popleft()
            if self._plan.rounds:
                # No target is always the first, which may meet a cold cache or clean data.
                for runner in self._runners if self._round % 2 else reversed(self._runners):
                    await runner.run_once(runner.unfinished(lane), self._on_failure, again=self._round > 1)
                continue
            # Under --repeat the cases go round by round, each round with its set-ups, as in so many runs.
            (runner,), again = self._runners, self._again
            while cases := runner.unfinished(lane):
                await runner.run_once(cases, self._on_failure, again=again)
                again = True

    async def _on_failure(self) -> None:
        self._failures += 1
        if self._plan.fail_fast and self._failures >= self._plan.most_failures:
            self._has_failed_fast = True
            for worker in self._workers:
                worker.cancel()
            await asyncio.sleep(0)  # where this worker is cancelled too
