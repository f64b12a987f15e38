"""`--failed`: the cases that are not known to be fine."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from test_agent.core.errors import SetupError
from test_agent.core.results import Run, Verdict
from test_agent.engine.history import History
from test_agent.kinds.kind import Case
from test_agent.report.run_folder import find_run, read_run


def failed_last(root: Path, cases: Sequence[Case[Any]]) -> list[Case[Any]]:
    """With the rest of their groups, on which they may depend."""
    with closing(History(root)) as history:
        standing = history.standing(cases)
    failing, unjudged = standing or (set(), set())
    # The history lacks a run that could not write to it, and the last passes of one that was killed.
    if last := _last_run(root):
        passed = {case.identity or case.id for case in last.cases if case.verdict.passed}
        unjudged -= {case.id for case in cases if (case.identity or case.id) in passed}
        failing |= set(last.selected) - {case.id for case in last.cases if not case.verdict.failed}
        skipped = {case.id for case in last.cases if case.verdict == Verdict.SKIP}
        unjudged |= {case.id for case in cases if case.id in skipped and not case.skip and not case.pays}
    elif standing is None:
        raise SetupError("--failed needs an earlier run, and this suite's history has none")
    units = {case.unit for case in cases if case.id in failing or case.id in unjudged}
    return [case for case in cases if case.unit in units]


def _last_run(root: Path) -> Run | None:
    with suppress(SetupError):
        if not (run := read_run(find_run(root, None))).never_started:
            return run
    return None
