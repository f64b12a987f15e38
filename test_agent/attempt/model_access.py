"""An attempt's access to its model, and the account of what it used."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from test_agent.agents.agent import AgentResult
from test_agent.agents.providers import refuses_the_key
from test_agent.attempt import termination
from test_agent.attempt.termination import Termination
from test_agent.core.hosts import LOOPBACK_HOSTS
from test_agent.core.results import CheckResult
from test_agent.core.settings import Model
from test_agent.core.spending import Spent, total
from test_agent.core.text import quoted
from test_agent.gateway.ceiling import MeteredUsage, Usage
from test_agent.gateway.exchange import Exchange
from test_agent.gateway.prices import Prices
from test_agent.gateway.session import GatewaySession
from test_agent.gateway.turns import Turn


class ModelEndpoint(NamedTuple):
    model: Model  # as the agent is to know it
    route: str
    session: GatewaySession | None  # None: the agent calls the provider directly
    prices: Prices | None = None  # of a live model
    turns: Sequence[Turn] | None = None  # of a scripted model
    drift: Callable[[], CheckResult | None] = lambda: None  # what a tolerant replay has met

    @property
    def exchanges(self) -> Sequence[Exchange]:
        return self.session.exchanges if self.session else ()


class ModelAccess:
    def __init__(
        self,
        endpoint: ModelEndpoint,
        vision: ModelEndpoint | None,
        scratch: Path,
        ceiling: int | None,
        timeout: float | None,
        judge: ModelEndpoint | None = None,
        *,
        has_one_judge: bool = False,
    ) -> None:
        """Without a `judge` of its own, `endpoint` is the judge of a case that has one."""
        self.endpoint, self.judge, self.scratch = endpoint, judge, scratch
        self.has_one_judge = has_one_judge  # which answers `semantic` too
        self.tokens: int | None = 0  # None while they are not known
        self._vision, self._ceiling, self._timeout = vision, ceiling, timeout
        self._endpoints = [endpoint, vision] if vision else [endpoint]
        self._agent_usage: Usage | None = None
        self._uncounted = self._is_closed = False
        self._patience = termination.patience(None, timeout)

    @property
    def vision_model(self) -> Model:
        return (self._vision or self.endpoint).model

    @property
    def exchanges(self) -> Sequence[Exchange]:
        return self.endpoint.exchanges

    @property
    def gateway_port(self) -> int | None:
        """Without the gateway, that of a local model."""
        address = urlsplit(self.endpoint.model.base_url or "")
        return address.port if address.hostname in LOOPBACK_HOSTS else None

    @property
    def grades_itself(self) -> bool:
        return bool(self.judge and self.judge.model.name == self.endpoint.model.name)

    @property
    def all_tokens(self) -> int | None:
        """With the judge's, which the agent's ceiling leaves out."""
        usage = self.judge.session.usage if self.judge and self.judge.session else MeteredUsage()
        return None if self.tokens is None else self.tokens + usage.tokens + usage.estimate

    def trouble_with_the_judge(self) -> CheckResult | None:
        """Why it gave no verdict, where the gateway knows more than its client."""
        if not (self.judge and (session := self.judge.session)):
            return None
        if (reason := session.stop_reason) and reason.name == "model" and self.judge.turns is not None:
            hint = 'Add a turn such as {"when": "You judge", "text": "{\\"holds\\": true}"}.'
            return CheckResult.error("judge", "the turn script has no `when` turn that answers the judge", hint)
        if reason:
            return replace(reason, message=f"the judge {reason.message}")
        if (error := session.provider_error) and refuses_the_key(error):
            return CheckResult.error("judge", "the judge's provider refused the key", quoted(error))
        return None

    @property
    def left_the_script(self) -> bool:
        """Whether a scripted or recorded model was asked what it has no answer to."""
        session = self.endpoint.session
        return bool(session and session.stop_reason and session.stop_reason.name == "model")

    async def count_usage(self, agent: Awaitable[AgentResult]) -> AgentResult:
        self.tokens = None
        result = await agent
        self._agent_usage = result.output.usage
        return result

    async def close(self, agent: AgentResult | None) -> Termination:
        """End the calls that are under way, and judge how the use of the model ended."""
        self._is_closed = True
        session, vision = self.endpoint.session, self._vision.session if self._vision else None
        was_stopped = session and session.stopped.is_set()
        self._patience = termination.patience(None if was_stopped else agent, self._timeout)
        for each in filter(None, (vision, session)):
            await each.close()
        if not agent and session and not session.exchanges and not session.stop_reason:
            self.tokens = 0
            return Termination(tokens=0, checks=session.final_checks(), finished=True)
        ended = termination.judge(agent, session, self._ceiling, vision)
        self.tokens = ended.tokens
        # Nothing shows what an agent used that bypassed the gateway, unless the provider refused it.
        bypassed = not session or (ended.finished and not session.exchanges)
        self._uncounted = bypassed and ended.tokens is None and not (agent and agent.output.provider_error)
        return ended

    async def final_checks(
        self, checks: list[CheckResult], agent: AgentResult | None, *, explain_the_end: bool
    ) -> list[CheckResult]:
        """The attempt's checks with the gateway's. With `explain_the_end`, they already say why it ended as it did."""
        if not self._is_closed:
            ended = await self.close(agent)
            if not explain_the_end:
                checks = termination.merged(checks, ended)
        for each in self._endpoints:
            if each.session:
                checks = termination.explained(checks, each.session, self._patience, is_live=each.prices is not None)
        drifts = (each.drift() for each in (self.endpoint, self.judge) if each)
        return [*filter(None, drifts), *checks]

    def retry_after(self, longest: float) -> float:
        """The seconds that a provider asked for with its last error."""
        live = (each.session for each in (*self._endpoints, self.judge) if each and each.prices)
        last = (session.exchanges[-1] for session in live if session and session.exchanges)
        return min(max((each.retry_after or 0.0 for each in last), default=0.0), longest)

    def tool_results(self) -> list[str]:
        """What the agent's tools gave it, as far as the gateway saw."""
        conversations = filter(None, (each.conversation for each in self.exchanges))
        return list({m.text: None for each in conversations for m in each.messages if m.role == "tool"})

    def spent(self) -> Spent:
        """So far, on live models."""
        if (judge := self.judge) and judge.prices and judge.exchanges:
            return total([self._spent_on_the_case(), judge.prices.of_calls(judge.exchanges)])
        return self._spent_on_the_case()

    def _spent_on_the_case(self) -> Spent:
        if (prices := self.endpoint.prices) is None:
            return Spent()
        metered = total(
            each.prices.of_calls(each.session.exchanges) for each in self._endpoints if each.prices and each.session
        )
        # The agent's own figure has the replayed calls in it too.
        usage = None if any(each.is_replayed for each in self.exchanges) else self._agent_usage
        if usage and usage.tokens and (usage.tokens > metered.tokens or metered.uncounted):
            reported = prices.of_total(usage.tokens, usage.parts)
            return reported._replace(usd=max(reported.usd, metered.usd))
        return metered._replace(uncounted=True, unpriced=True) if self._uncounted else metered
