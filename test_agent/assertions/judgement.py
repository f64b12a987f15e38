"""Judging all of a case's assertions on the outcome of its action."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from test_agent.assertions.evaluation import evaluate
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.errors import SetupError
from test_agent.core.results import Cause, CheckResult, Picture, Step, Verdict, first_failure
from test_agent.core.text import quoted
from test_agent.tools.errors import ToolFailed

_SCREENSHOT = "steps/end"


class Judgement(NamedTuple):
    checks: list[CheckResult]  # the action's and the assertions', in order of precedence
    steps: list[Step]  # for the reports: the action's, and one for each assertion that the file spells out
    midway: dict[AssertionSpec, int]  # the assertions that held only after some step, and the last such step


async def judge(specs: Sequence[AssertionSpec], outcome: Outcome) -> Judgement:
    judgement = Judgement(checks=list(outcome.checks), steps=list(outcome.steps), midway={})
    if specs and not outcome.output and not first_failure(outcome.checks):
        judgement.checks.append(CheckResult.error("setup", "was not judged by any check", "Its action gave no output."))
    for spec in specs if outcome.output else ():
        check = await evaluate(spec, outcome) if spec.is_implied else await _judge_written(spec, outcome, judgement)
        judgement.checks.append(check)
        if spec.on_fail == "stop" and not outcome.context.goes_on_after(check):
            break
    if outcome.explain and first_failure(judgement.checks):
        return judgement._replace(checks=await outcome.explain(judgement.checks))
    return judgement


async def attempted(spec: AssertionSpec, outcome: Outcome, *, wait: bool) -> CheckResult:
    """`evaluate`, with each of its errors as a result."""
    try:
        return await evaluate(spec, outcome, wait=wait)
    except ToolFailed as error:
        if "while parsing" in str(error):  # Playwright's words for a bad selector
            return CheckResult.error(spec.type, str(error), quoted(error.quoted))
        return outcome.failed(spec.type, str(error), quoted(error.quoted))
    except ValueError as error:
        return CheckResult.error(spec.type, f"no step saved its value: it {error}", cause=Cause.AGENT)
    except SetupError as error:
        return CheckResult.error(spec.type, str(error))


async def _judge_written(spec: AssertionSpec, outcome: Outcome, judgement: Judgement) -> CheckResult:
    """It adds the assertion's row to the steps."""
    held_after = outcome.held_after.get(spec)
    # What has held is not worth waiting for, and after a failure nothing is.
    is_decided = (outcome.any_step and held_after) or first_failure(judgement.checks)
    check = await attempted(spec, outcome, wait=not is_decided)
    notes: tuple[str, ...] = ()
    if held_after and check.verdict == Verdict.FAIL and outcome.any_step:
        notes = (f"It passed after step {held_after}.",)
        check, judgement.midway[spec] = CheckResult.passed(spec.type), held_after
    elif held_after and check.verdict == Verdict.FAIL:
        notes = (f"It passed after step {held_after}, which `assertions_at: any_step` would accept.",)
    pictures: tuple[Picture, ...] = ()
    if not check.verdict.passed:
        verb = "fails" if check.verdict == Verdict.FAIL else "could not be judged by"
        place = f"At {os.path.relpath(spec.defined_in, outcome.context.settings.root)}:{spec.line}"
        message = f"{verb} its {spec.type} assertion: {check.message}"
        check = replace(check, message=message, evidence=(*check.evidence, *notes, place))
        if outcome.evidence and f"{_SCREENSHOT}.png" not in outcome.context.files:
            await outcome.evidence.photograph(_SCREENSHOT)
            pictures = outcome.evidence.pictures([f"{_SCREENSHOT}.png"], of_a_failure=True)
    name = " ".join(filter(None, [f"{spec.type}:", spec.options.get("request"), spec.expected]))
    judgement.steps.append(Step(name, check.verdict, line=spec.line, notes=notes, pictures=pictures))
    return check
