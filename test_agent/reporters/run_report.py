"""A finished run as a Python program sees it. The engine's own results are free to change, and these are not."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from test_agent.core.errors import unknown
from test_agent.core.results import CaseResult, Verdict
from test_agent.core.runs import Run
from test_agent.core.text import inert, one_line
from test_agent.reporters import phrases


@dataclass(frozen=True, kw_only=True)
class CaseReport:
    id: str
    verdict: Verdict
    message: str  # completes a sentence that starts with the id
    details: tuple[str, ...] = field(repr=False)  # the lines that the command prints under the verdict
    layer: str
    tags: tuple[str, ...]
    source: str  # its file, within the suite
    line: int
    seconds: float
    tokens: int | None  # None: not known
    usd: float | None
    attempts: tuple[Verdict, ...]
    folder: Path | None = field(repr=False)  # with the files of the attempt that shows the verdict

    def __str__(self) -> str:
        headline = f"{self.verdict}: {self.id} {self.message}".rstrip()
        return "\n    ".join(inert(one_line(line)) for line in (headline, *self.details))


@dataclass(frozen=True, kw_only=True)
class RunReport:
    exit_code: int
    summary: str
    cases: tuple[CaseReport, ...] = field(repr=False)
    problems: tuple[str, ...]  # why it is not green, beside its cases
    warnings: tuple[str, ...] = field(repr=False)
    seconds: float
    tokens: int | None
    usd: float | None
    folder: Path

    def case(self, case_id: str) -> CaseReport:
        """Raises `KeyError`."""
        for case in self.cases:
            if case.id == case_id:
                return case
        raise KeyError(unknown("case", case_id, (case.id for case in self.cases)))

    def __bool__(self) -> bool:
        """Else `assert run(...)` would pass for a red run."""
        return self.exit_code == 0

    def __str__(self) -> str:
        failures = (str(case) for case in self.cases if case.verdict.failed)
        return "\n".join([*failures, *(inert(f"error: {each}") for each in self.problems), f"SUMMARY: {self.summary}"])


def case_report(case: CaseResult, run_folder: Path | None) -> CaseReport:
    shown = case.representative
    return CaseReport(
        id=case.id,
        verdict=case.verdict,
        message=case.message,
        details=tuple(phrases.case_lines(case)),
        layer=case.layer,
        tags=case.tags,
        source=case.source,
        line=case.line,
        seconds=round(sum(attempt.seconds for attempt in case.attempts), 3),
        tokens=case.tokens,
        usd=case.spent.known_usd,
        attempts=tuple(attempt.verdict for attempt in case.attempts),
        folder=run_folder / shown.folder if run_folder and shown else None,
    )


def run_report(
    run: Run, folder: Path, exit_code: int, errors: Sequence[str] = (), warnings: Sequence[str] = ()
) -> RunReport:
    """`errors` and `warnings` are those that the run's folder does not keep."""
    of_the_gate = [f"the gate {run.gate.summary}"] if run.gate and run.gate.verdict.failed else []
    return RunReport(
        exit_code=exit_code,
        summary=phrases.summary(run),
        cases=tuple(case_report(case, folder) for case in run.cases),
        problems=(*run.gaps, *of_the_gate, *errors),
        warnings=(*warnings, *phrases.warnings(run)),
        seconds=run.seconds,
        tokens=None if run.spent.uncounted else run.spent.tokens,
        usd=run.spent.known_usd,
        folder=folder,
    )
