"""A suite's invariants: the jq filters `schemas/N.jq` and `cases/N.jq`, and the JSON Schemas `schemas/N.json`."""

from pathlib import Path
from typing import Any

from test_agent.assertions.registry import implied
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.files import read_text
from test_agent.core.suite_files import SuiteFiles
from test_agent.matchers import json_schema


class Invariants:
    def __init__(self, files: SuiteFiles) -> None:
        self._files = files
        self._by_name: dict[str, list[Path]] = {}
        self._texts: dict[str, str] = {}  # of each that can be read
        self._schemas: dict[str, Any] = {}
        for name, path in files.invariants():
            self._by_name.setdefault(name, []).append(path)
            with files.diagnostics.gathering():
                text = read_text(path)
                if path.suffix.lower() == ".json":
                    self._schemas[str(path)] = json_schema.parse(text, path)
                self._texts[str(path)] = text

    def of(self, name: str) -> tuple[list[AssertionSpec], list[Path]]:
        """Those of the case with this name, and all their files, which count as used from now on."""
        own = self._by_name.get(name, [])
        self._files.use(*own)
        specs = []
        for path in own:
            shown = self._files.shown(path)
            if schemas := self.schemas_for(path):
                specs.append(implied("schema", shown, path, file=shown, path=path, schemas=schemas))
            elif str(path) in self._texts:
                specs.append(implied("jq", self._texts[str(path)], path, file=shown, path=path))
        return specs, list(dict.fromkeys([*own, *(path for spec in specs for path in spec.paths)]))

    def schemas_for(self, path: Path) -> dict[str, str] | None:
        """The text of a schema and of those that it refers to, which count as used. None if it cannot be read."""
        if str(path) not in self._schemas:
            return None
        needed = json_schema.referred_to(str(path), self._schemas)
        self._files.use(*map(Path, needed))
        return {each: self._texts[each] for each in needed}
