"""A live model: requests go to the provider as they came, but with the real key."""

import base64
import ipaddress
import re
import urllib.request
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from urllib.parse import SplitResult, quote, unquote, urlsplit

import aiohttp
from yarl import URL

from test_agent.core.settings import DUMMY_KEY
from test_agent.gateway.backend import Answer
from test_agent.gateway.conversation import Refusal
from test_agent.gateway.wire import Request
from test_agent.web.outgoing import end_to_end, failures, is_http_proxy, proxy_url

_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_OWN_NETWORKS = (
    *("0.0.0.0/8", "127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"),
    *("::/127", "fc00::/7"),
)


class Unreachable(Refusal):
    """No connection could be made."""


class LiveModel:
    """`environ` may name a proxy."""

    def __init__(
        self, session: aiohttp.ClientSession, base_url: str, key: str | None, environ: Mapping[str, str]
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
        url = f"{self._origin}{self.path}{path}"
        return f"{url}?{query}" if query else url

    @asynccontextmanager
    async def answer(self, request: Request) -> AsyncIterator[Answer]:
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

    async def _chunks(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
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


def proxy_for(url: SplitResult, environ: Mapping[str, str]) -> str | None:
    """The HTTP proxy that `HTTPS_PROXY` or `HTTP_PROXY` names, for a public address that is not in `NO_PROXY`."""
    proxy, no_proxy = (
        environ.get(name) or environ.get(name.upper(), "") for name in (f"{url.scheme}_proxy", "no_proxy")
    )
    exceptions = [each.strip() for each in no_proxy.split(",")]
    if not proxy or not is_http_proxy(proxy) or not _is_public(url.hostname or "") or "*" in exceptions:
        return None
    host, domains = url.netloc.rpartition("@")[2], ",".join(each.lstrip("*") for each in exceptions)
    is_excepted = urllib.request.proxy_bypass_environment(host, {"no": domains})  # type: ignore[attr-defined]
    return None if is_excepted else proxy_url(proxy.strip())


def _is_public(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return "." in host and not host.rstrip(".").endswith((".localhost", ".local", ".internal"))
    return not any(address in ipaddress.ip_network(network) for network in _OWN_NETWORKS)


async def _one_by_one(chunks: Iterable[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk
