"""The proxy's other mode: forwarding to the real site, and keeping what it answers."""

from typing import TYPE_CHECKING

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.placeholders import Placeholders
from test_agent.sites.frozen import comparable
from test_agent.sites.har import Entry, content_of
from test_agent.sites.misses import Miss, Visitor, wants_page
from test_agent.sites.outgoing import fetch

if TYPE_CHECKING:
    import aiohttp
    from aiohttp import web

# The headers that change what a page does. Any other may be a credential, and most differ on each visit.
_KEPT = ("content-type", "content-language", "content-disposition", "location", "refresh", "link", "access-control-")


class Freezing:
    def __init__(self, session: "aiohttp.ClientSession", proxy: str | None, visitor: Visitor) -> None:
        self.too_much = False  # it has stopped keeping
        self._session, self._proxy, self._visitor = session, proxy, visitor
        self._seen: list[Entry] = []
        self._size = 0

    async def handle(self, request: "web.BaseRequest", url: str, data: bytes) -> "web.StreamResponse":
        from aiohttp.web_response import Response

        # A failure is kept like any answer, so that a replay sees what this visit saw.
        status, headers, body, note = await fetch(self._session, request, url, data, self._proxy)
        if status >= 400 and (note or wants_page(request)):
            self._visitor.add(Miss(url, status, wants_page(request), note))
        self._size += len(body) + len(data)
        self.too_much |= self._size > limits.FROZEN_BYTES
        if not self.too_much:
            kept = tuple((name.lower(), value) for name, value in headers if name.lower().startswith(_KEPT))
            self._seen.append(Entry(request.method, url, comparable(data) if data else None, status, kept, body))
        return Response(status=status, headers=headers, body=body)

    def entries(self, placeholders: Placeholders) -> list[Entry]:
        """What was seen, without secrets. Pages load side by side, so the order is by URL and then by time."""
        if self.too_much:
            raise SetupError(f"the pages come to more than the limit of {limits.FROZEN_BYTES // limits.MB} MB")
        hide, hide_in_bytes = placeholders.hide, placeholders.hide_in_bytes
        by_request: dict[tuple[str, str, bytes], list[Entry]] = {}
        for method, url, sent, status, headers, body in self._seen:
            hidden = hide_in_bytes(content_of(sent)) if sent else None
            kept = tuple((name, hide(value)) for name, value in headers)
            entry = Entry(method, hide(url), hidden, status, kept, hide_in_bytes(content_of(body)))
            by_request.setdefault((entry.url, method, hidden or b""), []).append(entry)
        for answers in by_request.values():
            while len(answers) > 1 and answers[-1] == answers[-2]:
                answers.pop()  # the last answer repeats by itself
        return [entry for key in sorted(by_request) for entry in by_request[key]]
