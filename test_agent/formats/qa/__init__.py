"""`qa/N/ROW`: the agent's answer to a row of `cases/N.tsv` holds the expected text."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from test_agent.core.results import CheckResult
from test_agent.core.suite_files import SuiteFiles
from test_agent.formats.kind import LIVE, Case, Kind
from test_agent.formats.qa.table import Row, read_table
from test_agent.formats.qa.weakness import lint
from test_agent.gateway import tool_policy
from test_agent.matchers.answer import answers
from test_agent.matchers.folding import normal

if TYPE_CHECKING:
    from test_agent.formats.bench import Bench

_SLUG_LENGTH = 40


def load(files: SuiteFiles) -> Iterator[Case[Row]]:
    for name, path in files.find("cases", ".tsv", ".csv"):
        files.use(path)
        rows: list[Row] = []
        with files.diagnostics.gathering():
            rows = read_table(path, files.diagnostics)
        names = [row.id or _slug(files.secrets.redact(row.expectation.expected)) for row in rows]
        shared = Counter(names)
        for row, slug in zip(rows, names, strict=True):
            unique = row.id or (slug and shared[slug] == 1)
            row_id = slug if unique else f"{slug}-{_hash(row.task)}".lstrip("-")
            yield Case(f"qa/{name}/{row_id}", KIND, row, (path,), row.line, row.tags)


def _slug(text: str) -> str:
    # Marks count as letters: in Devanagari or Thai they are the vowels.
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in normal(text)).split()
    return "-".join(words)[:_SLUG_LENGTH].rstrip("-")


def _hash(task: str) -> str:
    import hashlib

    return hashlib.sha256(unicodedata.normalize("NFC", task).encode()).hexdigest()[:6]


async def attempt(case: Case[Row], bench: "Bench") -> list[CheckResult]:
    """Ask the agent, and hold its answer to the row."""
    checks, asked = await bench.ask(case.spec.task)
    if asked is None:
        return checks
    return [*checks, *await answers(asked.output.answer, case.spec.expectation, bench.secrets, bench.judge_timeout)]


KIND: Kind[Row] = Kind("qa", LIVE, load, attempt, options=tool_policy.OPTIONS, lint=lint)
