"""Whether an attempt has changed the app's data, which the next one would then meet."""

import re
from urllib.parse import urlsplit

from test_agent.actions.steps.action import RunSteps
from test_agent.actions.steps.node import Node
from test_agent.core.hosts import is_loopback, port_of
from test_agent.core.settings import Settings
from test_agent.runner.case import Case
from test_agent.runner.log_plan import uses_an_app
from test_agent.variants.observation import Observation
from test_agent.web.har.entry import header
from test_agent.web.request_log import LoggedRequest

_OF_A_LOGIN = r"(?i)/(?:(?:log|sign)[-_]?(?:in|out)|sessions?|token|auth|authenticate)(?:\.\w+)?/?$"


def is_a_write(request: LoggedRequest) -> bool:
    """One that was taken, and is neither a login nor a beacon."""
    if request.method in ("GET", "HEAD", "OPTIONS") or (request.status or 0) >= 400:
        return False
    is_a_beacon = header(request.headers, "sec-fetch-mode") == "no-cors"
    return not is_a_beacon and not re.search(_OF_A_LOGIN, urlsplit(request.url).path)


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


def _may_write_unseen(node: Node) -> bool:
    if node.tool.name == "sql_query":
        return not re.match(r"(?i)\s*select\b", str(node.args["query"]))
    return node.tool.runs_a_program or node.tool.name == "write_file"
