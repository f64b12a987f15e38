"""Judging all of a case's assertions on the outcome of its action."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from test_agent.assertions.evaluation import evaluate, evaluate_now
from test_agent.assertions.options import times_of
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.registry import ASSERTIONS, Asks
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.attempt.context import AttemptContext
from test_agent.core.errors import SetupError
from test_agent.core.output import Output
from test_agent.core.registry import cause_of
from test_agent.core.results import Cause, CheckResult, Picture, Step, Verdict, first_failure
from test_agent.core.text import quoted
from test_agent.core.yaml_file import json_text
from test_agent.tools.errors import ToolFailed
from test_agent.web.har.masks import masked_fields

_SCREENSHOT = "steps/end"
_IF_MEANT = "Reset the app with `reset` under [app], or write `unchanged: true` if the case must only leave it so."


class Judgement(NamedTuple):
    checks: list[CheckResult]  # the action's and the assertions', in order of precedence
    steps: list[Step]  # for the reports: the action's, and one for each assertion that the file spells out
    midway: dict[AssertionSpec, int]  # the assertions that held only after some step, and the last such step


async def judge(specs: Sequence[AssertionSpec], outcome: Outcome) -> Judgement:
    judgement = Judgement(checks=list(outcome.checks), steps=list(outcome.steps), midway={})
    if specs and not outcome.output and not first_failure(outcome.checks):
        judgement.checks.append(CheckResult.error("setup", "was not judged by any check", "Its action gave no output."))
    outcome = replace(outcome, assertions=specs)
    unjudged = sorted(specs, key=_is_paid)
    while unjudged and outcome.output:
        spec = unjudged.pop(0)
        if _is_paid(spec) and not all(map(outcome.context.goes_on_after, judgement.checks)):
            note = "The judge is asked only if all else has held."
            judgement.steps.append(Step(_title(spec), Verdict.SKIP, line=spec.line, notes=(note,)))
            continue
        check = await evaluate(spec, outcome) if spec.is_implied else await _judge_written(spec, outcome, judgement)
        judgement.checks.append(check)
        if spec.on_fail == "stop" and not outcome.context.goes_on_after(check):
            break
    judgement.checks.extend(await _broken_prohibitions([*outcome.unreached, *unjudged], outcome))
    judgement.checks.sort(key=lambda check: check.cause is not Cause.PLUGIN)  # no failure may hide a broken plugin
    if outcome.explain and first_failure(judgement.checks):
        return judgement._replace(checks=await outcome.explain(judgement.checks))
    return judgement


async def _broken_prohibitions(specs: Sequence[AssertionSpec], outcome: Outcome) -> list[CheckResult]:
    """An attempt that broke off may have done what it must not, and a gate must not take that for a plain failure."""
    found = []
    for spec in (spec for spec in specs if spec.options.get("times") and times_of(spec).most == 0):
        with suppress(ToolFailed, ValueError, SetupError):  # the attempt has its failure already
            if (check := await evaluate_now(spec, replace(outcome, output=Output("")))).forbidden:
                found.append(replace(check, message=f"fails its {spec.type} assertion: {check.message}"))
    return found


def _is_paid(spec: AssertionSpec) -> bool:
    return ASSERTIONS[spec.type].asks is Asks.JUDGE


async def judge_beforehand(specs: Sequence[AssertionSpec], context: AttemptContext, *, pays: bool) -> list[CheckResult]:
    """Why the action is not worth taking, if so. One that `pays` also stops at a query that cannot be run."""
    outcome = Outcome(context=context, output=Output(""))
    for spec in (each for each in specs if each.is_checked_before):
        try:
            if not (await evaluate(spec, outcome)).verdict.passed or spec.options["unchanged"]:
                continue
            what, advice = "it holds before the case has run, so it proves nothing", _IF_MEANT
        except (ToolFailed, SetupError) as error:
            if not pays:  # its steps may be what makes the database
                continue
            what, advice = str(error), ""
        message = f"could not be judged by its {spec.type} assertion: {what}"
        return [CheckResult.error(spec.type, message, quoted(spec.expected), advice, _place(spec, context))]
    return []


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
        return CheckResult.error(spec.type, str(error), cause=cause_of(error))


async def _judge_written(spec: AssertionSpec, outcome: Outcome, judgement: Judgement) -> CheckResult:
    """It adds the assertion's row to the steps."""
    held_after = outcome.held_after.get(spec)
    # What has held is not worth waiting for, and after a failure nothing is.
    is_decided = (outcome.any_step and held_after) or first_failure(judgement.checks)
    check = await attempted(spec, outcome, wait=not is_decided)
    notes = check.evidence if check.verdict.passed and spec.source is Source.APP else ()
    if held_after and check.verdict == Verdict.FAIL and outcome.any_step:
        notes = (f"It passed after step {held_after}.",)
        check, judgement.midway[spec] = CheckResult.passed(spec.type), held_after
    elif held_after and check.verdict == Verdict.FAIL:
        notes = (f"It passed after step {held_after}, which `assertions_at: any_step` would accept.",)
    pictures: tuple[Picture, ...] = ()
    if not check.verdict.passed:
        verb = "fails" if check.verdict == Verdict.FAIL else "could not be judged by"
        evidence = (*check.evidence, *notes, _place(spec, outcome.context))
        notes = (check.message, *notes) if outcome.session is None else notes
        check = replace(check, message=f"{verb} its {spec.type} assertion: {check.message}", evidence=evidence)
        if outcome.evidence and f"{_SCREENSHOT}.png" not in outcome.context.files:
            await outcome.evidence.photograph(_SCREENSHOT)
            pictures = outcome.evidence.pictures([f"{_SCREENSHOT}.png"], of_a_failure=True)
    judgement.steps.append(Step(_title(spec), check.verdict, line=spec.line, notes=notes, pictures=pictures))
    return check


def _place(spec: AssertionSpec, context: AttemptContext) -> str:
    return f"At {os.path.relpath(spec.defined_in, context.settings.root)}:{spec.line}"


def _title(spec: AssertionSpec) -> str:
    """With the keys that narrow it, as they were written."""
    written = {key: value for key, value in (spec.written or {}).items() if key in spec.options and key != "request"}
    keys = ", ".join(f"{key}: {json_text(value)}" for key, value in masked_fields(written).items())
    return " ".join(filter(None, [f"{spec.type}:", spec.options.get("request"), spec.expected, keys and f"({keys})"]))
