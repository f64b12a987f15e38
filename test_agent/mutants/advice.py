"""Finding, for each survivor, an assertion that is seen to kill it and to leave its case passing."""

import glob
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from test_agent.assertions.spec import AssertionSpec
from test_agent.core import exact_json
from test_agent.core.errors import Diagnostics
from test_agent.core.redaction import Secrets
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.values import Document
from test_agent.core.variants import Label
from test_agent.core.yaml_file import from_json
from test_agent.formats.assertion_files import AssertionFiles
from test_agent.formats.case_assertions import read_case_assertions
from test_agent.mutants.judging import verdict_of
from test_agent.mutants.mutation import Mutation, MutationSubject, WrittenAssertion
from test_agent.runner.case import Case
from test_agent.variants.trials import Trial, TrialResult, Trials
from test_agent.web.changes.handler import unchanged


@dataclass(eq=False)
class AdviceSearch:
    subject: MutationSubject
    name: str  # of the mutant
    mutation: Mutation
    candidates: Iterator[WrittenAssertion]
    found: str | None = None  # as TOML


class _Candidate(NamedTuple):
    toml: str
    specs: tuple[AssertionSpec, ...]


async def search(searches: Sequence[AdviceSearch], trials: Trials, secrets: Secrets) -> None:
    """Each round tries the next candidate of those that have none yet."""
    while tries := {each: found for each in searches if not each.found and (found := _next(each, secrets))}:
        for each, candidate in (await _harmless(await _killing(tries, trials), trials)).items():
            each.found = candidate.toml


def found_by(searches: Sequence[AdviceSearch]) -> tuple[str, ...]:
    """Nothing, unless it kills all of them."""
    found = [each.found for each in searches if each.found]
    return tuple(dict.fromkeys(found)) if len(found) == len(searches) else ()


def _next(own: AdviceSearch, secrets: Secrets) -> _Candidate | None:
    """The next candidate that the case can have, read as it would be from the settings."""
    case, settings = own.subject.case, own.subject.settings
    for candidate in own.candidates:
        diagnostics = Diagnostics()
        document = Document(settings.root / "test-agent.toml", lambda _: 1, diagnostics)
        files = AssertionFiles(SuiteFiles(settings, diagnostics))
        specs = tuple(read_case_assertions(from_json([dict(candidate)]), (), document, case.id, files))
        fits = not diagnostics.errors and all(spec.source in case.action.sources for spec in specs)
        if fits and not secrets.found_in(text := as_toml(candidate)):
            return _Candidate(text, specs)
    return None


async def _killing(tries: Mapping[AdviceSearch, _Candidate], trials: Trials) -> dict[AdviceSearch, _Candidate]:
    kills = set()

    def take(own: AdviceSearch, ended: TrialResult) -> None:
        if verdict_of(own.subject, own.mutation, ended).label is Label.KILLED:
            kills.add(own)

    due = []
    for own, candidate in tries.items():
        case = _with(own.mutation.case, candidate.specs)
        due.append(Trial(f"{own.name}-advice", case, own.subject.control, partial(take, own), own.mutation.acts))
    await trials.run(due)
    return {own: candidate for own, candidate in tries.items() if own in kills}


async def _harmless(tries: Mapping[AdviceSearch, _Candidate], trials: Trials) -> dict[AdviceSearch, _Candidate]:
    """Without a control, nothing shows any harm."""
    harmful = set()

    def take(own: AdviceSearch, ended: TrialResult) -> None:
        if not ended.result.verdict.passed:
            harmful.add(own)

    due = [
        Trial("advice", replace(_with(control, candidate.specs), web_change=unchanged), control, partial(take, own))
        for own, candidate in tries.items()
        for control in own.subject.controls
    ]
    await trials.run(due)
    return {own: candidate for own, candidate in tries.items() if own not in harmful}


def _with(case: Case, specs: Sequence[AssertionSpec]) -> Case:
    return replace(case, assertions=(*case.assertions, *specs))


def as_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {as_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, str) and re.search(r'["\\]', value) and "'" not in value and value.isprintable():
        return f"'{value}'"
    return exact_json.dumps(value)


def tables_for(alike: Collection[str], ids: Collection[str]) -> dict[str, str]:
    """For each of the cases that get the same advice, its id, or the glob of its Q&A table if all rows get that."""
    tables = {name.rpartition("/")[0] for name in alike if name.startswith("qa/")}
    whole = {each for each in tables if all(name in alike for name in ids if name.startswith(f"{each}/"))}
    return {name: f"{glob.escape(own)}/*" if (own := name.rpartition("/")[0]) in whole else name for name in alike}
