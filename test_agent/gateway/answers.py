"""What a model sends back, as bytes: making it for a stand-in, and reading it from any model."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, NamedTuple, Protocol
from urllib.parse import parse_qs, urlsplit

from test_agent.core.results import Cause, Changed
from test_agent.gateway import sse
from test_agent.gateway.conversation import Refusal, estimate
from test_agent.gateway.wire import Request, Wire
from test_agent.gateway.wires import gemini

_JSON = "application/json"


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes | AsyncIterator[bytes]


class Source(Protocol):
    """Where answers come from: a provider, or a `StandIn`. Either may raise `Refusal`."""

    def answer(self, request: Request) -> AbstractAsyncContextManager[Answer]: ...


class Departure(Refusal):
    """The agent did not do what the turn script or the recording expects. Agents don't retry a 400."""

    def __init__(
        self, origin: str, what: str, *evidence: str, cause: Cause = Cause.AGENT, diff: tuple[Changed, ...] = ()
    ) -> None:
        super().__init__(400, f"{origin}, {what}")
        self.origin, self.what, self.evidence = origin, what, evidence
        self.cause, self.diff = cause, diff


class StandIn:
    """A model that answers by itself. `names` are the models that it lists."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.notes: list[str] = []

    async def call(self, request: Request) -> Answer:
        raise NotImplementedError

    def left_over(self) -> Departure | None:
        """What the agent should still have asked."""
        raise NotImplementedError

    @asynccontextmanager
    async def answer(self, request: Request) -> AsyncIterator[Answer]:
        wire = request.wire
        if request.is_call:
            yield await self.call(request)
        elif request.method == "POST" and wire.counting:
            yield plain({wire.counting[1]: estimate(request.data.decode(errors="replace"))})
        elif request.path != "/models":
            yield plain(wire.model(request.path.removeprefix("/models/")))
        else:
            # A request without a key does not show whose client sent it, and Gemini's shape fits beside OpenAI's.
            beside = {} if wire.key_header in request.headers else gemini.models(self.names)
            yield plain(beside | wire.models(self.names))


def plain(body: Any, status: int = 200) -> Answer:
    return Answer(status, {"content-type": _JSON}, json.dumps(body).encode())


def refused(wire: Wire, refusal: Refusal) -> Answer:
    return plain(wire.error(refusal), refusal.status)


def as_asked(request: Request, body: Any) -> Answer:
    """A reply's body, whole or as a stream."""
    if not request.streams:
        return plain(body)
    events = request.wire.split(request, body)
    if request.wire is gemini.WIRE and parse_qs(urlsplit(request.target).query).get("alt") != ["sse"]:
        return plain(events)
    return Answer(200, {"content-type": sse.CONTENT_TYPE}, sse.encode(events))


def body_of(wire: Wire, data: bytes) -> Any:
    """The other way round. Raises one of `MALFORMED`."""
    if data.lstrip()[:1] in (b"{", b"["):
        body = json.loads(data)
        return wire.join(body) if isinstance(body, list) else body
    if events := sse.decode(data):
        return wire.join(events)
    raise ValueError("neither JSON nor a stream of it")


def is_closed(data: bytes) -> bool:
    """Whether it shows by itself that nothing is missing, as JSON does, and a stream with an end mark."""
    return data.lstrip()[:1] in (b"{", b"[") or data.rstrip().endswith(sse.DONE.encode())
