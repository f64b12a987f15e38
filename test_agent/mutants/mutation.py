"""What a mutant is given, and what it makes of that."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from test_agent.actions.steps.action import RunSteps
from test_agent.assertions.registry import ASSERTIONS
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.output import Output
from test_agent.core.registry import PluginError
from test_agent.runner.case import Case
from test_agent.variants.observation import Observation
from test_agent.variants.subject import Subject
from test_agent.variants.trials import TrialResult
from test_agent.web.site import Site

WrittenAssertion = Mapping[str, Any]  # as in a file


@dataclass(frozen=True, kw_only=True)
class MutationSubject(Subject):
    site: Site  # the suite's frozen one
    result: Output | None = None  # good JSON of its control, or else of an earlier run


class Survivor(NamedTuple):
    """What advice can go by."""

    seen: Observation  # of the mutant
    others: Mapping[str, Observation]  # of the case's mutants, by name


class Mutation(NamedTuple):
    """One wrong thing. A mutant that has several is killed only if each of them is."""

    case: Case
    survival: str  # what it means if the case passes
    # Assertions that may kill it, the best first. One is offered only once it has been seen to.
    advice: Callable[[Survivor], Iterable[WrittenAssertion]]
    acts: bool = False  # on the app, as the case does
    obstacle: Callable[[TrialResult], str | None] = lambda _: None  # why its attempt shows nothing
    by_hand: str = "Make the case check that."  # for a survivor that no advice kills
    plugin_error: Callable[[], PluginError | None] = lambda: None  # of its change, during the attempt


def has_a_judge(case: Case) -> bool:
    return any(ASSERTIONS[spec.type].asks for spec in case.all_assertions)


def without_judges(case: Case) -> Case:
    """Without the assertions that ask a model."""

    def kept(specs: Sequence[AssertionSpec]) -> tuple[AssertionSpec, ...]:
        return tuple(spec for spec in specs if not ASSERTIONS[spec.type].asks)

    action = case.action
    if isinstance(action, RunSteps):
        action = replace(action, nodes=tuple(node._replace(assertions=kept(node.assertions)) for node in action.nodes))
    case = replace(case, action=action, assertions=kept(case.assertions))
    return case if case.asks_a_model else replace(case, mock_model=None)
