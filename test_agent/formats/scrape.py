"""`scrape/N`: for `cases/N.task`, the agent saves a script whose replay meets every invariant."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from test_agent.actions.scrape import Scrape
from test_agent.assertions.registry import implied
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.files import read_text
from test_agent.core.suite_files import SuiteFiles
from test_agent.formats.invariants import Invariants
from test_agent.formats.task_text import read_task
from test_agent.matchers.javascript import DEFAULT_CALLS
from test_agent.runner.case import Case


def load(found: Sequence[tuple[str, Path]], files: SuiteFiles) -> Iterator[Case]:
    invariants = Invariants(files)
    for name, path in found:
        task = ""
        with files.diagnostics.gathering():
            task = read_task(read_text(path), path, 1)
        assertions, used = invariants.of(name)
        if not used:
            files.diagnostics.error(f"this task has no invariant; write schemas/{name}.jq or schemas/{name}.json", path)
        files.use(path)
        yield Case(
            id=f"scrape/{name}",
            target=files.settings.target,
            action=Scrape(task, _calls(DEFAULT_CALLS, path)),
            assertions=tuple(assertions),
            files=(path, *used),
        )


def apply_options(cases: Sequence[Case], _: SuiteFiles) -> Iterator[Case]:
    for case in cases:
        assert isinstance(case.action, Scrape)
        if "calls" in case.options:
            yield replace(case, action=replace(case.action, assertions=_calls(case.options["calls"], case.source)))
        else:
            yield case


def _calls(patterns: Sequence[str], path: Path) -> tuple[AssertionSpec]:
    first, *others = patterns or [""]  # with no pattern, any code will do
    return (implied("calls", first, path, also=tuple(others)),)
