"""How far a command has come, and what it leaves behind if it ends early."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from test_agent.core.errors import Diagnostics, Interrupted, SetupError
from test_agent.core.redaction import Secrets
from test_agent.core.text import clip, one_line
from test_agent.reporters.console import Console
from test_agent.reporters.registry import FORMATS, is_rendered

if TYPE_CHECKING:
    from test_agent.core.events import Event, Listener, RunFinished
    from test_agent.core.results import Run
    from test_agent.core.settings import Settings
    from test_agent.formats.kind import Case

_LAYERS = {"all": "all", "deterministic": "deterministic", "live": "live", "keyed": "live"}
_MAKE_A_LAST_RUN = {*_LAYERS, "record"}
_WRITE_A_RUN = {*_MAKE_A_LAST_RUN, "update-golden", "report"}


class Invocation:
    """It reads the arguments as they were typed, since the failure may be that they cannot be parsed."""

    def __init__(self, console: Console, command: str, args: Sequence[str]) -> None:
        self.filters: tuple[Sequence[str], Sequence[str], Sequence[str]] = ((), (), ())  # paths, texts and tags
        self.cases: Sequence[Case[Any]] = ()  # those that it runs
        self.has_written = False  # its own run, in place of the earlier one
        self._console, self._command = console, command
        self._words = [part for word in args for part in (word.split("=", 1) if word.startswith("--") else [word])]
        self._finished: RunFinished | None = None
        self._has_told = False

    @staticmethod
    def current() -> "Invocation":
        return cast(Invocation, click.get_current_context().meta[__name__])

    def become_current(self, context: click.Context) -> None:
        context.meta[__name__] = self

    def following(self, listener: "Listener") -> "Listener":
        from test_agent.core.events import RunFinished

        def follow(event: "Event") -> None:
            self.has_written = True
            if isinstance(event, RunFinished):
                self._finished = event
            listener(event)

        return follow

    def tell(self, settings: "Settings", run: "Run", folder: Path) -> None:
        """Run the commands of `[on_failure]` that are due."""
        if self._command not in _LAYERS or not any(settings.on_failure) or self._has_told:
            return
        from test_agent.cli.loop import run_loop
        from test_agent.runner.notifications import tell

        self._has_told = True
        html = self._path("--html") if self.has_written else None
        report = (html or folder / "report.json").absolute()
        unescalated = {case.id for case in self.cases if not case.escalates}
        run_loop(tell(settings, run, report, unescalated, lambda error: self._console.error(error, "warning")))

    @contextmanager
    def handling_an_early_end(self) -> Iterator[None]:
        try:
            yield
        except click.exceptions.Exit:  # after --help
            raise
        except (Exception, Interrupted) as error:
            if self._command in _WRITE_A_RUN:
                with suppress(SetupError, OSError):  # the first error is the one to show
                    self._end_early(error)
            raise

    def _end_early(self, error: BaseException) -> None:
        from test_agent.config.discovery import load_settings

        root, settings = (self._path("--suite") or Path()).resolve(), None
        with suppress(SetupError):
            settings = load_settings(root, os.environ, Diagnostics())
        secrets = Secrets(settings.secrets if settings else ())

        def redact(text: str) -> str:
            return secrets.redact(self._console.secrets.redact(text))

        why = clip(redact(one_line(redact(_reason(error, root)))), 600)
        ended = self._finished if self.has_written else self._leave_no_earlier_result(root, settings, why)
        # A mistyped command has selected nothing, and what --failed selects stays due by itself.
        if ended and not (self.has_written or isinstance(error, click.ClickException) or "--failed" in self._words):
            self._leave_unjudged(root, redact)
        if ended and settings and not _has_a_witness(error):
            self.tell(settings, replace(ended.run, faults=ended.run.faults or (why,)), ended.folder)

    def _leave_unjudged(self, root: Path, redact: Callable[[str], str]) -> None:
        from test_agent.runner.history import History

        paths, texts, tags = self.filters
        paths = [*paths, *map(os.path.realpath, paths)]  # --failed may be run from another folder
        filters = [[redact(word) for word in words] for words in (paths, texts, tags)]
        with closing(History(root)) as history, suppress(SetupError):
            history.add_unstarted(_LAYERS.get(self._command, "live"), filters)

    def _leave_no_earlier_result(self, root: Path, settings: "Settings | None", why: str) -> "RunFinished | None":
        from test_agent.core.events import RunFinished
        from test_agent.reporters import unstarted
        from test_agent.reporters.run_folder import OWN_FOLDER

        run = unstarted.unstarted_run(_LAYERS.get(self._command, self._command), why)
        for path in (self._path(f"--{name}") for name in FORMATS):
            if path and is_rendered(path):
                with suppress(OSError):
                    path.resolve().unlink()
        if (out := self._path("--out")) and not self._reads_a_run_in(out, root):
            unstarted.mark_as_outdated(out, run)
        # A folder that has seen no run may be no suite at all, and is left as it is.
        is_a_suite = os.path.isdir(root / OWN_FOLDER) or (settings and any(settings.on_failure))
        if self._command not in _MAKE_A_LAST_RUN or not is_a_suite:
            return None
        return RunFinished(run, unstarted.replace_last_run(root, run))

    def _path(self, flag: str) -> Path | None:
        values = [value for word, value in zip(self._words, self._words[1:], strict=False) if word == flag]
        return Path(values[-1]) if values else None

    def _reads_a_run_in(self, out: Path, root: Path) -> bool:
        """Then that run is the command's input, and no outdated result."""
        from test_agent.reporters.run_folder import find_run

        if self._command == "update-golden":
            return "--from" in self._words
        if self._command != "report":
            return False
        before = ["", *self._words]
        flags = {"--out", "--suite", "--baseline", *(f"--{name}" for name in FORMATS)}
        names: list[str | None] = [
            word for word, flag in zip(self._words, before, strict=False) if word not in flags and flag not in flags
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


def _has_a_witness(error: BaseException) -> bool:
    """Whether it is a mistyped command or a signal from a terminal. A scheduler's time limit sends TERM."""
    if isinstance(error, Interrupted):
        return bool(error.args[0] != signal.SIGTERM)
    return isinstance(error, click.ClickException)
