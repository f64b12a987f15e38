"""Deciding how much of a case's traffic its request log must see. docs/request-log.md gives the rules."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from test_agent.actions.agent import AskAgent
from test_agent.actions.scrape import Scrape
from test_agent.agents.registry import preset_named
from test_agent.assertions.spec import Source
from test_agent.core.hosts import Host, host_of
from test_agent.core.request_pattern import RequestPattern, read_pattern
from test_agent.core.settings import Settings
from test_agent.runner.case import LIVE, Case
from test_agent.web.outgoing import is_http_proxy
from test_agent.web.request_log import LogPlan

_ADDRESS = r"(?i)(?:https?://)?(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?|https?://[\w.-]*\w(?::\d+)?"
_DOMAIN = r"(?i)(?<![\w@./-])(?:[a-z\d-]+\.)+[a-z]{2,}\b(?![@\w])"  # as in "go to example.com"


def log_plan(case: Case, settings: Settings) -> LogPlan:
    specs = case.all_assertions
    requests = [spec for spec in specs if spec.source is Source.REQUESTS]
    keeps_pages = any(spec.source is Source.GROUNDS for spec in specs)
    if not (case.needs.agent or requests or keeps_pages):
        return LogPlan()
    if Source.PAGE in case.action.sources:
        return LogPlan(keeps_requests=True, by_steps=True)
    patterns = [read_pattern(spec.value) for spec in requests]
    # A prose answer is grounded by what the model was sent, which needs no proxy.
    types = {spec.type for spec in specs}
    is_judged = bool(patterns) or (keeps_pages and bool("answer" not in types or types & {"jq", "schema", "golden"}))

    task = task_of(case)
    addresses = [*re.findall(_ADDRESS, task), *([settings.app.base_url] if settings.app.has_base_url else [])]
    ports = {host.port for host in _hosts(addresses) if host.is_local and host.port} - _not_the_app(settings)
    has_an_app = bool(ports or settings.services)
    is_public = (
        any(not host.is_local for host in _hosts(addresses))
        or re.search(_DOMAIN, task) is not None
        or not (task and (has_an_app or settings.fixtures))
    )
    may_bypass = case.needs.agent and not preset_named(case.target.agent.preset).keeps_to_the_proxy
    upstream = case.target.agent.proxy if case.layer == LIVE else None
    named = {host.port for host in _hosts(each.origin for each in patterns) if host.is_local and host.port}
    named -= _not_the_app(settings)
    is_watched = may_bypass and bool(named or (has_an_app and not all(map(_has_one_server, patterns))))
    origins = [each.origin for each in patterns if each.origin]
    reads_https = is_public or any(each.lower().startswith(("https", "*")) for each in (*addresses, *origins))
    return LogPlan(
        keeps_requests=True,
        keeps_pages=keeps_pages,
        through_proxy=is_judged or (case.logs_the_app and has_an_app and not upstream),
        opens_https=is_judged and (reads_https or bool(upstream)),
        may_bypass=may_bypass,
        is_public=is_public,
        watched_ports=frozenset(ports | named) if is_watched else None,
    )


def task_of(case: Case) -> str:
    return case.action.task if isinstance(case.action, AskAgent | Scrape) else ""


def lacks_an_http_proxy(case: Case, settings: Settings) -> bool:
    return case.layer == LIVE and not is_http_proxy(settings.agent.proxy) and log_plan(case, settings).through_proxy


def model_ports(settings: Settings) -> set[int]:
    """A local model may be one of the services."""
    addresses = (model.base_url or "" for model in (settings.model, settings.judge_model))
    return {host.port for host in _hosts(addresses) if host.is_local and host.port}


def _not_the_app(settings: Settings) -> set[int]:
    return {settings.port} if settings.fixtures else set()


def _has_one_server(pattern: RequestPattern) -> bool:
    return bool(pattern.origin) and "*" not in pattern.origin


def _hosts(addresses: Iterable[str]) -> Iterator[Host]:
    for address in filter(None, addresses):
        with suppress(ValueError):
            yield host_of(address)
