"""The assertion that a screenshot is like its baseline."""

from collections.abc import Sequence
from dataclasses import replace

from test_agent.assertions.golden import copy_name, keep_proposal
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.errors import SetupError
from test_agent.core.files import read_bytes
from test_agent.core.redaction import Secrets
from test_agent.core.results import Cause, CheckResult
from test_agent.matchers import pixels
from test_agent.matchers.golden import Change


async def visual_match(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    output, files, update = outcome.seen, outcome.context.files, outcome.context.update_command
    assert output.image and spec.path
    proposal = keep_proposal(spec, outcome, None if output.private else output.image)
    try:
        baseline = read_bytes(spec.path)
        share, how, marked = pixels.compare(baseline, output.image)
    except (SetupError, ValueError) as error:
        why = error.problems[0].what if isinstance(error, SetupError) else error
        what = f"the baseline {spec.file} {why if spec.path.exists() else 'is missing'}"
        check = CheckResult.failed(spec.type, what, f"To write it: {update}", cause=Cause.SETUP)
        return replace(check, proposal=proposal)
    if share <= (threshold := spec.options["threshold"]):
        return replace(CheckResult.passed(spec.type), proposal=proposal)
    files[f"old/{copy_name(spec)}"] = baseline
    if marked and not output.private:
        files[f"diff/{copy_name(spec)}"] = marked
    evidence = (f"The threshold is {threshold:.2%}." if marked else "", f"If this is intended: {update}")
    check = outcome.failed(spec.type, f"the screenshot differs from {spec.file}: {how}", *evidence)
    return replace(check, proposal=proposal)


def proposed_change(specs: Sequence[AssertionSpec], proposals: Sequence[bytes], _: Secrets) -> Change | None:
    assert specs[0].path
    return pixels.propose(specs[0].path, proposals, min(spec.options["threshold"] for spec in specs))
