"""What `--test-agent` adds to a session of pytest.

The selected cases make one ordinary run, and each item waits for its verdict. So the port, the services, the groups
and the budgets need nothing of their own here. With xdist the controller has that run, and the workers ask it.
"""

import os
import signal
import threading
from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_test_agent.arguments import Argument, read_argument
from pytest_test_agent.imports import own_module

if TYPE_CHECKING:
    from pytest_test_agent.host import Host
    from pytest_test_agent.items import SuiteNode
    from pytest_test_agent.remote import HostServer
    from test_agent.api.keywords import RunRequest

_NODE_ID = "test-agent"  # of the suite
_ADDRESS = "test_agent_host"  # in a worker's input
_LAST_FAILED = "cache/lastfailed"


class SuitePlugin:
    def __init__(self, config: pytest.Config, root: Path) -> None:
        self._config, self._root = config, root
        self._environ = dict(os.environ)  # before a test's module changes it, which xdist's controller would not see
        self._arguments: list[Argument] = []
        self._node: SuiteNode | None = None
        self._host: Host | None = None  # a worker has none
        self._failures = 0
        self._is_refused = False  # the suite has been, at its collection
        self._signal = signal.SIGINT

    @cached_property
    def _request(self) -> "RunRequest":
        request: RunRequest = own_module("host").request_for(self._root, self._config.option, self._environ)
        return request

    def _hosting(self) -> "Host":
        self._host = self._host or own_module("host").Host(self._request)
        return self._host

    @cached_property
    def _address(self) -> tuple[int, bytes]:
        server: HostServer = own_module("remote").HostServer(self._hosting())
        self._config.add_cleanup(server.close)
        return server.address

    def pytest_sessionstart(self) -> None:
        """CI cancels a job with TERM, which would end pytest before any stack is torn down."""
        is_free = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL and not hasattr(self._config, "workerinput")
        if is_free and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._terminate)
            self._config.add_cleanup(self._restore_the_signal)

    def _terminate(self, *_: object) -> None:
        self._signal = signal.SIGTERM
        raise KeyboardInterrupt

    def _restore_the_signal(self) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_ADDRESS] = self._address

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        """pytest itself would find no test in a case's file. `testpaths` choose among its own tests only."""
        config = self._config
        if config.args_source is pytest.Config.ArgsSource.ARGS:
            self._arguments = [read_argument(each, config.invocation_params.dir, self._root) for each in config.args]
            pairs = zip(config.args, self._arguments, strict=True)
            config.args = [text for text, each in pairs if each.path.is_dir() or not each.is_among_cases(self._root)]

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        """It adds the cases before any other hook selects among them. --lf does so after it."""
        address = getattr(self._config, "workerinput", {}).get(_ADDRESS)
        host = own_module("remote").RemoteHost(*address) if address else self._hosting()
        self._node = node = own_module("items").SuiteNode.from_parent(
            session, nodeid=_NODE_ID, request=self._request, host=host, arguments=self._arguments
        )
        items.extend(session.genitems(node))
        yield
        node.before_last_failed = list(items)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._is_refused |= report.failed and report.nodeid == _NODE_ID

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._node and isinstance(item, own_module("items").CaseItem):
            item.adjust(report)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Once pytest stops, nothing more is paid for."""
        self._failures += report.failed
        if self._host and 0 < (self._config.getoption("maxfail") or 0) <= self._failures:
            self._host.stop()

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        if self._node:
            self._node.is_abandoned = True  # its teardown follows, also after Ctrl-C
        if not (host := self._host):
            return (yield)
        was_cut_short = session.exitstatus == pytest.ExitCode.INTERRUPTED or bool(session.shouldfail)
        if was_cut_short and not self._is_refused and not self._config.getoption("collectonly"):
            host.note_if_unstarted()
        host.close(self._signal)
        if host.problems() and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        cache = getattr(self._config, "cache", None)
        failed_before = cache.get(_LAST_FAILED, {}) if cache else {}
        yield
        # pytest forgets the failure of a test that is skipped, but a case that was stopped is still due.
        if cache and (due := [each for each in failed_before if each.partition("::")[2] in host.stopped]):
            cache.set(_LAST_FAILED, cache.get(_LAST_FAILED, {}) | dict.fromkeys(due, True))
        return None

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._host and (lines := self._host.summary()):
            terminalreporter.section("test-agent")
            for line in lines:
                terminalreporter.line(line)
