"""Running controls and their variants on the ordinary scheduler, each variant on data like that which its control met.

A variant that fails for what an earlier attempt has left would pass for one that was noticed. So each variant of a case
that writes gets a round of its own, which starts as a new run would, and holds the other writers of its group.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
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
from test_agent.variants.writes import may_have_written
from test_agent.web.changes.handler import ChangedWeb, unchanged

_NOT_REPEATABLE = (
    "could not be judged, since the case also fails when it runs again with nothing changed. "
    "If it changes data, reset that in its set-up"
)


class Trial(NamedTuple):
    name: str  # goes after the case's id, for its folder
    case: Case
    control: Case | None  # whose place it takes among the cases of a group
    acts: bool = True  # on the app, as that control does


class TrialResult(NamedTuple):
    trial: Trial
    result: CaseResult
    seen: Observation


OnResult = Callable[[TrialResult], None]


class Trials:
    def __init__(self, run: RunContext, emit: Listener, restart: RestartServices) -> None:
        self._run, self._emit, self._restart = run, emit, restart
        self._controls = run.plan.cases
        self._writers: set[str] = set()  # among the controls
        self._has_written = False  # since the services started
        self._ids: Counter[str] = Counter()

    async def run_controls(self, on_result: OnResult) -> None:
        def note(ended: TrialResult) -> None:
            case = ended.trial.case
            if ended.result.attempts and may_have_written(case, ended.seen, self._run.settings):
                self._writers.add(case.id)
            on_result(ended)

        await self._run_in_order([(_as_it_is(case, ""), note) for case in self._controls], again=False)
        self._has_written = bool(self._writers)

    async def run(self, trials: Sequence[Trial], on_result: OnResult) -> None:
        """A failure that old data may have caused waits until its control has passed again."""
        doubted: list[TrialResult] = []

        def take(ended: TrialResult) -> None:
            if ended.result.verdict == Verdict.FAIL and self._may_meet_old_data(ended.trial):
                doubted.append(ended)
            else:
                on_result(ended)

        await self._round([trial for trial in trials if not self._writes(trial)], take)
        for trial in filter(self._writes, trials):
            await self._round([trial], take)
        controls = {ended.trial.control.id: ended.trial.control for ended in doubted if ended.trial.control}
        repeats: list[TrialResult] = []
        await self._round([_as_it_is(case, "again") for case in controls.values()], repeats.append)
        failed = {each.trial.case.id: each.result for each in repeats if each.result.verdict.failed}
        for ended in doubted:
            repeat = failed.get(ended.trial.control.id) if ended.trial.control else None
            on_result(ended._replace(result=_not_repeatable(repeat)) if repeat else ended)

    def _writes(self, trial: Trial) -> bool:
        return trial.acts and (trial.control is None or trial.control.id in self._writers)

    def _may_meet_old_data(self, trial: Trial) -> bool:
        return bool(self._writers and trial.acts and trial.control and uses_an_app(trial.control, self._run.settings))

    async def _round(self, trials: Sequence[Trial], on_result: OnResult) -> None:
        if not trials:
            return
        if self._has_written:
            self._run = replace(self._run, app=await self._restart())
        turns = list(self._with_their_groups(trials, on_result))
        self._has_written = any(self._writes(trial) for trial, _ in turns)
        await self._run_in_order(turns, again=True)

    def _with_their_groups(self, trials: Sequence[Trial], on_result: OnResult) -> Iterator[tuple[Trial, OnResult]]:
        """The earlier cases make the data that a trial needs, and the later ones may clear it away."""
        places: dict[str | None, list[Trial]] = {}
        for trial in trials:
            places.setdefault(trial.control.id if trial.control else None, []).append(trial)
        units = {trial.case.unit for trial in trials if trial.case.repeats_with_its_unit}
        yield from ((trial, on_result) for trial in places.get(None, ()))
        for case in self._controls:
            own = places.get(case.id, ())
            yield from ((trial, on_result) for trial in own)
            if case.id in self._writers and case.unit in units and not any(trial.acts for trial in own):
                yield _as_it_is(case, "again"), lambda _: None

    async def _run_in_order(self, turns: Sequence[tuple[Trial, OnResult]], *, again: bool) -> None:
        by_id = {self._id_for(trial): (trial, on_result) for trial, on_result in turns}
        seen: dict[str, Observation] = {}

        def observe(case: Case, execution: Execution, context: AttemptContext, changed: ChangedWeb | None) -> None:
            seen[case.id] = Observation.of(execution, context, changed)

        def on_event(event: Event) -> None:
            if isinstance(event, CaseResult):
                self._emit(TurnEnded(event.id, self._run.budget.spent_by_all))
                trial, on_result = by_id[event.id]
                own = replace(seen.pop(event.id, Observation()), longest_step=_longest_step(event))
                on_result(TrialResult(trial, event, own))
            elif isinstance(event, CaseStarted):
                self._emit(event)

        plan = self._run.plan._replace(cases=[replace(trial.case, id=name) for name, (trial, _) in by_id.items()])
        await run_cases(CaseRunner(replace(self._run, plan=plan, observer=observe), on_event), again=again)

    def _id_for(self, trial: Trial) -> str:
        name = f"{trial.case.id}~{trial.name}" if trial.name else trial.case.id
        self._ids[name] += 1
        return name if self._ids[name] == 1 else f"{name}-{self._ids[name]}"


def _as_it_is(case: Case, name: str) -> Trial:
    return Trial(name, replace(case, web_change=unchanged), case)


def _longest_step(result: CaseResult) -> float:
    last = result.attempts[-1:]
    return max((max((step.seconds for step in each.steps), default=0) or each.seconds for each in last), default=0.0)


def _not_repeatable(repeat: CaseResult) -> CaseResult:
    if repeat.cause in (Cause.BUDGET, Cause.KEY, Cause.PROVIDER):
        return repeat._replace(message=f"could not be confirmed: run again, the case {repeat.message}")
    return repeat._replace(verdict=Verdict.ERROR, message=_NOT_REPEATABLE, cause=Cause.SETUP)


def most_attempts(controls: Sequence[Case], variants: int, settings: Settings) -> int:
    """With a live model, if each control has so many variants. One that writes joins the rounds of its group too."""
    sizes, total = Counter(case.unit for case in controls), 0
    for case in (case for case in controls if case.uses_live_model):
        others = sizes[case.unit] - 1 if case.repeats_with_its_unit else 0
        total += 1 + variants + (others * variants + bool(others) + 1 if uses_an_app(case, settings) else 0)
    return total
