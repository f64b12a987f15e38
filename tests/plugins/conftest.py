import pytest

from test_agent.core.registry import REGISTERED


@pytest.fixture(autouse=True)
def no_plugins_afterwards():
    """Other tests look at the registries without loading a suite."""
    token = REGISTERED.set({})
    yield
    REGISTERED.reset(token)
