"""Finding the goldens, baselines and schemas that written assertions name."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from test_agent.assertions.registry import is_golden
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.advice import command_for
from test_agent.core.errors import Diagnostics
from test_agent.core.file_names import stored_or_portable
from test_agent.core.suite_files import FileOwner, SuiteFiles
from test_agent.formats.goldens import check_golden
from test_agent.formats.invariants import Invariants
from test_agent.runner.case import Case


class AssertionFiles:
    def __init__(self, files: SuiteFiles) -> None:
        self._files = files

    @cached_property
    def _invariants(self) -> Invariants:
        return Invariants(self._files)

    def placed(self, spec: AssertionSpec, owner: str, line: int) -> AssertionSpec:
        """With its file's path. `owner` is what the assertion belongs to, on that line."""
        files = self._files
        if not spec.file:
            return spec
        if not is_golden(spec):
            files.use(path := files.root / spec.file)
            if not (schemas := self._invariants.schemas_for(path)) and not path.exists():
                files.diagnostics.error(f"the schema {spec.file} does not exist", spec.defined_in, spec.line)
            return replace(spec, path=path, schemas=schemas)
        # A new file gets a name that is legal everywhere. One that two owners get by accident is an error.
        file = stored_or_portable(files.root, spec.file, os.path.splitext(spec.file)[1])
        path = files.root / file
        files.keep(path, FileOwner(f"the {spec.source} of {owner}", spec.defined_in, line, spec.names_its_file))
        if path.suffix == ".json":
            check_golden(path, files)
        return replace(spec, file=file, path=path)


def paths_of(specs: Iterable[AssertionSpec]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(path for spec in specs for path in spec.paths))


def lint_missing_goldens(root: Path, case: Case, diagnostics: Diagnostics) -> None:
    for spec in case.all_assertions:
        if spec.path and is_golden(spec) and not spec.path.exists():
            update = command_for(root, "update-golden", str(case.source.relative_to(root)))
            diagnostics.warn(f"{spec.file} is missing, so this fails; run {update}", spec.defined_in, spec.line)
