"""The assertion that a result meets a JSON Schema."""

from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.errors import Diagnostics
from test_agent.core.isolation import isolated
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted
from test_agent.matchers import schema_lint
from test_agent.matchers.schema_validation import violations


async def schema(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    name, output = str(spec.file), outcome.seen
    if output.cut:
        return outcome.unjudged(name, output.cut)
    given = (str(spec.path), spec.schemas, output.result)
    if found := await isolated(violations, *given, timeout=outcome.seconds):
        evidence = [quoted(f"{at}   {_ends(outcome.context.secrets.redact(message))}") for at, message in found]
        return outcome.failed(name, outcome.about(f"breaks {name}"), *evidence, *outcome.result_lines())
    # Any schema may forbid what could not be read. Text in plain ASCII was read right, if the rest was not.
    if output.unread and output.unread.may_hide("".join((spec.schemas or {}).values())):
        return outcome.unjudged(name, output.unread)
    return CheckResult.passed(name)


def verify(spec: AssertionSpec, diagnostics: Diagnostics) -> None:
    if spec.schemas:
        with diagnostics.gathering():
            schema_lint.verify(spec.schemas, diagnostics)


def _ends(message: str) -> str:
    """jsonschema spells out the whole value, and says what is wrong with it last."""
    return message if len(message) <= 200 else f"{message[:100]} … {message[-100:]}"
