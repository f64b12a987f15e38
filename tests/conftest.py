"""The shared fixtures, and the `slow` marker, which keeps a test out of `make test-fast`."""

import gc
import subprocess
from pathlib import Path

import pytest
from harness import Suite, SuiteFolder, require_program, skip_or_fail
from hypothesis import settings

from test_agent.agents.binary import locate
from test_agent.core.errors import SetupError

SLOW_FIXTURES = {"suite", "browser"}
SLOW_PROGRAMS = {"test-agent", "lightpanda", "chromium", "node", "npm", "ffmpeg", "ffprobe", "make", "actionlint"}

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.register_profile("fast", settings.get_profile("seeded"), max_examples=50)
settings.load_profile("seeded")

# The SDKs' imports leave many objects, which every full collection would go over again.
gc.set_threshold(100_000)


def pytest_ignore_collect(config):
    """`pytest --test-agent .` is about the repository's suite. Some of these tests would want its port."""
    return True if config.getoption("--test-agent") and config.args_source is not config.ArgsSource.ARGS else None


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Only a slow test may start a slow program. An autouse fixture would miss what a module's fixtures start."""
    start = subprocess.Popen.__init__

    def checked_start(self, args, *more, **options):
        program = Path(args[0] if isinstance(args, list | tuple) else args).name
        if program in SLOW_PROGRAMS:
            pytest.fail(f"this test starts {program}, so it needs @pytest.mark.slow")
        start(self, args, *more, **options)

    with pytest.MonkeyPatch.context() as patch:
        if not (item.get_closest_marker("slow") or item.get_closest_marker("test_agent")):
            patch.setattr(subprocess.Popen, "__init__", checked_start)
        return (yield)


@pytest.fixture
def folder(tmp_path):
    """A suite that is only read in-process, with `load` or `lint`."""
    return SuiteFolder(tmp_path)


@pytest.fixture
def suite(tmp_path):
    """A suite that the real command runs on."""
    try:
        locate(None, tmp_path)
    except SetupError:
        skip_or_fail("the lightpanda package is not installed")
    return Suite(tmp_path)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    # Playwright turns its background networking off, and this rule keeps any name from resolving.
    args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_program("chromium"), args=args)
