"""Passing a browser's request on to the real site."""

from collections.abc import Callable
from typing import NamedTuple

import aiohttp
from aiohttp import web
from yarl import URL

from test_agent.core import limits
from test_agent.core.hosts import LOOPBACK_HOSTS
from test_agent.web.outgoing import end_to_end, failures, is_end_to_end, proxy_url

_CONDITIONS = ("if-none-match", "if-modified-since")  # would be answered without a body


class Page(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    failure: str = ""  # why the status is a 502 of ours


async def fetch(
    session: aiohttp.ClientSession, request: web.BaseRequest, url: str, data: bytes, proxy: str | None
) -> Page:
    """A browser's request, answered whole."""
    asked = {name: value for name, value in end_to_end(request.headers.items()).items() if name not in _CONDITIONS}
    try:
        target = URL(url, encoded=True)
        async with session.request(
            request.method,
            target,
            headers=asked | {"accept-encoding": "gzip, deflate"},
            data=data or None,
            proxy=proxy_url(proxy) if proxy and target.host not in LOOPBACK_HOSTS else None,
            allow_redirects=False,
        ) as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > limits.FILE_BYTES:
                    raise ValueError(f"it is larger than the limit of {limits.FILE_BYTES // limits.MB} MB")
            headers = [pair for pair in response.headers.items() if is_end_to_end(pair[0])]
            return Page(response.status, headers, bytes(body))
    except failures() as error:
        failure = str(error) or type(error).__name__
        return Page(502, [("Content-Type", "text/plain")], b"502: the site did not answer", failure)


async def relay(
    session: Callable[[], aiohttp.ClientSession], proxy: str | None, request: web.BaseRequest, url: str, data: bytes
) -> web.StreamResponse:
    status, headers, body, _ = await fetch(session(), request, url, data, proxy)
    return web.Response(status=status, headers=headers, body=body)
