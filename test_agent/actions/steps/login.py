"""Taking a suite's login steps once, and keeping what they leave in the browser for each of its drills."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from test_agent.actions.action import Action
from test_agent.attempt.context import AttemptContext
from test_agent.core.results import CheckResult, Verdict, first_failure
from test_agent.tools.errors import ToolFailed
from test_agent.tools.state import Storage

_SECONDS = 30.0


class LoginResult(NamedTuple):
    storage: Storage | None = None
    saved: Mapping[str, str | None] = {}
    failure: CheckResult | None = None


async def log_in(steps: Action, context: AttemptContext) -> LoginResult:
    """Only a retry takes failed steps again, since an app may lock the account."""
    known: LoginResult | None = context.app.shared.get("login")
    if known is None or (known.failure and context.retry):
        with context.inner("login") as own:
            known = context.app.shared["login"] = await _take(steps, own)
    return known


async def _take(steps: Action, context: AttemptContext) -> LoginResult:
    async with steps.perform(context) as outcome:
        assert outcome.explain, "steps do"
        if failure := first_failure(await outcome.explain(list(outcome.checks))):
            what = f"could not be run: the login {failure.message}"
            return LoginResult(failure=replace(failure, verdict=Verdict.ERROR, message=what, proposal=None))
        session = outcome.require_session()
        try:
            return LoginResult(await session.within(_SECONDS, (await session.tabs()).storage), session.saved)
        except ToolFailed as error:
            what = f"could not be run: what the login left in the browser cannot be read: {error}"
            return LoginResult(failure=CheckResult.error("login", what))
