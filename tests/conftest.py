import pytest
from harness import Suite, missing, need
from hypothesis import settings
from playwright.sync_api import sync_playwright

from test_agent.agents.binary import locate
from test_agent.core.errors import SetupError

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture
def suite(tmp_path):
    try:
        locate(None, tmp_path)
    except SetupError:
        missing("the lightpanda package is not installed")
    return Suite(tmp_path)


@pytest.fixture(scope="module")
def browser():
    # Playwright turns its background networking off, and this rule keeps any name from resolving.
    args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"), args=args)
