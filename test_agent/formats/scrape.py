"""`scrape/N`: for `cases/N.task`, the agent saves a script whose replay meets every invariant."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from test_agent.core import values
from test_agent.core.files import read_text
from test_agent.core.results import Cause, CheckResult, first_failure
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.text import quoted
from test_agent.formats.invariants import Invariants, verify
from test_agent.formats.kind import LIVE, Case, Kind
from test_agent.formats.task import read_task
from test_agent.gateway import tool_policy
from test_agent.matchers import invariant
from test_agent.matchers.calls import DEFAULT_CALLS, makes_calls
from test_agent.matchers.invariant import Invariant

if TYPE_CHECKING:
    from test_agent.formats.bench import Bench


class Scrape(NamedTuple):
    task: str
    invariants: tuple[Invariant, ...]


def load(files: SuiteFiles) -> Iterator[Case[Scrape]]:
    invariants = Invariants(files)
    for name, path in files.find("cases", ".task"):
        task, (own, used) = "", invariants.of(name)
        with files.diagnostics.gathering():
            task = read_task(read_text(path), path, 1)
        if not used:
            files.diagnostics.error(f"this task has no invariant; write schemas/{name}.jq or schemas/{name}.json", path)
        files.use(path)
        yield Case(f"scrape/{name}", KIND, Scrape(task, own), (path, *used))


async def attempt(case: Case[Scrape], bench: "Bench") -> list[CheckResult]:
    checks = await _scrape(case, bench)
    failure = first_failure(checks)
    if failure and failure.cause == Cause.AGENT:
        from test_agent.formats.walls import wall_met

        if lines := await wall_met(bench, str(bench.files["saved.js"]) if "saved.js" in bench.files else None):
            checks[checks.index(failure)] = replace(failure, evidence=(*failure.evidence, *lines), cause=Cause.SITE)
    return checks


async def _scrape(case: Case[Scrape], bench: "Bench") -> list[CheckResult]:
    """Have the agent save a script, check its calls, replay it with no key, and hold the result to the invariants."""
    checks, asked = await bench.ask(case.spec.task, save=True)
    if asked is None:
        return checks
    if asked.script is None:
        return [*checks, CheckResult.failed("save", "saved no script", quoted(asked.finished.stderr))]
    bench.files["saved.js"] = asked.script
    checks.append(await makes_calls(asked.script, case.options.get("calls", DEFAULT_CALLS), bench.judge_timeout))
    if not checks[-1].verdict.passed:
        return checks
    ran, result = await bench.replay(asked.script)
    if result is None:
        return [*checks, ran]
    held = [await invariant.holds(each, result, bench.secrets, bench.judge_timeout) for each in case.spec.invariants]
    return [*checks, ran, *held]


KIND: Kind[Scrape] = Kind(
    "scrape",
    LIVE,
    load,
    attempt,
    replays=True,
    saves=True,
    options={"calls": values.regexes, **tool_policy.OPTIONS},
    verify=verify,
)
