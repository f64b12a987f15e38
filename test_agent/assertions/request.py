"""The assertion that the agent's browser made a request, or did not."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from test_agent.assertions.counting import Candidate, counted, described, listed, wanted
from test_agent.assertions.options import times_of
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core.request_pattern import RequestPattern, read_pattern
from test_agent.core.results import CheckResult
from test_agent.matchers.difference import ABSENT
from test_agent.matchers.subset import mismatches
from test_agent.web.blind_spots import blind_spot
from test_agent.web.har.masks import masked_url
from test_agent.web.matcher import TEXT, by_name, sent_fields
from test_agent.web.request_log import LoggedRequest

_PAGE_SECONDS = 5.0


async def request(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    pattern, times, request_log = read_pattern(spec.expected), times_of(spec), outcome.context.request_log
    session, started = outcome.session, time.monotonic()
    while True:
        made = request_log.requests if outcome.requests is None else outcome.requests
        addressed = [each for each in made if pattern.matches(each.method, each.url)]
        candidates = [Candidate(_shown(each), each.at, list(_faults(spec, each, outcome))) for each in addressed]
        number = sum(not each.faults for each in candidates)
        waited = time.monotonic() - started
        if not session:
            break
        # A page that is still open may be about to send it, and only its answer has the status.
        is_under_way = "status" in spec.options and not set(session.under_way.values()).isdisjoint(addressed)
        if waited >= outcome.seconds:
            if is_under_way and not times.is_settled_by(number):
                return outcome.failed(spec.type, f"{pattern} got no response within {outcome.seconds:g} s")
            break
        may_come = number < times.least and waited < _PAGE_SECONDS
        if not may_come and (not is_under_way or times.is_settled_by(number)):
            break
        await asyncio.sleep(0.05)
    if not times.is_settled_by(number):
        if why := await blind_spot(request_log, pattern):
            return CheckResult.error(spec.type, *why)
        if "body" in spec.options and any(each.sent is None for each in addressed):
            return CheckResult.error(spec.type, f"the body of a request {pattern} was not seen whole")
    lost = [each for each, its in zip(addressed, candidates, strict=True) if each.failure and not its.faults]
    if times.allows(number) and not times.allows(number - len(lost)):
        return CheckResult.error(spec.type, f"its request {pattern} never reached the server", lost[0].failure)
    return counted(spec, outcome, "sent", candidates, lambda: _nearest(pattern, made))


def _faults(spec: AssertionSpec, made: LoggedRequest, outcome: Outcome) -> Iterator[str]:
    for part, read in (("query", _query), ("body", _body), ("headers", _headers)):
        if part in spec.options:
            fields = wanted(spec, part, outcome)
            fields = {name.lower(): value for name, value in fields.items()} if part == "headers" else fields
            yield from (described(each, outcome) for each in mismatches(fields, read(made), (part,)))
    if "status" in spec.options and made.status != spec.options["status"]:
        yield f"status {made.status}, not {spec.options['status']}" if made.status else "no response"


def _query(made: LoggedRequest) -> Any:
    return by_name(parse_qsl(urlsplit(made.url).query, keep_blank_values=True))


def _body(made: LoggedRequest) -> Any:
    fields = sent_fields(made.sent or b"", made.content_type)
    return ABSENT if fields.format == TEXT and not fields.value else fields.value


def _headers(made: LoggedRequest) -> Any:
    """`application/json` is among `application/json; charset=utf-8`, as one cookie is among several."""
    parts = ((name.lower(), [value, *re.split(r"\s*[;,]\s*", value)]) for name, value in made.headers)
    return by_name((name, value) for name, values in parts for value in dict.fromkeys(values))


def _shown(made: LoggedRequest) -> str:
    return f"{made.method} {masked_url(made.url)} {made.status or 'got no response'}"


def _nearest(pattern: RequestPattern, made: Sequence[LoggedRequest]) -> list[str]:
    def likeness(each: LoggedRequest) -> float:
        ratio = SequenceMatcher(None, pattern.path, urlsplit(each.url).path[:200]).ratio()
        return ratio + (each.method == pattern.method) / 2 - each.is_resource

    def difference(each: LoggedRequest) -> str:
        if pattern._replace(method="*").matches(each.method, each.url):
            return "another method"
        if not pattern.is_on(each.url):
            return "another server"
        without_query = pattern._replace(method="*", url=pattern.url.partition("?")[0])
        return "another query" if without_query.matches(each.method, each.url) else "another path"

    lines = {f"{_shown(each)}: {difference(each)}": None for each in sorted(made[-1000:], key=likeness, reverse=True)}
    return ["The nearest requests:", *listed(list(lines))] if lines else ["It made no request at all."]
