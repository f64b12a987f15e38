"""`scrape/N`: for `cases/N.task`, the agent saves a script whose replay meets every invariant."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from test_agent.checks import conduct, invariant, json_schema
from test_agent.checks.calls import DEFAULT_CALLS, makes_calls
from test_agent.checks.invariant import Invariant
from test_agent.core import values
from test_agent.core.errors import Findings
from test_agent.core.files import read_text
from test_agent.core.results import Check
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.text import quoted
from test_agent.kinds.kind import LIVE, Case, Kind
from test_agent.kinds.task import read_task

if TYPE_CHECKING:
    from test_agent.kinds.bench import Bench


class Scrape(NamedTuple):
    task: str
    invariants: tuple[Invariant, ...]


def load(files: SuiteFiles) -> Iterator[Case[Scrape]]:
    candidates = files.find("schemas", ".jq", ".json") + files.find("cases", ".jq")
    by_name: dict[str, list[Path]] = {}
    for name, path in candidates:
        by_name.setdefault(name, []).append(path)
    texts, schemas = _read_all([path for _, path in candidates], files.findings)
    for name, path in files.find("cases", ".task"):
        task, own = "", by_name.get(name, [])
        with files.findings.gathering():
            task = read_task(read_text(path), path, 1)
        if not own:
            files.findings.error(f"this task has no invariant; write schemas/{name}.jq or schemas/{name}.json", path)
        invariants, used = [], [path, *own]
        for file in own:
            if str(file) in schemas:
                library = {each: texts[each] for each in json_schema.referred_to(str(file), schemas)}
                invariants.append(Invariant(file, files.shown(file), library))
                used += map(Path, library)
            elif str(file) in texts:
                invariants.append(Invariant(file, files.shown(file), texts[str(file)]))
        files.use(*used)
        yield Case(f"scrape/{name}", KIND, Scrape(task, tuple(invariants)), tuple(used))
    for name, path in candidates:
        files.needs_a_case(path, f"this invariant has no task; restore cases/{name}.task, or delete it")


def _read_all(paths: list[Path], findings: Findings) -> tuple[dict[str, str], dict[str, Any]]:
    """The text of each readable invariant, and the value of each that is a schema."""
    texts, schemas = {}, {}
    for path in paths:
        with findings.gathering():
            text = read_text(path)
            if path.suffix.lower() == ".json":
                schemas[str(path)] = json_schema.parse(text, path)
            texts[str(path)] = text
    return texts, schemas


def verify(case: Case[Scrape], findings: Findings) -> None:
    for each in case.spec.invariants:
        invariant.verify(each, findings)


async def attempt(case: Case[Scrape], bench: "Bench") -> list[Check]:
    """Have the agent save a script, check its calls, replay it with no key, and hold the result to the invariants."""
    checks, asked = await bench.ask(case.spec.task, save=True)
    if asked is None:
        return checks
    if asked.script is None:
        return [*checks, Check.failed("save", "saved no script", quoted(asked.finished.stderr))]
    bench.files["saved.js"] = asked.script
    checks.append(await makes_calls(asked.script, case.options.get("calls", DEFAULT_CALLS), bench.judge_timeout))
    if not checks[-1].verdict.passed:
        return checks
    ran, result = await bench.replay(asked.script)
    if result is None:
        return [*checks, ran]
    held = [await invariant.holds(each, result, bench.secrets, bench.judge_timeout) for each in case.spec.invariants]
    return [*checks, ran, *held]


KIND: Kind[Scrape] = Kind(
    "scrape",
    LIVE,
    load,
    attempt,
    replays=True,
    saves=True,
    options={"calls": values.regexes, **conduct.OPTIONS},
    verify=verify,
)
