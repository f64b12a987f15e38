"""A run as a whole, and its exit code."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from test_agent.core.results import CaseResult, Verdict
from test_agent.core.settings import DEFAULT_TARGET, Budgets
from test_agent.core.spending import Spent
from test_agent.core.text import count
from test_agent.core.variants import Label

NOTHING_RAN = "every selected case was skipped, so nothing was tested"
NOTHING_TRIED = "there was nothing to try on the selected cases"
REGRESSION = "regression"
COMPARE = "compare"  # the layer of a run that is one side of a comparison
RECORD, UPDATE_GOLDEN = "record", "update-golden"  # and those of the runs of these commands
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"  # of when a run started


class Shard(NamedTuple):
    number: int  # from 1
    of: int
    selection: str = ""  # a digest of the ids in all the shards
    in_part: bool = False  # it ran only what had failed of its share


class PastRun(NamedTuple):
    started: str
    passed: int
    failed: int
    spent: Spent


class Gate(NamedTuple):
    """What `--gate` asked for, and once the run has ended what came of it."""

    rule: str  # REGRESSION, or a share such as 90%
    cases: int  # the live ones, in all shards
    verdict: Verdict = Verdict.ERROR
    summary: str = "failed as it could not be judged: the run did not finish"
    notes: tuple[str, ...] = ()
    tolerated: tuple[str, ...] = ()  # the cases whose FAIL does not make the run red
    rounds: int = 0  # that the suite's test looked at
    p: float | None = None


def read_gate_rule(text: str) -> str:
    """Raises `ValueError`."""
    share = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,6})?) ?%", text.strip())
    if share and 0 < float(share[1]) <= 100:
        return f"{share[1]}%"
    if text != REGRESSION:
        raise ValueError(f"must be {REGRESSION}, or a share above 0% and up to 100%, such as 90%")
    return text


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
    shard: Shard | None = None
    may_be_empty: bool = False  # other shards have the cases that can run, or --failed found none
    suite: str = "."  # from the top of its git checkout
    budgets: Budgets = Budgets()
    spent: Spent = Spent()  # with triage, and with attempts that were cut short
    warnings: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()  # what ended it early, or why merged shards do not make one whole run
    trend: tuple[PastRun, ...] = ()
    outdated: bool = False  # a run that was to replace it did not start. The last fault says why.
    target: str = DEFAULT_TARGET
    judge: str | None = None  # its model, if a live case has one
    gate: Gate | None = None
    variants: tuple[str, ...] = ()  # the mutants or perturbations that it was to try

    @property
    def model(self) -> str | None:
        """With its provider. None if no live model was used."""
        return f"{self.agent['model']} ({self.agent['provider']})" if self.agent["model"] else None

    @property
    def measures_pass_rates(self) -> bool:
        """An attempt of `record` may have got recorded replies, and a variant is another case."""
        return self.layer != RECORD and not self.variants

    @property
    def tally(self) -> tuple[int, int, int]:
        """Passed, failed and skipped."""
        verdicts = [case.verdict for case in self.cases]
        return sum(v.passed for v in verdicts), sum(v.failed for v in verdicts), verdicts.count(Verdict.SKIP)

    @property
    def never_started(self) -> bool:
        return bool(self.faults) and not self.selected and not self.may_be_empty and not self.shard

    @property
    def gaps(self) -> list[str]:
        """Why it is not green even if no case failed."""
        lacking = len(set(self.selected) - {case.id for case in self.cases})
        gaps = [*self.faults, *([f"{count(lacking, 'case')} got no verdict"] if lacking else [])]
        if self.faults or not self.complete:
            return gaps or ["the run did not finish"]
        if self.variants:
            tried = (case for case in self.cases if case.verdict.failed or case.label not in (Label.PASS, Label.SKIP))
            return [] if any(tried) else [NOTHING_TRIED]
        return [] if any(self.tally[:2]) or self.may_be_empty else [NOTHING_RAN]

    @property
    def red_cases(self) -> list[CaseResult]:
        """Those that failed, unless the gate puts that down to chance."""
        tolerated = set(self.gate.tolerated if self.gate else ())
        return [case for case in self.cases if case.verdict.failed and case.id not in tolerated]

    @property
    def exit_code(self) -> int:
        verdicts = {each.verdict for each in (*self.red_cases, self.gate) if each}
        return 1 if Verdict.FAIL in verdicts else 2 if self.gaps or Verdict.ERROR in verdicts else 0
