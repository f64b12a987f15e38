"""A reporter that a plugin registers as one function. It sees a run as the Python API shows it."""

from functools import partial
from pathlib import Path

from test_agent.core.plugin_calls import PluginFunction
from test_agent.core.registry import Registration
from test_agent.core.runs import Run
from test_agent.reporters.registry import Reporter
from test_agent.reporters.run_report import run_report


def adapt(owner: Registration, given: object) -> Reporter:
    return partial(_render, PluginFunction.of(owner, given, str))


def _render(function: PluginFunction, run: Run, folder: Path) -> str:
    text: str = function.call_and_wait(run_report(run, folder, run.exit_code))
    return text
