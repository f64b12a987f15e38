"""What the proposals in a run's folder would change in the suite as it is now."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.checks.golden import Change
from test_agent.core.errors import SetupError
from test_agent.core.files import read_bytes
from test_agent.core.redaction import Secrets
from test_agent.core.results import CaseResult, Run
from test_agent.kinds.kind import Case


class Review(NamedTuple):
    """With none of the three, the golden is already right."""

    case_id: str
    change: Change | None = None
    failure: CaseResult | None = None  # an attempt failed before it had a result
    obstacle: str | None = None  # not even --force gets past this


def reviews(cases: Sequence[Case[Any]], run: Run, folder: Path, secrets: Secrets) -> Iterator[Review]:
    results = {result.id: result for result in run.cases}
    for case in cases:
        result = results.get(case.id)
        if result is None or not result.attempts:
            yield Review(case.id, obstacle="has no result in that run")
            continue
        try:
            yield _review(case, result, folder, secrets)
        except (SetupError, ValueError) as error:
            yield Review(case.id, obstacle=f"has a damaged result in that run: {error}")


def _review(case: Case[Any], result: CaseResult, folder: Path, secrets: Secrets) -> Review:
    """The folder may have come from elsewhere: it gives content, and the suite alone says where that is written."""
    contents: list[bytes] = []
    doubts: list[str] = []
    for attempt in result.attempts:
        proposal = next((check.proposal for check in attempt.checks if check.proposal), None)
        if proposal is None:
            return Review(case.id, failure=result)
        file = (folder / attempt.folder / (proposal.file or "")).resolve()
        if not file.is_relative_to(folder.resolve()):
            raise SetupError("its file lies outside the run's folder")
        content = read_bytes(file) if proposal.file else None
        if content is None or secrets.found_in(content.decode(errors="replace")):
            return Review(case.id, obstacle="has a result that holds a secret, which never becomes a golden")
        contents.append(content)
        doubts += proposal.doubts
    change = case.kind.review(case, contents, secrets) if case.kind.review else None
    return Review(case.id, change and change._replace(doubts=[*dict.fromkeys(doubts), *change.doubts]))
