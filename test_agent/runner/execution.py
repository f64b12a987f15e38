"""The flow of one attempt at any case: set up, act, judge, tear down."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple

from test_agent.app.app import App
from test_agent.app.set_up import Scope
from test_agent.app.start import start
from test_agent.assertions.judgement import judge
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.attempt.context import AttemptContext
from test_agent.core.errors import SetupError
from test_agent.core.results import CheckResult, Step, first_failure
from test_agent.runner.case import Case


class Execution(NamedTuple):
    checks: list[CheckResult]  # in order of precedence
    steps: Sequence[Step] = ()
    outcome: Outcome | None = None
    midway: Mapping[AssertionSpec, int] = {}  # see `Judgement`


async def execute(case: Case, context: AttemptContext) -> Execution:
    # An exclusive case prepares the app for itself, and may well restart a dead one.
    if not (case.set_up and case.set_up.exclusive) and (dead := context.app.dead_services()):
        return Execution(dead)
    try:
        async with _set_up(case, context.app) as app:
            async with case.action.perform(replace(context, app=app)) as outcome:
                checks, steps, midway = await judge(case.assertions, outcome)
            if context.model:
                checks = await context.model.final_checks(
                    checks, outcome.agent, explain_the_end=outcome.explains_the_end
                )
            if first_failure(checks):
                for service in app.services:
                    await service.catch_up()
            checks = app.dead_services() or checks or [CheckResult.error("setup", "was not judged by any check")]
    except SetupError as error:
        return Execution(context.setup_failure(error))
    return Execution(checks, steps, outcome, midway)


def _set_up(case: Case, app: App) -> AbstractAsyncContextManager[App]:
    """The scheduler has started a set-up of any wider scope."""
    if case.set_up and case.set_up.scope is Scope.ATTEMPT:
        return start(case.set_up, app.context, app)
    return nullcontext(app)
