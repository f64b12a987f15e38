"""The pytest plugin: its options and its fixtures. docs/reference/pytest.md describes it.

pytest loads this in every project that has test-agent installed, so it imports nothing else until it is used.
"""

import os
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_test_agent.imports import own_module

if TYPE_CHECKING:
    from pytest_test_agent.attempt import OwnAttempt
    from pytest_test_agent.doubles import ModelDouble, WebDouble
    from pytest_test_agent.suite_parts import SuiteParts

_ATTEMPT = pytest.StashKey["OwnAttempt"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("test-agent", "test-agent: regression tests for browser agents")
    group.addoption("--test-agent", action="append", metavar="DIR", help="Also run the cases of this suite.")
    group.addoption(
        "--test-agent-layer",
        choices=("deterministic", "live", "all"),
        help="Which of its cases. live and all pay for a model. Default: deterministic.",
    )
    group.addoption("--test-agent-target", metavar="NAME", help="One of its [targets]. Default: [agent] itself.")
    group.addoption("--test-agent-jobs", type=int, metavar="N", help="Its cases at a time. Default: the cores.")
    parser.addini("test_agent_suite", "The suite of the fixtures, from the rootdir, if --test-agent names none.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "test_agent: a case of the suite that --test-agent names")
    if root := _named_suite(config):
        from pytest_test_agent.session import SuitePlugin

        config.pluginmanager.register(SuitePlugin(config, root), "test-agent-suite")
        return
    for flag in ("--test-agent-layer", "--test-agent-target", "--test-agent-jobs"):
        if config.getoption(flag) is not None:
            raise pytest.UsageError(f"{flag} needs --test-agent DIR")


def _named_suite(config: pytest.Config) -> Path | None:
    roots = {(config.invocation_params.dir / name).resolve() for name in config.getoption("--test-agent") or ()}
    if len(roots) > 1:
        raise pytest.UsageError("--test-agent takes one suite; run pytest once for each")
    return next(iter(roots), None)


@pytest.fixture(scope="session")
def _test_agent_suite(pytestconfig: pytest.Config) -> "SuiteParts":
    root = _named_suite(pytestconfig) or pytestconfig.rootpath / pytestconfig.getini("test_agent_suite")
    parts: SuiteParts = own_module("suite_parts").SuiteParts(root, dict(os.environ))
    return parts


@pytest.fixture
def _test_agent_attempt(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch, _test_agent_suite: "SuiteParts"
) -> Iterator["OwnAttempt"]:
    with own_module("attempt").own_attempt(_test_agent_suite, request.path, monkeypatch.setenv) as attempt:
        request.node.stash[_ATTEMPT] = attempt
        yield attempt
        del request.node.stash[_ATTEMPT]


@pytest.fixture
def scripted_model(_test_agent_attempt: "OwnAttempt") -> "Callable[[list[Any] | str | Path], ModelDouble]":
    """Call it with a list of turns, or a turn script's path. The test fails if the agent departs from them."""
    return _test_agent_attempt.scripted_model


@pytest.fixture
def recorded_model(_test_agent_attempt: "OwnAttempt") -> "Callable[[str], ModelDouble]":
    """Call it with the id of a recorded case. The test fails if the agent asks anything else than it did then."""
    return _test_agent_attempt.recorded_model


@pytest.fixture
def frozen_web(_test_agent_attempt: "OwnAttempt") -> "WebDouble":
    """The suite's fixtures and frozen sites, behind a proxy that the usual variables name, and a log of requests."""
    return _test_agent_attempt.frozen_web()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """An agent may swallow its model's error. In a fixture's teardown, that would not count as the test's failure."""
    try:
        yield
    except BaseException:
        if (attempt := item.stash.get(_ATTEMPT, None)) and (lines := [*attempt.departures(), *attempt.misses()]):
            item.add_report_section("call", "test-agent", "\n".join(lines))
        raise
    if (attempt := item.stash.get(_ATTEMPT, None)) and (departures := attempt.departures()):
        pytest.fail("\n".join([*departures, *attempt.misses()]), pytrace=False)
