"""A test as an attempt of its own: it is connected as a case is, and its own code is the agent."""

import json
import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from aiohttp import web
from anyio.from_thread import BlockingPortal, start_blocking_portal

from pytest_test_agent.doubles import ModelDouble, WebDouble
from pytest_test_agent.suite_parts import SuiteParts
from test_agent.actions.agent import AskAgent
from test_agent.actions.script import RunScript
from test_agent.agents.agent import Agent
from test_agent.agents.binary import UNKNOWN, Binary
from test_agent.agents.outside import proxy_variables
from test_agent.agents.providers import WIRED, sdk_variables
from test_agent.core.errors import SetupError, unknown
from test_agent.core.hosts import LOOPBACK
from test_agent.core.results import DETERMINISTIC, first_failure
from test_agent.core.text import excerpt, inert, plain
from test_agent.gateway.session import GatewaySession
from test_agent.gateway.turns import read_turns, turns_of
from test_agent.runner.budget import Budget
from test_agent.runner.case import Case, Recorded, Scripted
from test_agent.runner.connections import Connections, Connector
from test_agent.runner.log_plan import task_of
from test_agent.runner.plan import Plan
from test_agent.web.background import without_background
from test_agent.web.fixtures import Fixtures
from test_agent.web.log_handler import logged
from test_agent.web.request_log import LogPlan, RequestLog, lines_of
from test_agent.web.server import listen, read_body, serving
from test_agent.web.site import Site

_NO_RECORDING = "this suite has no recording; make one with `test-agent record`"
SetVariable = Callable[[str, str], None]


@contextmanager
def own_attempt(suite: SuiteParts, test_file: Path, set_variable: SetVariable) -> Iterator["OwnAttempt"]:
    """Its servers have a loop in another thread, so the test may block, or have a loop of its own."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(AsyncExitStack()) as stack:
        yield OwnAttempt(suite, test_file, set_variable, portal, stack)


def _log_of(site: Site) -> RequestLog:
    """For every request but those that a Chromium makes on its own."""
    hosts = " ".join({address.host for address in site})
    return RequestLog(LogPlan(keeps_requests=True, through_proxy=True, opens_https=True, is_judged=True, names=hosts))


class OwnAttempt:
    def __init__(
        self,
        suite: SuiteParts,
        test_file: Path,
        set_variable: SetVariable,
        portal: BlockingPortal,
        stack: AsyncExitStack,
    ) -> None:
        self._suite, self._file, self._set_variable = suite, test_file, set_variable
        self._portal, self._stack = portal, stack
        self._settings = settings = suite.settings._replace(case_tokens=None)  # these models cost nothing
        self._fixtures = Fixtures(settings.fixtures, settings.routes).handle if settings.fixtures else None
        plan, budget = Plan(DETERMINISTIC, (), jobs=1), Budget(settings.budgets, lambda _: None)
        self._connector = Connector(settings, plan, budget, self._fixtures, stack)
        self._sessions: list[GatewaySession] = []
        self._logs: list[RequestLog] = []
        self._own_urls: list[str] = []  # of our servers, which a client may reach through the proxy

    def scripted_model(self, turns: list[Any] | str | os.PathLike[str]) -> ModelDouble:
        __tracebackhide__ = True
        script = self._suite.console.result_of(lambda: self._script(turns))
        case = Case(
            id="test", target=self._settings.target, action=AskAgent(""), files=(self._file,), mock_model=script
        )
        return self._model(case, UNKNOWN)

    def recorded_model(self, case_id: str) -> ModelDouble:
        __tracebackhide__ = True
        recorded = {case.names[-1]: case for case in self._suite.cases if isinstance(case.mock_model, Recorded)}
        if (case := recorded.get(case_id.removesuffix("@recorded"))) is None:
            raise SetupError(unknown("recording", case_id, recorded) if recorded else _NO_RECORDING)
        assert isinstance(case.mock_model, Recorded)
        if not isinstance(case.action, AskAgent):
            raise SetupError(f"{case_id} is neither a task nor a row of a table, so it is not the agent's alone")
        return self._model(replace(case, assertions=()), case.mock_model.recording.version)

    def frozen_web(self) -> WebDouble:
        action, site = RunScript(self._file), self._suite.site
        case = Case(id="test", target=self._settings.target, action=action, files=(self._file,), site=site)
        log = _log_of(site)
        return self._web(self._connect(case, None, log), log)

    def departures(self) -> list[str]:
        """How the test's agent left its models' scripts or recordings."""
        failures = (each.stop_reason or first_failure(each.final_checks()) for each in self._sessions)
        return [line for each in failures if each for line in self._shown(f"The agent {each.message}", *each.evidence)]

    def misses(self) -> list[str]:
        missed = (miss for log in self._logs for miss in log.misses if not miss.url.startswith(tuple(self._own_urls)))
        return self._shown(*lines_of(missed))

    def _shown(self, *pieces: str) -> list[str]:
        redact = self._suite.console.secrets.redact
        return [inert(line) for piece in pieces for line in excerpt(redact(plain(piece)))]

    def _script(self, turns: list[Any] | str | os.PathLike[str]) -> Scripted:
        if isinstance(turns, str | os.PathLike):
            path = self._settings.root / turns
            return Scripted(os.fspath(turns), path, *read_turns(path))
        # The error of a turn names the line that calls the fixture.
        calls = (frame.lineno for frame in reversed(traceback.extract_stack()) if frame.filename == str(self._file))
        line = next(calls, None) or 1
        return Scripted("its turns", self._file, *turns_of(json.loads(json.dumps(turns)), self._file, lambda _: line))

    def _connect(self, case: Case, agent: Agent | None, log: RequestLog) -> Connections:
        connecting = self._connector.connect(case, agent, log, None, None)
        return self._portal.call(self._stack.enter_async_context, connecting)

    def _model(self, case: Case, version: str) -> ModelDouble:
        """The suite's preset has the masks for what varies in its agent's requests."""
        log = RequestLog() if case.site is None else _log_of(case.site)
        connections = self._connect(case, Agent(self._suite.preset, Binary(self._file, version)), log)
        assert connections.model and connections.model.endpoint.session
        model, session = connections.model.endpoint.model, connections.model.endpoint.session
        self._sessions.append(session)
        self._own_urls.append(session.url)
        return ModelDouble(
            name=model.name,
            provider=model.provider,
            base_url=session.url,
            api_key=model.key or "",
            env=self._exported(sdk_variables(model, WIRED)),
            task=task_of(case) or None,
            web=None if case.site is None else self._web(connections, log),
            _session=session,
        )

    def _web(self, connections: Connections, log: RequestLog) -> WebDouble:
        route = connections.web
        assert route.proxy and route.certificate
        self._logs.append(log)
        url = self._portal.call(self._serve_fixtures, direct := RequestLog(log.plan))
        self._own_urls.append(f"{url}/")
        return WebDouble(
            url=url,
            proxy=route.proxy,
            certificate=route.certificate,
            env=self._exported(proxy_variables(route)),
            _proxied=log,
            _direct=direct,
            _own_urls=self._own_urls,
        )

    async def _serve_fixtures(self, log: RequestLog) -> str:
        """Not on the suite's own port, which a run or another worker's test may have."""

        async def page(request: web.BaseRequest, *_: object) -> web.StreamResponse:
            return await self._fixtures(request) if self._fixtures else web.Response(status=404)

        async def handle(request: web.BaseRequest) -> web.StreamResponse:
            return await without_background(logged(page, log), log)(
                request, url + request.raw_path, await read_body(request)
            )

        listener = self._stack.enter_context(listen(0))
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        await self._stack.enter_async_context(serving(listener, handle))
        return url

    def _exported(self, env: dict[str, str]) -> dict[str, str]:
        for name, value in env.items():
            self._set_variable(name, value)
        return env
