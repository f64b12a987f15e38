"""What `--test-agent` adds to a session of pytest.

The selected cases make one ordinary run, and each item waits for its verdict. So the port, the services, the groups
and the budgets need nothing of their own here. With xdist the controller has that run, and the workers ask it.
"""

import os
from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_test_agent.imports import own_module

if TYPE_CHECKING:
    from pytest_test_agent.host import Host
    from pytest_test_agent.items import SuiteNode
    from test_agent.api.keywords import Order

CASE_FOLDERS = ("cases", "drills", "golden", "scenarios", "schemas", "scripts")
_ADDRESS = "test_agent_host"  # in a worker's input


class SuitePlugin:
    def __init__(self, config: pytest.Config, root: Path) -> None:
        self._config, self._root = config, root
        self._named: list[str] = []  # the arguments that choose among the cases
        self._node: SuiteNode | None = None
        self._host: Host | None = None  # a worker has none
        self._failures = 0

    @cached_property
    def _order(self) -> "Order":
        option = self._config.option
        keywords = {
            "layer": option.test_agent_layer or "deterministic",
            "target": option.test_agent_target,
            "jobs": option.test_agent_jobs,
        }
        order: Order = own_module("items").order_for(self._root, keywords)
        return order

    def _hosting(self) -> "Host":
        self._host = self._host or own_module("host").Host(self._order)
        return self._host

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_ADDRESS] = self._hosting().serve()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        """pytest itself would find no test in a case's file. `testpaths` choose among its own tests only."""
        if self._config.args_source is not pytest.Config.ArgsSource.ARGS:
            return
        others = []
        for argument in self._config.args:
            name, separator, case_id = argument.partition("::")
            path = Path(os.path.abspath(self._config.invocation_params.dir / name))
            path = path.parent.resolve() / path.name
            is_ours = path.suffix != ".py" and any(path.is_relative_to(self._root / each) for each in CASE_FOLDERS)
            if is_ours:
                self._named.append(f"{path}{separator}{case_id}")
            if not is_ours or path.is_dir():
                others.append(argument)
        self._config.args = others

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        """Before any other hook selects among them."""
        address = getattr(self._config, "workerinput", {}).get(_ADDRESS)
        host = own_module("host").RemoteHost(*address) if address else self._hosting()
        self._node = node = own_module("items").SuiteNode.from_parent(
            session, order=self._order, host=host, named=self._named
        )
        items.extend(session.genitems(node))
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """A case's time is that of its attempts, and not how long its item waited."""
        report = yield
        if self._node and self._node in item.listchain() and (ruling := getattr(item, "ruling", None)):
            report.duration = ruling.seconds if report.when == ruling.phase else 0.0
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Once pytest stops, nothing more is paid for."""
        self._failures += report.failed
        if self._host and 0 < (self._config.getoption("maxfail") or 0) <= self._failures:
            self._host.stop()

    @pytest.hookimpl(tryfirst=True)  # before the teardown that follows Ctrl-C
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._node:
            self._node.is_abandoned = True
        if self._host:
            self._host.close()
            if self._host.problems() and session.exitstatus == pytest.ExitCode.OK:  # an xfail may hide them
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._host and (lines := self._host.summary()):
            terminalreporter.section("test-agent")
            for line in lines:
                terminalreporter.line(line)
