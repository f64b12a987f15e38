import pytest
from harness import Suite, missing
from hypothesis import settings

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
