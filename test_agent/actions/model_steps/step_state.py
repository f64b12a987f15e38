"""What has happened in the step that a model is on, and how a step fails."""

import time
from dataclasses import dataclass, field

from test_agent.actions.model_steps.calls import CallResult
from test_agent.core.results import Cause, CheckResult


class StepFailed(Exception):
    """The current step has failed, or cannot be judged. The check's message follows "at step N:"."""

    def __init__(self, check: CheckResult) -> None:
        self.check = check


def step_failure(what: str, *evidence: str, cause: Cause = Cause.AGENT) -> StepFailed:
    return StepFailed(CheckResult.failed("step", what, *evidence, cause=cause))


@dataclass
class StepState:
    number: int
    started: float = field(default_factory=time.monotonic)
    results: list[CallResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    pictures: list[str] = field(default_factory=list)
    read_by: dict[int, int] = field(default_factory=dict)  # for each result that ended a turn, the next turn
    turns: int = 0
    unseen: int = 0  # results of this turn, which the model has yet to read
    warned: bool = False
    reported_early: bool = False  # it was reported on before its results were read
    passed_over_for: int | None = None  # the later step that the model has reported on in its place

    @property
    def skipped(self) -> StepFailed:
        why = "Its report on this step was refused: it came in the same turn as a call without `expect`."
        what = f"the model skipped it, and reported on step {self.passed_over_for}"
        return step_failure(what, why if self.reported_early else "")
