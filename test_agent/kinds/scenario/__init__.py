"""`scenario/N`: a model carries out the steps of `scenarios/N.md`, and then the assertions hold."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from test_agent.checks import conduct
from test_agent.core.errors import Findings
from test_agent.core.results import Check
from test_agent.core.suite_files import SuiteFiles
from test_agent.kinds.kind import LIVE, Case, Kind

if TYPE_CHECKING:
    from test_agent.kinds.bench import Bench
    from test_agent.kinds.scenario.scenario_file import Scenario


def load(files: SuiteFiles) -> "Iterator[Case[Scenario]]":
    if found := [each for folder in ("cases", "scenarios") for each in files.find(folder, ".md")]:
        from test_agent.kinds.scenario.scenario_file import cases_in

        yield from cases_in(found, files, KIND)


async def attempt(case: "Case[Scenario]", bench: "Bench") -> list[Check]:
    from test_agent.kinds.scenario.running import run_scenario
    from test_agent.kinds.scenario.scripted import Script
    from test_agent.kinds.stand_ins import Scripted

    script = Script(case.stand_in.turns, case.spec.asserts) if isinstance(case.stand_in, Scripted) else None
    return await run_scenario(case.spec, bench, script)


def verify(case: "Case[Scenario]", findings: Findings) -> None:
    from test_agent.kinds.scenario.scenario_file import verify_scenario

    verify_scenario(case.spec, findings)


def lint(case: "Case[Scenario]", findings: Findings) -> None:
    if case.stand_in is None and not case.spec.asserts:
        findings.warn("this scenario has no assertion, so only the model's word judges it", case.source)


async def keep(case: "Case[Scenario]", bench: "Bench") -> Check:
    from test_agent.kinds.scenario.keeping import keep_as_drill

    return await keep_as_drill(case.spec, bench)


KIND: "Kind[Scenario]" = Kind(
    "scenario", LIVE, load, attempt, retries=1, options=conduct.OPTIONS, verify=verify, lint=lint, keep=keep
)
