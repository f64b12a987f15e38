"""What `request` and `tool` share: counting what fits, and saying why the count is wrong."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from test_agent.assertions.options import how_often, times_of
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.exact_json import inline, map_strings
from test_agent.core.redaction import MASK
from test_agent.core.results import CheckResult
from test_agent.core.text import clip, count
from test_agent.matchers.difference import ABSENT
from test_agent.matchers.subset import Mismatch
from test_agent.web.har.masks import is_secret, masked_fields
from test_agent.web.log_file import without_uploads

_MOST_LISTED = 5


class Candidate(NamedTuple):
    """A request with the wanted address, or a call of the wanted tool."""

    shown: str
    at: float
    faults: Sequence[str]  # how it differs


def wanted(spec: AssertionSpec, key: str, outcome: Outcome) -> Any:
    """With the values that steps have saved."""
    fields = spec.options[key]
    return map_strings(fields, outcome.session.fill, keys=False) if outcome.session else fields


def described(mismatch: Mismatch, outcome: Outcome) -> str:
    """Such as `body.item "mug-red", not "mug-blue"`."""

    def shown(value: Any) -> str:
        if any(map(is_secret, mismatch.path[1:])):
            return MASK
        text = inline(masked_fields(without_uploads(value)))
        return clip(outcome.context.secrets.redact(text), 100)

    name = ".".join(mismatch.path)
    if mismatch.found is ABSENT:
        return f"no {name}"
    return f"{name} {shown(mismatch.found)}, not {shown(mismatch.wanted)}"


def counted(
    spec: AssertionSpec,
    outcome: Outcome,
    verb: str,
    candidates: Sequence[Candidate],
    others: Callable[[], Sequence[str]],
) -> CheckResult:
    """`verb` is what the agent did, in the past tense. `others` gives the evidence when nothing came near."""
    times = times_of(spec)
    fitting = [each for each in candidates if not each.faults]
    near = sorted((each for each in candidates if each.faults), key=lambda each: len(each.faults))
    if times.allows(len(fitting)):
        return CheckResult.passed(spec.type)
    if fitting:
        expected = "and must not" if times.most == 0 else f"not {times}"
        what = f"it {verb} {spec.expected} {how_often(len(fitting))}, {expected}"
    elif near:
        what = f"it {verb} {spec.expected} with {near[0].faults[0]}"
    else:
        what = f"it never {verb} {spec.expected}"
    about = fitting if times.is_exceeded_by(len(fitting)) else [*fitting, *near]
    evidence = [f"{each.shown}: {'; '.join(each.faults) or 'counted'}" for each in about]
    check = outcome.failed(spec.type, what, *listed(evidence) if about else others())
    return replace(check, cites=tuple(each.at for each in about), forbidden=times.most == 0)


def listed(lines: Sequence[str]) -> list[str]:
    more = len(lines) - _MOST_LISTED
    return [*lines[:_MOST_LISTED], *([f"… and {count(more, 'other')}"] if more > 0 else [])]
