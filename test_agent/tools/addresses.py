"""URLs as the tools read them, where `localhost` is 127.0.0.1."""

import re
from urllib.parse import unquote, urlsplit

from test_agent.core.hosts import LOOPBACK, port_of


def on_loopback(url: str) -> str:
    """Chromium would try ::1 first, where a server on IPv4 is not."""
    return re.sub(r"(?i)^(https?://(?:[^/@]*@)?)localhost(?=[:/?#]|$)", rf"\g<1>{LOOPBACK}", url)


def origin_of(url: str) -> tuple[str, str | None, int | None]:
    """Raises `ValueError`."""
    parts = urlsplit(on_loopback(url))
    return parts.scheme, parts.hostname, port_of(parts)


def same_origin(one: str, other: str) -> bool:
    return origin_of(one) == origin_of(other)


def url_holds(url: str, part: str) -> bool:
    return any(part in each for each in (url, unquote(url), url.replace(f"//{LOOPBACK}", "//localhost", 1)))


def relative(url: str, base: str) -> str:
    rest, start = re.sub(r"^\w+://[^/?#]*", "", url) or "/", urlsplit(base).path.rstrip("/")
    return rest.removeprefix(start) if same_origin(url, base) and rest.startswith(f"{start}/") else url
