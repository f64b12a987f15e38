"""Taking the cases of one plan through their attempts, to their results."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import groupby

from test_agent.agents.providers import how_to_turn_on
from test_agent.app.set_up import Scope, SetUp
from test_agent.app.start import start
from test_agent.core.errors import SetupError
from test_agent.core.events import CaseStarted, Listener, TurnEnded
from test_agent.core.results import Attempt, CaseResult, Cause, CheckResult, Reason, Verdict, rounds_of
from test_agent.runner.attempts import RunContext, make_attempt
from test_agent.runner.case import Case
from test_agent.runner.verdicts import CaseVerdict, DueAttempt, needs_confirming, next_attempt, verdict_of

_Hook = Callable[[], Awaitable[None]]


class CaseRunner:
    """It emits each result once. Until then, a case is unfinished."""

    def __init__(self, run: RunContext, emit: Listener) -> None:
        self.run, self.emit = run, emit
        self._plan = run.plan
        self._cases = {case.id: case for case in run.plan.cases}
        self._attempts: dict[str, list[Attempt]] = {case.id: [] for case in run.plan.cases}  # of unfinished cases
        self._waiting: set[str] = set()  # those of them that are between two turns
        self._results: list[CaseResult] = []

    def unfinished(self, ids: Iterable[str]) -> list[Case]:
        return [self._cases[name] for name in ids if name in self._attempts]

    def results_so_far(self) -> list[CaseResult]:
        """As they would be if no further round came."""
        waiting = (case for case in self._plan.cases if case.id in self._waiting)
        return [*self._results, *(self._result(case, self._verdict(case)) for case in waiting)]

    def finish_the_waiting(self) -> None:
        for case in self._plan.cases:
            if case.id in self._waiting:
                self._finish(case, self._verdict(case))

    def skip_the_rest(self, why: str) -> None:
        for case in self.unfinished(self._cases):
            self._finish(case, CaseVerdict(Verdict.SKIP, why))

    async def run_once(self, cases: Sequence[Case], on_failure: _Hook, *, again: bool) -> None:
        """One round of these cases, in order."""
        await self._run_in_order(cases, on_failure, again=again)
        while members := self._units_to_rerun(cases):
            await self._run_in_order(members, on_failure, again=True, due=DueAttempt(Reason.RERUN))
        if self._plan.updating_goldens:
            self._finish_unchanged_groups(cases)

    def _units_to_rerun(self, cases: Sequence[Case]) -> list[Case]:
        """All of their cases: alone, the one that failed would meet what its failure has left."""
        waiting = [case for case in cases if case.id in self._waiting]
        dues = ((case, next_attempt(case, self._attempts[case.id], self._plan)) for case in waiting)
        units = {case.unit for case, due in dues if due and due.reason is Reason.RERUN}
        return [case for case in waiting if case.unit in units]

    async def _run_in_order(
        self, cases: Sequence[Case], on_failure: _Hook, *, again: bool, due: DueAttempt | None = None
    ) -> None:
        for _, together in groupby(cases, lambda case: case.set_up and case.set_up.name):
            await self._run_together(list(together), on_failure, due, again=again)

    async def _run_together(self, cases: list[Case], on_failure: _Hook, due: DueAttempt | None, *, again: bool) -> None:
        """They have the same set-up, or none. It starts with the first of them that is not skipped."""
        async with AsyncExitStack() as stack:
            run = None
            for case in cases:
                if not case.can_run:
                    why = case.skip or f"needs a model: {how_to_turn_on(case.target.model.provider)}"
                    self._finish(case, CaseVerdict(Verdict.SKIP, self.run.secrets.redact(why)))
                    continue
                if not (attempts := self._attempts[case.id]) or self._plan.rounds:
                    self.emit(CaseStarted(case.id))
                run = run or await self._with_set_up(case.set_up, stack, again=again)
                verdict = await _run_case(case, attempts, run, due)
                if self._plan.rounds:
                    self.emit(TurnEnded(case.id, run.budget.spent_by_all))
                if verdict is None:
                    self._waiting.add(case.id)
                    continue
                if self._plan.updating_goldens and "group" in case.options and attempts and not again:
                    continue  # its group may get a second round
                self._finish(case, verdict)
                if verdict.verdict.failed:
                    await on_failure()

    async def _with_set_up(self, set_up: SetUp | None, stack: AsyncExitStack, *, again: bool) -> RunContext:
        run = self.run
        if set_up is None or set_up.scope is not Scope.GROUP:
            return run
        try:
            return replace(
                run, app=await stack.enter_async_context(start(set_up, run.app.context, run.app, again=again))
            )
        except SetupError as error:
            return replace(run, set_up_error=error)

    def _finish_unchanged_groups(self, cases: Sequence[Case]) -> None:
        """The others get a second round, which shows whether their new results are stable."""
        waiting = self.unfinished(case.id for case in cases)
        changed = {case.unit for case in waiting if needs_confirming(case, self._attempts[case.id])}
        for case in waiting:
            if case.unit not in changed:
                self._finish(case, self._verdict(case))

    def _verdict(self, case: Case) -> CaseVerdict:
        return verdict_of(case, self._attempts[case.id], self._plan)

    def _finish(self, case: Case, verdict: CaseVerdict) -> None:
        self._results.append(result := self._result(case, verdict))
        del self._attempts[case.id]
        self._waiting.discard(case.id)
        self.emit(result)

    def _result(self, case: Case, verdict: CaseVerdict) -> CaseResult:
        return CaseResult(
            id=case.id,
            kind=case.kind,
            layer=case.layer,
            source=str(case.source.relative_to(self.run.settings.root)),
            line=case.line,
            tags=case.tags,
            verdict=verdict.verdict,
            message=verdict.message,
            attempts=tuple(self._attempts[case.id]),
            cause=verdict.cause,
            identity=case.identity,
            skips_itself=bool(case.skip),
            fingerprint=case.fingerprint,
            accepted=self._plan.accepted.get(case.key),
        )


async def _run_case(case: Case, attempts: list[Attempt], run: RunContext, due: DueAttempt | None) -> CaseVerdict | None:
    """It adds to `attempts`, which are kept even if the case is cut short. None: it waits for its next turn."""

    def refusal() -> CheckResult | None:
        return run.budget.next_attempt(case.target.model) if case.uses_live_model else None

    # With nothing due, this is the second round of a group under `update-golden`.
    due = due or next_attempt(case, attempts, run.plan) or DueAttempt(Reason.RETRY)
    while due:
        if due.pause and not refusal():
            await asyncio.sleep(due.pause)
        if refused := refusal():
            return verdict_of(case, attempts, run.plan, refused)
        retry = 0 if due.starts_a_round else len(rounds_of(attempts)[-1])
        attempt = await make_attempt(case, len(attempts) + 1, retry, run)
        attempts.append(attempt._replace(reason=due.reason))
        if case.uses_live_model and any(check.cause == Cause.KEY for check in attempt.checks):
            run.budget.refused_models.append(case.target.model)
        due = next_attempt(case, attempts, run.plan)
        if due and (due.starts_a_round or (due.reason is Reason.RERUN and case.repeats_with_its_unit)):
            return None
    return verdict_of(case, attempts, run.plan)
