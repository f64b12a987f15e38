"""A suite's cases as pytest's items."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_test_agent.arguments import Argument, chosen_by
from pytest_test_agent.host import Host, RemoteHost, Ruling, Selection
from pytest_test_agent.markers import marker_for, taken_markers, will_run
from test_agent.api.job import QuietConsole, calling
from test_agent.api.keywords import Order
from test_agent.api.suite import chosen_among, read_suite
from test_agent.api.worker import Worker
from test_agent.core.errors import Diagnostics, SetupError, UsageError
from test_agent.core.results import Verdict
from test_agent.runner.case import Case


class SuiteNode(pytest.Collector):
    def __init__(self, *, order: Order, host: Host | RemoteHost, arguments: Sequence[Argument], **node: Any) -> None:
        super().__init__("test_agent", path=order.suite, **node)
        self.host = host
        self.before_last_failed: Sequence[pytest.Item] = ()  # the items that -k, -m and the like have left
        self.is_abandoned = False
        self._order, self._arguments = order, arguments

    def collect(self) -> Iterator["CaseFile"]:
        console, worker = QuietConsole(self._order.environ), Worker()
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
        order, options, diagnostics = self._order, self._order.options, Diagnostics()
        with nullcontext() if self.config.getoption("collectonly") else calling(order, console, worker):
            suite = read_suite(
                console, order.suite, diagnostics, updating=False, target=options.target, environ=order.environ
            )
            cases = chosen_among(console, suite, ((), (), ()), diagnostics, layer=options.layer, verify=False)
            try:
                chosen = chosen_by(self._arguments, cases, order.suite)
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
        self.ruling: Ruling | None = None

    def setup(self) -> None:
        if self.config.getoption("setuponly", False):
            return
        suite = self.getparent(SuiteNode)
        assert suite
        self.ruling = ruling = suite.host.ruling(suite.selection, self.case.id)
        self.user_properties.append(("verdict", str(ruling.verdict)))
        if ruling.verdict == Verdict.SKIP:
            raise pytest.skip.Exception(ruling.text, _use_item_location=True)
        if ruling.verdict == Verdict.ERROR:
            pytest.fail(ruling.text, pytrace=False)

    def runtest(self) -> None:
        assert self.ruling
        if not self.ruling.verdict.passed:
            pytest.fail(self.ruling.text, pytrace=False)

    def mend(self, report: pytest.TestReport) -> None:
        """Its time is that of its attempts, and not how long it waited. An xfail excuses a failure, and no error."""
        if self.ruling:
            report.duration = self.ruling.seconds if report.when == self.ruling.phase else 0.0
            if report.when != "call" and hasattr(report, "wasxfail"):
                del report.wasxfail
                report.outcome = "failed"

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.line - 1, self.name
