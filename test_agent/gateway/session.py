"""One attempt's session with its model. It keeps every call, counts the tokens, and stops at a limit."""

import asyncio
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import web

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.results import CheckResult
from test_agent.core.text import quoted
from test_agent.gateway import diagnosis
from test_agent.gateway.backend import Answer, MockModel, ModelBackend, NoSuchPath, ReplayMismatch
from test_agent.gateway.ceiling import MeteredUsage
from test_agent.gateway.conversation import Refusal
from test_agent.gateway.exchange import Exchange
from test_agent.gateway.interning import Pool
from test_agent.gateway.live import Unreachable
from test_agent.gateway.server import TooLarge, respond
from test_agent.gateway.tool_policy import ToolPolicy
from test_agent.gateway.traits import AgentTraits
from test_agent.gateway.wire import Purpose, Request


class SessionLimits(NamedTuple):
    ceiling: int | None
    tool_policy: ToolPolicy
    sealed: bool = False
    budget: Callable[[], CheckResult | None] = lambda: None  # why the run can pay for no further call


class GatewaySession:
    """It is a `ModelBackend` in front of another."""

    def __init__(self, url: str, backend: ModelBackend, session_limits: SessionLimits, traits: AgentTraits) -> None:
        self.url = url
        self.exchanges: list[Exchange] = []
        self.stopped = asyncio.Event()  # no further call goes out, and the agent is to be stopped
        self.stop_reason: CheckResult | None = None  # why, unless it was the ceiling
        self.limits_the_next_call = False  # with a 429, for `perturb`
        self._backend, self._limits, self._traits = backend, session_limits, traits
        self._pool = Pool()
        self._refused_paths: dict[str, None] = {}
        self._handlers: set[asyncio.Task[object]] = set()
        self._open: set[Exchange] = set()
        self._stored: dict[str, Exchange] = {}  # by the id under which the provider has their replies
        self._settled_tokens = self._settled_turns = self._received = 0

    async def handle(self, http: web.BaseRequest, target: str) -> web.StreamResponse:
        def on_refusal(refusal: Refusal) -> None:
            if isinstance(refusal, NoSuchPath) and len(self._refused_paths) < 5:
                self._refused_paths[refusal.hint] = None
            elif isinstance(refusal, ReplayMismatch):
                self._stop(_mismatched(refusal))
            elif isinstance(refusal, TooLarge):
                self._stop(CheckResult.failed("gateway", f"was stopped: {refusal}"))
            elif isinstance(refusal, Unreachable) and self._limits.sealed:
                what = "could not be judged: a sealed run reaches only a model that is one of its services"
                self._stop(CheckResult.error("agent", what, str(refusal)))

        task = asyncio.current_task()
        assert task
        self._handlers.add(task)
        try:
            return await respond(http, target, self, on_refusal, self._pool)
        except Exception as error:
            # The server would answer 500 in silence, and the agent would get the blame.
            why = str(error) if isinstance(error, SetupError) else traceback.format_exc()
            self._stop(CheckResult.error("gateway", "could not be judged: the gateway failed", quoted(why)))
            raise
        finally:
            self._handlers.discard(task)

    async def close(self) -> None:
        """End the calls that are under way, so that the count is final."""
        self.stopped.set()
        for task in self._handlers:
            task.cancel()
        if self._handlers:
            await asyncio.wait(self._handlers)

    def _stop(self, reason: CheckResult) -> None:
        if not self.stopped.is_set():
            self.stop_reason = reason
            self.stopped.set()

    def _over_ceiling(self) -> bool:
        spent = self._settled_tokens + sum(exchange.outcome.tokens.total for exchange in self._open)
        return self._limits.ceiling is not None and spent > self._limits.ceiling

    def _admit(self, request: Request) -> None:
        if self._over_ceiling():
            self.stopped.set()
        turns = self._settled_turns + sum(exchange.purpose == Purpose.TURN for exchange in self._open)
        if request.purpose == Purpose.TURN and (violation := self._limits.tool_policy.next_turn(turns)):
            self._stop(violation)
        if request.purpose in (Purpose.TURN, Purpose.SIDE_CALL) and (spent := self._limits.budget()):
            self._stop(spent)
        if self.stopped.is_set():
            raise Refusal(400, "test-agent has stopped this attempt")
        if self._pool.size + self._received > limits.CALLS_BYTES:
            raise TooLarge("the distinct content of the calls to the model", limits.CALLS_BYTES)

    @asynccontextmanager
    async def answer(self, request: Request) -> AsyncIterator[Answer]:
        if request.purpose != Purpose.FREE and isinstance(self._backend, MockModel):
            self._backend.check_path(request)  # a refused path is no call
        self._admit(request)
        if request.purpose == Purpose.FREE:
            async with self._backend.answer(request) as answer:
                yield answer
            return
        exchange = Exchange(request, self._traits)
        self.exchanges.append(exchange)
        self._open.add(exchange)
        try:
            if self.limits_the_next_call:
                self.limits_the_next_call = False
                raise Refusal(429, "Too many requests. Try again in a second.")
            async with self._backend.answer(request) as answer:
                exchange.begin(answer.status, answer.headers)
                exchange.is_replayed = answer.is_replayed
                if isinstance(answer.body, bytes):
                    exchange.receive(answer.body)
                    self._complete(exchange)
                    yield answer
                else:
                    yield answer._replace(body=self._watch(exchange, answer.body))
        except Refusal as refusal:
            exchange.refuse(refusal)
            raise
        finally:
            self._settle(exchange)

    async def _watch(self, exchange: Exchange, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        try:
            async for chunk in chunks:
                exchange.receive(chunk)  # before the agent can act on it
                if len(exchange.received) > limits.REQUEST_BYTES:
                    raise Refusal(502, f"the reply is over the limit of {limits.REQUEST_BYTES // limits.MB} MB")
                yield chunk
        except Refusal as refusal:
            exchange.refuse(refusal)
            raise
        self._complete(exchange)

    def _complete(self, exchange: Exchange) -> None:
        exchange.whole = True
        self._settle(exchange)
        if self.stop_reason:
            raise Refusal(400, "test-agent has stopped this attempt")  # rather than hand over a forbidden call

    def _settle(self, exchange: Exchange) -> None:
        if exchange not in self._open:
            return
        self._open.remove(exchange)
        exchange.settle()
        outcome = exchange.outcome
        self._received += len(exchange.received)
        self._settled_turns += exchange.purpose == Purpose.TURN and outcome.reply is not None
        self._count(exchange)
        if violation := self._limits.tool_policy.forbidden(outcome.called):
            self._stop(violation)
        if self._over_ceiling():
            self.stopped.set()

    def _count(self, exchange: Exchange) -> None:
        stored_as = None if exchange.method == "DELETE" else exchange.outcome.id
        if exchange.purpose == Purpose.LOOKUP and stored_as in self._stored:
            counted = self._stored[stored_as]
            self._settled_tokens -= counted.outcome.tokens.total
            counted.complete(exchange)
        else:
            counted = exchange
        self._settled_tokens += counted.outcome.tokens.total
        if stored_as:
            self._stored[stored_as] = counted

    @property
    def _turns(self) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.purpose == Purpose.TURN]

    @property
    def usage(self) -> MeteredUsage:
        outcomes = [exchange.outcome for exchange in self.exchanges]
        return MeteredUsage(
            calls=len(outcomes),
            tokens=sum(outcome.tokens.total for outcome in outcomes if not outcome.estimated),
            estimate=sum(outcome.tokens.total for outcome in outcomes if outcome.estimated),
            silent=sum(exchange.is_silent for exchange in self.exchanges),
        )

    @property
    def provider_error(self) -> str | None:
        """Of the last turn that came to anything, or of the last side call if those are all there is."""
        failed = diagnosis.last_failure(self._turns or self.exchanges)
        return failed.outcome.error if failed else None

    @property
    def refused_paths(self) -> list[str]:
        """One line of text for each."""
        return list(self._refused_paths)

    def final_checks(self) -> list[CheckResult]:
        """For an agent that has ended well."""
        checks = []
        if isinstance(self._backend, MockModel):
            mismatch = self._backend.left_over()
            checks.append(_mismatched(mismatch) if mismatch else self._backend.passed())
        if (tool_policy := self._limits.tool_policy).require_tools or tool_policy.forbid_tools:
            called = [call for exchange in self.exchanges for call in exchange.outcome.called]
            offered = {tool for exchange in self.exchanges for tool in exchange.offered}
            checks.append(tool_policy.forbidden(called) or tool_policy.tools(called, offered))
        if self._limits.tool_policy != ToolPolicy() and not self._turns:
            return [CheckResult.error("tools", "could not be judged: no call went through the gateway"), *checks]
        return checks


def _mismatched(mismatch: ReplayMismatch) -> CheckResult:
    what = f"departs from {mismatch.origin} at {mismatch.what}"
    return CheckResult.failed("model", what, *mismatch.evidence, cause=mismatch.cause, diff=mismatch.diff)
