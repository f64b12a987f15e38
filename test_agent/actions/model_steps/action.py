"""Letting a model take the steps, and noting after each of them which assertions hold."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from test_agent.actions.action import OF_STEPS, Needs
from test_agent.actions.model_steps.calls import ToolCall
from test_agent.actions.model_steps.driver import Driver
from test_agent.actions.model_steps.instructions import Instructions
from test_agent.assertions.judgement import attempted
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.registry import ASSERTIONS, is_negative
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.attempt.context import AttemptContext
from test_agent.core.interpolation import credentials_in
from test_agent.core.results import CheckResult, Verdict
from test_agent.core.settings import Model
from test_agent.core.text import count
from test_agent.tools.evidence import Evidence
from test_agent.tools.recheck import NO_OUTPUT
from test_agent.tools.session import ToolSession, tool_session
from test_agent.tools.state import SessionOptions

MODEL_STEPS_SECONDS = 900.0
ELEMENT_SECONDS = 5.0
_CALL_SECONDS = 30.0


@dataclass(frozen=True, kw_only=True)
class ModelOutcome(Outcome):
    """With what `record` needs to write a drill."""

    calls: Sequence[tuple[int, ToolCall]]  # each with its step
    visual_checks: int


@dataclass(frozen=True, kw_only=True)
class ModelSteps:
    """The output is that of the model's last call, or the page if that call acted on it or read it."""

    instructions: Instructions
    any_step: bool
    vision_model: Model | None

    assertions = ()
    sources = OF_STEPS | {Source.MODEL_CALLS}

    @property
    def needs(self) -> Needs:
        return Needs(model=True, vision_model=self.vision_model)

    @property
    def definition(self) -> object:
        return self.instructions.body, self.any_step

    @asynccontextmanager
    async def perform(self, context: AttemptContext) -> AsyncIterator[Outcome]:
        # What the attempt will need must be there before the model is paid.
        if any(spec.source is Source.DATABASE for spec in self.instructions.assertions):
            context.app.require_database()
        for name in credentials_in(self.instructions.body):
            context.app.keyring.get(name)
        options = SessionOptions(
            step_seconds=_CALL_SECONDS,
            element_seconds=ELEMENT_SECONDS,
            traced=not context.app.keyring.stored,
            read_only="sql_write" not in context.settings.app.allow,
            by_a_model=True,
        )
        async with tool_session(context, options) as session:
            yield await self._run(session)

    async def _run(self, session: ToolSession) -> ModelOutcome:
        context, evidence = session.context, Evidence(session)
        held_after: dict[AssertionSpec, int] = {}

        def so_far() -> ModelOutcome:
            last = driver.calls[-1][1] if driver.calls else None
            return ModelOutcome(
                context=context,
                steps=driver.steps,
                # Whatever part of the page the model looked at, an assertion reads all of it.
                output=last.output._replace(part=None, image=None) if last else NO_OUTPUT,
                is_a_page=bool(last and last.is_about_the_page),
                session=session,
                held_after=held_after,
                any_step=self.any_step,
                evidence=evidence,
                explain=evidence.added_to,
                calls=driver.calls,
                visual_checks=driver.visual_checks,
            )

        async def after_a_step(number: int) -> None:
            outcome = replace(so_far(), is_final=False)
            for spec in self.instructions.assertions:
                # That something was absent at some time proves nothing.
                counts = ASSERTIONS[spec.type].repeatable and not is_negative(spec)
                if counts and (await attempted(spec, outcome, wait=False)).verdict.passed:
                    held_after[spec] = number

        driver = Driver(self.instructions, session, evidence, after_a_step)
        checks = [await driver.run(context.timeout or MODEL_STEPS_SECONDS)]
        has_passed = checks[0].verdict.passed
        if (setup_error := session.probes.setup_error) and not has_passed:
            checks.insert(0, CheckResult.error("probe", f"could not be judged: {setup_error}"))
        if off := driver.visual_checks_off:
            checks.append(CheckResult("screenshots", Verdict.PASS, f"{count(off, 'visual check')} off"))
        if has_passed:
            return replace(so_far(), checks=checks)
        return replace(so_far(), checks=checks, output=None, explains_the_end=driver.explains_the_end)
