"""`probe/N`: `scripts/N.spec.ts` is `ok`, and meets its golden and its invariants if it has any."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from test_agent.core import values
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.files import read_text
from test_agent.core.keys import Reader
from test_agent.core.results import Cause, CheckResult, Verdict
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.text import quoted
from test_agent.formats import replay
from test_agent.formats.invariants import Invariants, verify
from test_agent.formats.kind import DETERMINISTIC, LIVE, Case, Kind
from test_agent.matchers import invariant
from test_agent.matchers.golden import read_golden
from test_agent.matchers.invariant import Invariant

if TYPE_CHECKING:
    from test_agent.formats.bench import Bench


class Probing(NamedTuple):
    root: Path
    script: Path
    invariants: tuple[Invariant, ...]
    fallback: Path | None = None


def _code_in(path: Path) -> str:
    from test_agent.tools.probe.code import of_a_file

    return of_a_file(read_text(path), path)


def load(files: SuiteFiles) -> Iterator[Case[Probing]]:
    found = [
        (name[:-5], path) for name, path in files.find("scripts", ".ts", outside="turns") if name.endswith(".spec")
    ]
    if not found:
        return
    invariants, goldens = Invariants(files), dict(files.find("golden", ".json", outside="recordings"))
    files.declared += files.settings.inherited_secrets
    for name, script in found:
        (own, used), golden = invariants.of(name), [goldens[name]] if name in goldens else []
        files.use(script, *golden)
        with files.diagnostics.gathering():
            _code_in(script)
            if golden and not files.updating:
                read_golden(golden[0])
        spec = Probing(files.root, script, own)
        yield Case(f"probe/{name}", KIND, spec, (script, *golden, *used), goldens=tuple(golden))


def settle(cases: Sequence[Case[Any]], files: SuiteFiles) -> Iterator[Case[Any]]:
    """A fallback is a second try, and no case."""
    wanted = {
        c.id: Path(os.path.normpath(files.root / c.options["fallback"]))
        for c in cases
        if c.kind is KIND and "fallback" in c.options
    }
    fallbacks = {wanted[case.id] for case in cases if wanted.get(case.id, case.source) != case.source}
    for case in cases:
        if case.kind is KIND and case.source in fallbacks:
            if len(case.files) > 1 or wanted.get(case.id, case.source) != case.source:
                files.diagnostics.error(
                    "this is a fallback, so it can have no golden, invariant or fallback of its own", case.source
                )
        elif path := wanted.get(case.id):
            files.use(path)
            with files.diagnostics.gathering():
                if path == case.source or not path.exists():
                    raise SetupError(
                        f"its fallback, {case.options['fallback']}, must be another file of the suite", case.source
                    )
                _code_in(path)
            options = {"retries": 1, **case.options}
            yield replace(case, spec=case.spec._replace(fallback=path), files=(*case.files, path), options=options)
        else:
            yield case


def lint(case: Case[Probing], diagnostics: Diagnostics) -> None:
    if case.goldens:
        replay.lint(case, diagnostics)


async def attempt(case: Case[Probing], bench: "Bench") -> list[CheckResult]:
    """Run the script, or on every other try its fallback, and judge what it met and what it printed."""
    from test_agent.matchers.bot_wall import ADVICE
    from test_agent.tools.probe import code, execution, result, tool

    root, script, invariants, fallback = case.spec
    path = fallback if fallback and bench.retry % 2 else script
    around = execution.ProbeContext(bench.settings, bench.web, bench.secrets, bench.settings.environ, bench.place)
    ran = await execution.run_probe(
        execution.Probe(_code_in(path), bench.timeout or code.SECONDS, path), around, bench.request_log.pids
    )
    bench.files |= {name: text for name, text in (("stdout.txt", ran.stdout), ("stderr.txt", ran.stderr)) if text}
    if ran.setup_error:
        raise ran.as_error()
    if case.options.get("allow_empty"):
        allowed = (result.EMPTY, result.NO_RESULTS)
        ran = ran._replace(warnings={n: w for n, w in ran.warnings.items() if n not in allowed or w == result.NO_JSON})
    through = f"through its fallback, {os.path.relpath(path, root)}" if path == fallback else ""
    if ran.unjudged:
        return [
            CheckResult.error("probe", f"could not be judged: {ran.unjudged}", quoted(ran.stderr), cause=Cause.SITE)
        ]
    if why := tool.why_not_ok(ran):
        gap = ["Its data so far:", quoted(ran.stdout)] if ran.stdout.strip() else []
        evidence = (quoted(ran.stderr), *gap, *[ADVICE] * (result.WALL in ran.warnings))
        return [
            CheckResult.failed(
                "probe", ", ".join(filter(None, [why, through and f"also {through}"])), *evidence, cause=Cause.SITE
            )
        ]
    checks = [CheckResult("probe", Verdict.PASS, through)]
    if ran.data is None:
        lacking = CheckResult.failed("probe", "printed no JSON result", quoted(ran.stdout), cause=Cause.SITE)
        return [lacking] if case.goldens or invariants else checks
    checks += [replay.held_to_golden(case, ran.data, bench)] if case.goldens else []
    return checks + [await invariant.holds(each, ran.data, bench.secrets, bench.judge_timeout) for each in invariants]


_OPTIONS: dict[str, Reader] = {
    **replay.KIND.options,
    "allow_empty": values.boolean,
    "layer": values.one_of("layer", (DETERMINISTIC, LIVE)),
    "fallback": values.text,
}
KIND: Kind[Any] = Kind(
    "probe",
    DETERMINISTIC,
    load,
    attempt,
    options=_OPTIONS,
    settle=settle,
    verify=verify,
    lint=lint,
    review=replay.review,
)
