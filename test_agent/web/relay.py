"""Passing a browser's request on to the real site."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

import aiohttp
from aiohttp import web
from yarl import URL

from test_agent.core import limits
from test_agent.core.hosts import LOOPBACK_HOSTS
from test_agent.web.outgoing import end_to_end, failures, is_end_to_end, proxy_url

_CONDITIONS = ("if-none-match", "if-modified-since")  # would be answered without a body
_STREAMS = ("text/event-stream", "application/x-ndjson")


class Page(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    failure: str = ""  # why the status is a 502 of ours


async def fetch(
    session: aiohttp.ClientSession, request: web.BaseRequest, url: str, data: bytes, proxy: str | None
) -> Page:
    """A browser's request, answered whole."""
    try:
        async with _sent(session, request, url, data, proxy) as response:
            return await _whole(response)
    except failures() as error:
        return _bad_gateway(error)


async def relay(
    session: Callable[[], aiohttp.ClientSession], proxy: str | None, request: web.BaseRequest, url: str, data: bytes
) -> web.StreamResponse:
    """Like `fetch`, but a stream of events is passed on as it comes."""
    try:
        async with _sent(session(), request, url, data, proxy) as response:
            if response.content_type in _STREAMS:
                return await _streamed(response, request)
            page = await _whole(response)
    except failures() as error:
        page = _bad_gateway(error)
    return web.Response(status=page.status, headers=page.headers, body=page.body)


def _sent(
    session: aiohttp.ClientSession, request: web.BaseRequest, url: str, data: bytes, proxy: str | None
) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
    asked = {name: value for name, value in end_to_end(request.headers.items()).items() if name not in _CONDITIONS}
    target = URL(url, encoded=True)
    is_local = target.host in LOOPBACK_HOSTS
    return session.request(
        request.method,
        target,
        headers=asked | {"accept-encoding": "gzip, deflate"},
        data=data or None,
        proxy=proxy_url(proxy) if proxy and not is_local else None,
        allow_redirects=False,
        ssl=not is_local,  # a development server's certificate is its own
    )


def _headers(response: aiohttp.ClientResponse) -> list[tuple[str, str]]:
    return [pair for pair in response.headers.items() if is_end_to_end(pair[0])]


async def _whole(response: aiohttp.ClientResponse) -> Page:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limits.FILE_BYTES:
            raise ValueError(f"it is larger than the limit of {limits.FILE_BYTES // limits.MB} MB")
    return Page(response.status, _headers(response), bytes(body))


async def _streamed(response: aiohttp.ClientResponse, request: web.BaseRequest) -> web.StreamResponse:
    stream = web.StreamResponse(status=response.status, headers=_headers(response))
    await stream.prepare(request)
    try:
        async for chunk in response.content.iter_any():
            await stream.write(chunk)
    except failures():
        if request.transport:  # so that the client sees that it broke off
            request.transport.close()
    return stream


def _bad_gateway(error: Exception) -> Page:
    failure = str(error) or type(error).__name__
    return Page(502, [("Content-Type", "text/plain")], b"502: the site did not answer", failure)
