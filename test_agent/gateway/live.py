"""A live model: requests go to the provider as they came, but with the real key."""

import base64
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from test_agent.core.settings import DUMMY_KEY
from test_agent.gateway.backend import Answer
from test_agent.gateway.conversation import Refusal
from test_agent.gateway.wire import Request
from test_agent.web.outgoing import end_to_end, failures, proxy_for

if TYPE_CHECKING:
    import aiohttp

_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")


class Unreachable(Refusal):
    """No connection could be made."""


class LiveModel:
    """`environ` may name a proxy."""

    def __init__(
        self, session: "aiohttp.ClientSession", base_url: str, key: str | None, environ: Mapping[str, str]
    ) -> None:
        self._session, self._key = session, key
        self._base = base = urlsplit(base_url)
        self._origin = f"{base.scheme}://{base.netloc.rpartition('@')[2]}"
        self._proxy = proxy_for(base, environ)
        self.path = quote(base.path.rstrip("/"), safe="/%:@")

    def _headers(self, request: Request) -> dict[str, str]:
        headers = end_to_end(request.headers.items()) | {"accept-encoding": "identity"}
        if request.chunks:
            headers["content-length"] = str(sum(map(len, request.chunks)))
        if self._base.username is not None:
            login = unquote(f"{self._base.username}:{self._base.password or ''}")
            headers["authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        if self._key:
            sent = [name for name in _KEY_HEADERS if DUMMY_KEY in headers.get(name, "")]
            for name in sent or [request.wire.key_header]:
                headers[name] = f"Bearer {self._key}" if name == "authorization" else self._key
        return headers

    def _url(self, request: Request) -> str:
        path, _, query = request.target.partition("?")
        # With the key in a header, it has no business in the URL, where proxies log it.
        kept = [pair for pair in query.split("&") if not (self._key and pair.startswith("key="))]
        query = "&".join(filter(None, [*kept, self._base.query]))
        return f"{self._origin}{self.path}{path}{'?' * bool(query)}{query}"

    @asynccontextmanager
    async def answer(self, request: Request) -> AsyncIterator[Answer]:
        import aiohttp
        from yarl import URL

        try:
            url, headers = URL(self._url(request), encoded=True), self._headers(request)
            data = _one_by_one(request.chunks) if request.chunks else None
            response = await self._session.request(
                request.method,
                url,
                headers=headers,
                data=data,
                proxy=self._proxy,
                allow_redirects=False,
            )
        except failures() as error:
            kind = Unreachable if isinstance(error, aiohttp.ClientConnectorError) else Refusal
            through = f" through the proxy {self._proxy.rpartition('@')[2]}" if self._proxy else ""
            said = re.sub(r"(?<=://)\S*@", "", str(error))  # it may quote the proxy's address, with the password
            raise kind(502, f"no answer from {self._origin}{through}: {said}") from None
        async with response:
            if 300 <= response.status < 400:
                # The agent would follow it past the gateway.
                raise Refusal(502, f"{self._origin} redirects to {response.headers.get('Location')}; use that address")
            yield Answer(response.status, end_to_end(response.headers.items()), self._chunks(response))

    async def _chunks(self, response: "aiohttp.ClientResponse") -> AsyncIterator[bytes]:
        try:
            if response.status >= 400 and self._key:
                # A refusal may quote the key.
                start = b""
                while len(start) < 1 << 20 and (chunk := await response.content.readany()):
                    start += chunk
                yield start.replace(self._key.encode(), DUMMY_KEY.encode())
                return
            async for chunk in response.content.iter_any():
                yield chunk
        except failures() as error:
            raise Refusal(502, f"the reply from {self._origin} broke off: {error}") from None


async def _one_by_one(chunks: Iterable[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk
