"""A run's events as lines on the terminal."""

import os
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from test_agent.core.advice import command_for
from test_agent.core.events import (
    CaseStarted,
    CaseTriaged,
    Event,
    Note,
    RoundStarted,
    RunFinished,
    RunStarted,
    TurnEnded,
)
from test_agent.core.results import CaseResult
from test_agent.core.runs import NOTHING_RAN, NOTHING_TRIED, Run
from test_agent.core.spending import Spent
from test_agent.core.variants import MUTATE, PERTURB, Label
from test_agent.reporters import phrases
from test_agent.reporters.console import Console
from test_agent.reporters.shared_differences import SeenDifferences, shared_differences

_SUMMARIES = {MUTATE: "MUTANTS", PERTURB: "PERTURBATIONS"}


class Terminal:
    """Without `verdicts`, it shows only what is tested and how far the run is.

    The failure of a case in `triaged` waits for its triage. `render` is called at the end, just before the summary.
    """

    def __init__(
        self,
        console: Console,
        *,
        verdicts: bool = True,
        triaged: Collection[str] = (),
        render: Callable[[Run, Path], None] = lambda *_: None,
    ) -> None:
        self._console = console
        self._verdicts, self._triaged, self._render = verdicts, triaged, render
        self._running: dict[str, float] = {}
        self._held: dict[str, CaseResult] = {}
        self._seen = SeenDifferences()
        self._total = self._done = self._failed = 0
        self._round: RoundStarted | None = None  # with what has been spent since

    def __call__(self, event: Event) -> None:
        match event:
            case RunStarted(run):
                self._total = 0 if run.variants else len(run.selected)  # how many those are is not known yet
                self._console.note(f"Testing {phrases.tested(run)}")
            case CaseStarted(case_id):
                self._running[case_id] = time.monotonic()
            case RoundStarted(number, most, turns, spent):
                self._round, self._total, self._done = event, turns, 0
                so_far = f", after {spent.shown()}" if spent != Spent() else ""
                self._console.note(f"Round {number} of up to {most}{so_far}")
            case TurnEnded(case_id, spent):
                self._running.pop(case_id, None)
                self._round = self._round and self._round._replace(spent=spent)
                if not self._total or self._done < self._total:  # a group's rerun is a further turn
                    self._done += 1
            case CaseResult():
                self._running.pop(event.id, None)
                if self._round is None and event.variant is None:  # else its turns have been counted
                    self._done += 1
                if self._verdicts and event.verdict.failed:
                    self._failed += 1
                if event.id in self._triaged and event.verdict.failed and event.attempts:
                    self._held[event.id] = event
                elif self._verdicts:
                    show_case(self._console, event, self._seen)
            case CaseTriaged(case):
                del self._held[case.id]
                show_case(self._console, case, self._seen)
            case Note(text):
                self._console.note(text)
            case RunFinished(run, folder):
                self._finish(run, folder)
        self.tick()

    def tick(self) -> None:
        now = time.monotonic()
        running = ", ".join(f"{case_id} ({now - since:.0f} s)" for case_id, since in self._running.items())
        running = running or ("triage" if self._held else "")
        done = f"{self._done}/{self._total}" if self._total else f"{self._done} done"
        figures = [done, *([f"{self._failed} failed"] if self._failed else [])]
        if self._round:
            figures = [f"round {self._round.number}/{self._round.most}", *figures, self._round.spent.shown()]
        self._console.status(f"[{', '.join(figures)}] {running}" if running else "")

    def _finish(self, run: Run, folder: Path) -> None:
        while self._held:
            show_case(self._console, self._held.pop(next(iter(self._held))), self._seen)
        self._running.clear()
        self.tick()
        self._console.note(f"Run folder: {_nearby(folder)}")
        if self._verdicts:
            self._render(run, folder)
            summarise(self._console, run)


def show_case(console: Console, case: CaseResult, seen: SeenDifferences) -> None:
    if case.variant and case.label in (Label.PASS, Label.KILLED):
        return
    line = phrases.headline(case)
    if case.attempts and not case.variant:
        line += f" ({phrases.measures(sum(attempt.seconds for attempt in case.attempts), case.tokens)})"
    console.say(case.label, line, seen.case_lines(case))


def summarise(console: Console, run: Run) -> None:
    for sentence, ids in (shared := shared_differences(run)):
        console.say("", sentence, ids, err=True)
    if shared:
        again, keep = (
            command_for(console.root or Path.cwd(), "record", flag) for flag in ("--failed", "--keep-replies")
        )
        console.note(f"If that is intended: {again}")
        console.note(f"Or, after a prompt edit and with no key: {keep}")
    if run.spent != Spent():
        console.note(f"Spent: {run.spent.shown()}")
    show_warnings(console, phrases.warnings(run))
    for gap in run.gaps:
        if gap in (NOTHING_RAN, NOTHING_TRIED):
            console.say("error", gap, err=True)
        else:
            console.note(f"Incomplete: {gap}.")
    if run.gate:
        for note in run.gate.notes:
            console.say("NOTE", note)
        console.say("GATE", run.gate.summary)
    if run.variants:
        _note_the_rest(console, run)
    console.say(_SUMMARIES.get(run.layer, "SUMMARY"), phrases.summary(run))


def _note_the_rest(console: Console, run: Run) -> None:
    """TOML takes a key once, so two lines of advice for one table cannot be pasted as they are."""
    lines = {(case.variant.table, case.variant.advice) for case in run.cases if case.variant and case.variant.advice}
    if len(lines) > len(tables := phrases.advice_by_table(run)):
        console.say("", "All of that advice, for test-agent.toml:", phrases.advice_as_toml(tables), err=True)
    if beside := phrases.beside_the_summary(run):
        console.note(beside)


def show_warnings(console: Console, warnings: Iterable[str]) -> None:
    for warning in warnings:
        first, *rest = warning.split("\n")
        console.say("warning", first, rest, err=True)


def _nearby(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
