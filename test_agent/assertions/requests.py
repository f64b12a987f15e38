"""Assertions on the requests that steps and pages made."""

import asyncio
import re
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from test_agent.assertions import negation
from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core import exact_json, limits
from test_agent.core.errors import SetupError
from test_agent.core.isolation import isolated
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted
from test_agent.matchers import jq_filter
from test_agent.tools import http
from test_agent.tools.addresses import same_origin
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession
from test_agent.tools.state import ObservedRequest

_SEGMENT = r"\{[\w-]+\}"


class RequestPattern(NamedTuple):
    method: str
    path: str
    status: int | None

    def matches(self, seen: ObservedRequest, base_url: str) -> bool:
        """`{name}` is any one segment or value. The request may have more in its query."""

        def fits(pattern: str, text: str) -> bool:
            return bool(re.fullmatch("[^/]+".join(map(re.escape, re.split(_SEGMENT, unquote(pattern)))), text))

        wanted, asked = urlsplit(self.path), urlsplit(seen.url)
        if seen.method != self.method or not same_origin(seen.url, self.path if wanted.scheme else base_url):
            return False
        path, query = unquote(asked.path) or "/", parse_qsl(asked.query, keep_blank_values=True)
        return any(fits(start + wanted.path, path) for start in ("", urlsplit(base_url).path.rstrip("/"))) and all(
            any(key == name and fits(value, given) for key, given in query)
            for name, value in parse_qsl(wanted.query, keep_blank_values=True)
        )


def _pattern(text: Any, *, with_status: bool) -> RequestPattern:
    methods = "|".join(http.METHODS)
    found = re.fullmatch(rf"(?i)({methods})\s+((?:/|https?://)\S*)(?:\s+([1-5]\d\d))?", str(text).strip())
    if not found or bool(found[3]) != with_status:
        raise ValueError('must be like "GET /path 200"' if with_status else 'must be like "GET /path"')
    return RequestPattern(found[1].upper(), found[2], int(found[3]) if found[3] else None)


def request_line(text: Any) -> str:
    _pattern(text, with_status=False)
    return str(text)


def status_line(text: Any) -> RequestPattern:
    return _pattern(text, with_status=True)


def asserts_the_status(line: str, seen: ObservedRequest, session: ToolSession) -> bool:
    """Whether this `status_code` assertion is about that request, and wants the status that it got."""
    try:
        wanted = _pattern(re.sub(r"\{(\{[\w-]+\})\}", r"\1", line), with_status=True)
    except ValueError:  # its status is a saved value
        return False
    return wanted.status == seen.status and wanted.matches(seen, session.context.app.base_url or "")


async def status_code(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    wanted = status_line(spec.expected)
    statuses = dict.fromkeys(each.status for each in await _responses(wanted, outcome))
    if wanted.status in statuses:
        return CheckResult.passed(spec.type)
    found = " and ".join(map(str, statuses))
    return outcome.failed(spec.type, f"{wanted.method} {wanted.path} got {found}, not {wanted.status}")


async def json_response(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    request, program = outcome.require_session().fill(spec.options["request"], "url"), spec.expected
    last = (await _responses(_pattern(request, with_status=False), outcome))[-1]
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
        return [each for each in session.traffic if wanted.matches(each, outcome.context.app.base_url or "")]

    if not seen() and outcome.is_final and wanted.method in ("GET", "HEAD"):
        path = re.sub(_SEGMENT, lambda found: quote(session.saved.get(found[0][1:-1]) or found[0], "{}"), wanted.path)
        if not re.search(_SEGMENT, path):
            user = {"user": session.last_user} if session.last_user else {}
            args = {"url": path, "method": wanted.method, "follow_redirects": False, "max_bytes": limits.FILE_BYTES}
            await http.request(session, args | user)
    if not (found := seen()):
        if len(session.traffic) == session.traffic.maxlen:
            what = f"{wanted.method} {wanted.path} is not among the last {len(session.traffic):,} requests"
            raise SetupError(f"{what}, and no more are kept")
        made = dict.fromkeys(f"{each.method} {each.url} {each.status}" for each in session.traffic if each.is_main)
        raise ToolFailed(f"no step made the request {wanted.method} {wanted.path}", "\n".join(made))
    return found
