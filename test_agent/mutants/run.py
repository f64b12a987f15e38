"""A run of `mutate`: the controls, then each mutant, and then advice for those that survived."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from test_agent.actions.agent import AskAgent
from test_agent.actions.model_steps.action import ModelSteps
from test_agent.agents.providers import address_of
from test_agent.core.events import Listener, Note
from test_agent.core.results import DETERMINISTIC
from test_agent.core.settings import Settings
from test_agent.core.text import count
from test_agent.core.variants import Label
from test_agent.mutants import advice
from test_agent.mutants.good_results import as_a_result, earlier_results
from test_agent.mutants.judging import not_tried, verdict_of
from test_agent.mutants.mutation import Mutation, MutationSubject, Survivor, has_a_judge, without_judges
from test_agent.mutants.registry import MUTANTS
from test_agent.mutants.results import takes_damaged_results, with_a_result
from test_agent.runner.attempts import RunContext
from test_agent.runner.case import Case
from test_agent.runner.run import RestartServices
from test_agent.variants.observation import Observation
from test_agent.variants.results import VariantVerdict, control_result, variant_result
from test_agent.variants.subject import NotTried
from test_agent.variants.trials import Trial, TrialResult, Trials
from test_agent.web.site import Site

_WORST_FIRST = (Label.ERROR, Label.SURVIVED, Label.SKIP, Label.KILLED)


def subjects_of(
    chosen: Sequence[Case], everything: Sequence[Case], settings: Settings, site: Site, seed: int
) -> list[MutationSubject]:
    """An `ID@…` stands for its live case."""
    names, ids = {case.names[-1] for case in chosen}, {case.id for case in chosen}
    mocked: dict[str, list[Case]] = {}
    for case in (case for case in everything if case.mock_model):
        mocked.setdefault(case.names[-1], []).append(case)
    subjects = []
    for case in (case for case in everything if case.id in names):
        own = mocked.get(case.id, [])
        controls = _controls_of(case, [each for each in own if each.id in ids] or own, site)
        subjects.append(MutationSubject(case=case, controls=controls, settings=settings, seed=seed, site=site))
    return subjects


def _controls_of(case: Case, mocked: Sequence[Case], site: Site) -> Sequence[Case]:
    if case.skip or case.layer == DETERMINISTIC:
        return [case]
    if isinstance(case.action, ModelSteps):  # no mutant applies to it
        return []
    free = without_judges(case)
    if mocked or free.layer != DETERMINISTIC or not free.all_assertions:
        return mocked
    return [replace(free, site=site or None)]


def needs_lightpanda(subjects: Sequence[MutationSubject]) -> bool:
    """A decoy opens pages in it."""
    return any(isinstance(subject.case.action, AskAgent) for subject in subjects)


@dataclass(eq=False)
class _Cell:
    """One mutant of one case."""

    subject: MutationSubject
    name: str
    mutations: list[Mutation]
    ended: dict[int, tuple[VariantVerdict, TrialResult]] = field(default_factory=dict)  # by the number of the mutation

    @property
    def worst(self) -> tuple[VariantVerdict, TrialResult]:
        return min((self.ended[at] for at in sorted(self.ended)), key=lambda each: _WORST_FIRST.index(each[0].label))

    @property
    def is_allowed(self) -> bool:
        return any(
            self.name in each.options.get("allow_mutants", ()) for each in (self.subject.case, *self.subject.controls)
        )


class MutationRun:
    """`ids` are those of the whole suite."""

    def __init__(self, subjects: Sequence[MutationSubject], ids: Collection[str]) -> None:
        self._subjects = {subject.case.id: subject for subject in subjects}
        self._ids = ids

    async def __call__(self, run: RunContext, emit: Listener, restart: RestartServices) -> None:
        self._run, self._emit, self._trials = run, emit, Trials(run, emit, restart)
        await self._run_controls()
        await self._find_earlier_results()
        cells = [cell for subject in self._subjects.values() for cell in self._cells_of(subject)]
        await self._report_survivors(await self._try(cells), cells)

    async def _run_controls(self) -> None:
        """Only the cases whose controls have all passed stay."""
        owners = {control.id: subject for subject in self._subjects.values() for control in subject.controls}

        def take(ended: TrialResult) -> None:
            subject = owners[ended.result.id]
            self._emit(control_result(subject, ended.result, "without a mutant"))
            if not ended.result.verdict.passed:
                self._subjects.pop(subject.case.id, None)
            elif subject.case.id in self._subjects and ended.trial.control is subject.control:
                self._subjects[subject.case.id] = replace(
                    subject, seen=ended.seen, result=as_a_result(ended.seen.output)
                )

        await self._trials.run_controls(take)

    async def _find_earlier_results(self) -> None:
        """One counts only if the case's invariants, as they are now, pass it."""
        lacking = [
            each.case for each in self._subjects.values() if takes_damaged_results(each.case) and not each.result
        ]
        found = earlier_results(lacking, self._run.settings.root) if lacking else {}

        def take(ended: TrialResult) -> None:
            if ended.result.verdict.passed:
                name = ended.trial.case.id
                self._subjects[name] = replace(self._subjects[name], result=found[name])

        cases = (with_a_result(self._subjects[name].case, good, good.value) for name, good in found.items())
        await self._trials.run([Trial("earlier", without_judges(case), None, acts=False) for case in cases], take)

    def _cells_of(self, subject: MutationSubject) -> list[_Cell]:
        cells, is_listed = [], False
        for name, mutant in MUTANTS.items():
            try:
                mutations = [each._replace(case=self._affordable(each.case)) for each in mutant(subject)]
            except NotTried as why:
                self._emit(variant_result(subject, name, not_tried(str(why)), None, self._run.secrets))
                is_listed = True
            else:
                cells += [_Cell(subject, name, mutations)] if mutations else []
        if not cells and not is_listed:
            self._emit(Note(f"No mutant applies to {subject.case.id}."))
        return cells

    def _affordable(self, case: Case) -> Case:
        """With its judge only if that has a key. A drill's `semantic` would need the model of the case."""
        judge = self._run.settings.judge_model
        can_ask = judge.available and address_of(judge) and case.can_run and not case.needs.model
        return case if can_ask or not has_a_judge(case) else without_judges(case)

    async def _try(self, cells: Sequence[_Cell]) -> list[_Cell]:
        """It gives the survivors, and reports the others."""
        places, trials = {}, []
        for cell in cells:
            for at, mutation in enumerate(cell.mutations):
                trials.append(trial := Trial(cell.name, mutation.case, cell.subject.control, mutation.acts))
                places[id(trial)] = cell, at
        if judged := sum(has_a_judge(trial.case) for trial in trials):
            self._emit(
                Note(f"The judge has a key, and is asked about any of {count(judged, 'mutant')} that passes the rest.")
            )

        def take(ended: TrialResult) -> None:
            cell, at = places[id(ended.trial)]
            cell.ended[at] = verdict_of(cell.subject, cell.mutations[at], ended), ended
            if len(cell.ended) < len(cell.mutations):
                return
            verdict, worst = cell.worst
            if verdict.label is Label.SURVIVED and cell.is_allowed:
                verdict = verdict._replace(label=Label.ALLOWED)
            if verdict.label is not Label.SURVIVED:
                self._emit(variant_result(cell.subject, cell.name, verdict, worst.result, self._run.secrets))

        await self._trials.run(trials, take)
        return [cell for cell in cells if cell.worst[0].label is Label.SURVIVED and not cell.is_allowed]

    async def _report_survivors(self, survivors: Sequence[_Cell], cells: Sequence[_Cell]) -> None:
        seen: dict[str, dict[str, Observation]] = {}
        for cell in cells:
            seen.setdefault(cell.subject.case.id, {})[cell.name] = cell.worst[1].seen
        searches = {cell: _searches_for(cell, seen[cell.subject.case.id]) for cell in survivors}
        await advice.search([each for own in searches.values() for each in own], self._trials, self._run.secrets)
        lines = {cell: _advice_of(own) for cell, own in searches.items()}
        alike: dict[tuple[str, tuple[str, ...]], set[str]] = {}
        for cell in survivors:
            alike.setdefault((cell.name, lines[cell]), set()).add(cell.subject.case.id)
        for cell in survivors:
            survived = [each.mutation for each in searches[cell]]
            notes = [] if lines[cell] else [f"No assertion that we tried notices it. {survived[0].by_hand}"]
            verdict = VariantVerdict(Label.SURVIVED, "; ".join(each.survival for each in survived), notes)
            result = variant_result(cell.subject, cell.name, verdict, cell.worst[1].result, self._run.secrets)
            assert result.variant
            table = advice.table_for(cell.subject.case, alike[cell.name, lines[cell]], self._ids)
            self._emit(result._replace(variant=result.variant._replace(table=table, advice=lines[cell])))


def _searches_for(cell: _Cell, others: dict[str, Observation]) -> list[advice.AdviceSearch]:
    survived = (
        (cell.mutations[at], ended)
        for at, (verdict, ended) in sorted(cell.ended.items())
        if verdict.label is Label.SURVIVED
    )
    return [
        advice.AdviceSearch(cell.subject, cell.name, mutation, iter(mutation.advice(Survivor(ended.seen, others))))
        for mutation, ended in survived
    ]


def _advice_of(searches: Sequence[advice.AdviceSearch]) -> tuple[str, ...]:
    """None unless it kills all of them."""
    found = [each.found for each in searches if each.found]
    return tuple(dict.fromkeys(found)) if len(found) == len(searches) else ()
