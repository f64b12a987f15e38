"""The files of a suite, and which of them a case has used."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core import limits
from test_agent.core.errors import Diagnostics
from test_agent.core.file_names import folded
from test_agent.core.files import read_text
from test_agent.core.lazy import Lazy
from test_agent.core.redaction import Secrets
from test_agent.core.settings import Settings
from test_agent.core.values import Document

FOLDERS = ("cases", "drills", "golden", "scenarios", "schemas", "scripts")
_parse_yaml = Lazy("core.yaml_file:parse")


class FileOwner(NamedTuple):
    """What a golden or a baseline belongs to."""

    name: str
    source: Path
    line: int = 1
    chose_it: bool = False  # it names the file itself, and so may mean to share it


class SuiteFiles:
    """`updating` says that goldens or recordings are about to be rewritten, so that a broken one is no obstacle."""

    def __init__(self, settings: Settings, diagnostics: Diagnostics, *, updating: bool = False) -> None:
        self.root = root = settings.root
        self.settings = settings
        self.secrets = Secrets(settings.secrets)
        self.declared: list[str] = []  # the secrets that its files add
        self.diagnostics = diagnostics
        self.updating = updating
        self._fixtures = settings.fixtures
        # A link that leads nowhere is walked too, and so reported.
        tops = [root / name for name in FOLDERS if os.path.lexists(root / name) and not (root / name).is_file()]
        self._all = [file for top in tops for file in self._walk(top, ())]
        self._used: set[Path] = set()
        self._orphaned: dict[Path, str] = {}
        self._parsed: dict[Path, tuple[Any, Document]] = {}
        self._kept: dict[str, tuple[Path, FileOwner]] = {}

    def _walk(self, folder: Path, above: tuple[str, ...]) -> Iterator[Path]:
        real = os.path.realpath(folder)
        if real in above or folder == self._fixtures:
            return
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self.diagnostics.error(f"cannot be read: {error.strerror}", folder)
            return
        for entry in entries:
            path = folder / entry.name
            if entry.name.startswith(".") or entry.name == "node_modules" or _is_readme(path):
                continue
            if not entry.name.isprintable():
                self.diagnostics.error(f"contains a name that cannot be printed, {entry.name!r}; rename it", folder)
            elif os.path.isdir(entry):
                yield from self._walk(path, (*above, real))
            else:
                yield path

    def find(self, folder: str, *suffixes: str, outside: str | None = None) -> list[tuple[str, Path]]:
        """The files with these endings, each with its name: its path in the folder, without the ending."""
        prefix = os.path.join(self.root, folder, "")
        found = []
        for path in self._all:
            if str(path).startswith(prefix) and path.suffix.lower() in suffixes:
                name = str(path)[len(prefix) : -len(path.suffix)]
                if not (outside and name.startswith(f"{outside}/")):
                    found.append((name, path))
        return found

    def yaml(self, path: Path) -> tuple[Any, Document]:
        """Parsed once, since drills and tasks share a folder. Raises `SetupError`."""
        if path not in self._parsed:
            self._parsed[path] = _parse_yaml(read_text(path, limits.YAML_BYTES), path, self.diagnostics)
        return self._parsed[path]

    def use(self, *paths: Path) -> None:
        self._used.update(paths)

    def keep(self, path: Path, owner: FileOwner) -> None:
        """Use a golden or a baseline. Two that come to be one file by accident are an error."""
        self.use(path)
        first_path, first = self._kept.setdefault(key := folded(str(path)), (path, owner))
        if first_path != path:
            clash = (
                f"have {self.shown(path)} and {self.shown(first_path)}, which are the same file on macOS and Windows"
            )
        elif first != owner and not first.chose_it and not owner.chose_it:
            clash = f"would share {self.shown(path)}"
        else:
            if first.chose_it:
                self._kept[key] = (path, owner)
            return
        both = f"{owner.name} and {first.name} ({self.shown(first.source)}:{first.line})"
        self.diagnostics.error(f"{both} {clash}; rename one, or name its file in `expected`", owner.source, owner.line)

    def invariants(self) -> list[tuple[str, Path]]:
        return self.find("schemas", ".jq", ".json") + self.find("cases", ".jq")

    def baselines(self) -> list[Path]:
        """Other files may lie among them, such as a run for --baseline, whose screenshots are none."""
        folder = self.root / "baselines"
        paths = list(self._walk(folder, ())) if folder.is_dir() else []
        runs = {path.parent for path in paths if path.name in ("report.json", "events.jsonl")}
        return [path for path in paths if path.suffix.lower() == ".png" and runs.isdisjoint(path.parents)]

    def is_used(self, path: Path) -> bool:
        return path in self._used

    def needs_a_case(self, path: Path, otherwise: str) -> None:
        """`otherwise` is the error if no case of any kind uses it."""
        self._orphaned[path] = otherwise

    def report_unused(self) -> None:
        for path in dict.fromkeys([*self._all, *self._orphaned]):
            if path not in self._used:
                report = self.diagnostics.error if path in self._orphaned else self.diagnostics.warn
                report(self._orphaned.get(path, "no case uses this file"), path)

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.root))


def _is_readme(path: Path) -> bool:
    """`scripts/readme.js` is a script like any other."""
    return path.stem.upper() == "README" and path.suffix.lower() in ("", ".md", ".txt", ".rst") and not path.is_dir()
