"""`replay/N`: the result of `scripts/N.js` equals `golden/N.json`."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from test_agent.actions.script import RunScript
from test_agent.core.files import read_text
from test_agent.core.suite_files import FileOwner, SuiteFiles
from test_agent.formats.goldens import implied_golden, lint_golden, with_golden_options
from test_agent.runner.case import Case


def load(found: Sequence[tuple[str, Path]], files: SuiteFiles) -> Iterator[Case]:
    goldens = dict(files.find("golden", ".json", outside="recordings"))
    for name, script in found:
        golden = goldens.get(name) or files.root / "golden" / f"{name}.json"
        files.use(script)
        files.keep(golden, FileOwner(f"replay/{name}", script))
        with files.diagnostics.gathering():
            read_text(script)
        yield Case(
            id=f"replay/{name}",
            target=files.settings.target,
            action=RunScript(script),
            assertions=(implied_golden(golden, script, files),),
            files=(script, golden),
            linter=partial(lint_golden, files.root),
        )


def apply_options(cases: Sequence[Case], _: SuiteFiles) -> Iterator[Case]:
    return map(with_golden_options, cases)
