"""A run of `mutate`: the controls, then each mutant, and then advice for those that survived."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from test_agent.actions.agent import AskAgent
from test_agent.actions.model_steps.action import ModelSteps
from test_agent.agents.providers import address_of
from test_agent.core.events import Listener, Note
from test_agent.core.output import Output
from test_agent.core.redaction import Secrets
from test_agent.core.registry import PluginError
from test_agent.core.results import DETERMINISTIC, CaseResult, Cause
from test_agent.core.settings import Settings
from test_agent.core.text import count
from test_agent.core.variants import Label
from test_agent.mutants import advice
from test_agent.mutants.earlier_results import earlier_results
from test_agent.mutants.judging import not_tried, verdict_of
from test_agent.mutants.mutation import Mutation, MutationSubject, Survivor, has_a_judge, without_judges
from test_agent.mutants.registry import MUTANTS
from test_agent.mutants.results import takes_damaged_results, with_a_result
from test_agent.runner.attempts import RunContext
from test_agent.runner.case import Case
from test_agent.runner.run import RestartServices
from test_agent.variants.observation import Observation
from test_agent.variants.results import VariantVerdict, control_result, plugin_verdict, variant_result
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
    ended: dict[int, TrialResult] = field(default_factory=dict)  # by the number of the mutation

    def verdict_at(self, at: int) -> VariantVerdict:
        return verdict_of(self.subject, self.mutations[at], self.ended[at])

    @property
    def worst(self) -> int:
        return min(sorted(self.ended), key=lambda at: _WORST_FIRST.index(self.verdict_at(at).label))

    @property
    def verdict(self) -> VariantVerdict:
        verdict, cases = self.verdict_at(self.worst), (self.subject.case, *self.subject.controls)
        is_allowed = any(self.name in case.options.get("allow_mutants", ()) for case in cases)
        return verdict._replace(label=Label.ALLOWED) if is_allowed and verdict.label is Label.SURVIVED else verdict


async def mutate(
    subjects: Sequence[MutationSubject], ids: Collection[str], run: RunContext, emit: Listener, restart: RestartServices
) -> None:
    """`ids` are those of the whole suite."""
    trials = Trials(run, emit, restart)
    subjects = await _with_earlier_results(await _passing(subjects, trials, emit), trials, run.settings, emit)
    cells = [cell for subject in subjects for cell in _cells_of(subject, run.secrets, emit)]

    def take(cell: _Cell, at: int, ended: TrialResult) -> None:
        cell.ended[at] = ended
        if len(cell.ended) == len(cell.mutations) and cell.verdict.label is not Label.SURVIVED:
            emit(variant_result(cell.subject, cell.name, cell.verdict, cell.ended[cell.worst].result, run.secrets))

    due = [
        Trial(cell.name, mutation.case, cell.subject.control, partial(take, cell, at), mutation.acts)
        for cell in cells
        for at, mutation in enumerate(cell.mutations)
    ]
    if judged := sum(has_a_judge(trial.case) for trial in due):
        emit(Note(f"The judge has a key, and is asked about any of {count(judged, 'mutant')} that passes the rest."))
    await trials.run(due)
    for result in await _survivors_among(cells, ids, trials, run.secrets):
        emit(result)


async def _passing(subjects: Sequence[MutationSubject], trials: Trials, emit: Listener) -> list[MutationSubject]:
    """Those whose controls all pass, with what the first of them was seen to do."""
    owners = {control.id: subject for subject in subjects for control in subject.controls}
    seen: dict[str, Observation] = {}

    def take(control: Case, ended: TrialResult) -> None:
        emit(control_result(owners[control.id], ended.result, "without a mutant"))
        if ended.result.verdict.passed:
            seen[control.id] = ended.seen

    await trials.run_controls(take)
    return [
        replace(each, seen=seen[each.control.id], result=seen[each.control.id].result) if each.control else each
        for each in subjects
        if all(control.id in seen for control in each.controls)
    ]


async def _with_earlier_results(
    subjects: Sequence[MutationSubject], trials: Trials, settings: Settings, emit: Listener
) -> list[MutationSubject]:
    """One counts only if the case's invariants, as they are now, pass it."""
    by_id = {subject.case.id: subject for subject in subjects}
    lacking = [each.case for each in subjects if takes_damaged_results(each.case) and not each.result]

    def take(name: str, good: Output, ended: TrialResult) -> None:
        if ended.result.verdict.passed:
            by_id[name] = replace(by_id[name], result=good)
        elif ended.result.cause is Cause.PLUGIN:  # which says nothing about that result
            emit(control_result(by_id.pop(name), ended.result, "on an earlier result"))

    due = []
    for name, good in earlier_results(lacking, settings.root).items():
        case = without_judges(with_a_result(by_id[name].case, good, good.value))
        due.append(Trial("earlier", case, None, partial(take, name, good), acts=False))
    await trials.run(due)
    return list(by_id.values())


def _cells_of(subject: MutationSubject, secrets: Secrets, emit: Listener) -> list[_Cell]:
    """It reports at once what cannot be tried."""
    cells, is_listed = [], False
    for name, mutant in MUTANTS.items():
        try:
            mutations = [each._replace(case=_affordable(each.case, subject.settings)) for each in mutant(subject)]
        except NotTried as why:
            emit(variant_result(subject, name, not_tried(str(why)), None, secrets))
            is_listed = True
        except PluginError as error:
            emit(variant_result(subject, name, plugin_verdict(error), None, secrets))
            is_listed = True
        else:
            cells += [_Cell(subject, name, mutations)] if mutations else []
    if not cells and not is_listed:
        emit(Note(f"No mutant applies to {subject.case.id}."))
    return cells


def _affordable(case: Case, settings: Settings) -> Case:
    """With its judge only if that has a key. A drill's `semantic` would need the model of the case."""
    judge = settings.judge_model
    can_ask = judge.available and address_of(judge) and case.can_run and not case.needs.model
    return case if can_ask or not has_a_judge(case) else without_judges(case)


async def _survivors_among(
    cells: Sequence[_Cell], ids: Collection[str], trials: Trials, secrets: Secrets
) -> list[CaseResult]:
    """Each with its advice."""
    seen: dict[str, dict[str, Observation]] = {}
    for cell in cells:
        seen.setdefault(cell.subject.case.id, {})[cell.name] = cell.ended[cell.worst].seen
    survivors = [cell for cell in cells if cell.verdict.label is Label.SURVIVED]
    searches = {cell: _searches_for(cell, seen[cell.subject.case.id]) for cell in survivors}
    await advice.search([each for own in searches.values() for each in own], trials, secrets)
    lines = {cell: advice.found_by(own) for cell, own in searches.items()}
    alike: dict[tuple[str, tuple[str, ...]], set[str]] = {}
    for cell in survivors:
        alike.setdefault((cell.name, lines[cell]), set()).add(cell.subject.case.id)
    tables = {key: advice.tables_for(own, ids) for key, own in alike.items()}
    results = []
    for cell in survivors:
        survived = [each.mutation for each in searches[cell]]
        verdict = VariantVerdict(
            Label.SURVIVED,
            "; ".join(each.survival for each in survived),
            [] if lines[cell] else [f"No assertion that we tried notices it. {survived[0].by_hand}"],
            table=tables[cell.name, lines[cell]][cell.subject.case.id],
            advice=lines[cell],
        )
        results.append(variant_result(cell.subject, cell.name, verdict, cell.ended[cell.worst].result, secrets))
    return results


def _searches_for(cell: _Cell, others: Mapping[str, Observation]) -> list[advice.AdviceSearch]:
    return [
        advice.AdviceSearch(cell.subject, cell.name, each, iter(each.advice(Survivor(cell.ended[at].seen, others))))
        for at, each in enumerate(cell.mutations)
        if cell.verdict_at(at).label is Label.SURVIVED
    ]
