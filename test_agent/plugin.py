"""All that a plugin imports. Each name here is kept in every later release. See docs/reference/plugins.md."""

from typing import TYPE_CHECKING

from test_agent.core.hooks import Register, hookimpl
from test_agent.core.lazy import Lazy
from test_agent.core.plugin_types import (
    AssertionInput,
    CommandPreset,
    Failed,
    MutantInput,
    Passed,
    ToolInput,
    WebPage,
    WrongAnswer,
    WrongPages,
    WrongResult,
)

if TYPE_CHECKING:
    from test_agent.reporters.run_report import CaseReport, RunReport

__all__ = [
    "AssertionInput",
    "CaseReport",
    "CommandPreset",
    "Failed",
    "MutantInput",
    "Passed",
    "Register",
    "RunReport",
    "ToolInput",
    "WebPage",
    "WrongAnswer",
    "WrongPages",
    "WrongResult",
    "hookimpl",
]

if not TYPE_CHECKING:  # so that a misspelt name is an error for a type checker too

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return Lazy(f"reporters.run_report:{name}").load()  # only a reporter needs these
