"""Running controls and their variants on the ordinary scheduler, each variant on data like that which its control met.

A variant that fails for what an earlier attempt has left would pass for one that was noticed. So each variant of a case
that writes gets a round of its own, which starts as a new run would, and holds the other writers of its group. A last
round then shows that the control still passes.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from test_agent.attempt.context import AttemptContext
from test_agent.core.events import CaseStarted, Event, Listener, TurnEnded
from test_agent.core.results import CaseResult, Cause, Verdict
from test_agent.core.settings import Settings
from test_agent.runner.attempts import RunContext
from test_agent.runner.case import Case
from test_agent.runner.case_runner import CaseRunner
from test_agent.runner.execution import Execution
from test_agent.runner.log_plan import uses_an_app
from test_agent.runner.run import RestartServices
from test_agent.runner.scheduler import run_cases
from test_agent.variants.observation import Observation
from test_agent.variants.writes import clearing_up, may_have_written
from test_agent.web.changes.handler import ChangedWeb, unchanged

_NOT_REPEATABLE = (
    "could not be judged, since the case also fails when it runs again with nothing changed. "
    "Its runs may have left data behind; reset that in its set-up"
)


class TrialResult(NamedTuple):
    result: CaseResult
    seen: Observation


class Trial(NamedTuple):
    name: str  # goes after the case's id, for its folder
    case: Case
    control: Case | None  # whose place it takes among the cases of a group
    on_result: Callable[[TrialResult], None] = lambda _: None
    acts: bool = True  # on the app, as that control does


class Trials:
    def __init__(self, run: RunContext, emit: Listener, restart: RestartServices) -> None:
        self._run, self._emit, self._restart = run, emit, restart
        self._controls = run.plan.cases
        self._writers: dict[str, Case | None] = {}  # among those, each with the run that clears up after its variants
        self._has_written = False  # since the services started
        self._ids: Counter[str] = Counter()

    async def run_controls(self, on_result: Callable[[Case, TrialResult], None]) -> None:
        def note(case: Case, ended: TrialResult) -> None:
            if ended.result.attempts and may_have_written(case, ended.seen, self._run.settings):
                self._writers[case.id] = clearing_up(case, ended.seen, self._run.settings)
            on_result(case, ended)

        trials = [_unchanged("", case)._replace(on_result=partial(note, case)) for case in self._controls]
        await self._run_in_order(trials, again=False)
        self._has_written = bool(self._writers)

    async def run(self, trials: Sequence[Trial]) -> None:
        doubted: dict[str, list[tuple[Trial, TrialResult]]] = {}  # failures that old data may have caused, by control

        def hold_back(trial: Trial, ended: TrialResult) -> None:
            if ended.result.verdict == Verdict.FAIL and trial.control and self._may_meet_old_data(trial):
                doubted.setdefault(trial.control.id, []).append((trial, ended))
            else:
                trial.on_result(ended)

        def settle(control: Case, again: TrialResult) -> None:
            for trial, ended in doubted[control.id]:
                trial.on_result(ended if again.result.verdict.passed else ended._replace(result=_unsure(again.result)))

        held = [trial._replace(on_result=partial(hold_back, trial)) for trial in trials]
        await self._round([trial for trial in held if not self._writes(trial)])
        for trial in filter(self._writes, held):
            await self._round([trial], clears_up=True)
        due = (case for case in self._controls if case.id in doubted)
        await self._round([_unchanged("again", case)._replace(on_result=partial(settle, case)) for case in due])

    def _writes(self, trial: Trial) -> bool:
        return trial.acts and (trial.control is None or trial.control.id in self._writers)

    def _may_meet_old_data(self, trial: Trial) -> bool:
        return bool(self._writers) and trial.acts and uses_an_app(trial.case, self._run.settings)

    async def _round(self, trials: Sequence[Trial], *, clears_up: bool = False) -> None:
        if not trials:
            return
        if self._has_written:
            self._run = replace(self._run, app=await self._restart())
        trials = list(self._with_their_groups(trials, clears_up=clears_up))
        self._has_written = any(map(self._writes, trials))
        await self._run_in_order(trials, again=True)

    def _with_their_groups(self, trials: Sequence[Trial], *, clears_up: bool) -> Iterator[Trial]:
        """The earlier cases make the data that a trial needs, and the later ones may take it away again."""
        places: dict[str | None, list[Trial]] = {}
        for trial in trials:
            places.setdefault(trial.control.id if trial.control else None, []).append(trial)
        units = {trial.case.unit for trial in trials if trial.case.repeats_with_its_unit}
        yield from places.get(None, ())
        for case in self._controls:
            yield from (own := places.get(case.id, []))
            if not any(trial.acts for trial in own):
                if case.id in self._writers and case.unit in units:
                    yield _unchanged("again", case)
            elif clears_up and (clearing := self._writers.get(case.id)):
                yield _unchanged("clear-up", clearing)

    async def _run_in_order(self, trials: Sequence[Trial], *, again: bool) -> None:
        by_id = {self._id_for(trial): trial for trial in trials}
        seen: dict[str, Observation] = {}

        def observe(case: Case, execution: Execution, context: AttemptContext, changed: ChangedWeb | None) -> None:
            seen[case.id] = Observation.of(execution, context, changed, seen.get(case.id))

        def on_event(event: Event) -> None:
            if isinstance(event, CaseResult):
                self._emit(TurnEnded(event.id, self._run.budget.spent_by_all))
                by_id[event.id].on_result(TrialResult(event, seen.pop(event.id, Observation()).timed_by(event)))
            elif isinstance(event, CaseStarted):
                self._emit(event)

        plan = self._run.plan._replace(cases=[replace(trial.case, id=name) for name, trial in by_id.items()])
        await run_cases(CaseRunner(replace(self._run, plan=plan, observer=observe), on_event), again=again)

    def _id_for(self, trial: Trial) -> str:
        name = f"{trial.case.id}~{trial.name}" if trial.name else trial.case.id
        self._ids[name] += 1
        return name if self._ids[name] == 1 else f"{name}-{self._ids[name]}"


def _unchanged(name: str, case: Case) -> Trial:
    return Trial(name, replace(case, web_change=unchanged), case)


def _unsure(again: CaseResult) -> CaseResult:
    """In place of a variant's failure, since its control has failed too."""
    if again.cause in (Cause.BUDGET, Cause.KEY, Cause.PROVIDER, Cause.PLUGIN):
        return again._replace(verdict=Verdict.ERROR, message=f"could not be confirmed: the case then {again.message}")
    return again._replace(verdict=Verdict.ERROR, message=_NOT_REPEATABLE, cause=Cause.SETUP)


def most_attempts(controls: Sequence[Case], variants: int, settings: Settings) -> int:
    """With a live model, if each control has so many variants. One that writes joins the rounds of its group too."""
    sizes, total = Counter(case.unit for case in controls), 0
    for case in (case for case in controls if case.uses_live_model):
        others = sizes[case.unit] - 1 if case.repeats_with_its_unit else 0
        total += 1 + variants + (others * variants + bool(others) + 1 if uses_an_app(case, settings) else 0)
    return total
