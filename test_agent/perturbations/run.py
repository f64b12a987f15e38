"""A run of `perturb`: each case undisturbed, and then under each perturbation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from test_agent.actions.steps.action import RunSteps
from test_agent.core.events import Listener
from test_agent.core.registry import PluginError
from test_agent.core.variants import Label
from test_agent.perturbations.disturbance import NO_PAGES, Disturbance, verdict_of
from test_agent.perturbations.registry import PERTURBATIONS
from test_agent.runner.attempts import RunContext
from test_agent.runner.case import Case, Recorded
from test_agent.runner.run import RestartServices
from test_agent.variants.results import VariantVerdict, control_result, plugin_verdict, variant_result
from test_agent.variants.subject import NotTried, Subject, addresses_in_the_task
from test_agent.variants.trials import Trial, TrialResult, Trials
from test_agent.web.changes.handler import unchanged
from test_agent.web.matcher import Address
from test_agent.web.site import Site


def controls_among(cases: Sequence[Case], site: Site) -> list[Case]:
    """Those in which a model acts, as they are to run."""
    return [_as_a_control(case, site) for case in cases if case.action.needs.agent or case.action.needs.model]


def _as_a_control(case: Case, site: Site) -> Case:
    """A live case gets the frozen site if that has its pages, which spares the real one."""
    if isinstance(case.mock_model, Recorded):
        return replace(case, skip="is a recording, whose replies cannot follow a change")
    addresses = addresses_in_the_task(case)
    is_frozen = case.site is None and any(Address.of("GET", url) in site for url in addresses)
    return replace(case, site=site if is_frozen else case.site, web_change=unchanged)


async def perturb(seed: int, run: RunContext, emit: Listener, restart: RestartServices) -> None:
    trials, passed = Trials(run, emit, restart), {}

    def take_control(case: Case, ended: TrialResult) -> None:
        subject = Subject(case=case, controls=[case], settings=run.settings, seed=seed, seen=ended.seen)
        emit(control_result(subject, ended.result, "undisturbed"))
        if ended.result.verdict.passed:
            passed[case.id] = subject

    def take(subject: Subject, name: str, disturbance: Disturbance, ended: TrialResult) -> None:
        emit(variant_result(subject, name, verdict_of(disturbance, ended), ended.result, run.secrets))

    await trials.run_controls(take_control)
    due = []
    for subject in (passed[case.id] for case in run.plan.cases if case.id in passed):
        for name in run.plan.variants:
            if isinstance(made := _disturbance(subject, name), VariantVerdict):
                emit(variant_result(subject, name, made, None, run.secrets))
            else:
                due.append(Trial(name, made.case, subject.case, partial(take, subject, name, made), made.acts))
    await trials.run(due)


def _disturbance(subject: Subject, name: str) -> Disturbance | VariantVerdict:
    """Or why it is not worth a run."""
    perturbation = PERTURBATIONS[name]
    if perturbation.needs_pages and isinstance(subject.case.action, RunSteps):
        return VariantVerdict(Label.SKIP, "a drill's own steps would meet the change too")
    if perturbation.needs_pages and not subject.seen.traffic:
        return NO_PAGES
    try:
        return perturbation.disturb(subject)
    except NotTried as why:
        return VariantVerdict(Label.SKIP, str(why))
    except PluginError as error:
        return plugin_verdict(error)
