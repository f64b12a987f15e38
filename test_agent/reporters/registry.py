"""The reports that a run was asked for. Each is one module with a `render`, loaded only then."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from test_agent.core.errors import SetupError
from test_agent.core.files import write_file
from test_agent.core.lazy import Lazy
from test_agent.core.suite_files import FOLDERS
from test_agent.reporters.console import Console

if TYPE_CHECKING:
    from test_agent.core.results import Run

FORMATS = {"junit": "JUnit XML", "html": "a page of HTML"}
_MARK = rb'(?s)\A<\?xml[^>]*>\s*<testsuites name="test-agent"|\A\s*<!DOCTYPE html>.*test-agent</title>'


def is_rendered(path: Path) -> bool:
    """Whether it is one of these reports, which can be made again."""
    with suppress(OSError):
        if path.is_file():
            with open(path, "rb") as file:
                return re.search(_MARK, file.read(2048)) is not None
    return False


class Reports:
    """`files` holds a path for some of the formats."""

    def __init__(self, console: Console, files: Mapping[str, Path | None], environ: Mapping[str, str]) -> None:
        self.files = {name: path for name, path in files.items() if path}
        self.complete = True
        self._console, self._environ = console, environ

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
            try:
                write_file(path, Lazy(f"reporters.{name}:render")(run))
            except SetupError as error:
                self._console.error(error)
                self.complete = False
        if self._environ.get("GITHUB_ACTIONS") == "true":
            self._for_github(run)

    def exit_code(self, run: "Run") -> int:
        return run.exit_code or (0 if self.complete else 2)

    def _for_github(self, run: "Run") -> None:
        from test_agent.reporters import github

        for line in github.annotations(run):
            self._console.ci_command(line)
        if path := self._environ.get("GITHUB_STEP_SUMMARY"):
            try:
                # The file is the runner's, and other commands of the step add to it too.
                with open(path, "a", encoding="utf-8", errors="replace") as summary:
                    summary.write(github.step_summary(run))
            except OSError as error:
                self._console.error(SetupError(f"cannot write the step summary: {error.strerror}"), "warning")
