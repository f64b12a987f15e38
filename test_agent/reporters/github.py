"""A run for GitHub Actions: annotations, and a step summary in Markdown."""

import re
from collections.abc import Iterator, Sequence

from test_agent.core.results import CaseResult, Verdict
from test_agent.core.runs import Run
from test_agent.core.spending import Spent
from test_agent.core.text import plain
from test_agent.pass_rates.comparison import Direction, RunComparison
from test_agent.reporters import phrases
from test_agent.reporters.comparison_phrases import advice, conclusion, details
from test_agent.reporters.shared_differences import SeenDifferences, shared_differences

_MOST_ANNOTATIONS = 50  # GitHub shows no more for a job
_SUMMARY_BYTES = 900_000  # and drops a summary of over 1 MiB
_MOST_LINES = 200


def annotations(run: Run) -> Iterator[str]:
    """Each is one line, whatever its text holds."""
    for gap in run.gaps:
        yield f"::error title=test-agent::{_data(gap)}"
    if run.gate and run.gate.verdict.failed:
        yield f"::error title=test-agent::{_data(f'The gate {run.gate.summary}')}"
    for warning in phrases.warnings(run):
        yield f"::warning title=test-agent::{_data(warning)}"
    red = {case.id for case in run.red_cases}
    for case in _notable(run)[:_MOST_ANNOTATIONS]:
        properties = {
            "file": phrases.source_of(case, run.suite),
            "line": str(case.line),
            "title": f"{case.label} {case.id}",
        }
        listed = ",".join(f"{key}={_property(value)}" for key, value in properties.items())
        text = "\n".join([phrases.headline(case), *phrases.case_lines(case)])[:4000]
        yield f"::{'error' if case.id in red else 'warning'} {listed}::{_data(text)}"


def _notable(run: Run) -> list[CaseResult]:
    return [case for case in phrases.failures_first(run) if case.verdict.failed or case.verdict == Verdict.FLAKY]


def _data(text: str) -> str:
    # An older form of command counts anywhere in a line.
    inert = re.sub(":(?=:)", ": ", plain(text).replace("##[", "## ["))
    return inert.replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def step_summary(run: Run) -> str:
    """Only our own words are Markdown. All others stand in code blocks."""
    mark = "✅" if run.exit_code == 0 else "❌"
    gate = f", and the gate {'passed' if run.gate.verdict.passed else 'failed'}" if run.gate else ""
    parts = [f"## {mark} test-agent: {phrases.summary(run)}{gate}"]
    facts = [f"Tested {phrases.tested(run)}", *([f"Spent: {run.spent.shown()}"] if run.spent != Spent() else [])]
    facts += [*(f"Incomplete: {gap}" for gap in run.gaps), *(f"warning: {each}" for each in phrases.warnings(run))]
    facts += [f"{sentence} {', '.join(ids)}" for sentence, ids in shared_differences(run)]
    parts.append(_block([*phrases.gate_lines(run)[:_MOST_LINES], *facts]))
    if groups := [(name, cases) for name, cases in phrases.by_cause(run).items() if cases and not run.variants]:
        rows = (f"| {name} | {len(cases)} | {sum(map(phrases.is_new, cases))} |" for name, cases in groups)
        parts.append("\n".join(["| Where it went wrong | Cases | Newly failing |", "|---|--:|--:|", *rows]))
    changed = [case for case in run.cases if case.verdict == Verdict.PASS and phrases.baseline_lines(case.baseline)]
    shown, seen = [*_notable(run), *changed], SeenDifferences()
    size = sum(len(part.encode(errors="replace")) for part in parts)
    for number, case in enumerate(shown):
        lines = [
            f"{case.label}: {phrases.headline(case)}",
            *(f"    {line}" for line in seen.case_lines(case)),
        ]
        size += len((block := _block(lines)).encode(errors="replace")) + 2
        if size > _SUMMARY_BYTES:
            parts.append(f"… and {len(shown) - number:,} more, in the run's report.")
            break
        parts.append(block)
    return "\n\n".join(parts) + "\n\n"


def comparison_annotations(comparison: RunComparison) -> Iterator[str]:
    worse = [f"COMPARISON: {conclusion(comparison)}"] if comparison.difference is Direction.WORSE else []
    for text in [*worse, *comparison.gaps][:_MOST_ANNOTATIONS]:
        yield f"::error title=test-agent::{_data(text)}"


def comparison_summary(comparison: RunComparison) -> str:
    heading = f"## {'❌' if comparison.exit_code else '✅'} test-agent compare: {comparison.difference}"
    answer = [advice(comparison), f"COMPARISON: {conclusion(comparison)}"]
    tested = [f"{name}: {phrases.tested(run)}" for name, run in zip(comparison.names, comparison.runs, strict=True)]
    return "\n\n".join([heading, _block(answer), _block([*tested, "", *details(comparison, _MOST_LINES)])]) + "\n\n"


def _block(lines: Sequence[str]) -> str:
    text = plain("\n".join(lines))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"
