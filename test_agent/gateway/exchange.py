"""One call to a model, and what it cost."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from test_agent.core.spending import Tokens
from test_agent.gateway import payloads, sse
from test_agent.gateway.conversation import Call, Conversation, OfferedTool, Refusal, Reply, estimate, tools_named
from test_agent.gateway.lenient import fields, string
from test_agent.gateway.payloads import Payload, StreamBody, provider_message
from test_agent.gateway.retry_after import retry_after
from test_agent.gateway.traits import NO_TRAITS, AgentTraits
from test_agent.gateway.wire import Body, Purpose, Request
from test_agent.gateway.wires import model_in

NO_TOKENS = Tokens(0, 0)


class CallOutcome(NamedTuple):
    """Without a reply or an error, the call is under way, or the agent hung up."""

    reply: Reply | None = None
    error: str | None = None  # the provider's
    tokens: Tokens = NO_TOKENS
    estimated: bool = False
    called: tuple[Call, ...] = ()  # also those in a part of a reply, which the agent may have acted on
    id: str | None = None  # under which the provider gives the reply out again


class Exchange:
    """It keeps no bytes of its request, but only the parts, which it shares with the attempt's other calls."""

    def __init__(self, request: Request, traits: AgentTraits = NO_TRAITS) -> None:
        self.traits = traits
        self.wire, self.purpose = request.wire, request.purpose
        self.method, self.path, self.query = request.method, request.path, request.query
        # Either is None for a request that we cannot read, which the provider may well have understood.
        self.body: Body | None = None
        self.conversation: Conversation | None = None
        with suppress(Refusal):
            self.body = request.body
            self.conversation = request.conversation if self.purpose == Purpose.TURN else None
        self.status: int | None = None
        self.received = bytearray()
        self.is_replayed = False  # the answer came from a recording, and cost nothing
        self.whole = False  # the answer has come to its end
        self.refusal: Refusal | None = None
        self.started = self.ended = time.monotonic()
        self.last_received = 0.0  # when the provider last sent anything of the answer
        self._request_size = estimate(*request.chunks)
        self._headers: Mapping[str, str] = {}
        self._settled: CallOutcome | None = None

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.status, self._headers = status, headers

    def receive(self, chunk: bytes) -> None:
        self.received += chunk
        if not sse.only_keeps_alive(chunk[:4096]):
            self.last_received = time.monotonic()

    def refuse(self, refusal: Refusal) -> None:
        self.refusal = Refusal(refusal.status, str(refusal))  # the raised one's traceback holds the whole request

    def settle(self) -> None:
        self.ended = time.monotonic()
        self._settled = self.outcome
        if self._settled == CallOutcome():  # the provider has the request, and may bill it
            self._settled = self._estimated(self._settled, Reply())
        if self._settled.reply or self._settled.error:
            self.last_received = self.ended

    def complete(self, lookup: "Exchange") -> None:
        """Take over what a later look-up of this call's reply has brought, so that it counts once, and here."""
        own, found = self.outcome, lookup.outcome
        if found.error or (found.reply and found.reply.finished):
            counts = found if own.estimated and found.tokens.total else max(own, found, key=lambda o: o.tokens.total)
            self._settled = found._replace(tokens=counts.tokens, estimated=counts.estimated)
        lookup._settled = CallOutcome(Reply() if found.reply else None, found.error)

    @property
    def seconds(self) -> float:
        return round(self.ended - self.started, 3)

    @property
    def final_status(self) -> int | None:
        """The one that the agent got, which is ours if the provider gave none."""
        return self.status or (self.refusal.status if self.refusal else None)

    @property
    def model(self) -> str:
        return string(self.body, "model") or model_in(self.path)

    @property
    def offered(self) -> frozenset[OfferedTool]:
        if not (self.conversation and self.body):
            return frozenset()
        return self.conversation.tools | tools_named(self.traits.action_names(self.body))

    @property
    def is_silent(self) -> bool:
        """Whether a turn was answered in full with no usage. Gemini's embeddings have none, and no output to hide."""
        return self.outcome.estimated and self.outcome.reply is not None and self.purpose == Purpose.TURN

    @property
    def retry_after(self) -> float | None:
        return retry_after(self._headers, self.received.decode(errors="replace")) if self.outcome.error else None

    @property
    def payload(self) -> Payload:
        """What the agent was sent."""
        if self.refusal and self.status is None:
            return payloads.JsonBody(self.wire.error(self.refusal))
        return payloads.decode(bytes(self.received))

    @property
    def outcome(self) -> CallOutcome:
        """As far as it has come. An agent may act on a stream's last event before we have seen the stream end."""
        if self._settled:
            return self._settled
        if self.status is None:
            return CallOutcome(error=f"HTTP {self.refusal.status}: {self.refusal}" if self.refusal else None)
        if self.status >= 400:
            return CallOutcome(error=f"HTTP {self.status}: {provider_message(bytes(self.received))}")
        payload = self.payload
        objects = payloads.objects_in(payload)
        tokens = self.wire.usage(objects)
        if isinstance(payload, StreamBody):
            reply = self.wire.reply(self.wire.join(objects))
        else:
            reply = self.wire.reply(objects[0]) if objects else Reply(finished=False)
        error, as_it_came = self._error(payload, reply, tokens), reply
        reply = reply._replace(calls=tuple(self.traits.actions(self.body or {}, reply)))
        complete = reply if not error and (self.whole or reply.finished) else None
        outcome = CallOutcome(complete, error, tokens, called=reply.calls, id=reply.id)
        if self.purpose == Purpose.SIDE_CALL:  # a compaction repeats the calls of earlier turns
            outcome = outcome._replace(reply=complete and Reply(), called=())
        return outcome if tokens.total or error else self._estimated(outcome, as_it_came)

    def _error(self, payload: Payload, reply: Reply, tokens: Tokens) -> str | None:
        if self.refusal:
            return str(self.refusal)
        if said := payloads.error_in(payload) or reply.error:
            return f"HTTP {self.status}, with an error: {said}"
        if not self.whole:
            return None
        objects = payloads.objects_in(payload)
        if isinstance(payload, StreamBody) and objects:
            cut = self._is_cut(payload, reply, tokens)
            return f"HTTP {self.status}, and the stream ended before the reply did" if cut else None
        known = objects and (
            self.purpose != Purpose.TURN or tokens.total or any(map(objects[0].get, self.wire.reply_keys))
        )
        if known or (self.purpose == Purpose.LOOKUP and not self.received):
            return None
        return f"HTTP {self.status}, and not in the wire format: {provider_message(bytes(self.received))}"

    def _is_cut(self, stream: StreamBody, reply: Reply, tokens: Tokens) -> bool:
        last = stream.events[-1].data
        if stream.as_array or any(event.data == self.wire.end_mark for event in stream.events):
            return False
        within_an_event = isinstance(last, str) and last.startswith("{")
        before_the_usage = fields(self.body, "stream_options").get("include_usage") and not tokens.total
        return bool(not reply.finished or within_an_event or before_the_usage)

    def _estimated(self, outcome: CallOutcome, reply: Reply) -> CallOutcome:
        if self.purpose == Purpose.LOOKUP:
            return outcome
        read = self.conversation.size if self.conversation else self._request_size
        return outcome._replace(tokens=Tokens(read, reply.size if reply.text or reply.calls else 0), estimated=True)
