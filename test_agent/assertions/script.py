"""The assertion that a script makes the calls that it should."""

from test_agent.assertions import negation
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.isolation import Unfinished, isolated
from test_agent.core.patterns import matching
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted
from test_agent.matchers.javascript import DEFAULT_CALLS, code_of

_NAMES = dict(zip(DEFAULT_CALLS, ("goto(", "extract("), strict=True))


async def calls(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    script, patterns = outcome.seen.text, [spec.expected, *spec.options["also"]]
    if outcome.seen.cut:
        return outcome.unjudged(spec.type, outcome.seen.cut)
    if not (code := code_of(script)).strip():
        what = f"{outcome.subject} has no code" if outcome.subject else "saved a script without any code"
        return outcome.failed(spec.type, what, quoted(script))
    try:
        found = await isolated(matching, patterns, code, timeout=outcome.seconds)
    except Unfinished as error:
        return outcome.failed(spec.type, f"has a `calls` regex that {error}")
    if missing := [_NAMES.get(pattern, pattern) for pattern, made in zip(patterns, found, strict=True) if not made]:
        what = f"{outcome.subject or 'saved a script that'} never calls {' or '.join(missing)}"
        return outcome.failed(spec.type, what, quoted(script))
    if (unread := outcome.seen.unread) and any(unread.may_hide(each) for each in filter(negation.in_a_regex, patterns)):
        return outcome.unjudged(spec.type, unread)
    return CheckResult.passed(spec.type)
