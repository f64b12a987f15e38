"""HTTP for every wire format: reading a request at its usual path, and sending the answer."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import unquote

from test_agent.core import limits
from test_agent.gateway.answers import Answer, Departure, Source, refused
from test_agent.gateway.conversation import Refusal
from test_agent.gateway.wire import Request, Wire
from test_agent.gateway.wires import WIRES, anthropic, gemini, openai_chat, wire_of_call
from test_agent.sites.listening import Handler

if TYPE_CHECKING:
    from aiohttp import web

# A client adds its own version to a base URL, which may already end in one.
_VERSIONS = r"^(?:/v1(?:beta|alpha)?(?=/)|/(?=/))*"


class NoSuchPath(Refusal):
    def __init__(self) -> None:
        super().__init__(404, "no wire format has this path")


class TooLarge(Refusal):
    def __init__(self, what: str, limit: int) -> None:
        super().__init__(413, f"{what} is over the limit of {limit // limits.MB:,} MB")


async def respond(
    http: "web.BaseRequest", target: str, source: Source, on_refusal: Callable[[Refusal], None]
) -> "web.StreamResponse":
    """`target` is the path and query after the base URL."""
    path = re.sub(_VERSIONS, "", unquote(target.partition("?")[0]))
    headers = {name.lower(): value for name, value in http.headers.items()}
    wire = _wire_for(http.method, path, target, headers)
    try:
        if wire is None:
            raise NoSuchPath
        async with source.answer(Request(wire, http.method, path, target, headers, await _read(http))) as answer:
            return await _send(http, answer)
    except Refusal as refusal:
        on_refusal(refusal)
        return await _send(http, refused(wire or gemini.WIRE, refusal))


def _wire_for(method: str, path: str, target: str, headers: Mapping[str, str]) -> Wire | None:
    if ".." in path.split("/"):
        return None
    if method == "GET" and re.fullmatch("/models(?:/.+)?", path):
        if "anthropic-version" in headers or anthropic.WIRE.key_header in headers:
            return anthropic.WIRE
        from_google = gemini.WIRE.key_header in headers or re.search("/v1beta/|[?&]key=", target)
        return gemini.WIRE if from_google else openai_chat.WIRE
    counting = (wire for wire in WIRES if wire.counting and re.fullmatch(wire.counting[0], path))
    return (wire_of_call(path) or next(counting, None)) if method == "POST" else None


async def _read(http: "web.BaseRequest") -> bytes:
    from aiohttp.web_exceptions import HTTPRequestEntityTooLarge
    from aiohttp.web_protocol import RequestPayloadError

    try:
        return await http.clone(client_max_size=limits.REQUEST_BYTES).read()
    except HTTPRequestEntityTooLarge:
        raise TooLarge("the request", limits.REQUEST_BYTES) from None
    except (RequestPayloadError, ConnectionError):
        raise Refusal(400, "the request broke off, or is not packed as it says") from None


async def _send(http: "web.BaseRequest", answer: Answer) -> "web.StreamResponse":
    from aiohttp.web_response import Response, StreamResponse

    if isinstance(answer.body, bytes):
        return Response(status=answer.status, headers=answer.headers, body=answer.body)
    response = StreamResponse(status=answer.status, headers=answer.headers)
    try:
        await response.prepare(http)
        async for chunk in answer.body:
            await response.write(chunk)
    except (Refusal, ConnectionError):
        # The status has gone out. A clean end would pass half a reply off as a whole one.
        if http.transport:
            http.transport.close()
    return response


def model_handler(source: Source, on_departure: Callable[[str], None]) -> Handler:
    """For a model that is served on its own, to anyone."""

    def on_refusal(refusal: Refusal) -> None:
        if isinstance(refusal, Departure):
            on_departure(refusal.what)

    return lambda http: respond(http, http.raw_path, source, on_refusal)
