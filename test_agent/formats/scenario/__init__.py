"""`scenario/N`: a model carries out the steps of `scenarios/N.md`, and then the assertions hold."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from test_agent.core.errors import Diagnostics
from test_agent.core.results import CheckResult
from test_agent.core.suite_files import SuiteFiles
from test_agent.formats.kind import LIVE, Case, Kind
from test_agent.gateway import tool_policy

if TYPE_CHECKING:
    from test_agent.formats.bench import Bench
    from test_agent.formats.scenario.scenario_file import Scenario


def load(files: SuiteFiles) -> "Iterator[Case[Scenario]]":
    if found := [each for folder in ("cases", "scenarios") for each in files.find(folder, ".md")]:
        from test_agent.formats.scenario.scenario_file import cases_in

        yield from cases_in(found, files, KIND)


async def attempt(case: "Case[Scenario]", bench: "Bench") -> list[CheckResult]:
    from test_agent.formats.scenario.running import run_scenario
    from test_agent.formats.scenario.scripted import ScriptExpectations
    from test_agent.formats.stand_ins import Scripted

    script = (
        ScriptExpectations(case.mock_model.turns, case.spec.asserts) if isinstance(case.mock_model, Scripted) else None
    )
    return await run_scenario(case.spec, bench, script)


def verify(case: "Case[Scenario]", diagnostics: Diagnostics) -> None:
    from test_agent.formats.scenario.scenario_file import verify_scenario

    verify_scenario(case.spec, diagnostics)


def lint(case: "Case[Scenario]", diagnostics: Diagnostics) -> None:
    if case.mock_model is None and not case.spec.asserts:
        diagnostics.warn("this scenario has no assertion, so only the model's word judges it", case.source)


async def keep(case: "Case[Scenario]", bench: "Bench") -> CheckResult:
    from test_agent.formats.scenario.keeping import keep_as_drill

    return await keep_as_drill(case.spec, bench)


KIND: "Kind[Scenario]" = Kind(
    "scenario", LIVE, load, attempt, retries=1, options=tool_policy.OPTIONS, verify=verify, lint=lint, keep=keep
)
