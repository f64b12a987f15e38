"""Passing a request on to another server, as the gateway and the keeping proxy do."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from test_agent.core import limits
from test_agent.core.settings import LOOPBACK_HOSTS

if TYPE_CHECKING:
    import ssl
    from urllib.parse import SplitResult

    import aiohttp
    from aiohttp import web

# These describe one connection, or a body's packing, which aiohttp undoes on the way in.
_ONE_HOP = {
    *("connection", "keep-alive", "proxy-connection", "proxy-authorization", "proxy-authenticate", "te", "trailer"),
    *("transfer-encoding", "upgrade", "expect", "host", "content-length", "content-encoding"),
}
_OWN_NETWORKS = (
    *("0.0.0.0/8", "127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"),
    *("::/127", "fc00::/7"),
)
ONLY_HTTP_PROXIES = (
    "pages can be kept, or held to some hosts, only through an HTTP proxy, and LP_HTTP_PROXY names another sort"
)


def proxy_url(proxy: str) -> str:
    """People write a proxy as `host:port` too."""
    return proxy if "://" in proxy else f"http://{proxy}"


_CONDITIONS = ("if-none-match", "if-modified-since")  # would be answered without a body


class Page(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    failure: str = ""  # why the status is a 502 of ours


def is_end_to_end(header: str) -> bool:
    return header.lower() not in _ONE_HOP and not header.startswith(":")


def end_to_end(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers if is_end_to_end(name)}


def is_http_proxy(proxy: str | None) -> bool:
    return not proxy or "://" not in proxy or proxy.lower().startswith(("http://", "https://"))


def proxy_for(url: "SplitResult", environ: Mapping[str, str]) -> str | None:
    """The HTTP proxy that `HTTPS_PROXY` or `HTTP_PROXY` names, for a public address that is not in `NO_PROXY`."""
    from urllib import request

    proxy, no_proxy = (
        environ.get(name) or environ.get(name.upper(), "") for name in (f"{url.scheme}_proxy", "no_proxy")
    )
    exceptions = [each.strip() for each in no_proxy.split(",")]
    if not proxy or not is_http_proxy(proxy) or not _is_public(url.hostname or "") or "*" in exceptions:
        return None
    host, domains = url.netloc.rpartition("@")[2], ",".join(each.lstrip("*") for each in exceptions)
    is_excepted = request.proxy_bypass_environment(host, {"no": domains})  # type: ignore[attr-defined]
    return None if is_excepted else proxy_url(proxy.strip())


def _is_public(host: str) -> bool:
    import ipaddress

    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return "." in host and not host.rstrip(".").endswith((".localhost", ".local", ".internal"))
    return not any(address in ipaddress.ip_network(network) for network in _OWN_NETWORKS)


@cache
def _trust() -> "ssl.SSLContext":
    """The system's certificates beside Python's, of which there may be none."""
    import ssl

    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    return context


def session(jar: "aiohttp.CookieJar | None" = None) -> "aiohttp.ClientSession":
    """It adds no header, and keeps cookies only in a given jar. The case's own time limit ends a request that hangs."""
    import aiohttp

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=_trust()),
        cookie_jar=aiohttp.DummyCookieJar() if jar is None else jar,
        skip_auto_headers=("User-Agent", "Accept", "Content-Type"),
        timeout=aiohttp.ClientTimeout(sock_connect=30),
    )


def failures() -> tuple[type[Exception], ...]:
    """What a session raises for a bad address, or when the other server is at fault."""
    import aiohttp

    return aiohttp.ClientError, TimeoutError, ValueError


async def fetch(
    session: "aiohttp.ClientSession", request: "web.BaseRequest", url: str, data: bytes, proxy: str | None
) -> Page:
    """A browser's request, answered whole."""
    from yarl import URL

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
    session: "Callable[[], aiohttp.ClientSession]", proxy: str | None, request: "web.BaseRequest", url: str, data: bytes
) -> "web.StreamResponse":
    from aiohttp.web_response import Response

    status, headers, body, _ = await fetch(session(), request, url, data, proxy)
    return Response(status=status, headers=headers, body=body)
