"""`--failed`: the cases that are not known to be fine."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from test_agent.core.errors import SetupError
from test_agent.engine.history import History
from test_agent.kinds.kind import Case
from test_agent.report.run_folder import find_run, read_run


def failed_last(root: Path, cases: Sequence[Case[Any]]) -> list[Case[Any]]:
    """With the rest of their groups, on which they may depend."""
    with closing(History(root)) as history:
        failing = history.failing()
    # The history lacks the cases that an interrupt left without a verdict, and a run that could not write to it.
    with suppress(SetupError):
        last = read_run(find_run(root, None))
        failing = (failing or set()) | set(last.selected) - {case.id for case in last.cases if not case.verdict.failed}
    if failing is None:
        raise SetupError("--failed needs an earlier run, and this suite's history has none")
    units = {case.unit for case in cases if case.id in failing}
    return [case for case in cases if case.unit in units]
