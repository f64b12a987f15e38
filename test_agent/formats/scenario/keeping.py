"""Keeping a scenario that has passed as a drill, which then runs with no model."""

from pathlib import Path

from test_agent.core import limits, yaml_file
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.files import read_text, write_file
from test_agent.core.results import Cause, CheckResult, Verdict, first_failure
from test_agent.core.text import count
from test_agent.formats.bench import Bench
from test_agent.formats.drill import yaml_files_named
from test_agent.formats.drill.drill_file import read_drills
from test_agent.formats.drill.running import run_drill
from test_agent.formats.drill.suite_file import no_suite
from test_agent.formats.scenario.as_drill import as_drill, unchecked_steps
from test_agent.formats.scenario.scenario_file import Scenario


def _refused(why: str, *evidence: str, cause: Cause = Cause.SETUP) -> CheckResult:
    return CheckResult.error("record", f"could not be recorded: {why}", *evidence, cause=cause)


async def keep_as_drill(scenario: Scenario, bench: Bench) -> CheckResult:
    """It is written only once it has passed by itself, after the same preconditions."""
    root, done = bench.settings.root, bench.done
    name, source = f"drills/{scenario.name}.yaml", str(scenario.path.relative_to(root))
    for other in yaml_files_named(root, scenario.name):
        if not (other == name and _is_from(root / name, source)):
            return _refused(f"{other} is another drill; rename one")
    unchecked = ", ".join(map(str, unchecked_steps(scenario, done)))
    gap = unchecked and f"has a drill that does not check what step {unchecked} confirms"
    text = f"# The model left no check for step {unchecked}.\n" * bool(gap) + yaml_file.dumps(as_drill(scenario, done))
    bench.files["drill.yaml"], draft = text, f"The draft is the run's {bench.folder}/drill.yaml."
    if bench.secrets.found_in(text):
        return _refused("a call holds a secret; write it as {{CREDENTIAL:NAME}}")
    raw, document = yaml_file.parse(text, root / name, diagnostics := Diagnostics())
    (drill,) = read_drills(scenario.name, raw, document, no_suite(document, bench.settings), bench.settings)
    if diagnostics.errors:
        return _refused(diagnostics.errors[0].what, draft)
    trial = bench.without_model()
    trial.folder, trial.place = f"{bench.folder}/drill", bench.place / "drill"
    checks = await run_drill(drill, trial)
    bench.files |= {f"drill/{file}": content for file, content in trial.files.items()}
    if failure := first_failure(checks):
        stale = "It met what the model had left; `server_state: fresh` avoids that." * (
            not scenario.preconditions.fresh
        )
        return _refused(f"its drill {failure.message}", *failure.evidence, draft, stale, cause=Cause.AGENT)
    write_file(root / name, text, durable=True)
    saved = f"Saved {count(len(drill.nodes), 'call')} as {name}, which has passed once."
    left_out = f"It leaves out {count(done.visual_checks, 'visual check')}." * bool(done.visual_checks)
    return CheckResult("record", Verdict.PASS, gap, (saved, left_out))


def _is_from(path: Path, source: str) -> bool:
    try:
        raw, _ = yaml_file.parse(read_text(path, limits.YAML_BYTES), path, Diagnostics())
    except SetupError:  # such as a merge conflict, which is what recording again is for
        return path.is_file() and f"scenario: {source}\n" in path.read_text(errors="replace")
    return isinstance(raw, dict) and raw.get("scenario") == source
