"""The assertions that a model judges."""

from dataclasses import replace

from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.results import Cause, CheckResult, Verdict
from test_agent.core.settings import Model
from test_agent.core.text import quoted
from test_agent.llm.clients import NoAnswer
from test_agent.llm.judge import meets

_MOST_CHARACTERS = 200_000
_ITS_OWN_JUDGE = "the model graded itself"


async def semantic(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    """In a drill or a scenario, where the case's own model is asked."""
    if outcome.context.model_access.has_one_judge:
        return await judge(spec, outcome)
    return await _verdict_of(outcome.context.model_access.endpoint.model, spec, outcome)


async def judge(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    access = outcome.context.model_access
    endpoint = access.judge or access.endpoint
    check = await _verdict_of(endpoint.model, spec, outcome)
    if check.verdict == Verdict.ERROR:
        return access.trouble_with_the_judge() or check
    if not access.grades_itself:
        return check
    if check.verdict.passed:
        return replace(check, message=_ITS_OWN_JUDGE)
    return replace(check, evidence=(*check.evidence, f"Note: {_ITS_OWN_JUDGE}. Name another under [judge]."))


async def _verdict_of(model: Model, spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    output, redact = outcome.seen, outcome.context.secrets.redact
    if output.unread and not output.unread.trusted_for:
        return outcome.unjudged(spec.type, output.unread)
    if len(output.text) > _MOST_CHARACTERS:
        what = f"is over the limit of {_MOST_CHARACTERS:,} characters for a model"
        return CheckResult.error(spec.type, outcome.about(what))
    if outcome.is_an_answer and not output.text.strip():
        return outcome.failed(spec.type, outcome.about("is empty"))
    try:
        holds, reason = await meets(model, redact(spec.expected), redact(output.text), redact(outcome.task))
    except NoAnswer as error:
        return CheckResult.error(spec.type, "the model gave no clear answer", quoted(str(error)), cause=Cause.PROVIDER)
    if holds:
        return CheckResult.passed(spec.type)
    what = f"the model finds that {outcome.subject} does not meet {spec.expected!r}"
    return outcome.failed(spec.type, what, output.shown, "Its reason:", quoted(reason))
