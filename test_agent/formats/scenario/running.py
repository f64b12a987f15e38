"""One attempt at a scenario: prepare the app, let the model take the steps, and then judge the app ourselves."""

from contextlib import AsyncExitStack
from dataclasses import replace
from typing import NamedTuple

from test_agent.core.credentials import Keyring, variable_for
from test_agent.core.errors import SetupError
from test_agent.core.interpolation import Values, credentials_in
from test_agent.core.output import Output
from test_agent.core.results import Cause, CheckResult, Step, Verdict
from test_agent.core.text import count, quoted
from test_agent.formats import app as the_app
from test_agent.formats.bench import Bench
from test_agent.formats.drill.nodes import Assert
from test_agent.formats.drill.stepping import Stepper
from test_agent.formats.scenario.briefing import LOOK
from test_agent.formats.scenario.calls import ToolCall
from test_agent.formats.scenario.driver import Driver
from test_agent.formats.scenario.scenario_file import Scenario
from test_agent.formats.scenario.scripted import ScriptExpectations
from test_agent.tools.app_assertions import required
from test_agent.tools.evidence import Evidence
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import ToolFailed

SECONDS = 900.0
_CALL_SECONDS = 30.0
ELEMENT_SECONDS = 5.0


class Done(NamedTuple):
    """A passing attempt, for `record`."""

    app: the_app.App
    made: list[tuple[int, ToolCall]]
    midway: dict[Assert, int]  # the assertions that held only after some step, and the last such one
    visual_checks: int


async def run_scenario(scenario: Scenario, bench: Bench, script: ScriptExpectations | None) -> list[CheckResult]:
    async with AsyncExitStack() as stack:
        stack.enter_context(bench.request_log.in_this_process())
        app = await the_app.prepared(scenario.preconditions, bench.grounds, stack)
        checks = await _Attempt(scenario, bench, app, stack, script).run()
        app.require_alive()
    ended = await bench.with_ending(checks, None)
    return checks if bench.left_the_script and checks[0].cause == Cause.SITE else ended


def _keyring(scenario: Scenario, bench: Bench) -> Keyring:
    """Only the credentials that the file names, so that a page cannot talk the model into using another."""
    whole, named = Keyring(bench.settings.credentials, {}), credentials_in(scenario.body)
    return Keyring({variable_for(name): whole.get(name) for name in named}, {})


class _Attempt:
    def __init__(
        self,
        scenario: Scenario,
        bench: Bench,
        app: the_app.App,
        stack: AsyncExitStack,
        script: ScriptExpectations | None,
    ) -> None:
        if any(each.type == "db" for each in scenario.asserts):
            required(app.database)
        self._scenario, self._bench, self._app = scenario, bench, app
        session = ToolSession(bench, stack, app.environment(bench.settings), _keyring(scenario, bench), app.base_url)
        session.database, session.read_only = app.database, "sql_write" not in bench.settings.scenarios.allow
        session.of_a_model = True
        session.element_seconds, session.traced = ELEMENT_SECONDS, not session.keyring.stored
        self._stepper = Stepper(session, Values(app.names, session.saved, session.keyring), _CALL_SECONDS)
        self._evidence = Evidence(session)
        self._driver = Driver(scenario, app, bench, self._stepper, self._evidence, self._glance, script)
        self._held_after: dict[Assert, int] = {}

    async def run(self) -> list[CheckResult]:
        bench, driver = self._bench, self._driver
        checks = [await driver.run(bench.timeout or SECONDS)]
        self._stepper.session.deadline = float("inf")
        if (setup_error := self._stepper.session.probes.setup_error) and not checks[0].verdict.passed:
            checks.insert(0, CheckResult.error("probe", f"could not be judged: {setup_error}"))
        if checks[0].verdict.passed:
            checks += await self._assertions()
        if off := driver.visual_checks_off:
            checks.append(CheckResult("screenshots", Verdict.PASS, f"{count(off, 'visual check')} off"))
        return await self._evidence.added_to(checks, bench.folder)

    async def _judge(self, each: Assert, *, at_a_glance: bool) -> CheckResult:
        try:
            return await self._stepper.judge(each, Output(""), at_a_glance=at_a_glance)
        except ToolFailed as error:
            said = quoted(error.quoted)
            if "while parsing" in str(error):  # a selector
                return CheckResult.error(each.type, str(error), said)
            return CheckResult.failed(each.type, str(error), said, cause=Cause.SITE)
        except ValueError as error:
            return CheckResult.error(each.type, f"no step saved its value: it {error}", cause=Cause.AGENT)
        except SetupError as error:
            return CheckResult.error(each.type, str(error))

    async def _glance(self) -> None:
        for each in self._scenario.asserts:
            if (await self._judge(each, at_a_glance=True)).verdict.passed:
                self._held_after[each] = len(self._bench.steps) + 1

    async def _assertions(self) -> list[CheckResult]:
        scenario, bench = self._scenario, self._bench
        checks: list[CheckResult] = []
        midway = {}
        for each in scenario.asserts:
            held_after, notes = self._held_after.get(each), []
            # What has held is not worth waiting for, and after a failure nothing is.
            hasty = (scenario.any_step and held_after is not None) or not all(c.verdict.passed for c in checks)
            check = await self._judge(each, at_a_glance=hasty and each.source == "page")
            if held_after and check.verdict == Verdict.FAIL:
                notes.append(
                    f"It held after step {held_after}"
                    + ("." if scenario.any_step else ", which `assertions_at: any_step` would accept.")
                )
                if scenario.any_step:
                    check, midway[each] = CheckResult.passed(each.type), held_after
            pictures: list[str] = []
            if not check.verdict.passed:
                verb = "fails" if check.verdict == Verdict.FAIL else "could not be judged by"
                place = scenario.place(each.line)
                check = replace(
                    check,
                    message=f"{verb} its {each.type} assertion: {check.message}",
                    evidence=(*check.evidence, *notes, place),
                )
                if "steps/end.png" not in bench.files:
                    await self._evidence.photograph("steps/end")
                    pictures = [name for name in ["steps/end.png"] if name in bench.files]
            name = f"{each.type}: {f'{each.request} ' if each.request else ''}{each.expected}"
            shown = self._evidence.pictures(pictures, of_a_failure=True)
            bench.steps.append(Step(name, check.verdict, line=each.line, notes=tuple(notes), pictures=shown))
            checks.append(check)
        looked = sum(call.startswith(f"{LOOK} ") for step in bench.steps for call, _ in step.calls)
        bench.done = Done(self._app, self._driver.made, midway, looked)
        return checks
