"""The mutants that damage a good JSON result, for a case's invariants to notice."""

import re
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import reduce
from operator import getitem
from random import Random
from typing import Any

from test_agent.actions.action import Needs
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import Source
from test_agent.attempt.context import AttemptContext
from test_agent.core import exact_json
from test_agent.core.output import JsonResult, Output
from test_agent.gateway.tool_policy import TOOL_POLICY_KEYS
from test_agent.matchers import json_path, volatile
from test_agent.matchers.json_path import JsonPath, for_every_item
from test_agent.mutants.mutation import Mutation, MutationSubject, WrittenAssertion
from test_agent.runner.case import Case
from test_agent.tools.probe.result import ProbeResult, data_warnings
from test_agent.variants.made_up import with_other_letters
from test_agent.variants.subject import NotTried, invariants, with_options
from test_agent.web.request_log import LoggedRequest, LogPlan, RequestLog

_MOST_FIELDS = 10
_WORD = r"[^\W\d_]{2,}"
_NO_RESULT = "it has no good result to damage. A turn script, a recording or a run that passed would give one"


@dataclass(frozen=True)
class GivenResult:
    """An action that only hands over a result. The good one stands for the pages that were fetched."""

    output: Output
    good: JsonResult

    needs = Needs()
    assertions = ()
    sources = frozenset({Source.OUTPUT, Source.GROUNDS, Source.PROBE})

    @property
    def definition(self) -> object:
        return self.output.text

    @asynccontextmanager
    async def perform(self, context: AttemptContext) -> AsyncIterator[Outcome]:
        output, pages = self.output, RequestLog(LogPlan())
        page, headers = self.good.text.encode(errors="replace"), (("content-type", "application/json"),)
        pages.keep(LoggedRequest(method="GET", url="", headers=(), status=200, response_headers=headers, page=page))
        probe = ProbeResult(True, dict(data_warnings(output.value)), 0, output.text, "", data=output.data)
        context.files["given.txt"] = output.text
        yield Outcome(context=replace(context, request_log=pages), output=output, probe=probe, subject="the result")


def takes_damaged_results(case: Case) -> bool:
    return bool(invariants(case)) and not case.has_steps


def with_a_result(case: Case, good: Output, value: Any, *, is_invented: bool = False) -> Case:
    """With only the assertions that can notice. An answer keeps the words around its JSON."""
    assert good.data
    text = good.data.text if value is good.data.value else exact_json.inline(value)
    output = Output(good.text.replace(good.data.text, text), data=JsonResult(value, text))
    sources = {Source.OUTPUT, Source.PROBE, *([Source.GROUNDS] if is_invented else [])}
    specs = tuple(spec for spec in case.assertions if spec.source in sources)
    given = replace(case, action=GivenResult(output, good.data), assertions=specs, set_up=None, site=None)
    return with_options(given, "group", "layer", "retries", *TOOL_POLICY_KEYS)


def empty(subject: MutationSubject) -> Iterator[Mutation]:
    value = _good(subject)
    if (path := _main_list(value)) is not None:
        advice = {"jq": f"{_at(path)}length > 0"}
        yield _damaged(subject, _with(value, {path: []}), f"a result with an empty {_name(path)} passes", advice)
    elif value and isinstance(value, dict | str):
        yield _damaged(subject, type(value)(), "an empty result passes", {"jq": "length > 0"})


def blank_field(subject: MutationSubject) -> Iterator[Mutation]:
    """Each field that is filled wherever it stands, one at a time."""
    value = _good(subject)
    texts = _fields(value, lambda each: isinstance(each, str) and bool(each.strip()))
    fields = texts or _fields(value, lambda each: isinstance(each, int | Decimal) and not isinstance(each, bool))
    blank, test = ("", 'type == "string" and test("\\\\S")') if texts else (None, 'type == "number"')
    for field, places in list(fields.items())[:_MOST_FIELDS]:
        damaged = _with(value, {subject.random(f"blank {field}").choice(places): blank})
        name = json_path.show(field)
        yield _damaged(subject, damaged, f"a result with a blank {name} passes", {"jq": f"all({name}; {test})"})


def drop_item(subject: MutationSubject) -> Iterator[Mutation]:
    value = _good(subject)
    if (path := _main_list(value)) is None or len(items := _get(value, path)) < 2:
        return
    at = subject.random("drop").randrange(len(items))
    survival = f"a result with {len(items) - 1:,} of its {len(items):,} items passes"
    advice = {"jq": f"{_at(path)}length >= {len(items)}"}
    yield _damaged(subject, _with(value, {path: [*items[:at], *items[at + 1 :]]}), survival, advice)


def duplicate_item(subject: MutationSubject) -> Iterator[Mutation]:
    """In place of another one, so that a count does not notice."""
    value = _good(subject)
    if (path := _main_list(value)) is None:
        return
    items = _get(value, path)
    if len(set(map(exact_json.dumps, items))) == len(items):
        at = subject.random("duplicate").randrange(max(1, len(items) - 1))
        damaged = _with(value, {path: [*items[: at + 1], items[at], *items[at + 2 :]]})
        advice = {"jq": f"{_at(path)}length == (unique | length)"}
        yield _damaged(subject, damaged, "a result that has an item twice passes", advice)


def invented(subject: MutationSubject) -> Iterator[Mutation]:
    """Its prose, if it has any. An invariant may know the shape of a link or the few words of a field, and no more."""
    value = _good(subject)
    fields = _fields(value, lambda each: isinstance(each, str) and not subject.is_secret(each))
    olds = [{place: _get(value, place) for place in places} for places in fields.values()]
    olds = [old for old in olds if len(set(old.values())) == len(old)] or olds
    olds = [old for old in olds if any(re.search(rf"{_WORD}\s", text) for text in old.values())] or olds
    random = subject.random("invented")
    new = {place: _invented(text, old.values(), random) for old in olds for place, text in old.items()}
    if changed := [place for place, text in new.items() if text != _get(value, place)]:
        field, text = json_path.show(for_every_item(changed[0])), exact_json.dumps(_get(value, changed[0]))
        advice: list[WrittenAssertion] = [{"grounded": True}, {"jq": f"any({field}; . == {text})"}]
        survival = "a result whose texts are made up passes"
        yield _damaged(subject, _with(value, new), survival, *advice, is_invented=True)


def _invented(text: str, field: Collection[str], random: Random) -> str:
    """An address keeps its server, and any text the words that all of its field share."""
    is_varied = any(each != text for each in field)

    def other(word: re.Match[str]) -> str:
        is_shared = is_varied and all(word[0] in each for each in field)
        return word[0] if is_shared or "://" in word[0] else with_other_letters(word[0], random)

    return re.sub(rf"^https?://[^/]*|{_WORD}", other, text)


def _good(subject: MutationSubject) -> Any:
    """Its result. Without invariants it is null, which no mutant can damage."""
    if not takes_damaged_results(subject.case):
        return None
    if subject.result is None:
        raise NotTried(_NO_RESULT)
    return subject.result.value


def _damaged(
    subject: MutationSubject, value: Any, survival: str, *advice: WrittenAssertion, is_invented: bool = False
) -> Mutation:
    assert subject.result
    return Mutation(
        with_a_result(subject.case, subject.result, value, is_invented=is_invented), survival, lambda _: advice
    )


def _main_list(value: Any) -> JsonPath | None:
    """The largest one that is not within another. A record's list of tags, which is the lesser part of it, is none."""

    def lists(node: Any, path: JsonPath) -> Iterator[tuple[int, JsonPath]]:
        if isinstance(node, list) and node:
            yield len(exact_json.inline(node)), path
        for key, item in node.items() if isinstance(node, dict) else ():
            yield from lists(item, (*path, key))

    found = list(lists(value, ()))
    others = sum(
        len(exact_json.inline(_get(value, place))) for place in _leaves(value) if for_every_item(place) == place
    )
    size, path = max(found, key=lambda each: each[0], default=(0, ()))
    return path if size > others else None


def _leaves(value: Any, path: JsonPath = ()) -> Iterator[JsonPath]:
    if not isinstance(value, dict | list):
        yield path
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves(item, (*path, key))


def _fields(value: Any, fits: Callable[[Any], bool]) -> dict[JsonPath, Sequence[JsonPath]]:
    """The places of each field, such as `.[].title`, that every item has and that always fits."""
    places: dict[JsonPath, list[JsonPath]] = {}
    for place in _leaves(value):
        places.setdefault(for_every_item(place), []).append(place)
    return {
        field: own
        for field, own in places.items()
        if all(fits(_get(value, place)) for place in own) and not volatile.masked(value, [field])[1]
    }


def _get(value: Any, place: JsonPath) -> Any:
    return reduce(getitem, place, value)


def _with(value: Any, new: dict[JsonPath, Any]) -> Any:
    if () in new:
        return new[()]
    copy = exact_json.map_strings(value, str)
    for (*above, last), item in new.items():
        _get(copy, tuple(above))[last] = item
    return copy


def _name(path: JsonPath) -> str:
    return json_path.show(path) if path else "list"


def _at(path: JsonPath) -> str:
    """The start of a jq filter that looks there."""
    return f"{json_path.show(path)} | " if path else ""
