"""Deciding how much of a case's traffic its request log must see. docs/reference/request-log.md gives the rules."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from test_agent.actions.agent import AskAgent
from test_agent.actions.scrape import Scrape
from test_agent.agents.outside import placeholders_used
from test_agent.agents.registry import preset_of
from test_agent.assertions.registry import ASSERTIONS
from test_agent.assertions.spec import Source
from test_agent.core.files import read_text
from test_agent.core.hosts import Host, host_of, is_loopback
from test_agent.core.request_pattern import read_pattern
from test_agent.core.results import LIVE
from test_agent.core.settings import Settings
from test_agent.runner.case import Case
from test_agent.web.outgoing import is_http_proxy
from test_agent.web.request_log import LogPlan

_ADDRESS = r"(?i)(?:https?://)?(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?|https?://[\w.-]*\w(?::\d+)?"
_DOMAIN = r"(?i)(?<![\w@./-])(?:[a-z\d-]+\.)+[a-z]{2,}\b(?![@\w])"  # as in "go to example.com"


class _Servers(NamedTuple):
    """Those that a case is about, as far as its task and the settings say."""

    ports: frozenset[int]  # of the app, on this machine
    has_an_app: bool
    is_public: bool
    uses_https: bool


def log_plan(case: Case, settings: Settings) -> LogPlan:
    types = {spec.type for spec in case.all_assertions}
    sources = {spec.source for spec in case.all_assertions}
    keeps_pages, is_changed = Source.GROUNDS in sources, case.web_change is not None
    if not (case.needs.agent or Source.REQUESTS in sources or keeps_pages or is_changed):
        return LogPlan()
    preset = preset_of(case.target.agent)
    may_bypass = case.needs.agent and not preset.keeps_to_the_proxy and not case.decoy
    written = [spec.value for spec in case.all_assertions if spec.source is Source.REQUESTS]
    names = " ".join(map(str, [task_of(case), *written])).lower() if may_bypass else None
    if case.has_steps:
        plan = LogPlan(keeps_requests=True, by_steps=True, names=names)
        return plan._replace(through_proxy=True, opens_https=True, is_judged=True) if is_changed else plan
    patterns = list(map(read_pattern, written))
    # An answer in words is grounded by what the model was sent, which needs no proxy.
    is_in_words = "answer" in types and not any(ASSERTIONS[each].reads_json for each in types)
    is_judged = bool(patterns) or (keeps_pages and not is_in_words) or is_changed
    servers = _servers_of(_words_of(case), settings)
    # Its Chromium may be out of our sight in a session of its own, or be told to send everything to the proxy.
    wants_a_proxy = may_bypass and (preset.starts_chromium or "proxy" in placeholders_used(case.target.agent))
    upstream = case.target.agent.proxy if case.layer == LIVE else None
    named = _app_ports([each.origin for each in patterns], settings)
    fits_any_server = any(not each.origin or "*" in each.origin for each in patterns)
    is_watched = may_bypass and bool(named or (servers.has_an_app and fits_any_server))
    reads_https = any(each.origin.lower().startswith(("https", "*")) for each in patterns)
    is_unknown = is_watched and not (named or servers.ports or settings.services)
    return LogPlan(
        keeps_requests=True,
        keeps_pages=keeps_pages,
        through_proxy=is_judged or (not upstream and (wants_a_proxy or (case.logs_the_app and servers.has_an_app))),
        opens_https=is_judged and (reads_https or servers.is_public or servers.uses_https or bool(upstream)),
        may_bypass=may_bypass,
        is_public=servers.is_public,
        is_judged=is_judged,
        gap="with --no-setup, the app's port is known only from a ready check or a URL" if is_unknown else None,
        names=names,
        watched_ports=servers.ports | named if is_watched else None,
    )


def _servers_of(task: str, settings: Settings) -> _Servers:
    in_the_task = re.findall(_ADDRESS, task)
    addresses = [*in_the_task, *([settings.app.base_url] if settings.app.has_base_url else [])]
    ports = _app_ports(addresses, settings) | set(filter(None, settings.service_ports))
    has_an_app = bool(ports or settings.service_ports)
    is_public = (
        any(not is_loopback(host.name) for host in _hosts(addresses))
        or (not in_the_task and re.search(_DOMAIN, task) is not None)
        or not (has_an_app or settings.fixtures)
    )
    return _Servers(ports, has_an_app, is_public, any(each.lower().startswith("https") for each in addresses))


def _words_of(case: Case) -> str:
    """Its task, or the code of its script or probe."""
    script = getattr(case.action, "script", None)
    return read_text(script) if script else task_of(case)


def uses_an_app(case: Case, settings: Settings) -> bool:
    """Whether it may change data that another attempt then meets."""
    return bool(case.set_up) or _servers_of(_words_of(case), settings).has_an_app


def task_of(case: Case) -> str:
    return case.action.task if isinstance(case.action, AskAgent | Scrape) else ""


def lacks_an_http_proxy(case: Case, settings: Settings) -> bool:
    return case.layer == LIVE and not is_http_proxy(settings.agent.proxy) and log_plan(case, settings).through_proxy


def model_ports(settings: Settings) -> set[int]:
    """A local model may be one of the services."""
    return _local_ports(model.base_url or "" for model in (settings.model, settings.judge_model))


def _app_ports(addresses: Iterable[str], settings: Settings) -> frozenset[int]:
    return frozenset(_local_ports(addresses) - {settings.port if settings.fixtures else None})


def _local_ports(addresses: Iterable[str]) -> set[int]:
    return {host.port for host in _hosts(addresses) if is_loopback(host.name) and host.port}


def _hosts(addresses: Iterable[str]) -> Iterator[Host]:
    for address in filter(None, addresses):
        with suppress(ValueError):
            yield host_of(address)
