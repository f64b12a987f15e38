"""Frozen sites: answering for real URLs from HAR files, and never from the network."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, unquote, urlsplit

from test_agent.core.errors import Findings, SetupError
from test_agent.core.placeholders import Placeholders
from test_agent.core.settings import LOOPBACK_HOSTS, port_of
from test_agent.sites.har import Entry, content_of, find_hars, read_har
from test_agent.sites.misses import Miss, Visitor, wants_page
from test_agent.sites.outgoing import fetch, is_end_to_end

if TYPE_CHECKING:
    import aiohttp
    from aiohttp import web

Key = tuple[object, ...]
Site = dict[Key, list[Entry]]


def key_of(method: str, url: str) -> Key:
    """The same for two spellings of one request."""
    parts = urlsplit(url)
    port = port_of(parts)
    query = sorted(parse_qsl(parts.query, keep_blank_values=True, errors="surrogateescape"), key=lambda pair: pair[0])
    return method, parts.scheme, parts.hostname, port, unquote(parts.path or "/", errors="surrogateescape"), *query


def request_of(entry: Entry) -> Key:
    """With its body: one URL may serve many queries."""
    return *key_of(entry.method, entry.url), comparable(content_of(entry.sent or b""))


def site_of(entries: Sequence[Entry]) -> Site:
    site: Site = {}
    for entry in entries:
        site.setdefault(key_of(entry.method, entry.url), []).append(entry)
    return site


def read_sites(fixtures: Path | None, findings: Findings) -> Site | None:
    """All the HAR files among the fixtures as one site, or None if there is no such file."""
    paths = list(find_hars(fixtures)) if fixtures else []
    by_request: dict[Key, list[Entry]] = {}
    for path in paths:
        with findings.gathering():
            own: dict[Key, list[Entry]] = {}
            for entry in read_har(path, fixtures or path.parent):
                own.setdefault(request_of(entry), []).append(entry)
            for key, entries in own.items():
                first = by_request.setdefault(key, entries)[0]
                if first is not entries[0] and content_of(first.body) != content_of(entries[0].body):
                    findings.warn(f"an earlier HAR file has other content for {first.url}, and that is served", path)
    return site_of([entry for entries in by_request.values() for entry in entries]) if paths else None


class Frozen:
    """One attempt's visit. A request that a HAR holds several times gets its answers in order, and then the last."""

    def __init__(
        self, site: Site, visitor: Visitor, placeholders: Placeholders, session: "Callable[[], aiohttp.ClientSession]"
    ) -> None:
        # With any of these the browser has to send us loopback's pages too, and we pass on those of other origins.
        self.local_origins = {key[1:4] for key in site if key[2] in LOOPBACK_HOSTS}
        self._site, self._visitor, self._placeholders, self._session = site, visitor, placeholders, session
        self._served: Counter[tuple[Key, bytes]] = Counter()

    async def handle(self, request: "web.BaseRequest", url: str, data: bytes) -> "web.StreamResponse":
        from aiohttp.web_response import Response

        origin = key_of(request.method, url)[1:4]
        if origin[1] in LOOPBACK_HOSTS and origin not in self.local_origins:
            status, headers, body, _ = await fetch(self._session(), request, url, data, proxy=None)
            if status >= 400:
                self._visitor.add(Miss(url, status, wants_page(request)))
            return Response(status=status, headers=headers, body=body)
        sent = comparable(self._placeholders.hide_in_bytes(data))
        # A recording has names in place of the secrets, and a browser's own HAR has their values.
        keys = [key_of(method, each) for method in _methods(request) for each in (url, self._placeholders.hide(url))]
        key = next((key for key in keys if key in self._site), keys[0])
        try:
            entries = [
                entry
                for entry in self._site.get(key, ())
                if entry.sent is None or comparable(content_of(entry.sent)) in (sent, comparable(data))
            ]
            if entries:
                entry = entries[min(self._served[key, sent], len(entries) - 1)]
                self._served[key, sent] += 1
                restore = self._placeholders.restore
                headers = [(name, restore(value)) for name, value in entry.headers if is_end_to_end(name)]
                if entry.status >= 400 and wants_page(request):
                    self._visitor.add(Miss(url, entry.status, is_page=True))
                body = self._placeholders.restore_in_bytes(content_of(entry.body))
                return Response(status=entry.status, headers=headers, body=body)
        except SetupError:
            pass  # a body's file has gone since the run began
        note = "is not frozen" if key not in self._site else "is frozen only with another body"
        method = "" if request.method == "GET" else f"{request.method} "
        self._visitor.add(Miss(url, 404, wants_page(request), f"this {method}request {note}"))
        return Response(status=404, text="404: not in the frozen site")


def _methods(request: "web.BaseRequest") -> list[str]:
    return ["HEAD", "GET"] if request.method == "HEAD" else [request.method]


def comparable(body: bytes) -> bytes:
    """A multipart body starts with a boundary that is new each time."""
    boundary = re.match(rb"--([^\r\n]{1,70})\r\n", body)
    return body.replace(boundary[1], b"boundary") if boundary else body
