"""After a prompt edit every recording differs in the same way. A report shows that once."""

from collections.abc import Hashable, Sequence

from test_agent.core.results import CaseResult, CheckResult
from test_agent.core.runs import Run
from test_agent.core.text import changed_words
from test_agent.reporters import phrases

_OF_A_RECORDING = ("model", "drift")  # the names of the checks


class SeenDifferences:
    def __init__(self) -> None:
        self._first: dict[Hashable, str] = {}

    def case_lines(self, case: CaseResult) -> list[str]:
        """With one line in place of a difference that an earlier case has shown."""
        lines, check = phrases.case_lines(case), _differing(case)
        first = self._first.setdefault(_signature(check), case.id) if check else case.id
        if not check or first == case.id:
            return lines
        return [f"The difference is the same as in {first}.", *phrases.beside_diff(lines, check)]


def shared_differences(run: Run) -> list[tuple[str, Sequence[str]]]:
    """For each group of failures, a sentence and its cases."""
    groups: dict[Hashable, list[str]] = {}
    for case in run.cases:
        if case.verdict.failed and (check := _differing(case)):
            groups.setdefault(_signature(check), []).append(case.id)
    return [(f"{len(ids):,} recordings differ in the same way:", ids) for ids in groups.values() if len(ids) > 1]


def _differing(case: CaseResult) -> CheckResult | None:
    checks = case.representative.checks if case.representative else ()
    return next((check for check in checks if check.name in _OF_A_RECORDING and check.diff), None)


def _signature(check: CheckResult) -> Hashable:
    """Without the words around each change, among which may be the case's own task."""
    return frozenset(
        (path, *(changed_words(old, new)[1:3] if old and new else (old, new))) for path, old, new in check.diff
    )
