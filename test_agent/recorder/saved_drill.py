"""Keeping a scenario that has passed as a drill, which then runs with no model."""

import asyncio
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
from test_agent.recorder.drill_content import drill_content, unchecked_steps
from test_agent.runner.case import Case
from test_agent.runner.execution import Execution, execute
from test_agent.web.request_log import RequestLog


async def save_as_drill(case: Case, execution: Execution, context: AttemptContext) -> CheckResult:
    """It is written only once it has passed by itself, after the same preconditions."""
    outcome, action, root = execution.outcome, case.action, context.settings.root
    assert isinstance(outcome, ModelOutcome) and isinstance(action, ModelSteps) and case.drill_header
    name = case.id.partition("/")[2]
    file = f"drills/{name}.yaml"
    for other in drills_named(root, name):
        if not (other == file and _is_from(root / file, context.source)):
            return _refused(f"{other} is another drill; rename one")

    try:
        text = yaml_file.dumps(drill_content(case.drill_header, action.instructions, outcome, execution.midway))
    except ValueError as error:
        return _refused(str(error))
    caveat = ""
    if unchecked := ", ".join(map(str, unchecked_steps(action.instructions, outcome))):
        text = f"# The model left no check for step {unchecked}.\n{text}"
        caveat = f"has a drill that does not check what step {unchecked} confirms"
    context.files["drill.yaml"], draft = text, f"The draft is the run's {context.folder}/drill.yaml."
    if context.secrets.found_in(text):
        return _refused("a call contains a secret; write it as {{CREDENTIAL:NAME}}")

    files = SuiteFiles(context.settings, Diagnostics())
    raw, document = yaml_file.parse(text, root / file, files.diagnostics)
    (drill,) = read_drills(name, raw, document, None, context.settings)
    drill_case = case_of(drill, files, AssertionFiles(files))
    if files.diagnostics.errors:
        return _refused(files.diagnostics.errors[0].what, draft)
    if drill_case.asks_a_model:
        return _refused("an assertion needs a model, and a saved drill runs without one", draft)
    if failure := first_failure(await _try_out(drill_case, file, context)):
        if failure.name in ("setup", "service"):  # not the drill's fault, so another attempt would be paid in vain
            return failure
        is_fresh = drill.origin and drill.origin.preconditions.fresh
        hint = "" if is_fresh else "It ran on the data that the model left behind; `server_state: fresh` avoids that."
        return _refused(f"its drill {failure.message}", *failure.evidence, draft, hint, cause=Cause.AGENT)

    write_file(root / file, text, durable=True)
    evidence = [f"Saved {count(len(drill.action.nodes), 'call')} as {file}, which has passed once."]
    if outcome.visual_checks:
        evidence.append(f"It leaves out {count(outcome.visual_checks, 'visual check')}.")
    return CheckResult("record", Verdict.PASS, caveat, tuple(evidence))


async def _try_out(drill: Case, file: str, context: AttemptContext) -> list[CheckResult]:
    """On the same web, with no model. Its files go to a folder within the attempt's."""
    trial = replace(
        context,
        model=None,
        request_log=RequestLog(context.request_log.plan),
        source=file,
        folder=f"{context.folder}/drill",
        path=context.path / "drill",
        files={},
        stop=asyncio.Event(),
        timeout=None,
    )
    checks = (await execute(drill, trial)).checks
    context.files.update({f"drill/{name}": content for name, content in trial.files.items()})
    return checks


def _refused(why: str, *evidence: str, cause: Cause = Cause.SETUP) -> CheckResult:
    return CheckResult.error("record", f"could not be recorded: {why}", *evidence, cause=cause)


def _is_from(path: Path, source: str) -> bool:
    try:
        raw, _ = yaml_file.parse(read_text(path, limits.YAML_BYTES), path, Diagnostics())
    except SetupError:  # such as a merge conflict, which is what recording again is for
        return path.is_file() and f"scenario: {source}\n" in path.read_text(errors="replace")
    return isinstance(raw, dict) and raw.get("scenario") == source
