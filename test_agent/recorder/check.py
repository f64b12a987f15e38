"""Replaying each new recording once, so that what varies by itself shows now and not on the next pull request."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace

from test_agent.app.set_up import SetUp
from test_agent.app.start import start
from test_agent.core.credentials import Keyring
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.events import Event
from test_agent.core.results import CaseResult
from test_agent.core.settings import Settings
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.text import count, excerpt, quoted
from test_agent.formats.mock_models import recording_path
from test_agent.formats.preconditions import Preconditions, app_set_up
from test_agent.formats.recording import recorded_case
from test_agent.recorder.recording import RECORD
from test_agent.runner.attempts import RunContext
from test_agent.runner.case import Case, Recorded, ReplayMode
from test_agent.runner.case_runner import CaseRunner
from test_agent.runner.scheduler import run_cases

_NEEDS_A_RESET = "If the case changes the app's data, set reset under [app], which then runs before this replay."


async def check_recordings(results: Sequence[CaseResult], run: RunContext) -> None:
    """It changes no verdict, and only warns."""
    written = {
        result.id
        for result in results
        if result.verdict.passed and any(check.name == RECORD for check in result.attempts[-1].checks)
    }
    cases = [case for case in run.plan.cases if case.id in written and not case.drill_header]
    if not cases:
        return
    settings, warn = run.settings, run.app.context.warn
    run.app.context.note(f"Checking {count(len(cases), 'new recording')} with a free replay. --no-check skips this.")
    diagnostics = Diagnostics()
    files = SuiteFiles(settings, diagnostics)
    replays = [replay for case in cases for replay in _replay_of(case, files)]
    for problem in diagnostics.errors:
        warn(f"a new recording cannot be read: {problem.shown(settings.root)}")
    if not settings.app.reset:
        await _replay(replays, None, run, warn)
        return
    for unit in dict.fromkeys(case.unit for case in replays):  # the cases of a group build on each other
        await _replay([case for case in replays if case.unit == unit], _reset(settings), run, warn)


def _replay_of(case: Case, files: SuiteFiles) -> Iterator[Case]:
    path, live = recording_path(files.root, case), replace(case, id=case.names[-1], mock_model=None, resumes=None)
    har = path.with_suffix(".har")
    for replay in recorded_case(live, path, har if har.exists() else None, files):
        assert isinstance(replay.mock_model, Recorded)
        yield replace(replay, id=f"{live.id}@check", mock_model=replay.mock_model._replace(mode=ReplayMode.CHECK))


def _reset(settings: Settings) -> SetUp:
    set_up = app_set_up(Preconditions(True, (), 1), settings.root, settings, Keyring(settings.credentials, {}))
    return set_up if settings.app.has_base_url else replace(set_up, names_the_app=bool(settings.app.db), base_url=None)


async def _replay(cases: list[Case], reset: SetUp | None, run: RunContext, warn: Callable[[str], None]) -> None:
    def on_event(event: Event) -> None:
        if isinstance(event, CaseResult) and event.verdict.failed:
            failure = event.attempts[-1].decisive
            lines = list(failure.evidence if failure else ())
            if (run.settings.services or run.settings.app.has_base_url) and not reset:
                lines.append(_NEEDS_A_RESET)
            name = event.id.removesuffix("@check")
            warn("\n".join([f"the recording of {name} is kept, but its replay {event.message}", *lines]))

    async with AsyncExitStack() as stack:
        own = cases[0].set_up if cases else None
        try:
            if reset and not (own and own.steps[:1] == reset.steps):  # else the case starts with it anyway
                await stack.enter_async_context(start(reset, run.app.context, run.app))
        except SetupError as error:
            what = f"the recording of {cases[0].names[-1]} is kept, but was not checked: {error.problems[0].what}"
            warn("\n".join([what, *excerpt(quoted(run.secrets.redact(error.quoted)))]))
            return
        plan = run.plan._replace(cases=cases, retries=0, fail_fast=False)
        await run_cases(CaseRunner(replace(run, plan=plan, recorder=None), on_event))
