"""The flow of one attempt at any case: set up, act, judge, tear down."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple

from test_agent.app.app import App
from test_agent.app.database_copy import DatabaseCopy
from test_agent.app.services import listening_ports
from test_agent.app.set_up import Scope
from test_agent.app.start import start
from test_agent.assertions.judgement import judge, judge_beforehand
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.attempt.context import AttemptContext
from test_agent.core.errors import SetupError
from test_agent.core.results import CheckResult, Step, first_failure
from test_agent.runner.case import Case
from test_agent.runner.log_plan import model_ports


class Execution(NamedTuple):
    checks: list[CheckResult]  # in order of precedence
    steps: Sequence[Step] = ()
    outcome: Outcome | None = None
    midway: Mapping[AssertionSpec, int] = {}  # see `Judgement`
    database_before: DatabaseCopy | None = None  # for `record`, with `restore_db`


async def execute(case: Case, context: AttemptContext) -> Execution:
    # An exclusive case prepares the app for itself, and may well restart a dead one.
    if not (case.set_up and case.set_up.exclusive) and (dead := context.app.dead_services()):
        return Execution(dead)
    try:
        async with _set_up(case, context.app) as app:
            with_app = replace(context, app=app)
            if pointless := await judge_beforehand(case.assertions, with_app, pays=case.needs.agent):
                return Execution(pointless)
            with _watching(with_app):
                async with case.action.perform(with_app) as outcome:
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


def _watching(context: AttemptContext) -> AbstractContextManager[None]:
    """Only after the set-up, whose commands may well talk to the app."""
    request_log = context.request_log
    if request_log.watch is None:
        return nullcontext()
    ports = listening_ports(context.app.services) | (request_log.plan.watched_ports or set())
    return request_log.watch.watching(ports - model_ports(context.settings))
