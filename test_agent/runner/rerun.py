"""`--failed`: the cases that are not known to be fine."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from test_agent.core.errors import SetupError
from test_agent.core.results import Verdict
from test_agent.core.runs import Run
from test_agent.core.settings import DEFAULT_TARGET, Settings
from test_agent.reporters.run_folder import find_run, read_run
from test_agent.runner.case import Case
from test_agent.runner.history import History


def failed_last(settings: Settings, cases: Sequence[Case], select: Callable[..., list[Case]]) -> list[Case]:
    """With the rest of their groups, on which they may depend. `select` picks among them by paths, texts and tags."""
    with closing(History(settings.root, settings.target.name, cases)) as history:
        standing, unstarted = history.standing(cases), history.unstarted()
    failing, unjudged = standing or (set(), set())
    for run in unstarted:
        due = (case for case in select(*run.filters) if run.layer in ("all", case.layer) and case.can_run)
        unjudged |= {case.id for case in due} - run.judged_since
    # The history lacks a run that could not write to it, and the last passes of one that was killed.
    if last := _last_run(settings):
        passed = {case.key for case in last.cases if case.verdict.passed}
        unjudged -= {case.id for case in cases if case.key in passed}
        failing |= set(last.selected) - {case.id for case in last.cases if not case.verdict.failed}
        skipped = {case.id for case in last.cases if case.verdict == Verdict.SKIP}
        would_have_run = (
            case for case in cases if not case.skip and (not case.uses_live_model or last.agent["provider"])
        )
        unjudged |= skipped & {case.id for case in would_have_run}
    elif standing is None and not unjudged:
        of_the_target = "" if settings.target.name == DEFAULT_TARGET else f" of the target {settings.target.name}"
        raise SetupError(f"--failed needs an earlier run, and this suite's history has none{of_the_target}")
    units = {case.unit for case in cases if case.id in failing or case.id in unjudged}
    return [case for case in cases if case.unit in units]


def _last_run(settings: Settings) -> Run | None:
    """If it tested the same."""
    with suppress(SetupError):
        run = read_run(find_run(settings.root, None))
        if not run.never_started and run.target == settings.target.name and run.model in (None, settings.model.title):
            return run
    return None
