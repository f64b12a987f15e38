"""Keeping a scenario that has passed as a drill, which then runs with no model."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from test_agent.actions.model_steps.action import ModelOutcome, ModelSteps
from test_agent.attempt.context import AttemptContext
from test_agent.core import limits, yaml_file
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.files import read_text, write_file
from test_agent.core.results import Cause, CheckResult, Verdict, first_failure
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.text import count
from test_agent.formats.assertion_files import AssertionFiles
from test_agent.formats.drill.drill_file import read_drills
from test_agent.formats.drill.loader import case_of
from test_agent.recorder.draft import drills_named
from test_agent.recorder.drill_content import DrillContent, drill_content
from test_agent.runner.case import Case
from test_agent.runner.execution import Execution, execute

_REPLAYS = 3
_LEFT_BEHIND = (
    "It ran on the data that the model left behind. With `restore_db = true` under [app], it starts from the database "
    "as it was before the scenario. `server_state: fresh` avoids that too."
)


async def save_as_drill(case: Case, execution: Execution, context: AttemptContext) -> CheckResult:
    """It is written only once it has passed by itself several times, after the same preconditions."""
    outcome, action, root = execution.outcome, case.action, context.settings.root
    assert isinstance(outcome, ModelOutcome) and isinstance(action, ModelSteps) and case.drill_header
    name = case.id.partition("/")[2]
    file = f"drills/{name}.yaml"
    for other in drills_named(root, name):
        if not (other == file and _is_from(root / file, context.source)):
            return _refused(f"{other} is another drill; rename one")

    try:
        content = drill_content(case.drill_header, action.instructions, outcome, execution.midway)
    except ValueError as error:
        return _refused(str(error))
    text = yaml_file.dumps(content.drill)
    if content.unchecked_steps:
        text = f"# The model left no check for step {_listed(content.unchecked_steps)}.\n{text}"
    context.files["drill.yaml"], draft = text, f"The draft is the run's {context.folder}/drill.yaml."
    if context.secrets.found_in(text):
        return _refused("a call contains a secret; write it as {{CREDENTIAL:NAME}}")

    files = SuiteFiles(context.settings, Diagnostics())
    raw, document = yaml_file.parse(text, root / file, files.diagnostics)
    (drill,) = read_drills(name, raw, document, None, context.settings)
    without_advice = drill._replace(action=replace(drill.action, advice=""))  # which is to record it again
    drill_case = case_of(without_advice, files, AssertionFiles(files))
    if files.diagnostics.errors:
        return _refused(files.diagnostics.errors[0].what, draft)
    if drill_case.asks_a_model:
        return _refused("an assertion needs a model, and a saved drill runs without one", draft)
    for number in range(1, _REPLAYS + 1):
        if execution.database_before:
            await execution.database_before.restore()
        if not (failure := await _try_out(drill_case, file, context)):
            continue
        if failure.name in ("setup", "service"):  # not the drill's fault, so another attempt would be paid in vain
            return failure
        starts_alike = execution.database_before or (drill.origin and drill.origin.preconditions.fresh)
        notes = [f"That was replay {number} of {_REPLAYS}.", draft, "" if starts_alike else _LEFT_BEHIND]
        return _refused(f"its drill {failure.message}", *failure.evidence, *notes, cause=Cause.AGENT)

    write_file(root / file, text, durable=True)
    evidence = [f"Saved {count(len(drill.action.nodes), 'call')} as {file}, which has passed {_REPLAYS} times."]
    if outcome.visual_checks:
        evidence.append(f"It leaves out {count(outcome.visual_checks, 'visual check')}.")
    return CheckResult("record", Verdict.PASS, _caveat(content), tuple(evidence))


async def _try_out(drill: Case, file: str, context: AttemptContext) -> CheckResult | None:
    """Its failure. It runs on the same web, and the attempt keeps the files of the last replay."""
    with context.inner("drill") as trial:
        return first_failure((await execute(drill, replace(trial, source=file, timeout=None))).checks)


def _caveat(content: DrillContent) -> str:
    faults = []
    if content.unchecked_steps:
        faults.append(f"does not check what step {_listed(content.unchecked_steps)} confirms")
    if content.literal_ids:
        faults.append(f"names the id {_listed(content.literal_ids)}, which may differ on other data")
    return f"has a drill that {', and '.join(faults)}" if faults else ""


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _refused(why: str, *evidence: str, cause: Cause = Cause.SETUP) -> CheckResult:
    return CheckResult.error("record", f"could not be recorded: {why}", *evidence, cause=cause)


def _is_from(path: Path, source: str) -> bool:
    try:
        raw, _ = yaml_file.parse(read_text(path, limits.YAML_BYTES), path, Diagnostics())
    except SetupError:  # such as a merge conflict, which is what recording again is for
        return path.is_file() and f"scenario: {source}\n" in path.read_text(errors="replace")
    return isinstance(raw, dict) and raw.get("scenario") == source
