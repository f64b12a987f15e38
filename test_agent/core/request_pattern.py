"""A request as people write it, such as `POST /orders`, and the requests that it stands for."""

import re
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from test_agent.core.hosts import LOOPBACK_HOSTS, port_of

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
SEGMENT = r"\{[\w-]+\}"


class RequestPattern(NamedTuple):
    method: str
    url: str  # a path, or absolute
    wildcards: bool = True  # `*` is any text. With or without them, `{name}` is any one segment or value.

    def __str__(self) -> str:
        return f"{self.method} {self.url}"

    @property
    def origin(self) -> str:
        """As it is written. A path has none."""
        return found[0] if (found := re.match(r"[\w*]+://[^/?#]*", self.url)) else ""

    @property
    def path(self) -> str:
        path = re.split("[?#]", self.url.removeprefix(self.origin))[0]
        return path or ("*" if self.origin.endswith("*") else "/")

    def matches(self, method: str, url: str, base_url: str | None = None) -> bool:
        """The request may have more in its query. A path counts from `base_url`, or else on any server."""
        if self.method not in ("*", method) or not self.is_on(url, base_url):
            return False
        asked, starts = urlsplit(url), ("", urlsplit(base_url or "").path.rstrip("/"))
        query = parse_qsl(asked.query, keep_blank_values=True)
        path = unquote(asked.path) or "/"
        paths = {path, re.sub("//+", "/", path)} if self.wildcards else {path}  # most servers take // for /
        return any(self._fits(unquote(start + self.path), each) for start in starts for each in paths) and all(
            any(key == name and self._fits(value, given) for key, given in query)
            for name, value in parse_qsl(self.url.partition("#")[0].partition("?")[2], keep_blank_values=True)
        )

    def is_on(self, url: str, base_url: str | None = None) -> bool:
        """Whether it can stand for a request to that server. `localhost` is 127.0.0.1."""
        if self.origin:
            wanted = self.origin.lower()
            return any(self._fits(re.sub("(?<=//).*@", "", wanted), each) for each in _spellings(url))
        return base_url is None or not set(_spellings(base_url)).isdisjoint(_spellings(url))

    def _fits(self, pattern: str, text: str) -> bool:
        if self.wildcards and "*" in pattern:
            return fnmatchcase(text, re.sub(SEGMENT, "?*", re.sub(r"[?[]", r"[\g<0>]", pattern)))
        return re.fullmatch("[^/]+".join(map(re.escape, re.split(SEGMENT, pattern))), text) is not None


def read_pattern(value: Any) -> RequestPattern:
    found = re.fullmatch(rf"(?i)({'|'.join(METHODS)}|\*)\s+((?:[/*]|https?://)\S*)", str(value).strip())
    if not found or not isinstance(value, str):
        raise ValueError('must be a method and a URL, such as "POST /orders" or "* https://example.com/*"')
    if "#" in value:
        raise ValueError("has a #, and a browser does not send what follows that")
    return RequestPattern(found[1].upper(), found[2])


def _spellings(url: str) -> list[str]:
    """Of its origin."""
    try:
        parts = urlsplit(url)
        port, usual_port = port_of(parts), port_of(urlsplit(f"{parts.scheme}://host"))
    except ValueError:
        return []
    hosts = LOOPBACK_HOSTS if parts.hostname in LOOPBACK_HOSTS else [parts.hostname or ""]
    names = [f"[{host}]" if ":" in host else host for host in hosts]
    ports = [f":{port}", ""] if port == usual_port else [f":{port}"]
    return [f"{parts.scheme}://{name}{each}" for name in names for each in ports]
