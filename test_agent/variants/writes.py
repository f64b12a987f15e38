"""Whether an attempt has changed the app's data, which the next one would then meet."""

import re
from dataclasses import replace
from urllib.parse import urlsplit

from test_agent.actions.steps.action import RunSteps
from test_agent.actions.steps.node import Node
from test_agent.core.hosts import is_loopback, port_of
from test_agent.core.settings import Settings
from test_agent.runner.case import Case
from test_agent.runner.log_plan import uses_an_app
from test_agent.variants.observation import Observation
from test_agent.variants.subject import with_options
from test_agent.web.har.entry import header
from test_agent.web.request_log import LoggedRequest

_STORES_NOTHING = r"(?i)/(?:(?:log|sign)[-_]?(?:in|out)|sessions?|token|auth|authenticate|search)(?:\.\w+)?/?$"
_GRAPHQL_QUERY = rb'"query"\s*:\s*"(?:\s|\\n)*(?:query\b|\{)'


def is_a_write(request: LoggedRequest) -> bool:
    """One that was taken, and is no login, search, GraphQL query or beacon."""
    if request.method in ("GET", "HEAD", "OPTIONS") or (request.status or 0) >= 400:
        return False
    if header(request.headers, "sec-fetch-mode") == "no-cors" or re.search(_GRAPHQL_QUERY, request.sent or b""):
        return False
    return not re.search(_STORES_NOTHING, urlsplit(request.url).path)


def writes_to_the_app(case: Case, seen: Observation, settings: Settings) -> list[LoggedRequest]:
    """The fixture server stores nothing."""
    app = urlsplit((case.set_up and case.set_up.base_url) or settings.app.base_url).hostname

    def is_for_the_app(request: LoggedRequest) -> bool:
        url = urlsplit(request.url)
        if is_loopback(url.hostname or ""):
            return not settings.fixtures or port_of(url) != settings.port
        return url.hostname == app

    return [each for each in seen.traffic if is_a_write(each) and is_for_the_app(each)]


def may_have_written(case: Case, seen: Observation, settings: Settings) -> bool:
    if isinstance(case.action, RunSteps) and any(map(_may_write_unseen, case.action.nodes)):
        return True
    return bool(writes_to_the_app(case, seen, settings)) and uses_an_app(case, settings)


def clearing_up(case: Case, seen: Observation, settings: Settings) -> Case | None:
    """For a drill that ends by removing what it made, which a variant may not get to: itself, past any failed step."""
    action, writes = case.action, writes_to_the_app(case, seen, settings)
    if not isinstance(action, RunSteps) or case.uses_live_model or not writes:
        return None
    deletes = re.search("(?i)delete|remove|destroy", f"{writes[-1].method} {writes[-1].url}")
    if not deletes and not _may_write_unseen(action.nodes[-1]):
        return None
    nodes = tuple(node._replace(assertions=(), poll=0.0) for node in action.nodes)
    return with_options(replace(case, action=replace(action, nodes=nodes, on_fail="continue")), retries=0)


def _may_write_unseen(node: Node) -> bool:
    if node.tool.name == "sql_query":
        return not re.match(r"(?i)\s*select\b", str(node.args["query"]))
    return node.tool.runs_a_program or node.tool.name == "write_file"
