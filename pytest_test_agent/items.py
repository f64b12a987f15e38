"""A suite's cases as pytest's items."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_test_agent.host import Host, RemoteHost, Ruling, Selection
from test_agent.api.job import QuietConsole, calling
from test_agent.api.keywords import Order, read_order
from test_agent.api.suite import chosen_among, read_suite
from test_agent.api.worker import Worker
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.results import Verdict
from test_agent.runner.case import Case

# As markers, these would skip a case, excuse its failure, or stop pytest for lack of arguments.
_WITH_A_MEANING = {"skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings", "timeout", "xdist_group"}


def order_for(root: Path, keywords: Mapping[str, Any]) -> Order:
    try:
        return read_order(root, keywords)
    except SetupError as error:
        raise pytest.UsageError(f"--test-agent-{error}") from None


def marker_for(tag: str) -> str:
    name = re.sub(r"[^\w.+/-]", "_", tag)
    return f"tag_{name}" if name in _WITH_A_MEANING or not name or name.startswith("_") else name


class SuiteNode(pytest.Collector):
    """`named` has the paths and node ids that choose among its cases."""

    def __init__(self, *, order: Order, host: Host | RemoteHost, named: Sequence[str], **node: Any) -> None:
        super().__init__("test_agent", path=order.suite, nodeid="test-agent", **node)
        self.host = host
        self.is_abandoned = False
        self._order, self._named = order, named
        self._cases: Sequence[Case] = ()

    def collect(self) -> Iterator["CaseFile"]:
        console, worker = QuietConsole(self._order.environ), Worker()
        try:
            self._cases = console.result_of(worker.start(lambda: self._read(console, worker)).result)
        except SetupError as error:
            raise self.CollectError(str(error)) from None
        by_file: dict[Path, list[Case]] = {}
        for case in self._chosen():
            by_file.setdefault(case.source, []).append(case)
        for name in sorted({marker_for(tag) for case in self._cases for tag in case.tags}):
            self.config.addinivalue_line("markers", f"{name}: a tag of test-agent's cases")
        for path, cases in by_file.items():
            nodeid = os.path.relpath(path, self.config.rootpath.resolve())
            yield CaseFile.from_parent(self, name=path.name, path=path, nodeid=nodeid, cases=cases)

    def _read(self, console: QuietConsole, worker: Worker) -> list[Case]:
        order, diagnostics = self._order, Diagnostics()
        with nullcontext() if self.config.getoption("collectonly") else calling(order, console, worker):
            options = order.options
            suite = read_suite(
                console, order.suite, diagnostics, updating=False, target=options.target, environ=order.environ
            )
            return chosen_among(console, suite, ((), (), ()), diagnostics, layer=options.layer, verify=False)

    def _chosen(self) -> list[Case]:
        for name in self._named:
            if not any(_is_named(case, name) for case in self._cases):
                raise self.CollectError(f"{name} matches no case of the layer {self._order.options.layer}")
        if self._named:
            return [case for case in self._cases if any(_is_named(case, name) for name in self._named)]
        if not (usual := [case for case in self._cases if not case.only_with_tag]):
            raise self.CollectError(f"{self._cases[0].id} runs only when chosen; name its file")
        return usual

    @cached_property
    def selection(self) -> Selection:
        """What is left after -k, -m and the like."""
        items = [item for item in self.session.items if isinstance(item, CaseItem) and not _is_skipped(item)]
        ids = frozenset(item.case.id for item in items)
        companions: frozenset[str] = frozenset()
        if self.config.getoption("lf", False) or self.config.getoption("stepwise", False):
            units = {item.case.unit for item in items}  # as with --failed: a case may build on the others
            companions = frozenset(case.id for case in self._cases if case.unit in units and not case.only_with_tag)
            companions -= ids
        may_be_excused = any(item.get_closest_marker("xfail") for item in items)
        return Selection(ids, companions, fail_fast=self.config.getoption("maxfail") == 1 and not may_be_excused)

    def teardown(self) -> None:
        """It waits for the run, which would otherwise go on beside the tests that follow."""
        if self.is_abandoned or self.session.shouldfail or self.session.shouldstop:
            return
        if problems := self.host.ending():
            pytest.fail("\n".join(problems), pytrace=False)


def _is_named(case: Case, name: str) -> bool:
    path, _, case_id = name.partition("::")
    return case_id in ("", case.id) and any(file.is_relative_to(path) for file in case.files)


def _is_skipped(item: pytest.Item) -> bool:
    """By a marker from a conftest.py. A case whose condition is a text runs, since only pytest can work that out."""
    conditions = (each for mark in item.iter_markers("skipif") for each in mark.args)
    return bool(item.get_closest_marker("skip")) or any(each and not isinstance(each, str) for each in conditions)


class CaseFile(pytest.Collector):
    def __init__(self, *, cases: Sequence[Case], **node: Any) -> None:
        super().__init__(**node)
        self._cases = cases

    def collect(self) -> Iterator["CaseItem"]:
        return (CaseItem.from_parent(self, name=case.id, case=case) for case in self._cases)


class CaseItem(pytest.Item):
    fixturenames = ()  # many a conftest.py takes every item for a function

    def __init__(self, *, case: Case, **node: Any) -> None:
        super().__init__(**node)
        self.case = case
        self.ruling: Ruling | None = None
        for name in dict.fromkeys(["test_agent", *map(marker_for, case.tags)]):
            self.add_marker(name)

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

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.line - 1, self.name
