"""The assertion that a probe ran, and that its data is good."""

from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.results import Cause, CheckResult, Verdict
from test_agent.core.text import quoted
from test_agent.matchers.bot_wall import ADVICE
from test_agent.tools.probe.result import EMPTY, NO_JSON, NO_RESULTS, WALL


async def data_is_good(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    probe = outcome.probe
    assert probe, "the parser keeps this assertion from other cases"
    if spec.options["allow_empty"]:
        kept = {name: why for name, why in probe.warnings.items() if name not in (EMPTY, NO_RESULTS) or why == NO_JSON}
        probe = probe._replace(warnings=kept)
    fallback = outcome.seen.details.get("fallback")
    through = f"through its fallback, {fallback}" if fallback else ""
    if probe.unjudged:
        what = f"could not be judged: {probe.unjudged}"
        return CheckResult.error(spec.type, what, quoted(probe.stderr), cause=Cause.SITE)
    if why := probe.why_not_ok:
        evidence = [quoted(probe.stderr)]
        if probe.stdout.strip():
            evidence += ["Its data so far:", quoted(probe.stdout)]
        if WALL in probe.warnings:
            evidence.append(ADVICE)
        return outcome.failed(spec.type, f"{why}, also {through}" if through else why, *evidence)
    if probe.data is None and spec.options["needs_json"]:
        return outcome.failed(spec.type, "printed no JSON result", quoted(probe.stdout))
    return CheckResult(spec.type, Verdict.PASS, through)
