"""`probe/N`: `scripts/N.spec.ts` gives good data, which meets its golden and its invariants if it has any."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from test_agent.actions.playwright import RunProbe
from test_agent.assertions.registry import implied, with_options
from test_agent.core.errors import SetupError
from test_agent.core.files import read_text
from test_agent.core.suite_files import SuiteFiles
from test_agent.formats.goldens import implied_golden, lint_golden, with_golden_options
from test_agent.formats.invariants import Invariants
from test_agent.runner.case import Case
from test_agent.tools.probe import code


def load(found: Sequence[tuple[str, Path]], files: SuiteFiles) -> Iterator[Case]:
    scripts = [(name.removesuffix(".spec"), path) for name, path in found if name.endswith(".spec")]
    if not scripts:
        return
    invariants, goldens = Invariants(files), dict(files.find("golden", ".json", outside="recordings"))
    files.declared += files.settings.inherited_secrets
    for name, script in scripts:
        on_the_data, used = invariants.of(name)
        if golden := goldens.get(name):
            on_the_data, used = [implied_golden(golden, script, files), *on_the_data], [golden, *used]
        files.use(script, *used)
        with files.diagnostics.gathering():
            code.of_a_file(read_text(script), script)
        is_good = implied("probe", "ok", script, needs_json=bool(on_the_data), on_fail="stop")
        yield Case(
            id=f"probe/{name}",
            target=files.settings.target,
            action=RunProbe(script),
            assertions=(is_good, *on_the_data),
            files=(script, *used),
            linter=partial(lint_golden, files.root),
        )


def apply_options(cases: Sequence[Case], files: SuiteFiles) -> Iterator[Case]:
    """A script that is another one's fallback is no case."""
    wanted = {
        case.source: Path(os.path.normpath(files.root / case.options["fallback"]))
        for case in cases
        if "fallback" in case.options
    }
    fallbacks = {path for source, path in wanted.items() if path != source}
    for case in cases:
        fallback = wanted.get(case.source)
        if case.source not in fallbacks:
            yield _with_options(_with_fallback(case, fallback, files) if fallback else case)
        elif len(case.files) > 1 or fallback not in (None, case.source):
            what = "this is a fallback, so it can have no golden, invariant or fallback of its own"
            files.diagnostics.error(what, case.source)


def _with_fallback(case: Case, fallback: Path, files: SuiteFiles) -> Case:
    files.use(fallback)
    with files.diagnostics.gathering():
        if fallback == case.source or not fallback.exists():
            what = f"its fallback, {case.options['fallback']}, must be another file of the suite"
            raise SetupError(what, case.source)
        code.of_a_file(read_text(fallback), fallback)
    options = {"retries": 1, **case.options}
    return replace(case, action=RunProbe(case.source, fallback), files=(*case.files, fallback), options=options)


def _with_options(case: Case) -> Case:
    is_good, *others = case.assertions
    if case.options.get("allow_empty"):
        is_good = with_options(is_good, allow_empty=True)
    return with_golden_options(replace(case, assertions=(is_good, *others)))
