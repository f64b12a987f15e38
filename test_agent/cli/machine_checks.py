"""Checking that this machine can run a suite. Each problem comes with its remedy."""

from collections.abc import AsyncIterator, Iterator
from contextlib import closing
from itertools import groupby
from typing import NamedTuple

from aiohttp import web

from test_agent.agents import lightpanda
from test_agent.agents.agent import Agent
from test_agent.agents.binary import Binary
from test_agent.agents.providers import PROVIDERS, address_of, how_to_turn_on, is_drifting, refuses_the_key
from test_agent.agents.registry import LIGHTPANDA, preset_of
from test_agent.app import services
from test_agent.cli.network_namespace import seal
from test_agent.core.errors import SetupError, nearest
from test_agent.core.hosts import LOOPBACK
from test_agent.core.isolation import Unfinished, isolated
from test_agent.core.registry import REGISTERED
from test_agent.core.settings import Settings
from test_agent.core.text import quoted
from test_agent.gateway.lookup import look_up
from test_agent.gateway.prices import Prices
from test_agent.runner.history import History
from test_agent.tools.probe import node
from test_agent.web.chromium import Chromium
from test_agent.web.nss import why_not_trusted
from test_agent.web.request_log import RequestLog
from test_agent.web.route import WebRoute
from test_agent.web.server import listen, serving

OK, NOTE, PROBLEM = "OK", "NOTE", "PROBLEM"
_PAGE = "<h1></h1><script>document.querySelector('h1').append('sum ', 6 * 7)</script>"


class DoctorLine(NamedTuple):
    state: str
    text: str
    said: str = ""  # by another program


async def examine(settings: Settings) -> AsyncIterator[DoctorLine]:
    for finding in _plugins():
        yield finding
    binary = None
    try:
        binary = (await Agent.find(lightpanda.PRESET, settings)).binary
        yield DoctorLine(OK, f"binary: {lightpanda.PRESET.title} {binary.version} ({binary.path})")
    except SetupError as error:
        yield _problem("binary", error, settings)
    if settings.agent.preset != LIGHTPANDA:
        async for finding in _agent(settings):
            yield finding
    if binary:
        yield await _browser(binary, settings)
    yield await _chromium(settings)
    try:
        places = f"{node.find_node(settings.environ)}, with {node.find_modules([settings.root], settings.environ)}"
        yield DoctorLine(OK, f"node, for probes: {places}")
    except SetupError as error:
        yield DoctorLine(NOTE, f"node, for probes: {error}")
    for topic, check in (("port", _ports), ("history", _history)):
        try:
            yield DoctorLine(OK, f"{topic}: {check(settings)}")
        except SetupError as error:
            yield _problem(topic, error, settings)
    yield await _sealing()
    async for finding in _model(settings):
        yield finding


def _plugins() -> Iterator[DoctorLine]:
    """One that cannot be loaded has ended the command by now."""
    for plugin, own in groupby(REGISTERED.get({}), lambda each: each.plugin):
        adds = ", ".join(f"{each.kind} {each.name}" for each in own)
        yield DoctorLine(OK, f"plugin: {plugin.name} (from {plugin.origin}) adds {adds}")


def _problem(topic: str, error: SetupError, settings: Settings) -> DoctorLine:
    return DoctorLine(PROBLEM, f"{topic}: {error.problems[0].shown(settings.root)}", quoted(error.quoted))


async def _agent(settings: Settings) -> AsyncIterator[DoctorLine]:
    """Each thing that is missing, so that one run names them all."""
    preset = preset_of(settings.agent)
    try:
        found = (await Agent.find(preset._replace(requires={}), settings)).binary
        named = f"{preset.title} {found.version} " if preset.version_args else ""
        yield DoctorLine(OK, f"agent: {named}({found.path})")
    except SetupError as error:
        yield _problem("agent", error, settings)
    for name, find in (*preset.requires.items(), *preset.may_use.items()):
        try:
            yield DoctorLine(OK, f"agent's {name}: {find(settings)}")
        except SetupError as error:
            yield _problem(f"agent's {name}", error, settings)._replace(
                state=NOTE if name in preset.may_use else PROBLEM
            )
    if preset.starts_chromium:
        why = why_not_trusted(settings.environ)
        yield DoctorLine(NOTE if why else OK, f"agent's HTTPS, for frozen sites: {why or 'certutil is installed'}")


async def _browser(binary: Binary, settings: Settings) -> DoctorLine:
    async def page(_: web.BaseRequest) -> web.StreamResponse:
        return web.Response(text=_PAGE, content_type="text/html")

    with listen(0) as listener:
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        script = f'const page = new Page(); await page.goto("{url}"); return page.extract({{ h: "h1" }})'
        async with serving(listener, page):
            finished = await lightpanda.replay(binary, settings, script, WebRoute(), RequestLog(), 30)
    if "sum 42" in finished.stdout and not finished.trouble:
        return DoctorLine(OK, "browser: it loads a local page and runs its script")
    what = f"browser: it {finished.trouble or 'gave a wrong result'} on a local page"
    return DoctorLine(
        PROBLEM, f"{what}; check args under [agent], or set LPD to another build", quoted(finished.stderr)
    )


async def _chromium(settings: Settings) -> DoctorLine:
    """Only some suites need it, so its absence is a note."""
    chromium = Chromium(settings)
    try:
        version = (await chromium.browser()).version
    except SetupError as error:
        absent = not settings.browser.chromium and not error.quoted
        return _problem("chromium, for browser steps", error, settings)._replace(state=NOTE if absent else PROBLEM)
    finally:
        await chromium.close()
    return DoctorLine(OK, f"chromium: {version} ({chromium.path}) starts")


def _ports(settings: Settings) -> str:
    listen(settings.port).close()
    services.require_free_ports(settings.services)
    return f"{settings.port} is free"


def _history(settings: Settings) -> str:
    with closing(History(settings.root)) as history:
        if not history.path.exists():
            return "there is none yet"
        history.verify()
    return "it opens"


async def _sealing() -> DoctorLine:
    try:
        await isolated(seal, timeout=30)
    except Unfinished as error:
        return DoctorLine(NOTE, f"--sealed: {error.stderr.strip().rpartition('SetupError: ')[2]}")
    return DoctorLine(OK, "--sealed: this system allows it")


async def _model(settings: Settings) -> AsyncIterator[DoctorLine]:
    model, provider = settings.model, PROVIDERS[settings.model.provider]
    if not model.available:
        yield DoctorLine(NOTE, f"key: there is none, so live cases are skipped; {how_to_turn_on(model.provider)}")
        return
    if model.logins or not provider.wired:
        yield DoctorLine(NOTE, f"key: {'a login file' if model.logins else model.provider} cannot be checked for free")
        return
    if not address_of(model):
        yield DoctorLine(PROBLEM, "model: the provider openai_compatible needs an address; set LP_BASE_URL")
        return
    found = await look_up(model, address_of(model), settings.environ)
    if found.error and (refuses_the_key(found.error) or found.status == 403):
        remedy = f"{how_to_turn_on(model.provider)} to a valid key"
        yield DoctorLine(PROBLEM, f"key: {model.provider} refuses it; {remedy}", quoted(found.error))
    elif found.error:
        remedy = "check the network and LP_BASE_URL, or try again later"
        yield DoctorLine(PROBLEM, f"key: {model.provider} could not be asked; {remedy}", quoted(found.error))
    else:
        if found.exists is None or (model.key and provider.public_list):
            yield DoctorLine(NOTE, f"key: {model.provider} answers, and has no free call that proves a key")
        else:
            yield DoctorLine(OK, f"key: {model.provider} {'accepts it' if model.key else 'answers without one'}")
        yield _model_id(settings, found.exists, found.others)


def _model_id(settings: Settings, exists: bool | None, others: list[str]) -> DoctorLine:
    model = settings.model
    if exists is False:
        hint = f"; did you mean {meant}?" if (meant := nearest(model.name, others)) else ""
        return DoctorLine(
            PROBLEM, f"model: {model.provider} has no {model.name}; set LP_MODEL, or model under [agent]{hint}"
        )
    if exists is None:
        return DoctorLine(NOTE, f"model: the server lists no models, so {model.name} cannot be confirmed")
    if is_drifting(model.name):
        return DoctorLine(
            NOTE, f"model: {model.name} exists, and is an alias that can drift overnight; use a pinned id"
        )
    if not Prices(model, settings.prices).known:
        return DoctorLine(
            NOTE, f'model: {model.name} exists, and its price is unknown; give it under [prices."{model.name}"]'
        )
    return DoctorLine(OK, f"model: {model.name} exists")
