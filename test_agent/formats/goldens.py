"""The golden of a replay or a probe, which is found by the name of its script."""

from dataclasses import replace
from pathlib import Path

from test_agent.assertions.registry import ASSERTIONS, implied, with_options
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.advice import command_for
from test_agent.core.errors import Diagnostics
from test_agent.core.suite_files import SuiteFiles
from test_agent.matchers.difference import ABSENT
from test_agent.matchers.golden import read_golden
from test_agent.runner.case import Case


def implied_golden(path: Path, script: Path, files: SuiteFiles) -> AssertionSpec:
    check_golden(path, files)
    name = files.shown(path)
    return implied("golden", name, script, file=name, path=path)


def check_golden(path: Path, files: SuiteFiles) -> None:
    """One that is about to be rewritten may be broken."""
    if not files.updating:
        with files.diagnostics.gathering():
            read_golden(path)


def with_golden_options(case: Case) -> Case:
    options = {key: case.options[key] for key in ASSERTIONS["golden"].options if key in case.options}
    if not options:
        return case
    specs = (with_options(spec, **options) if spec.type == "golden" else spec for spec in case.assertions)
    return replace(case, assertions=tuple(specs))


def lint_golden(root: Path, case: Case, diagnostics: Diagnostics) -> None:
    for path in case.goldens:
        stored = read_golden(path)
        if stored is ABSENT:
            update = command_for(root, "update-golden", str(case.source.relative_to(root)))
            diagnostics.warn(f"this script has no golden, so it fails; run {update}", case.source)
        elif stored in ([], {}, None, ""):
            diagnostics.warn("this golden is empty, so a script that finds nothing would pass", path)
