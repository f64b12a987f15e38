"""Finding, for each survivor, an assertion that is seen to kill it and to leave its case passing."""

import glob
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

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


async def search(searches: Sequence[AdviceSearch], trials: Trials, secrets: Secrets) -> None:
    """Each round tries the next candidate of those that have none yet."""
    while tries := {each: found for each in searches if not each.found and (found := _next(each, secrets))}:
        kills = await _killing(tries, trials)
        harmless = await _harmless({each: tries[each] for each in kills}, trials)
        for each in harmless:
            each.found = tries[each][0]


_Tries = Mapping[AdviceSearch, tuple[str, tuple[AssertionSpec, ...]]]


def _next(own: AdviceSearch, secrets: Secrets) -> tuple[str, tuple[AssertionSpec, ...]] | None:
    """The next candidate that the case can have, read as it would be from the settings."""
    case, settings = own.subject.case, own.subject.settings
    for candidate in own.candidates:
        diagnostics = Diagnostics()
        document = Document(settings.root / "test-agent.toml", lambda _: 1, diagnostics)
        files = AssertionFiles(SuiteFiles(settings, diagnostics))
        specs = tuple(read_case_assertions(from_json([dict(candidate)]), (), document, case.id, files))
        fits = not diagnostics.errors and all(spec.source in case.action.sources for spec in specs)
        if fits and not secrets.found_in(text := as_toml(candidate)):
            return text, specs
    return None


async def _killing(tries: _Tries, trials: Trials) -> list[AdviceSearch]:
    owners: dict[int, AdviceSearch] = {}
    batch, kills = [], []
    for own, (_, specs) in tries.items():
        case = _with(own.mutation.case, specs)
        batch.append(trial := Trial(f"{own.name}-advice", case, own.subject.control, own.mutation.acts))
        owners[id(trial)] = own

    def take(ended: TrialResult) -> None:
        own = owners[id(ended.trial)]
        if verdict_of(own.subject, own.mutation, ended).label is Label.KILLED:
            kills.append(own)

    await trials.run(batch, take)
    return kills


async def _harmless(tries: _Tries, trials: Trials) -> list[AdviceSearch]:
    """Without a control, that cannot be shown."""
    owners: dict[int, AdviceSearch] = {}
    batch, harmful = [], set()
    for own, (_, specs) in tries.items():
        for control in own.subject.controls:
            batch.append(trial := Trial("advice", replace(_with(control, specs), web_change=unchanged), control))
            owners[id(trial)] = own

    def take(ended: TrialResult) -> None:
        if not ended.result.verdict.passed:
            harmful.add(owners[id(ended.trial)])

    await trials.run(batch, take)
    return [own for own in tries if own not in harmful]


def _with(case: Case, specs: Sequence[AssertionSpec]) -> Case:
    return replace(case, assertions=(*case.assertions, *specs))


def as_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {as_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, str) and re.search(r'["\\]', value) and "'" not in value and value.isprintable():
        return f"'{value}'"
    return exact_json.dumps(value)


def table_for(case: Case, alike: Collection[str], ids: Collection[str]) -> str:
    """The glob of a Q&A table, if all of its rows are among those that get the same advice. `ids` are the suite's."""
    pattern = f"{glob.escape(case.id.rpartition('/')[0])}/*"
    if case.kind == "qa" and all(name in alike for name in ids if fnmatchcase(name, pattern)):
        return pattern
    return case.id
