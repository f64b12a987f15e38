"""A run's results as they come: each set against the history, and then added to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from test_agent.core.errors import SetupError
from test_agent.core.rates import PastRate
from test_agent.core.results import CaseResult, PastResult
from test_agent.core.runs import Run
from test_agent.core.settings import Settings
from test_agent.core.spending import Spent, dollars
from test_agent.runner.baseline import compare, result_in, results_of
from test_agent.runner.history import History
from test_agent.runner.plan import Plan

_TREND = 20


class ResultRecorder:
    """A history that cannot be used costs a warning, and never a verdict."""

    def __init__(self, settings: Settings, plan: Plan, run: Run) -> None:
        self.by_id: dict[str, CaseResult] = {}
        self._settings, self._run = settings, run
        self._history = History(settings.root, run.target, plan.cases) if plan.enters_the_history else None
        self._baseline = results_of(plan.baseline) if plan.baseline else None
        self._expected = plan.runnable
        self._unsaved: list[CaseResult] = []
        self._warnings: list[str] = []

    @contextmanager
    def _tolerantly(self) -> Iterator[None]:
        try:
            yield
        except SetupError as error:
            self._warnings.append(error.problems[0].shown(self._settings.root))
            self._history = None

    def warn(self, warning: str) -> None:
        self._warnings.append(warning)

    def open(self) -> None:
        """Ahead of the first result, while there is nothing to do but wait for it."""
        expected, self._expected = self._expected, []
        if self._history and expected:
            with self._tolerantly():
                self._history.expect(expected)

    def add(self, result: CaseResult, spent: Spent) -> CaseResult:
        self.open()
        past: list[PastResult] = []
        if self._history:
            with self._tolerantly():
                past = self._history.past(result.id, _TREND)
        was = next(iter(past), None) if self._baseline is None else result_in(self._baseline, result)
        trend = tuple((each.verdict, each.tokens) for each in reversed(past))
        alike = (each for each in reversed(past) if each.passes and each.fingerprint == result.fingerprint)
        rates = tuple(PastRate(each.started, sum(each.passes), len(each.passes)) for each in alike)
        self.by_id[result.id] = result = result._replace(baseline=compare(result, was), trend=trend, pass_rates=rates)
        self._unsaved.append(result)
        # A write waits for the disk, so results that were free and fine go with the next one.
        if result.spent != Spent() or result.verdict.failed:
            self._save(replace(self._run, spent=spent))
        return result

    def paid(self, spent: Spent) -> None:
        """Money is stored at once, also that of a case which has yet to finish."""
        self._save(replace(self._run, spent=spent))

    def _save(self, run: Run) -> None:
        if self._history:
            with self._tolerantly():
                self._history.add(run, self._unsaved)
        self._unsaved = []

    def close(self, spent: Spent, seconds: float, faults: tuple[str, ...]) -> Run:
        # Which variants there are shows only once the selected cases have run.
        selected = (*self._run.selected, *sorted(self.by_id.keys() - set(self._run.selected)))
        cases = tuple(self.by_id[name] for name in selected if name in self.by_id)
        run = replace(self._run, selected=selected, cases=cases, complete=len(cases) == len(selected))
        run = replace(run, spent=spent, seconds=seconds, faults=faults)
        history = self._history
        self.open()
        if cases or spent != Spent():
            self._save(run)
        if self._history:
            with self._tolerantly():
                run = replace(run, trend=tuple(self._history.past_runs(run, _TREND)))
                if (month_usd := run.budgets.month_usd) and spent != Spent():
                    self._warnings += _month_warnings(self._history.spent_in(run.started[:7]), month_usd)
        if history:
            history.close()
        self._history = None
        return replace(run, warnings=tuple(self._warnings))


def _month_warnings(spent: Spent, month_usd: float) -> list[str]:
    if spent.usd > month_usd:
        return [f"this month's runs have cost {spent.at_least}, over month_usd of {dollars(month_usd)}"]
    if spent.unpriced:
        return [f"this month's cost is {spent.cost}, so month_usd cannot be checked; see [prices]"]
    return []
