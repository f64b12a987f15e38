"""Giving each attempt its model and its web. A run of plain replays needs neither, and loads neither."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from test_agent.agents.agent import Agent
from test_agent.core.redaction import named_secrets
from test_agent.core.results import LIVE
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.scratch import scratch_folder, short_scratch
from test_agent.core.settings import Settings
from test_agent.runner.budget import Budget
from test_agent.runner.case import Case, Recorded
from test_agent.runner.plan import Plan
from test_agent.web import outgoing
from test_agent.web.changes.handler import ChangedWeb
from test_agent.web.request_log import RequestLog
from test_agent.web.route import WebRoute
from test_agent.web.server import Handler

if TYPE_CHECKING:
    import aiohttp

    from test_agent.attempt.model_access import ModelAccess
    from test_agent.runner.model_connector import ModelConnector
    from test_agent.runner.web_connector import WebConnector
    from test_agent.web.freezer import Freezer


class Connections(NamedTuple):
    settings: Settings  # with the case's target
    web: WebRoute
    model: "ModelAccess | None" = None
    sanitizer: Sanitizer | None = None
    freezer: "Freezer | None" = None


class Connector:
    """What attempts share is started when the first one needs it, and ends with `stack`."""

    def __init__(
        self, settings: Settings, plan: Plan, budget: Budget, fixtures: Handler | None, stack: AsyncExitStack
    ) -> None:
        self._fixtures = fixtures
        self._settings, self._plan, self._budget, self._stack = settings, plan, budget, stack
        self._client: aiohttp.ClientSession | None = None

    @cached_property
    def models(self) -> "ModelConnector":
        from test_agent.runner.model_connector import ModelConnector

        return ModelConnector(self._settings, self._plan, self._budget, self._http_client, self._stack)

    @cached_property
    def _webs(self) -> "WebConnector":
        from test_agent.runner.web_connector import WebConnector

        return WebConnector(self._settings, self._fixtures, self._http_client, self._stack)

    def _http_client(self) -> "aiohttp.ClientSession":
        if self._client is None:
            self._client = outgoing.session()
            self._stack.push_async_callback(self._client.close)
        return self._client

    @asynccontextmanager
    async def connect(
        self,
        case: Case,
        agent: Agent | None,
        request_log: RequestLog,
        timeout: float | None,
        changed: ChangedWeb | None,
    ) -> AsyncIterator[Connections]:
        settings = _settings_for(case, self._settings)
        web = WebRoute(case.target.agent.proxy if case.layer == LIVE else None)
        freezes = self._plan.record and not case.drill_header
        has_proxy = freezes or case.site is not None or case.allowed_hosts is not None
        has_proxy |= request_log.plan.through_proxy
        if not case.asks_a_model and not has_proxy:
            yield Connections(settings, web)
            return
        async with AsyncExitStack() as stack:
            model = freezer = None
            if case.asks_a_model:
                may_start_chromium = request_log.plan.may_bypass
                scratch = stack.enter_context(short_scratch() if may_start_chromium else scratch_folder()).resolve()
                sanitizer = self.models.sanitizer(case, settings, agent, scratch)
                model = await self.models.connect(case, agent, sanitizer, scratch, timeout, stack)
            else:
                sanitizer = Sanitizer(settings, {})
            if has_proxy:
                gateway = model.gateway_port if model else None
                web, freezer = await self._webs.connect(
                    case,
                    web.proxy,
                    request_log,
                    sanitizer,
                    stack,
                    freezes=freezes,
                    gateway_port=gateway,
                    changed=changed,
                )
            yield Connections(settings, web, model, sanitizer, freezer)


def _settings_for(case: Case, settings: Settings) -> Settings:
    """A pull request has no secrets. Any value does for one that both the recording and its pages hold by name."""
    agent = case.target.agent
    names = case.mock_model.recording.secrets if isinstance(case.mock_model, Recorded) else ()
    made_up = named_secrets({name: f"made-up-{name.lower()}" for name in names if name not in agent.env})
    target = case.target._replace(agent=agent._replace(env={**agent.env, **made_up}))
    return settings._replace(target=target, named_secrets={**settings.named_secrets, **made_up})
