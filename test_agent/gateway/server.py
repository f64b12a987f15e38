"""HTTP for every wire format: reading a request at its usual path, and sending the answer."""

import re
from collections.abc import Callable, Mapping
from urllib.parse import unquote

from aiohttp import web

from test_agent.core import limits
from test_agent.gateway.backend import Answer, ModelBackend, NoSuchPath, ReplayMismatch, refused
from test_agent.gateway.conversation import Refusal
from test_agent.gateway.interning import Pool
from test_agent.gateway.wire import Purpose, Request
from test_agent.gateway.wires import Route, anthropic, gemini, openai_chat, route_of, without_prefix
from test_agent.web.server import Handler

# A client adds its own version to a base URL, which may already end in one.
_VERSIONS = r"^(?:/v1(?:beta|alpha)?(?=/)|/(?=/))*"


class TooLarge(Refusal):
    def __init__(self, what: str, limit: int) -> None:
        super().__init__(413, f"{what} is over the limit of {limit // limits.MB:,} MB")


async def respond(
    http: web.BaseRequest, target: str, backend: ModelBackend, on_refusal: Callable[[Refusal], None], pool: Pool
) -> web.StreamResponse:
    """`target` is the path and query after the base URL."""
    path = re.sub(_VERSIONS, "", unquote(target.partition("?")[0]))
    headers = {name.lower(): value for name, value in http.headers.items()}
    route = _route(http.method, path, target, headers)
    try:
        if route is None:
            named = f"{http.method} {target.partition('?')[0]}"
            raise NoSuchPath(f"The gateway does not support {named}; only --direct lets that through.")
        request = Request(route.wire, http.method, path, target, headers, await _read(http), route.purpose, pool)
        async with backend.answer(request) as answer:
            return await _send(http, answer)
    except Refusal as refusal:
        on_refusal(refusal)
        return await _send(http, refused(route.wire if route else gemini.WIRE, refusal))


def _route(method: str, path: str, target: str, headers: Mapping[str, str]) -> Route | None:
    if ".." in path.split("/"):
        return None
    if method != "GET" or not re.fullmatch("/models(?:/.+)?", without_prefix(path)):
        return route_of(method, path)
    if "anthropic-version" in headers or anthropic.WIRE.key_header in headers:
        return Route(anthropic.WIRE, Purpose.FREE)
    from_google = gemini.WIRE.key_header in headers or re.search("/v1beta/(?!openai/)|[?&]key=", target)
    return Route(gemini.WIRE if from_google else openai_chat.WIRE, Purpose.FREE)


async def _read(http: web.BaseRequest) -> list[bytes]:
    chunks, size = [], 0
    try:
        async for chunk in http.content.iter_any():
            chunks.append(chunk)
            if (size := size + len(chunk)) > limits.REQUEST_BYTES:
                raise TooLarge("the request", limits.REQUEST_BYTES)
    except (web.RequestPayloadError, ConnectionError):
        raise Refusal(400, "the request is incomplete, or does not match its Content-Encoding") from None
    return chunks


async def _send(http: web.BaseRequest, answer: Answer) -> web.StreamResponse:
    if isinstance(answer.body, bytes):
        return web.Response(status=answer.status, headers=answer.headers, body=answer.body)
    response = web.StreamResponse(status=answer.status, headers=answer.headers)
    try:
        await response.prepare(http)
        async for chunk in answer.body:
            await response.write(chunk)
    except (Refusal, ConnectionError):
        # The status has gone out. A clean end would pass half a reply off as a whole one.
        if http.transport:
            http.transport.close()
    return response


def model_handler(backend: ModelBackend, on_mismatch: Callable[[str], None]) -> Handler:
    """For a model that is served on its own, to anyone."""

    def on_refusal(refusal: Refusal) -> None:
        if isinstance(refusal, ReplayMismatch):
            on_mismatch(refusal.what)

    return lambda http: respond(http, http.raw_path, backend, on_refusal, Pool())
