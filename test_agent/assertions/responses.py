"""Assertions on what the app answered to the requests of steps and pages."""

import asyncio
import re
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import quote

from test_agent.assertions import negation
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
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
        wanted = _pattern(re.sub(r"\{(\{[\w-]+\})\}", r"\1", line), with_status=True)
    except ValueError:  # its status is a saved value
        return False
    base_url = session.context.app.base_url or ""
    return wanted.status == seen.status and wanted.request.matches(seen.method, seen.url, base_url)


async def status_code(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    wanted = status_line(spec.expected)
    statuses = dict.fromkeys(each.status for each in await _responses(wanted.request, outcome))
    if wanted.status in statuses:
        return CheckResult.passed(spec.type)
    found = " and ".join(map(str, statuses))
    return outcome.failed(spec.type, f"{wanted.request} got {found}, not {wanted.status}")


async def json_response(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    request, program = outcome.require_session().fill(spec.options["request"], "url"), spec.expected
    last = (await _responses(_pattern(request, with_status=False).request, outcome))[-1]
    if last.reading:
        await asyncio.wait([last.reading])
    outcome = replace(outcome, subject=f"the response to {request}")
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


async def _responses(wanted: RequestPattern, outcome: Outcome) -> list[ObservedRequest]:
    """A GET or HEAD that no step made is sent now. Raises `ToolFailed` if there is none."""
    session = outcome.require_session()

    def seen() -> list[ObservedRequest]:
        base_url = outcome.context.app.base_url or ""
        return [each for each in session.traffic if wanted.matches(each.method, each.url, base_url)]

    if not seen() and outcome.is_final and wanted.method in ("GET", "HEAD"):
        path = re.sub(SEGMENT, lambda found: quote(session.saved.get(found[0][1:-1]) or found[0], "{}"), wanted.url)
        if not re.search(SEGMENT, path):
            user = {"user": session.last_user} if session.last_user else {}
            args = {"url": path, "method": wanted.method, "follow_redirects": False, "max_bytes": limits.FILE_BYTES}
            logged = outcome.context.request_log.requests
            earlier = len(logged)
            await http.request(session, args | user)
            del logged[earlier : earlier + 1]  # it is ours, and must not satisfy a `request` assertion
    if not (found := seen()):
        if len(session.traffic) == session.traffic.maxlen:
            what = f"{wanted} is not among the last {len(session.traffic):,} requests"
            raise SetupError(f"{what}, and no more are kept")
        made = dict.fromkeys(f"{each.method} {each.url} {each.status}" for each in session.traffic if each.is_main)
        raise ToolFailed(f"no step made the request {wanted}", "\n".join(made))
    return found
