"""A proxy's handler that freezes pages: forwarding to the real site, and keeping what it answers."""

import aiohttp
from aiohttp import web

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.settings import FrozenSettings
from test_agent.web.har.entry import METHODS_WITHOUT_BODY, Entry, content_of
from test_agent.web.matcher import Identity, identity, is_named, with_fixed_boundary
from test_agent.web.relay import fetch
from test_agent.web.request_log import Miss, RequestLog, wants_page

# The headers that change what a page does. Any other may be a credential, and most differ on each visit.
_KEPT = ("content-type", "content-language", "content-disposition", "location", "refresh", "link", "access-control-")


class Freezer:
    def __init__(
        self, session: aiohttp.ClientSession, proxy: str | None, settings: FrozenSettings, request_log: RequestLog
    ) -> None:
        self.too_much = False  # it has stopped keeping
        self._session, self._proxy, self._settings, self._request_log = session, proxy, settings, request_log
        self._seen: list[Entry] = []
        self._size = 0

    async def handle(self, request: web.BaseRequest, url: str, data: bytes) -> web.StreamResponse:
        # A failure is kept like any answer, so that a replay sees what this visit saw.
        status, headers, body, note = await fetch(self._session, request, url, data, self._proxy)
        if status >= 400 and (note or wants_page(request)):
            self._request_log.add(Miss(url, status, wants_page(request), note))
        self._size += len(body) + len(data)
        self.too_much |= self._size > limits.FROZEN_BYTES
        if not self.too_much:
            kept = tuple((name.lower(), value) for name, value in headers if self._keeps(name.lower()))
            sent = with_fixed_boundary(data) if data or request.method not in METHODS_WITHOUT_BODY else None
            self._seen.append(Entry(request.method, url, sent, status, kept, body))
        return web.Response(status=status, headers=headers, body=body)

    def _keeps(self, header: str) -> bool:
        return header.startswith(_KEPT) or is_named(header, self._settings.keep_headers)

    def entries(self, sanitizer: Sanitizer) -> list[Entry]:
        """What was seen, without secrets. Pages load side by side, so the order is by request and then by time."""
        if self.too_much:
            raise SetupError(f"the pages total more than the limit of {limits.FROZEN_BYTES // limits.MB} MB")
        hide, hide_in_bytes = sanitizer.hide, sanitizer.hide_in_bytes
        by_request: dict[Identity, list[Entry]] = {}
        for method, url, sent, status, headers, body, _ in self._seen:
            hidden = None if sent is None else hide_in_bytes(content_of(sent))
            kept = tuple((name, hide(value)) for name, value in headers)
            entry = Entry(method, hide(url), hidden, status, kept, hide_in_bytes(content_of(body)))
            by_request.setdefault(identity(entry, self._settings), []).append(entry)
        for answers in by_request.values():
            while len(answers) > 1 and answers[-1] == answers[-2]:
                answers.pop()  # the last answer repeats by itself
        return [entry for key in sorted(by_request) for entry in by_request[key]]
