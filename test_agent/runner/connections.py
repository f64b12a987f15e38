"""Giving each attempt its model and its web: real, metered, scripted, recorded, frozen or kept."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from test_agent import __version__
from test_agent.agents.agent import Agent
from test_agent.agents.preset import DIRECT, METERED, RECORDED, SCRIPTED
from test_agent.agents.providers import WIRED, address_of
from test_agent.core.advice import command_for
from test_agent.core.redaction import named_secrets
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.scratch import scratch_folder
from test_agent.core.settings import DUMMY_KEY, Model, Settings
from test_agent.formats.bench import Binaries, ModelEndpoint
from test_agent.formats.kind import LIVE, Case
from test_agent.formats.stand_ins import Recorded, Scripted
from test_agent.gateway.prices import Prices
from test_agent.gateway.tool_policy import ToolPolicy
from test_agent.runner.budget import Budget
from test_agent.runner.plan import Plan
from test_agent.web import outgoing
from test_agent.web.request_log import RequestLog
from test_agent.web.route import WebRoute

if TYPE_CHECKING:
    import aiohttp

    from test_agent.gateway.backend import ModelBackend
    from test_agent.gateway.gateway import Gateway
    from test_agent.gateway.session import GatewaySession
    from test_agent.web.authority import Authority
    from test_agent.web.freezer import Freezer


class Connections(NamedTuple):
    """One attempt's connections."""

    settings: Settings
    link: ModelEndpoint | None
    web: WebRoute
    sanitizer: Sanitizer | None = None
    freezer: "Freezer | None" = None


class Connector:
    """What attempts share is set up when the first one needs it, so that plain replays pay for none of it."""

    def __init__(self, settings: Settings, plan: Plan, cast: Binaries, budget: Budget, stack: AsyncExitStack) -> None:
        self._settings, self._plan, self._cast, self._stack = settings, plan, cast, stack
        self._budget = budget
        self._prices = Prices(settings.model, settings.prices)
        self._authority: Authority | None = None
        self._session: aiohttp.ClientSession | None = None
        self._switchboard: Gateway | None = None
        self._starting = asyncio.Lock()

    async def _gateway(self) -> "Gateway":
        from test_agent.gateway.gateway import switchboard

        async with self._starting:
            self._switchboard = self._switchboard or await self._stack.enter_async_context(switchboard())
        return self._switchboard

    @asynccontextmanager
    async def _live_line(self, model: Model, tool_policy: ToolPolicy) -> "AsyncIterator[GatewaySession]":
        from test_agent.gateway.live import LiveModel
        from test_agent.gateway.session import SessionLimits

        provider = LiveModel(self._outgoing(), address_of(model), model.key, self._settings.environ)
        rules = SessionLimits(self._settings.case_tokens, tool_policy, self._plan.sealed, self._budget.next_call)
        async with (await self._gateway()).line(provider, rules, provider.path) as line:
            yield line

    @asynccontextmanager
    async def own_line(self, model: Model) -> "AsyncIterator[tuple[Model, GatewaySession]]":
        """For our own calls: the model as it is reached through the gateway."""
        async with self._live_line(model, ToolPolicy()) as line:
            yield Model(model.provider, model.name, line.url, DUMMY_KEY), line

    def _outgoing(self) -> "aiohttp.ClientSession":
        if self._session is None:
            self._session = outgoing.session()
            self._stack.push_async_callback(self._session.close)
        return self._session

    @asynccontextmanager
    async def connect(self, case: Case[Any], request_log: RequestLog) -> AsyncIterator[Connections]:
        if not case.asks_a_model and case.site is None and case.allowed_hosts is None:
            yield Connections(
                self._settings, None, WebRoute(self._settings.agent.proxy if case.layer == LIVE else None)
            )
            return
        async with AsyncExitStack() as stack:
            settings = _with_recorded_secrets(self._settings, case)
            scratch = stack.enter_context(scratch_folder()).resolve() if case.asks_a_model else None
            sanitizer = self._placeholders(case, settings, scratch)
            link = await self._link(case, scratch, sanitizer, stack) if scratch else None
            web, freezer = await self._web(case, request_log, sanitizer, stack)
            yield Connections(settings, link, web, sanitizer, freezer)

    def _placeholders(self, case: Case[Any], settings: Settings, scratch: Path | None) -> Sanitizer:
        paths = {}
        if scratch:
            paths = {"suite": str(settings.root), "scratch": str(scratch)}
        if scratch and self._cast.agent:
            # An agent may name the files that came with it, as Gemini CLI does.
            above, packages, _ = str(self._cast.agent.binary.path.resolve()).rpartition("/node_modules")
            paths |= {"packages": above + packages} if packages else {}
        if isinstance(case.mock_model, Recorded):
            return Sanitizer(settings, paths, format=case.mock_model.recording.format)
        if self._plan.record and case.site is None:
            from test_agent.gateway.recordings.file import FORMAT

            return Sanitizer(settings, paths, format=FORMAT)
        return Sanitizer(settings, paths)

    async def _link(self, case: Case[Any], scratch: Path, sanitizer: Sanitizer, stack: AsyncExitStack) -> ModelEndpoint:
        from test_agent.gateway.session import SessionLimits

        model, tool_policy = self._settings.model, ToolPolicy.among(case.options)
        agent = self._cast.agent if case.needs.agent else None
        if case.mock_model is None:
            if self._plan.direct and agent:
                return ModelEndpoint(model, DIRECT, None, scratch, self._prices)
            line = await stack.enter_async_context(self._live_line(model, tool_policy))
            link = ModelEndpoint(
                Model(model.provider, model.name, line.url, DUMMY_KEY), METERED, line, scratch, self._prices
            )
            if vision_model := case.needs.vision_model:
                behind_gateway, line = await stack.enter_async_context(self.own_line(vision_model))
                return link._replace(
                    vision_model=ModelEndpoint(
                        behind_gateway, METERED, line, scratch, Prices(vision_model, self._settings.prices)
                    )
                )
            return link
        if isinstance(case.mock_model, Scripted):
            route, (model, source) = SCRIPTED, self._scripted(case.mock_model, agent)
        else:
            route, (model, source) = RECORDED, self._recorded(case, case.mock_model, agent, sanitizer)
        line = await stack.enter_async_context(
            (await self._gateway()).line(source, SessionLimits(self._settings.case_tokens, tool_policy))
        )
        return ModelEndpoint(Model(model.provider, model.name, line.url, DUMMY_KEY), route, line, scratch)

    def _scripted(self, scripted: Scripted, agent: Agent | None) -> "tuple[Model, ModelBackend]":
        from test_agent.gateway.scripted import ScriptedModel

        model = self._settings.model
        known, offline = (agent.preset.providers, agent.preset.offline_provider) if agent else (WIRED, None)
        wanted = model.provider if self._plan.sealed else offline or model.provider
        provider = self._settings.agent.scripted_provider or (wanted if wanted in known else offline or known[0])
        return model._replace(provider=provider), ScriptedModel(scripted.turns, scripted.file, [model.name])

    def _recorded(
        self, case: Case[Any], recorded: Recorded, agent: Agent | None, sanitizer: Sanitizer
    ) -> "tuple[Model, ModelBackend]":
        from test_agent.gateway.recordings.replay import RecordedModel

        file, recording = recorded
        then, now = f"{recording.agent} {recording.version}", " ".join(maker(agent))
        advice = [f"It was recorded with {then}, and this is {now}."] if then != now else []
        advice.append(f"If this is intended: {command_for(self._settings.root, 'record', case.names[-1])}")
        source = RecordedModel(recording, file, advice, self._settings.recordings, sanitizer)
        return Model(recording.provider, recording.model, None, None), source

    async def _web(
        self, case: Case[Any], request_log: RequestLog, sanitizer: Sanitizer, stack: AsyncExitStack
    ) -> "tuple[WebRoute, Freezer | None]":
        freezes = self._plan.record and not case.kind.keep
        if case.site is None and case.allowed_hosts is None and not freezes:
            return WebRoute(self._settings.agent.proxy), None
        from test_agent.web.authority import authority
        from test_agent.web.freezer import Freezer
        from test_agent.web.frozen import FrozenWeb
        from test_agent.web.host_guard import guarded
        from test_agent.web.proxy import PageHandler, proxy
        from test_agent.web.relay import relay

        self._authority = self._authority or self._stack.enter_context(authority())
        handler: PageHandler
        freezer, upstream, local_origins = None, self._settings.agent.proxy if case.layer == LIVE else None, False
        if case.site is not None:
            frozen = FrozenWeb(case.site, self._settings.frozen, request_log, sanitizer, self._outgoing)
            handler, local_origins = frozen.handle, bool(frozen.local_origins)
        elif freezes:
            handler = (freezer := Freezer(self._outgoing(), upstream, self._settings.frozen, request_log)).handle
        else:
            handler = partial(relay, self._outgoing, upstream)
        if case.allowed_hosts is None:
            return WebRoute(*await stack.enter_async_context(proxy(handler, self._authority)), local_origins), freezer
        url, certificate = await stack.enter_async_context(
            proxy(guarded(handler, case.allowed_hosts, request_log), self._authority)
        )
        # What needs nothing from the proxy goes round it, so that WebSockets and streams work.
        public = case.site is None and not upstream
        direct = tuple(host for host in case.allowed_hosts if (not local_origins if host.is_local else public))
        return WebRoute(url, certificate, True, case.allowed_hosts, direct), freezer


def maker(agent: Agent | None) -> tuple[str, str]:
    """Who makes a case's calls, by name and version."""
    return (agent.preset.title, agent.binary.version) if agent else ("test-agent", __version__)


def _with_recorded_secrets(settings: Settings, case: Case[Any]) -> Settings:
    """A pull request has no secrets. Any value does for one that both the recording and its pages hold by name."""
    names = case.mock_model.recording.secrets if isinstance(case.mock_model, Recorded) else ()
    made_up = named_secrets({name: f"made-up-{name.lower()}" for name in names if name not in settings.agent.env})
    if not made_up:
        return settings
    agent = settings.agent._replace(env={**settings.agent.env, **made_up})
    return settings._replace(agent=agent, named_secrets={**settings.named_secrets, **made_up})
