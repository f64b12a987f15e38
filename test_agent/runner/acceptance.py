"""The baseline of pass rates that `accept` proposes, from the history or from runs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing

from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.rates import AcceptedRate
from test_agent.core.results import PastResult
from test_agent.core.runs import Run
from test_agent.core.settings import Settings
from test_agent.core.text import count
from test_agent.runner.baseline import result_in, results_of
from test_agent.runner.case import Case
from test_agent.runner.history import History

LAST_RESULTS = 20


def from_history(cases: Sequence[Case], settings: Settings) -> dict[str, AcceptedRate]:
    """Each case's last results with its present task, assertions and model."""
    rates = {}
    with closing(History(settings.root, settings.target.name, cases)) as history:
        for case in cases if history.path.exists() else ():
            alike = [each for each in reversed(history.past(case.id)) if each.fingerprint == case.fingerprint]
            if rate := _rate(case, alike, settings.model.title, LAST_RESULTS):
                rates[case.key] = rate
    return rates


def from_runs(cases: Sequence[Case], runs: Sequence[Run], diagnostics: Diagnostics) -> dict[str, AcceptedRate]:
    """With all of their results."""
    if len(models := {run.model for run in runs if run.model}) > 1:
        raise SetupError(f"these runs tested more than one model: {', '.join(sorted(models))}")
    if other := next((run for run in runs if not run.measures_pass_rates), None):
        why = "it changes its cases on purpose" if other.variants else "it may replay a part of its answers"
        raise SetupError(f"a run of `{other.layer}` measures no pass rate, since {why}")
    by_run = [results_of(run) for run in sorted(runs, key=lambda run: run.started)]
    rates = {}
    for case in cases:
        results = [result for each in by_run if (result := result_in(each, case))]
        alike = [each for each in results if each.fingerprint in (None, case.fingerprint)]
        if changed := len(results) - len(alike):
            diagnostics.warn(f"{case.id} has changed since {count(changed, 'run')} of it, so that is left out")
        if any(each.passes and each.fingerprint is None for each in alike):
            diagnostics.warn("a run of an earlier release does not say whether its cases have changed since")
        if rate := _rate(case, alike, next(iter(models), None)):
            rates[case.key] = rate
    return rates


def _rate(case: Case, results: Sequence[PastResult], model: str | None, last: int | None = None) -> AcceptedRate | None:
    """`results` are oldest first."""
    passes = [passed for each in results for passed in each.passes]
    if last:
        passes = passes[-last:]
    if not passes:
        return None
    assert case.fingerprint
    until = max(each.started for each in results if each.passes)
    return AcceptedRate(sum(passes), len(passes), case.fingerprint, until, model if case.uses_live_model else None)


def changes(old: Mapping[str, AcceptedRate], new: Mapping[str, AcceptedRate], ids: Mapping[str, str]) -> Iterator[str]:
    """A line for each entry that differs. `ids` has the present id of each key."""
    for key in sorted(old.keys() | new.keys()):
        before, after = old.get(key), new.get(key)
        if before == after:
            continue
        line = f"{ids.get(key, key)}   {_shown(before, 'new')} → {_shown(after, 'no such live case')}"
        if before and after and before.fingerprint != after.fingerprint:
            line += ", as the case has changed"
        if before and after and after.model not in (None, before.model):
            line += f", now with {after.model}"
        yield line


def _shown(accepted: AcceptedRate | None, otherwise: str) -> str:
    return f"{accepted.rate} ({accepted.rate.share:.0%})" if accepted else otherwise
