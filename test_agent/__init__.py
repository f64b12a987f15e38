"""A regression suite for LLM-driven browser agents. Each name here is kept in every later release."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from test_agent.api.public import CaseReport, RunReport, SetupError, Verdict, load_run, run, run_async

__version__ = "0.1.0"
__all__ = ["CaseReport", "RunReport", "SetupError", "Verdict", "__version__", "load_run", "run", "run_async"]

if not TYPE_CHECKING:  # so that a misspelt name is an error for a type checker too

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from test_agent.api import public

        return getattr(public, name)

    def __dir__() -> list[str]:
        return __all__
