"""An assertion that a plugin registers as one function."""

import json
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from test_agent.assertions.outcome import Outcome
from test_agent.assertions.parser import ASSERTION_KEYS
from test_agent.assertions.registry import Assertion
from test_agent.assertions.spec import AssertionSpec
from test_agent.core import exact_json
from test_agent.core.plugin_calls import BadEntry, EarlyResult, PluginFunction
from test_agent.core.plugin_types import AssertionInput, Failed, Passed
from test_agent.core.registry import Registration
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted
from test_agent.matchers.json_answer import json_in

_OWN_CHECKS = ("agent", "ceiling", "frozen", "login", "model", "service", "setup", "step", "steps")  # told by name


@dataclass(frozen=True, kw_only=True)
class _OfAnOutput(AssertionInput):
    _outcome: Outcome = field(repr=False)

    @property
    def json(self) -> Any:
        outcome, output = self._outcome, self._outcome.seen
        if output.data:
            return json.loads(output.data.text)
        text = output.text if output.payload is None else output.payload
        try:
            if outcome.is_an_answer:
                text = json_in(text).text
            exact_json.loads(text)  # which is stricter
        except ValueError as error:
            why = str(error) if outcome.is_an_answer else f"is not JSON: {error}"
            raise EarlyResult(Failed(outcome.about(why))) from None
        return json.loads(text)


def adapt(owner: Registration, given: object) -> Assertion:
    if owner.name in (*ASSERTION_KEYS, *_OWN_CHECKS):
        raise BadEntry("has a name that is reserved; choose another")
    function = PluginFunction.of(owner, given, Passed | Failed)
    return Assertion(partial(_judge, function), f"As the plugin {owner.plugin.name} judges.")


async def _judge(function: PluginFunction, spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    output, context = outcome.seen, outcome.context
    given = _OfAnOutput(
        expected=spec.expected,
        text=output.text,
        code=output.code,
        root=context.settings.root,
        base_url=context.app.base_url,
        _outcome=outcome,
    )
    result = await function.call(given, outcome.session.plugin_seconds if outcome.session else outcome.seconds)
    # We do not know what it looks for. So it may have passed because of what was not read, or failed for what was cut.
    if doubt := output.unread if isinstance(result, Passed) else output.cut:
        return outcome.unjudged(spec.type, doubt)
    if isinstance(result, Passed):
        return CheckResult.passed(spec.type)
    return outcome.failed(spec.type, result.message, quoted(result.evidence) or output.shown)
