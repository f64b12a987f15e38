"""A suite's cases as pytest's items."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_test_agent.arguments import Argument, chosen_by
from pytest_test_agent.host import Host, ItemResult, Selection
from pytest_test_agent.markers import marker_for, taken_markers, will_run
from pytest_test_agent.remote import RemoteHost
from test_agent.api.job import QuietConsole, calling
from test_agent.api.keywords import RunRequest
from test_agent.api.suite import choose_cases
from test_agent.api.worker import Worker
from test_agent.core.errors import SetupError, UsageError
from test_agent.core.results import Verdict
from test_agent.runner.case import Case


class SuiteNode(pytest.Collector):
    def __init__(
        self, *, request: RunRequest, host: Host | RemoteHost, arguments: Sequence[Argument], **node: Any
    ) -> None:
        super().__init__("test_agent", path=request.suite, **node)
        self.host = host
        self.before_last_failed: Sequence[pytest.Item] = ()  # the items that -k, -m and the like have left
        self.is_abandoned = False
        self._request, self._arguments = request, arguments

    def collect(self) -> Iterator["CaseFile"]:
        console, worker = QuietConsole(self._request.environ), Worker()
        try:
            cases = console.result_of(worker.start(lambda: self._read(console, worker)).result)
        except SetupError as error:
            raise self.CollectError(str(error)) from None
        taken = taken_markers(self.config)
        for name in sorted({marker_for(tag, taken) for case in cases for tag in case.tags}):
            self.config.addinivalue_line("markers", f"{name}: a tag of test-agent's cases")
        by_file: dict[Path, list[Case]] = {}
        for case in cases:
            by_file.setdefault(case.source, []).append(case)
        for path, own in by_file.items():
            nodeid = os.path.relpath(path, self.config.rootpath.resolve())
            yield CaseFile.from_parent(self, name=path.name, path=path, nodeid=nodeid, cases=own, taken=taken)

    def _read(self, console: QuietConsole, worker: Worker) -> list[Case]:
        request, options = self._request, self._request.options
        with nullcontext() if self.config.getoption("collectonly") else calling(request, console, worker):
            _, cases = choose_cases(
                console,
                request.suite,
                ((), (), ()),
                layer=options.layer,
                target=options.target,
                environ=request.environ,
            )
            try:
                chosen = chosen_by(self._arguments, cases, request.suite)
            except LookupError as error:
                raise UsageError(f"{error} matches no case of the layer {options.layer}") from None
            if not chosen:
                raise UsageError(f"{cases[0].id} runs only when chosen; name its file")
            return chosen

    @cached_property
    def selection(self) -> Selection:
        items = _to_run(self.session.items)
        ids, units = frozenset(item.case.id for item in items), {item.case.unit for item in items}
        # As with --failed, a case may build on the others of its group.
        others = _to_run(self.before_last_failed) if self.config.getoption("lf", False) else []
        companions = frozenset(item.case.id for item in others if item.case.unit in units) - ids
        # With these, a failure in the run may not stop pytest, or a case that was stopped would count as done.
        must_go_on = self.config.getoption("stepwise", False) or any(item.get_closest_marker("xfail") for item in items)
        return Selection(ids, companions, most_failures=0 if must_go_on else self.config.getoption("maxfail") or 0)

    def teardown(self) -> None:
        """It waits for the run, which would otherwise go on beside the tests that follow."""
        if self.is_abandoned or self.session.shouldfail or self.session.shouldstop:
            return
        if problems := self.host.ending():
            pytest.fail("\n".join(problems), pytrace=False)


def _to_run(items: Sequence[pytest.Item]) -> list["CaseItem"]:
    return [item for item in items if isinstance(item, CaseItem) and will_run(item)]


class CaseFile(pytest.Collector):
    def __init__(self, *, cases: Sequence[Case], taken: set[str], **node: Any) -> None:
        super().__init__(**node)
        self._cases, self._taken = cases, taken

    def collect(self) -> Iterator["CaseItem"]:
        for case in self._cases:
            item = CaseItem.from_parent(self, name=case.id, case=case)
            for name in dict.fromkeys(["test_agent", *(marker_for(tag, self._taken) for tag in case.tags)]):
                item.add_marker(name)
            if "timeout" in self._taken:  # a case has its own limits, and its item also waits for other cases
                item.add_marker(pytest.mark.timeout(0))
            yield item


class CaseItem(pytest.Item):
    fixturenames = ()  # many a conftest.py takes every item for a function

    def __init__(self, *, case: Case, **node: Any) -> None:
        super().__init__(**node)
        self.case = case
        self.result: ItemResult | None = None

    def setup(self) -> None:
        if self.config.getoption("setuponly", False):
            return
        suite = self.getparent(SuiteNode)
        assert suite
        self.result = result = suite.host.result_for(suite.selection, self.case.id)
        self.user_properties.append(("verdict", str(result.verdict)))
        if result.verdict == Verdict.SKIP:
            raise pytest.skip.Exception(result.text, _use_item_location=True)
        if result.verdict == Verdict.ERROR:
            pytest.fail(result.text, pytrace=False)

    def runtest(self) -> None:
        assert self.result
        if not self.result.verdict.passed:
            pytest.fail(self.result.text, pytrace=False)

    def adjust(self, report: pytest.TestReport) -> None:
        """Its time is that of its attempts, and not how long it waited. An xfail excuses a failure, and no error."""
        if self.result:
            report.duration = self.result.seconds if report.when == self.result.phase else 0.0
            if report.when != "call" and hasattr(report, "wasxfail"):
                del report.wasxfail
                report.outcome = "failed"

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.line - 1, self.name
