"""The assertions on the app as a whole, cheapest first: its requests, its database, and where its page is."""

import asyncio
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from test_agent.core import exact_json, limits
from test_agent.core.errors import SetupError
from test_agent.core.isolation import isolated
from test_agent.core.output import Output
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted
from test_agent.matchers import jq_filter
from test_agent.tools import denials, http, sql
from test_agent.tools.addresses import same_origin, url_holds
from test_agent.tools.claim import Assertion, Claim
from test_agent.tools.session import ObservedRequest, ToolSession
from test_agent.tools.tool import ToolFailed

_SEGMENT = r"\{[\w-]+\}"


class Wanted(NamedTuple):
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


def _wanted(text: Any, *, with_status: bool) -> Wanted:
    methods = "|".join(http.METHODS)
    found = re.fullmatch(rf"(?i)({methods})\s+((?:/|https?://)\S*)(?:\s+([1-5]\d\d))?", str(text).strip())
    if not found or bool(found[3]) != with_status:
        raise ValueError(f'must be like "GET /path{" 200" * with_status}"')
    return Wanted(found[1].upper(), found[2], int(found[3]) if found[3] else None)


def request_line(text: Any) -> str:
    _wanted(text, with_status=False)
    return str(text)


def asserts_the_status(line: str, seen: ObservedRequest, session: ToolSession) -> bool:
    """Whether this `status_code` assertion is about that request, and wants the status that it got."""
    try:
        wanted = _wanted(re.sub(r"\{(\{[\w-]+\})\}", r"\1", line), with_status=True)
    except ValueError:  # its status is a saved value
        return False
    return wanted.status == seen.status and wanted.matches(seen, session.base_url or "")


async def _answers(wanted: Wanted, claim: Claim, session: ToolSession) -> list[ObservedRequest]:
    """Raises `ToolFailed` if there is none."""

    def seen() -> list[ObservedRequest]:
        return [each for each in session.traffic if wanted.matches(each, session.base_url or "")]

    if not seen() and claim.may_ask and wanted.method in ("GET", "HEAD"):
        path = re.sub(_SEGMENT, lambda found: quote(session.saved.get(found[0][1:-1]) or found[0], "{}"), wanted.path)
        if not re.search(_SEGMENT, path):
            user = {"user": session.last_user} if session.last_user else {}
            args = {"url": path, "method": wanted.method, "follow_redirects": False, "max_bytes": limits.FILE_BYTES}
            await http.request(session, args | user)
    if not (found := seen()):
        if len(session.traffic) == session.traffic.maxlen:
            what = f"{wanted.method} {wanted.path} is not among the last {len(session.traffic):,} requests"
            raise SetupError(f"{what}, which is the limit of those kept")
        made = dict.fromkeys(f"{each.method} {each.url} {each.status}" for each in session.traffic if each.is_main)
        raise ToolFailed(f"no step made the request {wanted.method} {wanted.path}", "\n".join(made))
    return found


async def _status_code(claim: Claim, _: Output, session: ToolSession) -> CheckResult:
    wanted = _wanted(claim.expected, with_status=True)
    statuses = dict.fromkeys(each.status for each in await _answers(wanted, claim, session))
    if wanted.status in statuses:
        return CheckResult.passed(claim.type)
    return claim.failed(f"{wanted.method} {wanted.path} got {' and '.join(map(str, statuses))}, not {wanted.status}")


async def _json(claim: Claim, _: Output, session: ToolSession) -> CheckResult:
    last = (await _answers(_wanted(claim.request, with_status=False), claim, session))[-1]
    if last.reading:
        await asyncio.wait([last.reading])
    claim = claim._replace(subject=f"the response to {claim.request}")
    if last.unread and last.unread.cut:
        return claim.unjudged(last.unread)
    try:
        exact_json.loads(body := last.body or "")
    except exact_json.JsonError as error:
        why = f"As JSON: {error}" if last.body else ""
        return claim.failed(f"{claim.request} got a {last.status} that is not JSON", quoted(last.body or ""), why)
    if last.status >= 400 and "status_code" not in claim.expected:
        return claim.failed(f"{claim.request} got {last.status}", quoted(body))
    variables = {"step": {"status_code": last.status}}
    fault = await isolated(jq_filter.fault, claim.expected, body, variables, timeout=session.seconds)
    if last.unread and last.unread.may_hide(claim.expected) and (fault or denials.in_jq(claim.expected)):
        return claim.unjudged(last.unread)
    if not fault:
        return CheckResult.passed(claim.type)
    return claim.failed(f"{claim.request} breaks {claim.expected}", f"jq: {fault[0]}", quoted(fault[1]), quoted(body))


def _bare(query: str) -> str:
    return re.sub(r"""(?s)'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*\]|--[^\n]*|/\*.*?(?:\*/|$)""", " ", query).upper()


def _reading_query(query: Any) -> str:
    """SQLite cannot tell without the tables. Whatever this misses meets a database that is open for reading only."""
    bare = _bare(query).strip().rstrip("; \n")
    writes = re.search(r";|\b(INSERT|UPDATE|DELETE)\b|\bREPLACE\s+INTO\b", bare)
    if writes or not re.match(r"(SELECT|WITH|VALUES)\b", bare):
        raise ValueError("must be one SELECT: an assertion only reads")
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"EXPLAIN {query}")
    except sqlite3.Error as error:
        if re.search("syntax error|incomplete input|unrecognized token", str(error)):
            raise ValueError(f"is not valid SQL: {error}") from None
    return str(query)


def required(database: Path | None) -> Path:
    if database is None:
        raise SetupError("no database is named; set APP_DB, or db under [scenarios]")
    if not database.is_file():
        raise SetupError(f"there is no database at {database}")
    return database


async def _db(claim: Claim, _: Output, session: ToolSession) -> CheckResult:
    rows = (await sql.query(required(session.database), claim.expected, session.seconds, read_only=True)).rows
    # A count gives a row whatever the table holds.
    sums_up = re.search(r"\b(COUNT|EXISTS|SUM|TOTAL|MIN|MAX|AVG|GROUP_CONCAT)\s*\(", _bare(claim.expected))
    if sums_up and len(rows) == 1 and set(rows[0].values()) <= {0, None}:
        return claim.failed(
            f"the query gives only {', '.join(map(exact_json.dumps, rows[0].values()))}: {claim.expected}"
        )
    return CheckResult.passed(claim.type) if rows else claim.failed(f"the query gives no row: {claim.expected}")


async def _url_contains(claim: Claim, _: Output, session: ToolSession) -> CheckResult:
    url = (await session.open_page()).url
    if url_holds(url, claim.expected):
        return CheckResult.passed(claim.type)
    return claim.failed(f"the browser's URL lacks {claim.expected!r}", quoted(url))


async def _selector_visible(claim: Claim, _: Output, session: ToolSession) -> CheckResult:
    page = await session.open_page()
    if await page.locator(claim.expected).filter(visible=True).count():
        return CheckResult.passed(claim.type)
    return claim.failed(f"the page shows no {claim.expected}", quoted(page.url))


ASSERTIONS = {
    "status_code": Assertion(_status_code, source="app", reader=lambda text: _wanted(text, with_status=True)),
    "json": Assertion(_json, "jq", "app"),
    "db": Assertion(_db, "sql", "app", reader=_reading_query),
    "url_contains": Assertion(_url_contains, source="page"),
    "selector_visible": Assertion(_selector_visible, "selector", "page"),
}
