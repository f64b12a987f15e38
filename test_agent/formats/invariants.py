"""Finding a case's invariants: `schemas/N.jq`, `cases/N.jq` and `schemas/N.json`."""

from pathlib import Path
from typing import Any

from test_agent.core.errors import Diagnostics
from test_agent.core.files import read_text
from test_agent.core.suite_files import SuiteFiles
from test_agent.formats.kind import Case
from test_agent.matchers import invariant, json_schema
from test_agent.matchers.invariant import Invariant


class Invariants:
    def __init__(self, files: SuiteFiles) -> None:
        self._files = files
        self._by_name: dict[str, list[Path]] = {}
        self._texts: dict[str, str] = {}  # of each that can be read
        self._schemas: dict[str, Any] = {}
        for name, path in files.find("schemas", ".jq", ".json") + files.find("cases", ".jq"):
            self._by_name.setdefault(name, []).append(path)
            files.needs_a_case(path, f"this invariant has no task; restore cases/{name}.task, or delete it")
            with files.diagnostics.gathering():
                text = read_text(path)
                if path.suffix.lower() == ".json":
                    self._schemas[str(path)] = json_schema.parse(text, path)
                self._texts[str(path)] = text

    def of(self, name: str) -> tuple[tuple[Invariant, ...], list[Path]]:
        """With all their files, which count as used from now on."""
        own = self._by_name.get(name, [])
        invariants, used = [], [*own]
        for file in own:
            if str(file) in self._schemas:
                library = {each: self._texts[each] for each in json_schema.referred_to(str(file), self._schemas)}
                invariants.append(Invariant(file, self._files.shown(file), library))
                used += map(Path, library)
            elif str(file) in self._texts:
                invariants.append(Invariant(file, self._files.shown(file), self._texts[str(file)]))
        self._files.use(*used)
        return tuple(invariants), used


def verify(case: Case[Any], diagnostics: Diagnostics) -> None:
    """For any kind whose spec has `invariants`."""
    for each in case.spec.invariants:
        invariant.verify(each, diagnostics)
