"""The rows of Q&A tables as cases."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from test_agent.actions.agent import AskAgent
from test_agent.assertions.registry import implied
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.suite_files import SuiteFiles
from test_agent.formats.qa.lint import lint
from test_agent.formats.qa.table import Row, read_table
from test_agent.matchers.folding import normal
from test_agent.runner.case import Case

_SLUG_LENGTH = 40


def load(found: Sequence[tuple[str, Path]], files: SuiteFiles) -> Iterator[Case]:
    for name, path in found:
        files.use(path)
        rows: list[Row] = []
        with files.diagnostics.gathering():
            rows = read_table(path, files.diagnostics)
        slugs = [row.id or _slug(files.secrets.redact(row.expectation.expected)) for row in rows]
        uses = Counter(slugs)
        for row, slug in zip(rows, slugs, strict=True):
            is_unique = row.id or (slug and uses[slug] == 1)
            row_id = slug if is_unique else f"{slug}-{_hash(row.task)}".lstrip("-")
            yield Case(
                id=f"qa/{name}/{row_id}",
                target=files.settings.target,
                action=AskAgent(row.task),
                assertions=tuple(_assertions(row, path)),
                files=(path,),
                line=row.line,
                tags=row.tags,
                linter=partial(lint, row),
            )


def _assertions(row: Row, path: Path) -> Iterator[AssertionSpec]:
    expectation = row.expectation
    yield implied("answer", expectation.value, path, line=row.line, match=expectation.match)
    if not expectation.absent:
        return
    if (match := expectation.absent_match) in ("number", "date"):
        yield implied("answer", {"not": expectation.absent}, path, line=row.line, match=match)
    else:
        yield implied("not_answer", expectation.absent, path, line=row.line, match=match)


def _slug(text: str) -> str:
    # Marks count as letters: in Devanagari or Thai they are the vowels.
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in normal(text)).split()
    return "-".join(words)[:_SLUG_LENGTH].rstrip("-")


def _hash(task: str) -> str:
    import hashlib

    return hashlib.sha256(unicodedata.normalize("NFC", task).encode()).hexdigest()[:6]
