"""`replay/N`: the result of `scripts/N.js` equals `golden/N.json`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from test_agent.core import exact_json
from test_agent.core.advice import command_for
from test_agent.core.errors import Diagnostics
from test_agent.core.files import read_text
from test_agent.core.redaction import Secrets
from test_agent.core.results import CheckResult, Proposal
from test_agent.core.suite_files import FileOwner, SuiteFiles
from test_agent.formats.kind import DETERMINISTIC, Case, Kind
from test_agent.matchers.difference import ABSENT
from test_agent.matchers.golden import Change, Golden, matches_golden, proposal_of, propose, read_golden
from test_agent.matchers.json_result import JsonResult
from test_agent.matchers.volatile import read_paths

if TYPE_CHECKING:
    from test_agent.formats.bench import Bench


class Replay(NamedTuple):
    root: Path
    script: Path


def load(files: SuiteFiles) -> Iterator[Case[Replay]]:
    goldens = files.find("golden", ".json", outside="recordings")
    by_name = dict(goldens)
    for name, script in files.find("scripts", ".js", outside="turns"):
        golden = by_name.get(name) or files.root / "golden" / f"{name}.json"
        files.use(script)
        files.keep(golden, FileOwner(f"replay/{name}", script))
        with files.diagnostics.gathering():
            read_text(script)
        if not files.updating:
            with files.diagnostics.gathering():
                read_golden(golden)
        yield Case(f"replay/{name}", KIND, Replay(files.root, script), (script, golden), goldens=(golden,))
    for name, golden in goldens:
        files.needs_a_case(golden, f"this golden has no script; restore scripts/{name}.js, or delete it")


def _golden(case: Case[Any]) -> Golden:
    (path,) = case.goldens
    return Golden(path, str(path.relative_to(case.spec.root)), case.options.get("volatile", ()))


def _update_command(replay: Replay) -> str:
    return command_for(replay.root, "update-golden", str(replay.script.relative_to(replay.root)))


async def attempt(case: Case[Replay], bench: "Bench") -> list[CheckResult]:
    """Replay the script and hold its result against the golden."""
    ran, result = await bench.replay(case.spec.script)
    return [ran] if result is None else [ran, held_to_golden(case, result, bench)]


def held_to_golden(case: Case[Any], result: JsonResult, bench: "Bench") -> CheckResult:
    """For any kind with one golden, whose spec has a `root` and a `script`."""
    golden = _golden(case)
    doubts = tuple(f"the page {miss.url} was a {miss.status}" for miss in bench.request_log.misses if miss.is_page)
    file = None
    if content := proposal_of(result.text + "\n", bench.secrets):
        file = "result.json"
        bench.files[file] = content
    check = matches_golden(result.value, golden, bench.secrets, _update_command(case.spec))
    return replace(check, proposal=Proposal(golden.name, file, doubts))


def lint(case: Case[Any], diagnostics: Diagnostics) -> None:
    golden = read_golden(path := case.goldens[0])
    if golden is ABSENT:
        diagnostics.warn(f"this script has no golden, so it fails; run {_update_command(case.spec)}", case.source)
    elif golden in ([], {}, None, ""):
        diagnostics.warn("this golden is empty, as the result of a script that finds nothing is", path)


def review(case: Case[Replay], _: Path, proposals: Sequence[bytes], secrets: Secrets) -> Change | None:
    return propose([exact_json.loads(proposal.decode()) for proposal in proposals], _golden(case), secrets)


KIND: Kind[Replay] = Kind(
    "replay", DETERMINISTIC, load, attempt, replays=True, options={"volatile": read_paths}, lint=lint, review=review
)
