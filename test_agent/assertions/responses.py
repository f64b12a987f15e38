"""Assertions on what the app answered to the requests of steps and pages."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import quote

from test_agent.assertions import negation
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.core import exact_json, limits
from test_agent.core.errors import SetupError
from test_agent.core.isolation import isolated
from test_agent.core.request_pattern import METHODS, SEGMENT, RequestPattern
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted
from test_agent.matchers import jq_filter
from test_agent.tools import http
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession
from test_agent.tools.state import ObservedRequest
from test_agent.web.request_log import LoggedRequest


class StatusLine(NamedTuple):
    request: RequestPattern
    status: int | None


def _pattern(text: Any, *, with_status: bool) -> StatusLine:
    found = re.fullmatch(rf"(?i)({'|'.join(METHODS)})\s+((?:/|https?://)\S*)(?:\s+([1-5]\d\d))?", str(text).strip())
    if not found or bool(found[3]) != with_status:
        raise ValueError('must be like "GET /path 200"' if with_status else 'must be like "GET /path"')
    return StatusLine(RequestPattern(found[1].upper(), found[2], wildcards=False), int(found[3]) if found[3] else None)


def request_line(text: Any) -> str:
    _pattern(text, with_status=False)
    return str(text)


def status_line(text: Any) -> StatusLine:
    return _pattern(text, with_status=True)


def asserts_the_status(line: str, seen: ObservedRequest, session: ToolSession) -> bool:
    """Whether this `status_code` assertion is about that request, and wants the status that it got."""
    try:
        wanted = _pattern(_with_segments(line), with_status=True)
    except ValueError:  # its status is a saved value
        return False
    base_url = session.context.app.base_url or ""
    return wanted.status == seen.status and wanted.request.matches(seen.method, seen.url, base_url)


async def status_code(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    wanted = status_line(spec.expected)
    responses, note = await _responses(wanted.request, outcome, wanted.status)
    statuses = dict.fromkeys(each.status for each in responses)
    if wanted.status in statuses:
        return CheckResult.passed(spec.type, *note)
    found = " and ".join(map(str, statuses))
    return outcome.failed(spec.type, f"{wanted.request} got {found}, not {wanted.status}", *note)


async def json_response(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    request = outcome.require_session().fill(spec.options["request"], "url")
    responses, note = await _responses(_pattern(request, with_status=False).request, outcome, None)
    check = await _judge_json(spec, request, responses[-1], replace(outcome, subject=f"the response to {request}"))
    return replace(check, evidence=(*check.evidence, *note))


async def _judge_json(spec: AssertionSpec, request: str, last: ObservedRequest, outcome: Outcome) -> CheckResult:
    program = spec.expected
    if last.reading:
        await asyncio.wait([last.reading])
    if last.unread and last.unread.cut:
        return outcome.unjudged(spec.type, last.unread)
    try:
        exact_json.loads(body := last.body or "")
    except exact_json.JsonError as error:
        why = f"As JSON: {error}" if last.body else ""
        return outcome.failed(spec.type, f"{request} got a {last.status} that is not JSON", quoted(body), why)
    if last.status >= 400 and "status_code" not in program:
        return outcome.failed(spec.type, f"{request} got {last.status}", quoted(body))
    variables = {"step": {"status_code": last.status}}
    fault = await isolated(jq_filter.fault, program, body, variables, timeout=outcome.seconds)
    if last.unread and last.unread.may_hide(program) and (fault or negation.in_jq(program)):
        return outcome.unjudged(spec.type, last.unread)
    if not fault:
        return CheckResult.passed(spec.type)
    return outcome.failed(spec.type, f"{request} breaks {program}", f"jq: {fault[0]}", quoted(fault[1]), quoted(body))


async def _responses(
    wanted: RequestPattern, outcome: Outcome, status: int | None
) -> tuple[list[ObservedRequest], tuple[str, ...]]:
    """A GET or HEAD that no step made is sent now, which a note says. Raises `ToolFailed` if there is none."""
    session, base_url = outcome.require_session(), outcome.context.app.base_url or ""

    def seen() -> list[ObservedRequest]:
        return [each for each in session.traffic if wanted.matches(each.method, each.url, base_url)]

    def under_way() -> set[LoggedRequest]:
        return {each for each in session.under_way.values() if wanted.matches(each.method, each.url, base_url)}

    is_ours_to_send, started, awaited = wanted.method in ("GET", "HEAD"), time.monotonic(), under_way()
    patience = 0 if is_ours_to_send or not session.opened_tabs else session.options.element_seconds or 0
    while outcome.is_final and session.call_seconds_left > 0 and all(each.status != status for each in seen()):
        # Once there is a response, later requests are not waited for: a page may poll.
        if not (awaited & under_way() if seen() else under_way() or time.monotonic() < started + patience):
            break
        await asyncio.sleep(0.05)
    if outcome.is_final and awaited & under_way() and all(each.status != status for each in seen()):
        raise ToolFailed(f"{wanted} got no response within {session.seconds:g} s")
    if found := seen():
        return found, ()
    if outcome.is_final and is_ours_to_send and (own := await _send(wanted, session)):
        return [own], (f"No step made the request {wanted}, so the assertion sent it. `request` never sends one.",)
    if len(session.traffic) == session.traffic.maxlen:
        raise SetupError(f"{wanted} is not among the last {len(session.traffic):,} requests, and no more are kept")
    made = dict.fromkeys(f"{each.method} {each.url} {each.status}" for each in session.traffic if each.is_main)
    raise ToolFailed(f"no step made the request {wanted}", "\n".join(made))


async def _send(wanted: RequestPattern, session: ToolSession) -> ObservedRequest | None:
    """It is ours, so no other assertion gets to see it. None if a segment of its path has no value."""
    path = re.sub(SEGMENT, lambda found: quote(session.saved.get(found[0][1:-1]) or found[0], "{}"), wanted.url)
    if re.search(SEGMENT, path):
        return None
    user = {"user": session.last_user} if session.last_user else {}
    args = {"url": path, "method": wanted.method, "follow_redirects": False, "max_bytes": limits.FILE_BYTES}
    logged = session.context.request_log.requests
    earlier = len(logged)
    try:
        await http.request(session, args | user)
    finally:
        del logged[earlier : earlier + 1]
    return session.traffic.pop()


def may_send(spec: AssertionSpec) -> RequestPattern | None:
    """The GET or HEAD that this assertion sends if no step has."""
    if spec.source is Source.APP:
        line = spec.options["request"] if spec.type == "json" else spec.expected
        with suppress(ValueError):  # a placeholder stands for its method, its address or its status
            wanted = _pattern(_with_segments(line), with_status=spec.type != "json").request
            return wanted if wanted.method in ("GET", "HEAD") else None
    return None


def _with_segments(line: str) -> str:
    """In place of its placeholders."""
    return re.sub(r"\{(\{[\w-]+\})\}", r"\1", line)
