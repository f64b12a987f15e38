"""Judging one assertion: filling in its values, finding what it looks at, and waiting for the page to settle."""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from test_agent.assertions.outcome import Outcome
from test_agent.assertions.registry import ASSERTIONS, is_negative
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.core.exact_json import map_strings, strings_in
from test_agent.core.isolation import Unfinished
from test_agent.core.lazy import Lazy
from test_agent.core.output import Output
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted
from test_agent.matchers.json_answer import json_in
from test_agent.tools.errors import ToolFailed

if TYPE_CHECKING:
    from test_agent.tools.session import ToolSession

_take_snapshot = Lazy("tools.page.inspection:take_snapshot")
_take_screenshot = Lazy("tools.page.inspection:screenshot")
_NO_CODE = "the step has no exit code or status: it loaded no page, or its command is still running"


async def evaluate(spec: AssertionSpec, outcome: Outcome, *, wait: bool = True) -> CheckResult:
    """Raises `ToolFailed`, `SetupError`, and `ValueError` for a value that no step has saved."""
    assertion, session = ASSERTIONS[spec.type], outcome.session
    if session is None:
        return await _once(spec, outcome)
    spec = _filled(spec, session.fill)
    if not all(text.strip() for text in strings_in(spec.value)):
        return outcome.failed(spec.type, "the expected value is empty, which proves nothing")
    if spec.source is Source.OUTPUT and outcome.is_a_page:
        spec = replace(spec, source=Source.SNAPSHOT)
    waits = wait and assertion.repeatable and spec.source in (Source.SNAPSHOT, Source.PAGE)
    started = time.monotonic()
    while True:
        seconds = min(session.options.step_seconds, session.seconds_left)
        check: CheckResult = await session.within(
            seconds, partial(_once, spec, outcome), open_ended=assertion.asks is not None
        )
        if (
            check.verdict.passed
            or not waits
            or not await _wait_for_another_look(spec, session, time.monotonic() - started)
        ):
            return check


async def evaluate_now(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    """One look, also when the case's time is up. It raises as `evaluate` does."""
    return await _once(_filled(spec, outcome.session.fill) if outcome.session else spec, outcome)


async def _wait_for_another_look(spec: AssertionSpec, session: "ToolSession", waited: float) -> bool:
    """False if none is due. A page that is loading, or waiting for an answer, gets up to the step's time."""
    tabs, left = session.opened_tabs, min(session.options.step_seconds - waited, session.seconds_left - 0.5)
    # A page that polls is always at work, and must not get the time to take an error message away.
    if tabs and tabs.activity.has_moved_on(counting_polls=not is_negative(spec)) and left > 0:
        await session.within(left, tabs.settle)
    elif waited >= (session.options.element_seconds or 0) or session.seconds_left <= 0:
        return False
    await asyncio.sleep(0.1)
    return True


def _filled(spec: AssertionSpec, fill: Callable[[str, str], str]) -> AssertionSpec:
    if spec.file:
        return spec
    if not isinstance(spec.value, str):
        filled = map_strings(spec.value, lambda text: fill(text, spec.language).rstrip("\r\n"), keys=False)
        return replace(spec, value=filled)
    expected, ends_a_line = fill(spec.expected, spec.language), spec.ends_a_line
    if spec.language == "text" and spec.expected.endswith("}") and expected.endswith(("\r", "\n")):
        expected, ends_a_line = expected.rstrip("\r\n"), True  # the value is from a YAML block or a file
    return replace(spec, value=expected, ends_a_line=ends_a_line)


async def _once(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    try:
        return await ASSERTIONS[spec.type].judge(spec, await _as_seen_by(spec, outcome))
    except Unfinished as error:
        last_words = quoted(error.stderr.strip().rpartition("\n")[2])
        if spec.is_implied and spec.file:
            return outcome.failed(spec.file, f"has an invariant, {spec.file}, that {error}", last_words)
        return outcome.failed(spec.type, f"the {spec.type} assertion {error}", last_words)


async def _as_seen_by(spec: AssertionSpec, outcome: Outcome) -> Outcome:
    """With the assertion's source as its output, and the name for that as its subject."""
    if spec.is_implied:
        return replace(outcome, subject="")
    output = outcome.seen
    if outcome.is_an_answer and ASSERTIONS[spec.type].reads_json:
        try:
            output = output._replace(data=json_in(output.text))
        except ValueError as error:
            raise ToolFailed(outcome.about(str(error)), output.text) from None
    code = 0 if spec.asks_for_success and output.of_the_browser and not output.trouble else output.code
    if spec.is_about_the_code and code is None:  # to jq, null is less than any number
        raise ToolFailed(_NO_CODE)
    if spec.source is Source.EXIT_CODE:
        subject = "the exit code" if "stdout" in output.details else "the status"
        output = Output(json.dumps(code), {**output.details, "output": output.text})
    elif spec.source is Source.SCREENSHOT:
        subject = "the page"
        if not output.image:
            output = await _take_screenshot(outcome.require_session(), {})
    else:
        if spec.source is Source.SNAPSHOT:  # a new one, of the part that the step's own snapshot kept to
            output = await _take_snapshot(outcome.require_session(), {"selector": output.part} if output.part else {})
        subject = outcome.subject if output.part is None else output.part or "the page"
    if spec.is_about_the_code:
        output = output._replace(details={**output.details, "exit_code": code, "status_code": code})
    return replace(outcome, output=output, subject=subject)
