"""The reports that a run was asked for. Each is one module with a `render`, loaded only then."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from test_agent.core.errors import SetupError, unknown
from test_agent.core.files import write_file
from test_agent.core.hooks import Register, hookimpl
from test_agent.core.lazy import Lazy
from test_agent.core.registry import Registry
from test_agent.core.suite_files import FOLDERS
from test_agent.reporters.console import Console

if TYPE_CHECKING:
    from test_agent.core.runs import Run
    from test_agent.pass_rates.comparison import RunComparison

Reporter = Callable[["Run", Path], str]  # of a run and its folder
FORMATS = {"junit": "JUnit XML", "html": "a page of HTML"}  # the built-in ones, which have a flag each
_MARK = rb'(?s)\A<\?xml[^>]*>\s*<testsuites name="test-agent"|\A\s*<!DOCTYPE html>.*test-agent</title>'


def _render(name: str, run: "Run", _: Path) -> str:
    text: str = Lazy(f"reporters.{name}:render")(run)
    return text


@hookimpl
def register_reporters(register: Register) -> None:
    for name in FORMATS:
        register(name, partial(_render, name))


REPORTERS: Registry[Reporter] = Registry("reporter", __name__, Lazy("reporters.from_plugin:adapt"))


def is_rendered(path: Path) -> bool:
    """Whether it is one of these reports, which can be made again."""
    with suppress(OSError):
        if path.is_file():
            with open(path, "rb") as file:
                return re.search(_MARK, file.read(2048)) is not None
    return False


def remove_rendered(folder: Path) -> None:
    for path in filter(is_rendered, folder.iterdir()):
        path.unlink(missing_ok=True)


def remove_earlier_report(name: str, path: Path, root: Path) -> None:
    """It must not pass for this run's. A plugin's has no mark of ours, so any file that it would replace goes."""
    if is_rendered(path) or (name not in FORMATS and _is_a_plain_file(path) and not _must_stay(name, path, root)):
        path.resolve().unlink()


def _is_a_plain_file(path: Path) -> bool:
    """/dev/stdout may lead to a log."""
    return path.is_file() and not path.absolute().is_relative_to("/dev")


def _must_stay(name: str, path: Path, root: Path) -> bool:
    path = path.resolve()
    in_suite = any(path.is_relative_to(root.resolve() / folder) for folder in FOLDERS)
    may_be_a_plugin = name not in FORMATS and path.suffix == ".py"
    return in_suite or may_be_a_plugin or path.name in ("report.json", "events.jsonl", "test-agent.toml")


class Reports:
    """`files` holds a path for some of the reporters. Those of plugins are known only once the suite has been read."""

    def __init__(self, console: Console, files: Mapping[str, Path | None], environ: Mapping[str, str]) -> None:
        self.files = {name: path for name, path in files.items() if path}
        self.complete = True
        self._console, self._environ = console, environ
        self._is_on_github = environ.get("GITHUB_ACTIONS") == "true"

    def make_room(self, root: Path) -> None:
        """Refuse a path that would cost a file. An earlier report goes now: it must not pass for this run's."""
        paths = [path.resolve() for path in self.files.values()]
        for name, path in self.files.items():
            if _must_stay(name, path, root):
                flag = f"--{name} " if name in FORMATS else f"--report {name}="
                raise SetupError(f"{flag}{path} names a file of the suite or of a run; choose another")
            if paths.count(path.resolve()) > 1 and not path.is_char_device():
                raise SetupError(f"two reports cannot both be written to {path}")
        for name, path in self.files.items():
            remove_earlier_report(name, path, root)

    def require_reporters(self) -> None:
        """After the suite has been read, and before a run is paid for."""
        if lacking := [name for name in self.files if name not in REPORTERS]:
            raise SetupError(f"--report names an {unknown('reporter', lacking[0], REPORTERS)}")

    def render(self, run: "Run", folder: Path) -> None:
        for name, path in self.files.items():
            self._write(path, partial(self._text, name, run, folder))
        if self._is_on_github:
            self._tell_github(Lazy("reporters.github:annotations")(run), Lazy("reporters.github:step_summary")(run))

    def render_comparison(self, comparison: "RunComparison") -> None:
        for name, path in self.files.items():
            self._write(path, partial(Lazy(f"reporters.{name}:render_comparison"), comparison))
        if self._is_on_github:
            annotations, summary = (Lazy(f"reporters.github:comparison_{part}") for part in ("annotations", "summary"))
            self._tell_github(annotations(comparison), summary(comparison))

    def exit_code(self, result: "Run | RunComparison") -> int:
        return result.exit_code or (0 if self.complete else 2)

    def _text(self, name: str, run: "Run", folder: Path) -> str:
        """The run is redacted already, and a plugin may add words of its own."""
        text = REPORTERS[name](run, folder)
        return text if name in FORMATS else self._console.secrets.redact(text)

    def _write(self, path: Path, render: Callable[[], str]) -> None:
        try:
            write_file(path, render())
        except SetupError as error:
            self._console.error(error)
            self.complete = False

    def _tell_github(self, annotations: Iterable[str], step_summary: str) -> None:
        for line in annotations:
            self._console.ci_command(line)
        if path := self._environ.get("GITHUB_STEP_SUMMARY"):
            try:
                # The file is the runner's, and other commands of the step add to it too.
                with open(path, "a", encoding="utf-8", errors="replace") as summary:
                    summary.write(step_summary)
            except OSError as error:
                self._console.error(SetupError(f"cannot write the step summary: {error.strerror}"), "warning")
