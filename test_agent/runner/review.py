"""What the proposals in a run's folder would change in the suite as it is now."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from test_agent.assertions.registry import ASSERTIONS
from test_agent.core.errors import SetupError
from test_agent.core.files import read_bytes
from test_agent.core.redaction import Secrets
from test_agent.core.results import CaseResult, Verdict
from test_agent.core.runs import Run
from test_agent.matchers.golden import Change
from test_agent.runner.case import Case


class Review(NamedTuple):
    """With none of the three, the golden is already right."""

    case_id: str
    change: Change | None = None
    failure: CaseResult | None = None  # an attempt failed before it had a result
    obstacle: str | None = None  # not even --force gets past this


def reviews(
    cases: Sequence[Case], ran: Sequence[Case], run: Run, folder: Path, root: Path, secrets: Secrets
) -> Iterator[Review]:
    """One for each golden, unless its case did not get as far. `ran` also has the cases that these need."""
    results = {result.id: result for result in run.cases}
    after_a_failure = dict(_after_a_failure(ran, results))
    wanted: dict[Path, tuple[str, str | bytes | None]] = {}  # by the first case that has each golden
    for case in (case for case in cases if case.goldens):
        result = results.get(case.id)
        if result and result.verdict == Verdict.SKIP and case.uses_live_model:
            yield Review(case.id, failure=result)
        elif result is None or not result.attempts:
            yield Review(case.id, obstacle="has no result in that run")
        elif _broke_off(result):
            yield Review(case.id, failure=result)
        else:
            for golden in case.goldens:
                try:
                    review = _review(case, golden, result, folder, root, secrets)
                    first, content = wanted.setdefault(golden, (case.id, review.change and review.change.content))
                    if review.change and review.change.content != content:
                        review = Review(
                            case.id, obstacle=f"needs a different {golden.name} than {first}, which shares it"
                        )
                    if review.change and (doubt := after_a_failure.get(case.id)):
                        review = review._replace(change=review.change._replace(doubts=[doubt, *review.change.doubts]))
                    yield review
                except (SetupError, ValueError) as error:
                    yield Review(case.id, obstacle=f"has a damaged result in that run: {error}")


def _broke_off(result: CaseResult) -> bool:
    return any(not check.verdict.passed and not check.proposal for each in result.attempts for check in each.checks)


def _after_a_failure(cases: Sequence[Case], results: Mapping[str, CaseResult]) -> Iterator[tuple[str, str]]:
    """The ids that may have met the wrong state, each with the reason."""
    broken: dict[str, CaseResult] = {}
    for case in cases:
        if earlier := next((broken[state] for state in sorted(case.states) if state in broken), None):
            yield case.id, f"it may depend on {earlier.id}, which runs before it and {earlier.message}"
        elif (result := results.get(case.id)) and result.verdict.failed and _broke_off(result):
            broken |= dict.fromkeys(case.states, result)


def _review(case: Case, golden: Path, result: CaseResult, folder: Path, root: Path, secrets: Secrets) -> Review:
    """The folder may have come from elsewhere: it gives content, and the suite alone says where that is written."""
    name = str(golden.relative_to(root))
    contents: list[bytes] = []
    doubts: list[str] = []
    for attempt in result.attempts:
        proposals = [check.proposal for check in attempt.checks if check.proposal]
        if not (proposals := [each for each in proposals if each.path == name or len(case.goldens) == 1]):
            return Review(case.id, obstacle=f"has no result for {name} in that run")
        for proposal in proposals:
            file = (folder / attempt.folder / (proposal.file or "")).resolve()
            if not file.is_relative_to(folder.resolve()):
                raise SetupError("its file is outside the run's folder")
            content = read_bytes(file) if proposal.file else None
            if content is None or secrets.found_in(content.decode(errors="replace")):
                return Review(case.id, obstacle="has a result that contains a secret, so it cannot become a golden")
            contents.append(content)
            doubts += proposal.doubts
    specs = [spec for spec in case.all_assertions if spec.path == golden]
    kind = ASSERTIONS[specs[0].type].file
    assert kind and kind.propose, "so it is among the case's goldens"
    change = kind.propose(specs, contents, secrets)
    if change and isinstance(change.content, bytes):  # no diff in text does it justice
        change = change._replace(diff=[*change.diff, f"The new file: {os.path.relpath(file)}"])
    return Review(case.id, change and change._replace(doubts=[*dict.fromkeys(doubts), *change.doubts]))
