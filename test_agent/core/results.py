"""What a run produces: checks, attempts, verdicts, and the events that carry them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, Self


class Verdict(StrEnum):
    PASS = "PASS"
    FLAKY = "FLAKY"
    FAIL = "FAIL"
    ERROR = "ERROR"
    SKIP = "SKIP"

    @property
    def passed(self) -> bool:
        return self in (Verdict.PASS, Verdict.FLAKY)

    @property
    def failed(self) -> bool:
        return self in (Verdict.FAIL, Verdict.ERROR)


class Proposal(NamedTuple):
    """New content for a kept file, for `update-golden` to review."""

    path: str  # within the suite
    file: str | None  # within the attempt's folder; None when the content holds a secret
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Check:
    """One judgement. `message` completes a sentence that starts with the case's id."""

    name: str
    verdict: Verdict
    message: str = ""
    evidence: tuple[str, ...] = ()
    proposal: Proposal | None = None

    @classmethod
    def passed(cls, name: str, *evidence: str) -> Self:
        return cls(name, Verdict.PASS, "", evidence)

    @classmethod
    def failed(cls, name: str, message: str, *evidence: str) -> Self:
        return cls(name, Verdict.FAIL, message, evidence)

    @classmethod
    def error(cls, name: str, message: str, *evidence: str) -> Self:
        return cls(name, Verdict.ERROR, message, evidence)


class Attempt(NamedTuple):
    """One run of a case. Its checks are in order of precedence."""

    checks: tuple[Check, ...]
    seconds: float
    tokens: int | None  # None: a model was asked, and its usage is not known
    folder: str  # within the run's folder
    files: tuple[str, ...]

    @property
    def decisive(self) -> Check | None:
        """The first check that did not pass."""
        return next((check for check in self.checks if not check.verdict.passed), None)

    @property
    def verdict(self) -> Verdict:
        return self.decisive.verdict if self.decisive else Verdict.PASS


class CaseResult(NamedTuple):
    """The event that a case has its verdict."""

    id: str
    kind: str
    layer: str
    source: str
    line: int
    tags: tuple[str, ...]
    verdict: Verdict
    message: str = ""
    attempts: tuple[Attempt, ...] = ()

    @property
    def tokens(self) -> int | None:
        counts = [attempt.tokens for attempt in self.attempts if attempt.tokens is not None]
        return sum(counts) if len(counts) == len(self.attempts) else None


class CaseStarted(NamedTuple):
    id: str


@dataclass(frozen=True)
class Run:
    """A run, as `report.json` holds it."""

    layer: str
    started: str
    agent: Mapping[str, Any]
    selected: tuple[str, ...]
    cases: tuple[CaseResult, ...] = ()
    complete: bool = False
    seconds: float = 0.0

    @property
    def exit_code(self) -> int:
        verdicts = {case.verdict for case in self.cases}
        if Verdict.FAIL in verdicts:
            return 1
        return 0 if self.complete and Verdict.ERROR not in verdicts and any(v.passed for v in verdicts) else 2


class RunStarted(NamedTuple):
    run: Run


class RunFinished(NamedTuple):
    run: Run
    folder: Path


Event = RunStarted | CaseStarted | CaseResult | RunFinished
Listener = Callable[[Event], None]
