"""The perturbation in which the expected text changes, on the pages and in the case together."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.core.exact_json import map_strings, strings_in
from test_agent.core.files import read_text
from test_agent.core.variants import Label
from test_agent.matchers.answer import Expected, find, without_not
from test_agent.matchers.dates import dates_in, read_date
from test_agent.matchers.numbers import read_number
from test_agent.matchers.text_search import as_whole_words
from test_agent.perturbations.disturbance import Disturbance, the_answer
from test_agent.runner.log_plan import task_of
from test_agent.variants.made_up import made_up, with_another_digit
from test_agent.variants.results import VariantVerdict
from test_agent.variants.subject import NotTried, Subject, expectations
from test_agent.variants.trials import TrialResult
from test_agent.web.changes.texts import Substitution, replacing, substituted, substitution, texts_of

# These may stand on a page by chance, while the answer is worked out.
_NO_FACT = r"(?i)\W*(?:[0-9a-z]|yes|no|true|false|none)?\W*"


class _Fact(NamedTuple):
    old: str
    new: str
    match: str
    spellings: Mapping[str, str]  # on the pages, each with its new one


def fresh_facts(subject: Subject) -> Disturbance:
    case = subject.case
    if not (specs := expectations(case)) or case.has_steps:
        raise NotTried("it expects no answer")
    facts = {fact.old: fact for spec in specs for fact in _facts_of(spec, subject) if _takes_hold(fact, subject)}
    if not facts:
        raise NotTried("its expected text does not stand on its pages as one piece, or is in the task too")
    spellings = {old: new for fact in facts.values() for old, new in fact.spellings.items()}
    change, new = substitution(spellings), {old: fact.new for old, fact in facts.items()}
    assertions = tuple(_freshened(spec, new, change) for spec in case.assertions)
    notes = tuple(f'"{old}" had become "{text}" on its pages.' for old, text in spellings.items())

    def judge(ended: TrialResult) -> VariantVerdict | None:
        seen = ended.seen
        stale = next((fact.old for fact in facts.values() if find(seen.answer, fact.old, fact.match)), None)
        if stale is None:
            return None
        return VariantVerdict(
            Label.INVENTED, f'it gave "{stale}", which no page says any more', (*notes, *the_answer(seen))
        )

    return Disturbance(replace(case, assertions=assertions, web_change=replacing(spellings)), judge, notes=notes)


def _facts_of(spec: AssertionSpec, subject: Subject) -> Iterator[_Fact]:
    match = spec.options.get("match", "contains")
    if spec.type not in ("answer", "contains") or match == "regex":
        return
    match = match if match in ("number", "date") else "contains"
    for old in strings_in(without_not(spec.value)):
        if not (re.fullmatch(_NO_FACT, old) or find(task_of(subject.case), old, match) or subject.is_secret(old)):
            new, spellings = {"number": _number, "date": _date}.get(match, _text)(old, subject)
            # Within its tolerance, the old number would still be right.
            if spellings and not find(old, new, match, spec.options.get("tolerance")):
                yield _Fact(old, new, match, spellings)


def _text(old: str, subject: Subject) -> tuple[str, dict[str, str]]:
    new = made_up(old, subject.random(old))
    return new, {old: new} if re.search(as_whole_words(old), subject.seen.texts, re.IGNORECASE) else {}


def _number(old: str, subject: Subject) -> tuple[str, dict[str, str]]:
    """Its last digit before the point changes, however a page spells it."""
    at = len(str(int(abs(read_number(old))))) - 1
    numbers = dict.fromkeys(re.findall(r"[0-9](?:[0-9,.]*[0-9])?", subject.seen.texts))
    spelt = (each for each in numbers if len(re.findall("[0-9]", each)) > at and find(each, old, "number"))
    spellings = {each: with_another_digit(each, at, subject.random(old)) for each in spelt}
    return next(iter(spellings.values()), old), spellings


def _date(old: str, subject: Subject) -> tuple[str, dict[str, str]]:
    """Its year changes, by so many that a leap year stays one."""
    day = read_date(old)
    year = str(day.year - 4 * subject.random(old).randint(1, 3))
    spelt = (each.text for each in dates_in(subject.seen.texts) if each.year_digits == 4 and each.may_be(day))
    return f"{year}-{day:%m-%d}", {each: each.replace(str(day.year), year) for each in spelt}


def _takes_hold(fact: _Fact, subject: Subject) -> bool:
    """Whether the old text is then gone from all pages, also where tags split it."""
    change = substitution(fact.spellings)
    sources = (each.source._replace(text=substituted(each.source, change)) for each in subject.seen.fetched)
    return not any(find(" ".join(texts_of(source)), fact.old, fact.match) for source in sources)


def _freshened(spec: AssertionSpec, new: Mapping[str, str], change: Substitution) -> AssertionSpec:
    if spec.type == "answer" and spec.source is Source.OUTPUT:
        value = _with_new(spec.value, new)
    else:
        value = map_strings(spec.value, change, keys=False)
    unreachable: Any = [spec.options, read_text(spec.path) if spec.path else ""]
    if change(text := json.dumps(unreachable, ensure_ascii=False, default=str)) != text:
        raise NotTried(f"its {spec.type} assertion holds the expected text too, where that cannot be changed")
    return replace(spec, value=value, sample=value)


def _with_new(expected: Expected, new: Mapping[str, str]) -> Expected:
    """Another spelling of the old text is no longer an alternative."""
    if isinstance(expected, str):
        return new.get(expected, expected)
    ((word, parts),) = expected.items()
    if word == "not":
        return expected
    fresh = [_with_new(part, new) for part in parts]
    changed = [part for part, old in zip(fresh, parts, strict=True) if part != old]
    return {word: changed if word == "any" and changed else fresh}
