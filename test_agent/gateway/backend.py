"""What a model sends back, and the models that answer by themselves."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, NamedTuple, Protocol
from urllib.parse import parse_qs

from test_agent.core.results import Cause, CheckResult, DiffRow
from test_agent.gateway import payloads, sse
from test_agent.gateway.conversation import Refusal, estimate
from test_agent.gateway.payloads import JsonBody, Payload, StreamBody
from test_agent.gateway.wire import Purpose, Request, Wire
from test_agent.gateway.wires import gemini, without_prefix


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes | AsyncIterator[bytes]
    is_replayed: bool = False


class ModelBackend(Protocol):
    """Where answers come from: a provider, or a `MockModel`. Either may raise `Refusal`."""

    def answer(self, request: Request) -> AbstractAsyncContextManager[Answer]: ...


class NoSuchPath(Refusal):
    """`hint` names the path beside the case's result."""

    def __init__(self, hint: str) -> None:
        super().__init__(404, "no wire format has this path")
        self.hint = hint


class ReplayMismatch(Refusal):
    """The agent did not do what the turn script or the recording expects. Agents don't retry a 400."""

    def __init__(
        self, origin: str, what: str, *evidence: str, cause: Cause = Cause.AGENT, diff: tuple[DiffRow, ...] = ()
    ) -> None:
        super().__init__(400, f"{origin}, {what}")
        self.origin, self.what, self.evidence = origin, what, evidence
        self.cause, self.diff = cause, diff


class MockModel:
    """A model that answers by itself. `names` are the models that it lists."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

    def check_path(self, request: Request) -> None:
        """Raises `NoSuchPath` for a call that it has no way to answer."""
        raise NotImplementedError

    async def call(self, request: Request) -> Answer:
        raise NotImplementedError

    def left_over(self) -> ReplayMismatch | None:
        """What the agent should still have asked."""
        raise NotImplementedError

    def passed(self) -> CheckResult:
        """For an agent that kept to it."""
        return CheckResult.passed("model")

    @asynccontextmanager
    async def answer(self, request: Request) -> AsyncIterator[Answer]:
        wire, path = request.wire, without_prefix(request.path)
        if request.purpose != Purpose.FREE:
            self.check_path(request)
            yield await self.call(request)
        elif request.method == "POST" and wire.counting:
            yield plain({wire.counting[1]: estimate(*request.chunks)})
        elif path != "/models":
            yield plain(wire.model(path.removeprefix("/models/")))
        else:
            # A request without a key does not show whose client sent it, and Gemini's shape fits beside OpenAI's.
            beside = {} if wire.key_header in request.headers else gemini.models(self.names)
            yield plain(beside | wire.models(self.names))


def answer_of(payload: Payload, status: int = 200) -> Answer:
    content_type, data = payloads.encode(payload)
    return Answer(status, {"content-type": content_type}, data)


def plain(body: Any, status: int = 200) -> Answer:
    return answer_of(JsonBody(body), status)


def refused(wire: Wire, refusal: Refusal) -> Answer:
    return plain(wire.error(refusal), refusal.status)


def as_asked(request: Request, body: Any) -> Answer:
    """A reply's body, whole or as a stream."""
    if not request.streams:
        return plain(body)
    wire = request.wire
    events = [sse.Event(event, event.get("type") or event.get("event_type")) for event in wire.split(request, body)]
    if wire.end_mark:
        events.append(sse.Event(wire.end_mark))
    return answer_of(StreamBody(events, as_array=wire is gemini.WIRE and parse_qs(request.query).get("alt") != ["sse"]))
