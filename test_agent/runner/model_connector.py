"""Connecting an attempt to its model through the gateway, whether that is live, scripted or recorded."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiohttp

from test_agent import __version__
from test_agent.agents.agent import Agent
from test_agent.agents.preset import DIRECT, METERED, RECORDED, SCRIPTED
from test_agent.agents.providers import WIRED, address_of
from test_agent.attempt.model_access import ModelAccess, ModelEndpoint
from test_agent.core.advice import command_for
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.settings import DUMMY_KEY, Model, Settings, Target
from test_agent.gateway.backend import ModelBackend
from test_agent.gateway.gateway import Gateway, serve_gateway
from test_agent.gateway.live import LiveModel
from test_agent.gateway.prices import Prices
from test_agent.gateway.recordings.file import FORMAT, RecordedJudge
from test_agent.gateway.recordings.replay import RecordedModel
from test_agent.gateway.scripted import ScriptedModel
from test_agent.gateway.session import GatewaySession, SessionLimits
from test_agent.gateway.tool_policy import ToolPolicy
from test_agent.runner.budget import Budget
from test_agent.runner.case import Case, Recorded, Scripted
from test_agent.runner.plan import Plan


class ModelConnector:
    def __init__(
        self,
        settings: Settings,
        plan: Plan,
        budget: Budget,
        http_client: Callable[[], aiohttp.ClientSession],
        stack: AsyncExitStack,
    ) -> None:
        self._settings, self._plan, self._budget = settings, plan, budget
        self._http_client, self._stack = http_client, stack
        self._gateway: Gateway | None = None
        self._starting = asyncio.Lock()

    def sanitizer(self, case: Case, settings: Settings, agent: Agent | None, scratch: Path) -> Sanitizer:
        paths = {"suite": str(settings.root), "scratch": str(scratch)}
        if agent:
            # An agent may name the files that came with it, as Gemini CLI does.
            above, packages, _ = str(agent.binary.path.resolve()).rpartition("/node_modules")
            if packages:
                paths["packages"] = above + packages
        if isinstance(case.mock_model, Recorded):
            return Sanitizer(settings, paths, format=case.mock_model.recording.format)
        return Sanitizer(settings, paths, format=FORMAT if self._plan.record and case.site is None else None)

    async def connect(
        self,
        case: Case,
        agent: Agent | None,
        sanitizer: Sanitizer,
        scratch: Path,
        timeout: float | None,
        stack: AsyncExitStack,
    ) -> ModelAccess:
        """Its sessions end with `stack`."""
        model, policy, vision, judge = case.target.model, ToolPolicy.among(case.options), None, None
        agent = agent if case.needs.agent else None
        if not case.needs.agent and not case.needs.model:  # the judge is its only model
            model, policy = self._settings.judge_model, ToolPolicy()
        elif case.needs.judge:
            judge = await self._judge(case, sanitizer, stack)
        if isinstance(case.mock_model, Scripted):
            endpoint = await stack.enter_async_context(self._scripted(case.mock_model, case.target, agent, policy))
        elif isinstance(case.mock_model, Recorded):
            recording = case.mock_model.recording
            then, now = f"{recording.agent} {recording.version}", " ".join(caller_of(agent))
            advice = [f"It was recorded with {then}, and this is {now}."] if then != now else []
            endpoint = await stack.enter_async_context(self._recorded(case.mock_model, case, advice, policy, sanitizer))
        elif agent and case.target.name in self._plan.direct_targets:
            endpoint = ModelEndpoint(model, DIRECT, None, prices=Prices(model, self._settings.prices))
        else:
            endpoint = await stack.enter_async_context(self.live(model, policy))
            if case.needs.vision_model:
                vision = await stack.enter_async_context(self.live(case.needs.vision_model, ToolPolicy()))
        return ModelAccess(endpoint, vision, scratch, self._settings.case_tokens, timeout, judge)

    async def _judge(self, case: Case, sanitizer: Sanitizer, stack: AsyncExitStack) -> ModelEndpoint:
        """In a session of its own, so that its calls are none of the agent's turns."""
        model, mock = self._settings.judge_model, case.mock_model
        if isinstance(mock, Scripted):
            script = mock._replace(turns=[turn for turn in mock.turns if turn.when])
            target = case.target._replace(
                agent=case.target.agent._replace(scripted_provider="openai_compatible"), model=model
            )
            return await stack.enter_async_context(self._scripted(script, target, None, ToolPolicy()))
        if isinstance(mock, Recorded):
            provider, name, calls = mock.recording.judge or RecordedJudge("openai_compatible", model.name, ())
            own = mock._replace(recording=mock.recording._replace(provider=provider, model=name, calls=calls))
            return await stack.enter_async_context(self._recorded(own, case, [], ToolPolicy(), sanitizer))
        return await stack.enter_async_context(self.live(model, ToolPolicy()))

    @asynccontextmanager
    async def live(self, model: Model, policy: ToolPolicy) -> AsyncIterator[ModelEndpoint]:
        provider = LiveModel(self._http_client(), address_of(model), model.key, self._settings.environ)
        session_limits = SessionLimits(self._settings.case_tokens, policy, self._plan.sealed, self._budget.next_call)
        async with self._session(provider, session_limits, provider.path) as session:
            yield ModelEndpoint(_behind(session, model), METERED, session, prices=Prices(model, self._settings.prices))

    @asynccontextmanager
    async def _scripted(
        self, script: Scripted, target: Target, agent: Agent | None, policy: ToolPolicy
    ) -> AsyncIterator[ModelEndpoint]:
        known, offline = (agent.preset.providers, agent.preset.offline_provider) if agent else (WIRED, None)
        wanted = target.model.provider if self._plan.sealed else offline or target.model.provider
        provider = target.agent.scripted_provider or (wanted if wanted in known else offline or known[0])
        backend = ScriptedModel(script.turns, script.file, [target.model.name])
        async with self._session(backend, SessionLimits(self._settings.case_tokens, policy)) as session:
            model = _behind(session, target.model._replace(provider=provider))
            yield ModelEndpoint(model, SCRIPTED, session, turns=script.turns)

    @asynccontextmanager
    async def _recorded(
        self, recorded: Recorded, case: Case, advice: list[str], policy: ToolPolicy, sanitizer: Sanitizer
    ) -> AsyncIterator[ModelEndpoint]:
        file, recording = recorded
        advice = [*advice, f"If this is intended: {command_for(self._settings.root, 'record', case.names[-1])}"]
        backend = RecordedModel(recording, file, advice, self._settings.recordings, sanitizer)
        async with self._session(backend, SessionLimits(self._settings.case_tokens, policy)) as session:
            model = _behind(session, Model(recording.provider, recording.model, None, None))
            yield ModelEndpoint(model, RECORDED, session)

    @asynccontextmanager
    async def _session(
        self, backend: ModelBackend, session_limits: SessionLimits, path: str = ""
    ) -> AsyncIterator[GatewaySession]:
        async with self._starting:
            self._gateway = self._gateway or await self._stack.enter_async_context(serve_gateway())
        async with self._gateway.session(backend, session_limits, path) as session:
            yield session


def _behind(session: GatewaySession, model: Model) -> Model:
    """The model as it is reached through the gateway."""
    return Model(model.provider, model.name, session.url, DUMMY_KEY)


def caller_of(agent: Agent | None) -> tuple[str, str]:
    """Who makes a case's calls, by name and version."""
    return (agent.preset.title, agent.binary.version) if agent else ("test-agent", __version__)
