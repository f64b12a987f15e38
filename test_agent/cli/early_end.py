"""Finding, among the words of a command that ended early, what it was to write."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import click

from test_agent.api import early_end
from test_agent.cli.invocation import Invocation
from test_agent.cli.options import read_report
from test_agent.core.errors import SetupError, UsageError
from test_agent.core.runs import COMPARE
from test_agent.reporters.registry import FORMATS
from test_agent.reporters.run_folder import find_run


def end_early(invocation: Invocation, error: BaseException) -> None:
    if isinstance(error, click.ClickException):
        error = UsageError(error.format_message().removesuffix("."))
    reports = [(name, path) for name in FORMATS if (path := invocation.path_after(f"--{name}"))]
    for flag, value in pairwise(invocation.words):
        if flag == "--report":
            with suppress(ValueError):
                reports.append(read_report(value))
    out = invocation.path_after("--out")
    early_end.end_early(invocation, error, reports, None if out and _reads_a_run_in(invocation, out) else out)


def _reads_a_run_in(invocation: Invocation, out: Path) -> bool:
    """Then that run is the command's input, and no outdated result."""
    if invocation.command == "update-golden":
        return "--from" in invocation.words
    if invocation.command not in ("report", COMPARE):
        return False
    root, before = invocation.suite.resolve(), ["", *invocation.words]
    flags = {"--out", "--suite", "--baseline", "--report", *(f"--{name}" for name in FORMATS)}
    names: list[str | None] = [
        word for word, flag in zip(invocation.words, before, strict=False) if word not in flags and flag not in flags
    ]
    with suppress(SetupError):
        return any(find_run(root, name).resolve().is_relative_to(out.resolve()) for name in names or [None])
    return False
