"""Passing a browser's request on to the real site."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

import aiohttp
from aiohttp import web
from yarl import URL

from test_agent.core import limits
from test_agent.core.hosts import is_loopback, resolvable
from test_agent.web.outgoing import end_to_end, failures, is_end_to_end, proxy_url
from test_agent.web.request_log import is_text

_CONDITIONS = ("if-none-match", "if-modified-since")  # would be answered without a body
_OF_THE_BODY = ("content-length", "content-encoding")
_STREAMS = ("text/event-stream", "application/x-ndjson")
_NO_ANSWER = b"502: the site did not answer"
_DELIVERY_SECONDS = 1.0


class Page(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    failure: str = ""  # why the status is a 502 of ours


class BadGateway(web.Response):
    """Our own answer, where the site gave none."""

    def __init__(self, failure: str) -> None:
        super().__init__(status=502, headers={"Content-Type": "text/plain"}, body=_NO_ANSWER)
        self.failure = failure


async def fetch(
    session: aiohttp.ClientSession, request: web.BaseRequest, url: str, data: bytes, proxy: str | None
) -> Page:
    """A browser's request, answered whole."""
    try:
        async with await _send(session, request, url, data, proxy, unpacks=True) as response:
            return Page(response.status, _headers(response, unpacks=True), await _whole(response))
    except failures() as error:
        return Page(502, [("Content-Type", "text/plain")], _NO_ANSWER, _reason(error))


async def relay(
    session: Callable[[], aiohttp.ClientSession],
    proxy: str | None,
    request: web.BaseRequest,
    url: str,
    data: bytes,
    *,
    reads_pages: bool = False,
) -> web.StreamResponse:
    """The answer goes on as it comes. With `reads_pages`, a text is unpacked, and is the response's whole body."""
    try:
        response = await _delivered(asyncio.ensure_future(_send(session(), request, url, data, proxy, reads_pages)))
        headers, length = _headers(response, unpacks=reads_pages), response.content_length
        is_a_page = reads_pages and is_text(response.content_type) and response.content_type not in _STREAMS
        if is_a_page or response.content.is_eof() or (length is not None and length <= limits.MB):
            async with response:
                return web.Response(status=response.status, headers=headers, body=await _whole(response))
    except failures() as error:
        return BadGateway(_reason(error))
    return web.Response(status=response.status, headers=headers, body=_streamed(response))


async def _delivered(sending: "asyncio.Future[aiohttp.ClientResponse]") -> aiohttp.ClientResponse:
    """A client may hang up as soon as it has sent its request, as for a beacon. The site must still get that."""

    def drop(_: object) -> None:
        if not sending.cancelled() and not sending.exception():
            sending.result().close()

    try:
        return await asyncio.shield(sending)
    except asyncio.CancelledError:
        sending.add_done_callback(drop)
        asyncio.get_running_loop().call_later(_DELIVERY_SECONDS, sending.cancel)
        raise


async def _send(
    session: aiohttp.ClientSession, request: web.BaseRequest, url: str, data: bytes, proxy: str | None, unpacks: bool
) -> aiohttp.ClientResponse:
    asked = {name: value for name, value in end_to_end(request.headers.items()).items() if name not in _CONDITIONS}
    asked["accept-encoding"] = "gzip, deflate" if unpacks else asked.get("accept-encoding", "identity")
    target = URL(url, encoded=True)
    if is_local := is_loopback(host := target.host or ""):
        asked["host"] = request.headers.get("Host") or str(target.host_port_subcomponent)
        target = target.with_host(resolvable(host))
    return await session.request(
        request.method,
        target,
        headers=asked,
        data=data or None,
        proxy=proxy_url(proxy) if proxy and not is_local else None,
        allow_redirects=False,
        auto_decompress=unpacks,
        ssl=not is_local,  # a development server's certificate is its own
    )


def _headers(response: aiohttp.ClientResponse, *, unpacks: bool) -> list[tuple[str, str]]:
    kept = () if unpacks else _OF_THE_BODY
    return [(name, value) for name, value in response.headers.items() if is_end_to_end(name) or name.lower() in kept]


async def _whole(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limits.FILE_BYTES:
            raise ValueError(f"it is larger than the limit of {limits.FILE_BYTES // limits.MB} MB")
    return bytes(body)


async def _streamed(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    async with response:
        yield b""  # sends the headers
        async for chunk in response.content.iter_any():
            yield chunk


def _reason(error: Exception) -> str:
    return str(error) or type(error).__name__
