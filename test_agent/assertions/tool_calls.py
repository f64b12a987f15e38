"""Assertions on the tools that the model called."""

import json
from collections.abc import Sequence
from dataclasses import replace

from test_agent.assertions.counting import Candidate, counted, described, wanted
from test_agent.assertions.options import times_of
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.errors import SetupError
from test_agent.core.results import CheckResult
from test_agent.core.text import clip, one_line
from test_agent.gateway.conversation import OfferedTool
from test_agent.gateway.tool_calls import ToolUse, tool_uses
from test_agent.gateway.tool_policy import NO_TOOLS, it_called, misspelt_tools
from test_agent.matchers.subset import mismatches
from test_agent.web.har.masks import masked_fields


async def tool(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    uses, offered = _seen(outcome)
    candidates, untold = [], 0
    for use in (each for each in uses if each.call.is_of(spec.expected)):
        differing = (
            mismatches(wanted(spec, "args", outcome), use.call.args, ("args",)) if "args" in spec.options else ()
        )
        faults = [described(each, outcome) for each in differing]
        if "ok" in spec.options and not faults:
            failed = outcome.context.call_failed(use, outcome.agent)
            untold += failed is None
            if failed is None or failed == spec.options["ok"]:
                faults.append(_result_of(use, failed, outcome))
        candidates.append(Candidate(_shown(use, outcome), use.at, faults))
    number, times = sum(not each.faults for each in candidates), times_of(spec)
    if len({times.allows(each) for each in range(number, number + untold + 1)}) > 1:
        what = f"neither the wire format nor the agent's preset tells whether {spec.expected} gave an error"
        return CheckResult.error(spec.type, what, "Leave `ok` out, and check the call's effect with `request` or `db`.")
    notes = misspelt_tools([spec.expected], offered)
    check = counted(spec, outcome, "called", candidates, lambda: [_all_called(uses)])
    return replace(check, evidence=(*check.evidence, *notes))


async def tools(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    uses, offered = _seen(outcome)
    rest, found = iter(uses), list[ToolUse]()
    for name in spec.value:
        if not (use := next((each for each in rest if each.call.is_of(name)), None)):
            after = f" after {', '.join(each.call.tool for each in found)}" if found else ""
            evidence = (_all_called(uses), *misspelt_tools(spec.value, offered))
            check = outcome.failed(spec.type, f"it never called {name}{after}", *evidence)
            return replace(check, cites=tuple(each.at for each in found))
        found.append(use)
    return CheckResult.passed(spec.type)


def _seen(outcome: Outcome) -> tuple[list[ToolUse], set[OfferedTool]]:
    """The calls, and the tools that were offered. Raises `SetupError` if the agent's calls cannot be seen."""
    exchanges = outcome.context.model_access.exchanges
    if not any(each.conversation for each in exchanges):
        raise SetupError("no call to the model went through the gateway, so its tools were not seen")
    uses, offered = tool_uses(exchanges), {tool for each in exchanges for tool in each.offered}
    if not uses and not offered:
        raise SetupError(NO_TOOLS)
    return uses, offered


def _result_of(use: ToolUse, failed: bool | None, outcome: Outcome) -> str:
    if not failed:
        return "no error" if failed is False else "a result that we cannot read"
    text = outcome.context.secrets.redact(use.result.text) if use.result else ""
    return f"an error as its result: {clip(one_line(text), 120)}"


def _shown(use: ToolUse, outcome: Outcome) -> str:
    args = json.dumps(masked_fields(use.call.args), ensure_ascii=False)
    return f"{use.call.tool} {clip(outcome.context.secrets.redact(args), 200)}"


def _all_called(uses: Sequence[ToolUse]) -> str:
    return it_called(each.call.tool for each in uses)
