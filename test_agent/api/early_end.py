"""What a run leaves behind if it ends early, so that no earlier result passes for its own."""

import os
import signal
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from test_agent.api.caller import Caller
from test_agent.api.on_failure import notify
from test_agent.config.discovery import load_settings
from test_agent.core.errors import Diagnostics, Interrupted, SetupError, UsageError
from test_agent.core.events import RunFinished
from test_agent.core.redaction import Secrets
from test_agent.core.runs import COMPARE, Run
from test_agent.core.settings import Settings
from test_agent.core.text import clip, one_line
from test_agent.reporters import unstarted
from test_agent.reporters.registry import remove_earlier_report
from test_agent.reporters.run_folder import OWN_FOLDER
from test_agent.runner.history import History


def end_early(caller: Caller, error: BaseException, reports: Iterable[tuple[str, Path]], out: Path | None) -> None:
    """`reports`, each with its reporter's name, and `out` are what it was to write."""
    root, settings = caller.suite.resolve(), None
    with suppress(SetupError):
        settings = load_settings(root, caller.environ, Diagnostics(), with_plugins=False)
    secrets = Secrets(settings.secrets if settings else ())

    def redact(text: str) -> str:
        return secrets.redact(caller.console.secrets.redact(text))

    why, ended = clip(redact(one_line(redact(_reason(error, root)))), 600), caller.finished
    if not caller.has_written:
        run = unstarted.unstarted_run(caller.command, why)
        _leave_no_earlier_output(run, reports, out, root)
        ended = _replace_last_run(root, settings, run) if caller.makes_a_last_run else None
    # A mistyped command has selected nothing, and what --failed selects stays due by itself.
    if ended and not (caller.has_written or isinstance(error, UsageError) or caller.only_failed):
        _leave_unjudged(caller, root, redact)
    if ended and settings and not _is_interactive(error):
        notify(caller, settings, replace(ended.run, faults=ended.run.faults or (why,)), ended.folder)


def _leave_unjudged(caller: Caller, root: Path, redact: Callable[[str], str]) -> None:
    paths, texts, tags = caller.filters
    paths = [*paths, *map(os.path.realpath, paths)]  # --failed may be run from another folder
    filters = [[redact(word) for word in words] for words in (paths, texts, tags)]
    with closing(History(root, redact(caller.target))) as history, suppress(SetupError):
        history.add_unstarted(caller.layer or "live", filters)


def _leave_no_earlier_output(run: Run, reports: Iterable[tuple[str, Path]], out: Path | None, root: Path) -> None:
    for name, path in reports:
        with suppress(OSError):
            remove_earlier_report(name, path, root)
    if out:
        mark = unstarted.mark_sides_as_outdated if run.layer == COMPARE else unstarted.mark_as_outdated
        mark(out, run)


def _replace_last_run(root: Path, settings: Settings | None, run: Run) -> RunFinished | None:
    """A folder that has seen no run may be no suite at all, and is left as it is."""
    is_a_suite = os.path.isdir(root / OWN_FOLDER) or (settings and any(settings.on_failure))
    return RunFinished(run, unstarted.replace_last_run(root, run)) if is_a_suite else None


def _reason(error: BaseException, root: Path) -> str:
    if isinstance(error, SetupError):
        return error.problems[0].shown(root)
    if isinstance(error, Interrupted):
        return f"it was stopped by {signal.Signals(error.args[0]).name}"
    return f"{type(error).__name__}: {error}"


def _is_interactive(error: BaseException) -> bool:
    """Whether it is a mistyped command or a signal from a terminal. A scheduler's time limit sends TERM."""
    if isinstance(error, Interrupted):
        return bool(error.args[0] != signal.SIGTERM)
    return isinstance(error, UsageError)
