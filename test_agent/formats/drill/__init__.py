"""`drill/N`: the tool calls of `cases/N.yaml` meet their assertions. A suite without YAML loads none of the rest."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from test_agent.core.errors import Diagnostics
from test_agent.core.file_names import namesakes
from test_agent.core.redaction import Secrets
from test_agent.core.results import CheckResult
from test_agent.core.suite_files import SuiteFiles
from test_agent.formats.kind import DETERMINISTIC, Case, Kind
from test_agent.gateway import tool_policy
from test_agent.matchers.golden import Change

if TYPE_CHECKING:
    from test_agent.formats.bench import Bench
    from test_agent.formats.drill.drill_file import Drill


def yaml_files(files: SuiteFiles) -> list[tuple[str, Path]]:
    return [each for folder in ("cases", "drills") for each in files.find(folder, ".yaml", ".yml")]


def yaml_files_named(root: Path, name: str) -> Iterator[str]:
    """The files that a new `drills/NAME.yaml` would clash with, as a file or by its id."""
    for path in (f"{folder}/{name}.{ending}" for folder in ("drills", "cases") for ending in ("yaml", "yml")):
        yield from namesakes(root, path)


def load(files: SuiteFiles) -> "Iterator[Case[Drill]]":
    errors = len(files.diagnostics.errors)
    if found := yaml_files(files):
        from test_agent.formats.drill.loading import cases_in

        yield from cases_in(found, files, KIND)
    if len(files.diagnostics.errors) == errors:  # else what is unused may only be unread
        for path in files.baselines():
            files.needs_a_case(path, "no drill has this baseline; restore its visual_match, or delete it")


async def attempt(case: "Case[Drill]", bench: "Bench") -> list[CheckResult]:
    from test_agent.formats.drill.running import run_drill

    return await run_drill(case.spec, bench)


def verify(case: "Case[Drill]", diagnostics: Diagnostics) -> None:
    from test_agent.formats.drill.lint import verify_drill

    verify_drill(case.spec, diagnostics)
    if not case.asks_a_model and case.options.keys() & tool_policy.OPTIONS.keys():
        diagnostics.warn("this drill asks no model, so its rules on tools and turns judge nothing", case.source)


def lint(case: "Case[Drill]", diagnostics: Diagnostics) -> None:
    from test_agent.formats.drill.lint import lint_drill

    lint_drill(case.spec, diagnostics)


def review(case: "Case[Drill]", path: Path, proposals: Sequence[bytes], secrets: Secrets) -> Change | None:
    from test_agent.core import exact_json
    from test_agent.matchers import golden, pixels

    root = case.spec.suite.root
    claims = [each for node in case.spec.nodes for each in node.asserts if each.file and root / each.file == path]
    if claims[0].type == "visual_match":
        return pixels.propose(path, proposals, min(claim.threshold for claim in claims))
    results = [exact_json.loads(proposal.decode()) for proposal in proposals]
    return golden.propose(results, golden.Golden(path, str(claims[0].file), claims[0].volatile), secrets)


KIND: "Kind[Drill]" = Kind(
    "drill", DETERMINISTIC, load, attempt, options=tool_policy.OPTIONS, verify=verify, lint=lint, review=review
)
