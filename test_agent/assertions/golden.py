"""The assertion that a result equals its golden, and the new content that it proposes for `update-golden`."""

import os
from collections.abc import Sequence
from dataclasses import replace

from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core import exact_json
from test_agent.core.file_names import portable
from test_agent.core.redaction import Secrets
from test_agent.core.results import CheckResult, Proposal
from test_agent.matchers.golden import Change, Golden, matches_golden, proposal_of, propose


async def golden(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    output, context = outcome.seen, outcome.context
    if output.cut:
        return outcome.unjudged(spec.type, output.cut)
    check = matches_golden(output.value, golden_of(spec), context.secrets, context.update_command)
    proposal = keep_proposal(spec, outcome, proposal_of(output.result + ("\n" if output.data else ""), context.secrets))
    return replace(check, message=check.message and outcome.about(check.message), proposal=proposal)


def golden_of(spec: AssertionSpec) -> Golden:
    assert spec.path and spec.file, "its format has placed the file"
    return Golden(spec.path, spec.file, spec.options["volatile"], spec.options["unordered"], spec.options["tolerance"])


def copy_name(spec: AssertionSpec) -> str:
    """Of its file, within the attempt's folder."""
    return portable(str(spec.file), os.path.splitext(str(spec.file))[1])


def keep_proposal(spec: AssertionSpec, outcome: Outcome, content: bytes | None) -> Proposal:
    """`content` is None if it holds a secret. Two steps may share a golden, and each keeps a file of its own."""
    if content is None:
        return Proposal(str(spec.file), None, outcome.doubts)
    files, file = outcome.context.files, "result.json" if spec.is_implied else f"new/{copy_name(spec)}"
    while file in files:
        file = f"new/again/{file.removeprefix('new/')}"
    files[file] = content
    return Proposal(str(spec.file), file, outcome.doubts)


def proposed_change(specs: Sequence[AssertionSpec], proposals: Sequence[bytes], secrets: Secrets) -> Change | None:
    return propose([exact_json.loads(proposal.decode()) for proposal in proposals], golden_of(specs[0]), secrets)
