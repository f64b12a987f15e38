"""The assertion that a model judges."""

from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.results import Cause, CheckResult
from test_agent.core.text import quoted
from test_agent.llm.clients import NoAnswer
from test_agent.llm.judge import meets

_MOST_CHARACTERS = 200_000


async def semantic(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    output, context = outcome.seen, outcome.context
    if output.unread and not output.unread.trusted_for:
        return outcome.unjudged(spec.type, output.unread)
    if len(output.text) > _MOST_CHARACTERS:
        what = f"is over the limit of {_MOST_CHARACTERS:,} characters for a model"
        return CheckResult.error(spec.type, outcome.about(what))
    condition, content = context.secrets.redact(spec.expected), context.secrets.redact(output.text)
    try:
        holds, reason = await meets(context.model_access.endpoint.model, condition, content)
    except NoAnswer as error:
        return CheckResult.error(spec.type, "the model gave no clear answer", quoted(str(error)), cause=Cause.PROVIDER)
    if holds:
        return CheckResult.passed(spec.type)
    what = f"the model finds that {outcome.subject} does not meet {spec.expected!r}"
    return outcome.failed(spec.type, what, output.shown, "Its reason:", quoted(reason))
