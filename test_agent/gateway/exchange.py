"""One call to a model, and what it cost."""

import json
import time
from typing import Any, NamedTuple

from test_agent.core.spending import Tokens
from test_agent.gateway.answers import body_of, is_closed
from test_agent.gateway.conversation import Conversation, Refusal, Reply, estimate
from test_agent.gateway.wire import MALFORMED, Request


class Outcome(NamedTuple):
    """Without a reply or an error, the call is under way, or the agent hung up."""

    body: Any = None
    reply: Reply | None = None
    error: str | None = None  # the provider's
    tokens: Tokens = Tokens(0, 0)
    estimated: bool = False
    called: tuple[str, ...] = ()  # also the tools in a part of a reply, which the agent may have acted on


class Exchange:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.status: int | None = None
        self.received = bytearray()
        self.whole = False  # the answer has come to its end
        self.refusal: Refusal | None = None
        self.seconds = 0.0
        self._started = time.monotonic()
        self._settled: Outcome | None = None

    def settle(self) -> None:
        if self._settled is None:
            self.seconds = round(time.monotonic() - self._started, 3)
            self._settled = self.outcome
            if self._settled == Outcome():  # the provider has the request, and may bill it
                self._settled = Outcome(tokens=Tokens(self._size(), 0), estimated=True)
            self.received = bytearray()

    @property
    def outcome(self) -> Outcome:
        """As far as it has come. An agent may act on a stream's last event before we have seen the stream end."""
        if self._settled:
            return self._settled
        if self.refusal and self.status is None:
            return Outcome(self.request.wire.error(self.refusal), error=f"HTTP {self.refusal.status}: {self.refusal}")
        if self.status is None:
            return Outcome()
        data = bytes(self.received)
        if self.status >= 400:
            return Outcome(_json(data), error=f"HTTP {self.status}: {provider_message(data)}")
        body, reply, error = self._read(data)
        if reply and self.whole and not error and not reply.finished and not is_closed(data):
            error = f"HTTP {self.status}, and the stream ended before the reply did"
        tokens = reply.tokens if reply else self._usage_in(body)
        complete = reply if reply and not error and (self.whole or reply.finished) else None
        called = tuple(call.tool for call in reply.calls) if reply else ()
        if tokens.total or error:
            return Outcome(body, complete, error, tokens, called=called)
        return Outcome(body, complete, None, Tokens(self._size(), reply.size if reply else 0), True, called)

    def _read(self, data: bytes) -> tuple[Any, Reply | None, str | None]:
        body, error = None, str(self.refusal) if self.refusal else None
        try:
            body = body_of(self.request.wire, data)
            if not error and body.get("error"):
                error = f"HTTP {self.status}, with an error: {provider_message(json.dumps(body).encode())}"
            reply = self.request.wire.reply(body)
            "".join(call.tool for call in reply.calls)  # each must be text
        except MALFORMED:
            foreign = f"HTTP {self.status}, and not in the wire format: {provider_message(data)}"
            return body, None, error or (foreign if self.whole else None)
        return body, reply, error

    def _usage_in(self, body: Any) -> Tokens:
        """A reply that cannot be read has been paid for all the same."""
        try:
            return self.request.wire.reply(
                {key: [] if isinstance(part, list) else part for key, part in body.items()}
            ).tokens
        except MALFORMED:
            return Tokens(0, 0)

    @property
    def conversation(self) -> Conversation | None:
        """None for a request that we cannot read, which the provider may well have understood."""
        try:
            return self.request.conversation
        except Refusal:
            return None

    @property
    def offered(self) -> frozenset[str]:
        return self.conversation.tools if self.conversation else frozenset()

    def _size(self) -> int:
        return self.conversation.size if self.conversation else estimate(self.request.data.decode(errors="replace"))


def _json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except MALFORMED:
        return data.decode(errors="replace")


def provider_message(data: bytes) -> str:
    """Every format has its words under error.message. Gemini may wrap that in an array."""
    body = _json(data)
    try:
        error = (body[0] if isinstance(body, list) else body)["error"]
        return error if isinstance(error, str) else str(error["message"])
    except MALFORMED:
        return " ".join(data.decode(errors="replace").split()) or "an empty body"
