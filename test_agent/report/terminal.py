"""A run's events as lines on the terminal."""

import os
import time
from pathlib import Path

from test_agent.core.results import CaseResult, CaseStarted, Event, Run, RunFinished, RunStarted, Verdict
from test_agent.core.text import count
from test_agent.report.console import Console


class Terminal:
    """Without `verdicts`, it shows only what is tested and how far the run is."""

    def __init__(self, console: Console, *, verdicts: bool = True) -> None:
        self._console = console
        self._verdicts = verdicts
        self._running: dict[str, float] = {}
        self._total = self._done = self._failed = 0

    def __call__(self, event: Event) -> None:
        match event:
            case RunStarted(run):
                self._total = len(run.selected)
                self._console.note(_heading(run))
            case CaseStarted(case_id):
                self._running[case_id] = time.monotonic()
            case CaseResult():
                self._running.pop(event.id, None)
                self._done += 1
                self._failed += self._verdicts and event.verdict.failed
                if self._verdicts:
                    show_case(self._console, event)
            case RunFinished(run, folder):
                self._running.clear()
                self.tick()
                self._console.note(f"Run folder: {_nearby(folder)}")
                if self._verdicts:
                    self._summarise(run)
        self.tick()

    def tick(self) -> None:
        now = time.monotonic()
        running = ", ".join(f"{case_id} ({now - since:.0f} s)" for case_id, since in self._running.items())
        failed = f", {self._failed} failed" if self._failed else ""
        self._console.status(f"[{self._done}/{self._total}{failed}] {running}" if running else "")

    def _summarise(self, run: Run) -> None:
        verdicts = [case.verdict for case in run.cases]
        passed, failed = sum(v.passed for v in verdicts), sum(v.failed for v in verdicts)
        if not run.complete:
            self._console.note(f"Incomplete: {count(len(run.selected) - len(verdicts), 'case')} got no verdict.")
        elif not passed and not failed:
            self._console.say("error", "every selected case was skipped, so nothing was tested", err=True)
        skipped = f", {number} skipped" if (number := verdicts.count(Verdict.SKIP)) else ""
        self._console.say("SUMMARY", f"{passed} passed, {failed} failed{skipped}")


def show_case(console: Console, case: CaseResult) -> None:
    line, evidence = " ".join(filter(None, [case.id, case.message])), []
    if case.attempts:
        tokens = f", {count(case.tokens, 'token')}" if case.tokens else ""
        line += f" ({sum(attempt.seconds for attempt in case.attempts):.1f} s{tokens})"
        last = case.attempts[-1]
        for check in sorted(last.checks, key=lambda check: check.verdict.passed):
            if not check.verdict.passed and check is not last.decisive:
                evidence.append(f"It also {check.message}")
            evidence += check.evidence
    console.say(case.verdict, line, evidence)


def _heading(run: Run) -> str:
    agent = run.agent
    parts = [f"{agent['name']} {agent['version']} ({agent['binary']})" if agent["binary"] else "no agent"]
    if agent["name"] == "command":
        parts = [agent["binary"]]
    if replays := agent["replays"]:
        parts.append(f"replays by Lightpanda {replays['version']} ({replays['binary']})")
    where = f" at {agent['base_url']}" if agent["base_url"] else ""
    parts.append(f"model {agent['model']} ({agent['provider']}){where}" if agent["model"] else "no model")
    return "Testing " + ", ".join([*parts, *(flag for flag in ("direct", "sealed") if agent[flag])])


def _nearby(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
