"""The reports that a run was asked for. Each is one module with a `render`, loaded only then."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from test_agent.core.errors import SetupError
from test_agent.core.files import write_file
from test_agent.core.lazy import Lazy
from test_agent.core.suite_files import FOLDERS
from test_agent.reporters.console import Console

if TYPE_CHECKING:
    from test_agent.core.runs import Run
    from test_agent.pass_rates.comparison import RunComparison

FORMATS = {"junit": "JUnit XML", "html": "a page of HTML"}
_MARK = rb'(?s)\A<\?xml[^>]*>\s*<testsuites name="test-agent"|\A\s*<!DOCTYPE html>.*test-agent</title>'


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


class Reports:
    """`files` holds a path for some of the formats."""

    def __init__(self, console: Console, files: Mapping[str, Path | None], environ: Mapping[str, str]) -> None:
        self.files = {name: path for name, path in files.items() if path}
        self.complete = True
        self._console, self._environ = console, environ
        self._is_on_github = environ.get("GITHUB_ACTIONS") == "true"

    def make_room(self, root: Path) -> None:
        """Refuse a path that would cost a file. An earlier report goes now: it must not pass for this run's."""
        paths = [path.resolve() for path in self.files.values()]
        for name, path in zip(self.files, paths, strict=True):
            in_suite = any(path.is_relative_to(root.resolve() / folder) for folder in FOLDERS)
            if in_suite or path.name in ("report.json", "events.jsonl", "test-agent.toml"):
                raise SetupError(f"--{name} {self.files[name]} names a file of the suite or of a run; choose another")
            if paths.count(path) > 1 and not path.is_char_device():
                raise SetupError(f"two reports cannot both be written to {self.files[name]}")
        for path in filter(is_rendered, paths):
            path.unlink()

    def render(self, run: "Run") -> None:
        for name, path in self.files.items():
            self._write(path, Lazy(f"reporters.{name}:render")(run))
        if self._is_on_github:
            self._tell_github(Lazy("reporters.github:annotations")(run), Lazy("reporters.github:step_summary")(run))

    def render_comparison(self, comparison: "RunComparison") -> None:
        for name, path in self.files.items():
            self._write(path, Lazy(f"reporters.{name}:render_comparison")(comparison))
        if self._is_on_github:
            annotations, summary = (Lazy(f"reporters.github:comparison_{part}") for part in ("annotations", "summary"))
            self._tell_github(annotations(comparison), summary(comparison))

    def exit_code(self, result: "Run | RunComparison") -> int:
        return result.exit_code or (0 if self.complete else 2)

    def _write(self, path: Path, text: str) -> None:
        try:
            write_file(path, text)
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
