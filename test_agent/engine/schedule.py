"""Running cases side by side, and giving each its verdict."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import Any

from test_agent.agents.providers import how_to_turn_on
from test_agent.core.results import Attempt, CaseResult, CaseStarted, Listener, Verdict
from test_agent.engine.attempts import Stage, make_attempt
from test_agent.kinds.kind import LIVE, Case


async def run_cases(stage: Stage, emit: Listener) -> None:
    settings, plan = stage.settings, stage.plan
    waiting = deque(plan.cases)
    unfinished = {case.id: case for case in plan.cases}

    def finish(case: Case[Any], verdict: Verdict, message: str, attempts: Sequence[Attempt] = ()) -> None:
        del unfinished[case.id]
        source = str(case.source.relative_to(settings.root))
        facts = (case.id, case.kind.name, case.layer, source, case.line, case.tags)
        emit(CaseResult(*facts, verdict, message, tuple(attempts)))

    async def work() -> None:
        while waiting:
            case = waiting.popleft()
            if case.layer == LIVE and not settings.model.available:
                finish(case, Verdict.SKIP, f"needs a model: {how_to_turn_on(settings.model.provider)}")
                continue
            emit(CaseStarted(case.id))
            attempts = [await make_attempt(case, 1, stage)]
            if plan.confirm and (check := attempts[0].decisive) and check.proposal:
                attempts.append(await make_attempt(case, 2, stage))
            verdict, message = _verdict(attempts)
            finish(case, verdict, message, attempts)
            if plan.fail_fast and verdict.failed:
                for worker in workers:
                    worker.cancel()
                return

    try:
        async with asyncio.TaskGroup() as group:
            workers = [group.create_task(work()) for _ in range(min(plan.jobs, len(plan.cases)))]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    for case in list(unfinished.values()):
        finish(case, Verdict.SKIP, "was cut by --fail-fast")


def _verdict(attempts: Sequence[Attempt]) -> tuple[Verdict, str]:
    if last := attempts[-1].decisive:
        return last.verdict, last.message
    return (Verdict.FLAKY, "passed after a failed attempt") if len(attempts) > 1 else (Verdict.PASS, "")
