"""The assertion that a jq filter gives `true`. The filter is in the case, or in an invariant's file."""

import re
from collections.abc import Mapping
from typing import Any

from test_agent.assertions import negation
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core import exact_json
from test_agent.core.errors import Diagnostics
from test_agent.core.exact_json import map_strings
from test_agent.core.isolation import isolated
from test_agent.core.output import Unread
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted, without_colour
from test_agent.matchers import jq_filter


async def jq(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    name, program, output = spec.file or spec.type, spec.expected, outcome.seen
    if output.cut:
        return outcome.unjudged(name, output.cut)
    fault = await _fault(program, output.result, dict(output.details), outcome)
    fault = fault or await _fault_without_colour(program, outcome)
    if fault:
        evidence = (f"jq: {fault[0]}", quoted(fault[1]), *outcome.result_lines())
        return outcome.failed(name, outcome.about(f"breaks {spec.file or program.strip()}"), *evidence)
    if output.unread and await _needs_the_unread(program, output.unread, outcome):
        return outcome.unjudged(name, output.unread)
    return CheckResult.passed(name)


def verify(spec: AssertionSpec, diagnostics: Diagnostics) -> None:
    """An invariant has no `$step`."""
    if spec.sample or spec.is_implied:
        with diagnostics.gathering():
            jq_filter.verify(spec.sample, spec.defined_in, spec.line, None if spec.is_implied else {"step": None})


async def _fault(program: str, result: str, step: Mapping[str, Any], outcome: Outcome) -> list[str] | None:
    return await isolated(jq_filter.fault, program, result, {"step": step}, timeout=outcome.seconds)


async def _fault_without_colour(program: str, outcome: Outcome) -> list[str] | None:
    """In a tool's output, colour codes may split the text that a filter denies. One that names them is about them."""
    output = outcome.seen
    if output.data or not negation.in_jq(program) or re.search(r"(?i)\\(?:u001b|x1b|e)", program):
        return None
    if "\x1b" not in output.text and "\\u001b" not in output.text.lower():
        return None
    result = exact_json.dumps(map_strings(output.value, without_colour))
    return await _fault(program, result, map_strings(dict(output.details), without_colour), outcome)


async def _needs_the_unread(program: str, unread: Unread, outcome: Outcome) -> bool:
    """Whether a filter denies something, and no longer holds once the doubtful text is taken from it."""
    if not negation.in_jq(program) or not unread.may_hide(program):
        return False
    if unread.rest is None and "$step" not in program:
        return True
    # Indexing or searching `true` is an error, where null would let a filter pass.
    step = {**outcome.seen.details, **dict.fromkeys(("body", "stdout", "stderr"), True)}
    return await _fault(program, unread.rest or "true", step, outcome) is not None
