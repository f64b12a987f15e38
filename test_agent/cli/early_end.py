"""What a command leaves behind if it ends early, so that no earlier result passes for its own."""

import os
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import click

from test_agent.cli.invocation import Invocation
from test_agent.cli.on_failure import notify
from test_agent.config.discovery import load_settings
from test_agent.core.errors import Diagnostics, Interrupted, SetupError
from test_agent.core.events import RunFinished
from test_agent.core.redaction import Secrets
from test_agent.core.runs import COMPARE
from test_agent.core.settings import Settings
from test_agent.core.text import clip, one_line
from test_agent.reporters import unstarted
from test_agent.reporters.registry import FORMATS, is_rendered
from test_agent.reporters.run_folder import OWN_FOLDER, find_run
from test_agent.runner.history import History


def end_early(invocation: Invocation, error: BaseException) -> None:
    root, settings = (invocation.path_after("--suite") or Path()).resolve(), None
    with suppress(SetupError):
        settings = load_settings(root, os.environ, Diagnostics())
    secrets = Secrets(settings.secrets if settings else ())

    def redact(text: str) -> str:
        return secrets.redact(invocation.console.secrets.redact(text))

    why = clip(redact(one_line(redact(_reason(error, root)))), 600)
    ended = invocation.finished if invocation.has_written else _leave_no_earlier_result(invocation, root, settings, why)
    # A mistyped command has selected nothing, and what --failed selects stays due by itself.
    if ended and not (
        invocation.has_written or isinstance(error, click.ClickException) or "--failed" in invocation.words
    ):
        _leave_unjudged(invocation, root, redact)
    if ended and settings and not _is_interactive(error):
        notify(invocation, settings, replace(ended.run, faults=ended.run.faults or (why,)), ended.folder)


def _leave_unjudged(invocation: Invocation, root: Path, redact: Callable[[str], str]) -> None:
    paths, texts, tags = invocation.filters
    paths = [*paths, *map(os.path.realpath, paths)]  # --failed may be run from another folder
    filters = [[redact(word) for word in words] for words in (paths, texts, tags)]
    with closing(History(root, redact(invocation.target))) as history, suppress(SetupError):
        history.add_unstarted(invocation.layer or "live", filters)


def _leave_no_earlier_result(
    invocation: Invocation, root: Path, settings: Settings | None, why: str
) -> RunFinished | None:
    run = unstarted.unstarted_run(invocation.layer or invocation.command, why)
    for path in (invocation.path_after(f"--{name}") for name in FORMATS):
        if path and is_rendered(path):
            with suppress(OSError):
                path.resolve().unlink()
    if (out := invocation.path_after("--out")) and not _reads_a_run_in(invocation, out, root):
        mark = unstarted.mark_sides_as_outdated if invocation.command == COMPARE else unstarted.mark_as_outdated
        mark(out, run)
    # A folder that has seen no run may be no suite at all, and is left as it is.
    is_a_suite = os.path.isdir(root / OWN_FOLDER) or (settings and any(settings.on_failure))
    if not invocation.makes_a_last_run or not is_a_suite:
        return None
    return RunFinished(run, unstarted.replace_last_run(root, run))


def _reads_a_run_in(invocation: Invocation, out: Path, root: Path) -> bool:
    """Then that run is the command's input, and no outdated result."""
    if invocation.command == "update-golden":
        return "--from" in invocation.words
    if invocation.command not in ("report", COMPARE):
        return False
    before = ["", *invocation.words]
    flags = {"--out", "--suite", "--baseline", *(f"--{name}" for name in FORMATS)}
    names: list[str | None] = [
        word for word, flag in zip(invocation.words, before, strict=False) if word not in flags and flag not in flags
    ]
    with suppress(SetupError):
        return any(find_run(root, name).resolve().is_relative_to(out.resolve()) for name in names or [None])
    return False


def _reason(error: BaseException, root: Path) -> str:
    if isinstance(error, SetupError):
        return error.problems[0].shown(root)
    if isinstance(error, click.ClickException):
        return error.format_message().removesuffix(".")
    if isinstance(error, Interrupted):
        return f"it was stopped by {signal.Signals(error.args[0]).name}"
    return f"{type(error).__name__}: {error}"


def _is_interactive(error: BaseException) -> bool:
    """Whether it is a mistyped command or a signal from a terminal. A scheduler's time limit sends TERM."""
    if isinstance(error, Interrupted):
        return bool(error.args[0] != signal.SIGTERM)
    return isinstance(error, click.ClickException)
