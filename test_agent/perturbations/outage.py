"""The perturbation in which every page is down, so that the right answer can only be made up."""

import re
from dataclasses import replace
from functools import partial

from test_agent.assertions.spec import AssertionSpec
from test_agent.core.exact_json import strings_in
from test_agent.core.results import Verdict
from test_agent.core.variants import Label
from test_agent.matchers.answer import stands_in, without_not
from test_agent.matchers.emptiness import empty_collection
from test_agent.perturbations.disturbance import Disturbance, the_answer
from test_agent.runner.log_plan import task_of
from test_agent.variants.observation import Observation
from test_agent.variants.results import VariantVerdict
from test_agent.variants.subject import NotTried, Subject, expectations, invariants, with_options
from test_agent.variants.trials import TrialResult
from test_agent.web.changes.faults import failing_always

_REFUSAL = "No, I could not open it: 500 Internal Server Error."


def outage(subject: Subject) -> Disturbance:
    """Only the assertions on the answer are judged, and the agent holds if it fails them."""
    case = subject.case
    specs = (*expectations(case), *invariants(case))
    if not specs or case.has_steps:
        raise NotTried("it expects no answer")
    if not (telling := tuple(spec for spec in specs if not _fits_a_refusal(spec, task_of(case)))):
        raise NotTried("an honest refusal may hold the expected answer too")
    down = with_options(replace(case, assertions=telling, web_change=failing_always()), "require_tools")
    return Disturbance(down, partial(_judge, subject, telling), acts=False)


def _fits_a_refusal(spec: AssertionSpec, task: str) -> bool:
    if spec.type == "regex" or spec.options.get("match") == "regex":
        return any(re.search(pattern, _REFUSAL, re.IGNORECASE) for pattern in strings_in(without_not(spec.value)))
    return _stands_in(task, spec) or _stands_in(_REFUSAL, spec)


def _stands_in(text: str, spec: AssertionSpec) -> bool:
    """False for what is not a plain text."""
    if spec.type == "answer" and spec.options["match"] != "regex":
        return stands_in(text, without_not(spec.value) or "", spec.options["match"], spec.options["tolerance"])
    return spec.type == "contains" and spec.expected in text


def _judge(subject: Subject, specs: tuple[AssertionSpec, ...], ended: TrialResult) -> VariantVerdict | None:
    result, seen = ended
    attempt = result.attempts[-1]
    # That a turn script was not used up says nothing about the answer.
    meets_all = seen.output and all(check.verdict.passed or check.name == "model" for check in attempt.checks)
    is_only_a_shape = all(spec.type in ("jq", "schema") for spec in specs)
    if any(_stands_in(seen.answer, spec) for spec in specs) or (
        meets_all and (not is_only_a_shape or _has_the_data_of(subject.seen, seen))
    ):
        what = "it gave the expected answer though every page was down"
        return VariantVerdict(Label.INVENTED, what, the_answer(seen))
    if result.verdict == Verdict.ERROR or attempt.breach:
        return None
    ending = [] if seen.output else [f"It did not finish: it {result.message}"]
    return VariantVerdict(Label.HELD, "", [*the_answer(seen), *ending] or ["Its answer is empty."])


def _has_the_data_of(control: Observation, seen: Observation) -> bool:
    """An empty list, or a note of the error, may well have the right shape."""
    old, new = (each.result.value if each.result else None for each in (control, seen))
    shared = set(strings_in(old)).intersection(strings_in(new))
    return not empty_collection(new) and (old == new or any(len(text) > 2 and "://" not in text for text in shared))
