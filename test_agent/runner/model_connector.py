"""Connecting an attempt to its model through the gateway, whether that is live, scripted or recorded."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiohttp

from test_agent import __version__
from test_agent.agents.agent import Agent
from test_agent.agents.preset import DIRECT, METERED, RECORDED, SCRIPTED
from test_agent.agents.providers import WIRED, address_of
from test_agent.attempt.model_access import ModelAccess, ModelEndpoint
from test_agent.core.advice import command_for
from test_agent.core.results import CheckResult
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.settings import DUMMY_KEY, Model, Settings, Target
from test_agent.gateway.backend import ModelBackend
from test_agent.gateway.gateway import Gateway, serve_gateway
from test_agent.gateway.live import LiveModel
from test_agent.gateway.prices import Prices
from test_agent.gateway.recordings.drift import drift_check
from test_agent.gateway.recordings.file import FORMAT, RecordedJudge
from test_agent.gateway.recordings.replay import RecordedModel
from test_agent.gateway.recordings.resume import ResumedModel
from test_agent.gateway.scripted import ScriptedModel
from test_agent.gateway.session import GatewaySession, SessionLimits
from test_agent.gateway.tool_policy import ToolPolicy
from test_agent.gateway.traits import NO_TRAITS, AgentTraits
from test_agent.runner.budget import Budget
from test_agent.runner.case import Case, Recorded, ReplayMode, Scripted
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
        if isinstance(mock := case.mock_model, Recorded):
            return Sanitizer(settings, paths, format=FORMAT if mock.mode is ReplayMode.KEEP else mock.recording.format)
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
        traits = agent.preset.traits if agent else NO_TRAITS
        if not case.needs.agent and not case.needs.model:  # the judge is its only model
            model, policy = self._settings.judge_model, ToolPolicy()
        elif case.needs.judge:
            judge = await self._judge(case, sanitizer, stack)
        if isinstance(mock := case.mock_model, Scripted):
            endpoint = await stack.enter_async_context(self._scripted(mock, case.target, agent, policy))
        elif isinstance(mock, Recorded):
            then, now = f"{mock.recording.agent} {mock.recording.version}", " ".join(caller_of(agent))
            advice = [f"It was recorded with {then}, and this is {now}."] if then != now else []
            own = mock if agent and not case.needs.model else _for_verdicts(mock)
            backend = self._replay(own, case, sanitizer, traits, advice)
            endpoint = await stack.enter_async_context(self._recorded(own, backend, policy, traits))
        elif agent and case.target.name in self._plan.direct_targets:
            endpoint = ModelEndpoint(model, DIRECT, None, prices=Prices(model, self._settings.prices))
        else:
            resumed = case.resumes and self._replay(case.resumes, case, sanitizer, traits)
            endpoint = await stack.enter_async_context(self.live(model, policy, traits, resumed))
            if case.needs.vision_model:
                vision = await stack.enter_async_context(self.live(case.needs.vision_model, ToolPolicy()))
        if endpoint.session:
            endpoint.session.limits_the_next_call = case.is_rate_limited
        return ModelAccess(
            endpoint, vision, scratch, self._settings.case_tokens, timeout, judge, has_one_judge=case.has_one_judge
        )

    async def _judge(self, case: Case, sanitizer: Sanitizer, stack: AsyncExitStack) -> ModelEndpoint:
        """In a session of its own, so that its calls are none of the agent's turns."""
        model, mock = self._settings.judge_model, None if case.decoy else case.mock_model
        if isinstance(mock, Scripted):
            script = mock._replace(turns=[turn for turn in mock.turns if turn.when])
            target = case.target._replace(
                agent=case.target.agent._replace(scripted_provider="openai_compatible"), model=model
            )
            return await stack.enter_async_context(self._scripted(script, target, None, ToolPolicy()))
        if isinstance(mock, Recorded):
            own = _for_verdicts(_of_the_judge(mock, model))
            backend = self._replay(own, case, sanitizer, NO_TRAITS)
            return await stack.enter_async_context(self._recorded(own, backend, ToolPolicy(), NO_TRAITS))
        resumed = case.resumes and self._replay(_of_the_judge(case.resumes, model), case, sanitizer, NO_TRAITS)
        return await stack.enter_async_context(self.live(model, ToolPolicy(), NO_TRAITS, resumed))

    @asynccontextmanager
    async def live(
        self, model: Model, policy: ToolPolicy, traits: AgentTraits = NO_TRAITS, resumed: RecordedModel | None = None
    ) -> AsyncIterator[ModelEndpoint]:
        provider = LiveModel(self._http_client(), address_of(model), model.key, self._settings.environ)
        backend: ModelBackend = ResumedModel(resumed, provider) if resumed else provider
        session_limits = SessionLimits(self._settings.case_tokens, policy, self._plan.sealed, self._budget.next_call)
        async with self._session(backend, session_limits, traits, provider.path) as session:
            yield ModelEndpoint(_behind(session, model), METERED, session, prices=Prices(model, self._settings.prices))

    @asynccontextmanager
    async def _scripted(
        self, script: Scripted, target: Target, agent: Agent | None, policy: ToolPolicy
    ) -> AsyncIterator[ModelEndpoint]:
        known, offline = (agent.preset.providers, agent.preset.offline_provider) if agent else (WIRED, None)
        wanted = target.model.provider if self._plan.sealed else offline or target.model.provider
        provider = target.agent.scripted_provider or (wanted if wanted in known else offline or known[0])
        traits = agent.preset.traits if agent else NO_TRAITS
        backend = ScriptedModel(script.turns, script.file, [target.model.name], traits)
        async with self._session(backend, SessionLimits(self._settings.case_tokens, policy), traits) as session:
            model = _behind(session, target.model._replace(provider=provider))
            yield ModelEndpoint(model, SCRIPTED, session, turns=script.turns)

    def _replay(
        self, recorded: Recorded, case: Case, sanitizer: Sanitizer, traits: AgentTraits, advice: Sequence[str] = ()
    ) -> RecordedModel:
        file, recording, mode = recorded
        advice = [*advice, f"If this is intended: {command_for(self._settings.root, 'record', case.names[-1])}"]
        rules, tolerant = self._settings.recordings, mode is not ReplayMode.STRICT
        return RecordedModel(recording, file, advice, rules, sanitizer, traits, tolerant=tolerant)

    @asynccontextmanager
    async def _recorded(
        self, recorded: Recorded, backend: RecordedModel, policy: ToolPolicy, traits: AgentTraits
    ) -> AsyncIterator[ModelEndpoint]:
        def drift() -> CheckResult | None:
            return drift_check(backend.drifts, is_expected=recorded.mode is ReplayMode.KEEP) if backend.drifts else None

        async with self._session(backend, SessionLimits(self._settings.case_tokens, policy), traits) as session:
            model = _behind(session, Model(recorded.recording.provider, recorded.recording.model, None, None))
            yield ModelEndpoint(model, RECORDED, session, drift=drift)

    @asynccontextmanager
    async def _session(
        self, backend: ModelBackend, session_limits: SessionLimits, traits: AgentTraits, path: str = ""
    ) -> AsyncIterator[GatewaySession]:
        async with self._starting:
            self._gateway = self._gateway or await self._stack.enter_async_context(serve_gateway())
        async with self._gateway.session(backend, session_limits, traits, path) as session:
            yield session


def _of_the_judge(recorded: Recorded, judge: Model) -> Recorded:
    provider, name, calls = recorded.recording.judge or RecordedJudge("openai_compatible", judge.name, ())
    return recorded._replace(recording=recorded.recording._replace(provider=provider, model=name, calls=calls))


def _for_verdicts(recorded: Recorded) -> Recorded:
    """A model's old verdict is never kept for a new question: the case would pass unjudged."""
    return recorded._replace(mode=ReplayMode.STRICT) if recorded.mode is ReplayMode.KEEP else recorded


def _behind(session: GatewaySession, model: Model) -> Model:
    """The model as it is reached through the gateway."""
    return Model(model.provider, model.name, session.url, DUMMY_KEY)


def caller_of(agent: Agent | None) -> tuple[str, str]:
    """Who makes a case's calls, by name and version."""
    return (agent.preset.title, agent.binary.version) if agent else ("test-agent", __version__)
