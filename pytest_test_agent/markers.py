"""Tags as markers, and what pytest's own markers mean for a case."""

import re
from collections.abc import Collection

import pytest

# Only pytest can work out a condition that is a text. Another copy of its rules would run cases that it then skips.
from _pytest.skipping import evaluate_skip_marks, evaluate_xfail_marks

# Markers of pytest and of well-known plugins that would skip a case, excuse it, or break for lack of a function.
_WITH_A_MEANING = {
    *("skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings"),
    *("anyio", "asyncio", "trio", "timeout", "flaky", "forked", "order", "dependency", "repeat", "xdist_group"),
}


def taken_markers(config: pytest.Config) -> set[str]:
    """Those that have a meaning here, where their plugin is installed."""
    return {re.split("[:(]", line)[0].strip() for line in config.getini("markers")} & _WITH_A_MEANING


def marker_for(tag: str, taken: Collection[str]) -> str:
    name = re.sub(r"[^\w.+/-]", "_", tag)
    return f"tag_{name}" if name in taken or not name or name.startswith("_") else name


def will_run(item: pytest.Item) -> bool:
    """A conftest.py may have marked it."""
    expected_failure = None if item.config.getoption("runxfail") else evaluate_xfail_marks(item)
    return not evaluate_skip_marks(item) and not (expected_failure and not expected_failure.run)
