"""The one run behind a session's items."""

import signal
import threading
import traceback
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from test_agent.api.job import Job
from test_agent.api.keywords import RunRequest, read_request
from test_agent.core.errors import Interrupted, SetupError
from test_agent.core.events import Event
from test_agent.core.results import DETERMINISTIC, CaseResult, Verdict
from test_agent.core.spending import Spent
from test_agent.core.text import inert
from test_agent.reporters.run_report import CaseReport, RunReport, case_report


class Selection(NamedTuple):
    ids: frozenset[str]  # of the items
    companions: frozenset[str]  # further cases that those need
    most_failures: int  # at which the run stops. 0: it goes on.


class ItemResult(NamedTuple):
    """What an item is to report."""

    verdict: Verdict
    text: str
    seconds: float = 0.0

    @property
    def phase(self) -> str:
        """To pytest, what goes wrong in the set-up is an error, and what goes wrong in the call a failure."""
        return "setup" if self.verdict in (Verdict.ERROR, Verdict.SKIP) else "call"


def request_for(root: Path, flags: Namespace, environ: Mapping[str, str]) -> RunRequest:
    layer = flags.test_agent_layer or DETERMINISTIC
    request = read_request(root, {"layer": layer, "target": flags.test_agent_target, "jobs": flags.test_agent_jobs})
    if request.mistake:
        raise pytest.UsageError(f"--test-agent-{request.mistake}")
    return request._replace(environ=environ)


class Host:
    """The run starts with the first question."""

    def __init__(self, request: RunRequest) -> None:
        self.stopped: set[str] = set()  # the cases that are skipped only because of others
        self._request = request
        self._changed = threading.Condition()
        self._selection = Selection(frozenset(), frozenset(), most_failures=0)
        self._job: Job | None = None
        self._cases: dict[str, CaseReport] = {}
        self._failures = 0
        self._is_stopped = self._has_told_the_problems = False

    def result_for(self, selection: Selection, case_id: str) -> ItemResult:
        """It waits for the case."""
        with self._changed:
            if self._job is None and not self._is_stopped:
                self._start(selection)
            self._changed.wait_for(lambda: case_id in self._cases or not self._job or self._job.future.done())
            if case := self._cases.get(case_id):
                return ItemResult(
                    case.verdict, case.message if case.verdict == Verdict.SKIP else str(case), case.seconds
                )
            if self._is_stopped:  # so the session is red already
                self.stopped.add(case_id)
                return ItemResult(Verdict.SKIP, "was stopped with pytest")
            self._has_told_the_problems = True
            return ItemResult(Verdict.ERROR, "\n".join([f"ERROR: {case_id} got no verdict", *self.problems()]))

    def ending(self) -> list[str]:
        """It waits for the run, and gives the problems that no item has shown."""
        with self._changed:
            self._changed.wait_for(lambda: not self._job or self._job.future.done())
            if self._has_told_the_problems or self._is_stopped:
                return []
            self._has_told_the_problems = True
            return self.problems()

    def stop(self, number: int = signal.SIGINT) -> None:
        with self._changed:
            self._is_stopped = True
            if self._job and not self._has_failed_fast:  # then it ends by itself, with its notifications
                self._job.stop(number)

    @property
    def _has_failed_fast(self) -> bool:
        return 0 < self._selection.most_failures <= self._failures

    def note_if_unstarted(self) -> None:
        """So that an earlier run does not pass for this session's."""
        if self._job is None:
            Job(self._request._replace(mistake="pytest stopped before it")).future.exception()

    def close(self, number: int) -> None:
        self.stop(number)
        if self._job:
            with suppress(KeyboardInterrupt):  # the second, which has killed what was left
                self._job.wait_for_the_end()

    def _start(self, selection: Selection) -> None:
        ids, self._selection = selection.ids | selection.companions, selection
        most = selection.most_failures
        options = self._request.options._replace(ids=ids, fail_fast=bool(most), most_failures=most)
        self._job = Job(self._request._replace(options=options), self._on_event)
        self._job.future.add_done_callback(lambda _: self._on_event(None))

    def _on_event(self, event: Event | None) -> None:
        with self._changed:
            if isinstance(event, CaseResult):
                self._cases[event.id] = case_report(event, None)
                if self._has_failed_fast and event.verdict == Verdict.SKIP:
                    self.stopped.add(event.id)
                self._failures += event.verdict.failed
            self._changed.notify_all()

    def _result(self) -> RunReport | list[str]:
        """Of a run that has ended: its report, or why it has none."""
        if self._job is None:
            return []
        if (error := self._job.future.exception()) is None:
            return self._job.report()
        if isinstance(error, SetupError | OSError):
            return str(self._job.console.presentable(error)).splitlines()
        if isinstance(error, Interrupted):
            return ["the run was stopped"]
        text = "".join(["the run ended with an unexpected error\n", *traceback.format_exception(error)])
        return [inert(line) for line in self._job.console.secrets.redact(text).splitlines()]

    def problems(self) -> list[str]:
        """Why the run is red, beside the verdicts of the items."""
        if isinstance(result := self._result(), list):
            return result
        unseen = (case for case in result.cases if case.verdict.failed and case.id not in self._selection.ids)
        return [*map(str, unseen), *(inert(f"error: {problem}") for problem in result.problems)]

    def summary(self) -> list[str]:
        if isinstance(run := self._result(), list):
            return run
        spent = Spent(run.tokens or 0, run.usd or 0.0, uncounted=run.tokens is None, unpriced=run.usd is None)
        return [
            *(str(case) for case in run.cases if case.verdict == Verdict.FLAKY),
            *self.problems(),
            *(inert(line) for warning in run.warnings for line in f"warning: {warning}".splitlines()),
            *([f"Spent: {spent.shown()}"] if spent != Spent() else []),
            f"Run folder: {run.folder}",
        ]
