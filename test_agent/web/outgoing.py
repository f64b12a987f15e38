"""Our HTTP client, and which headers and proxies it passes on. Reading a suite imports this, so aiohttp waits."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import ssl

    import aiohttp

# These describe one connection, or a body's packing, which aiohttp undoes on the way in.
_HOP_BY_HOP = {
    *("connection", "keep-alive", "proxy-connection", "proxy-authorization", "proxy-authenticate", "te", "trailer"),
    *("transfer-encoding", "upgrade", "expect", "host", "content-length", "content-encoding"),
}
HEAD_LIMITS: dict[str, Any] = {"max_line_size": 1 << 16, "max_field_size": 1 << 16}  # cookies and policies get long
HEADER_NAME = r"[\w!#$%&'*+.^`|~-]+"
ONLY_HTTP_PROXIES = "LP_HTTP_PROXY must be an HTTP proxy to record pages or to restrict hosts"


def proxy_url(proxy: str) -> str:
    """People write a proxy as `host:port` too."""
    return proxy if "://" in proxy else f"http://{proxy}"


def is_end_to_end(header: str) -> bool:
    return header.lower() not in _HOP_BY_HOP and not header.startswith(":")


def end_to_end(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers if is_end_to_end(name)}


def is_http_proxy(proxy: str | None) -> bool:
    return not proxy or "://" not in proxy or proxy.lower().startswith(("http://", "https://"))


@cache
def _trust() -> "ssl.SSLContext":
    """The system's certificates beside Python's, of which there may be none."""
    import ssl

    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    return context


def session(
    jar: "aiohttp.CookieJar | None" = None, sockets: "aiohttp.SocketFactoryType | None" = None
) -> "aiohttp.ClientSession":
    """It adds no header, and keeps cookies only in a given jar. The case's own time limit ends a request that hangs."""
    import aiohttp

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=_trust(), socket_factory=sockets),
        cookie_jar=aiohttp.DummyCookieJar() if jar is None else jar,
        skip_auto_headers=("User-Agent", "Accept", "Content-Type"),
        timeout=aiohttp.ClientTimeout(sock_connect=30),
        **HEAD_LIMITS,
    )


def failures() -> tuple[type[Exception], ...]:
    """What a session raises for a bad address, or when the other server is at fault."""
    import aiohttp

    return aiohttp.ClientError, TimeoutError, ValueError
