"""Frozen sites: answering for real URLs from HAR files, and never from the network."""

from collections.abc import Sequence
from contextlib import suppress

from aiohttp import web

from test_agent.core.errors import SetupError
from test_agent.core.hosts import LOOPBACK_HOSTS
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.settings import FrozenSettings
from test_agent.web.har.entry import Entry, content_of
from test_agent.web.matcher import Address, body_keys, body_of, identity, query_of, with_fixed_boundary
from test_agent.web.nearest import explain_miss, nearest_address
from test_agent.web.outgoing import is_end_to_end
from test_agent.web.request_log import Miss, RequestLog, wants_page
from test_agent.web.site import Site

_IGNORING_NOTHING = FrozenSettings()


class FrozenWeb:
    """For one attempt. A request that a HAR holds several times gets its answers in order, and then the last."""

    def __init__(self, site: Site, settings: FrozenSettings, request_log: RequestLog, sanitizer: Sanitizer) -> None:
        # With any of these the browser has to send us loopback's pages too.
        self.local_origins = {address.origin for address in site if address.host in LOOPBACK_HOSTS}
        self._site, self._settings, self._request_log, self._sanitizer = site, settings, request_log, sanitizer
        self._index: dict[Address, dict[tuple[str, str], list[Entry]]] = {}
        self._served: dict[str, set[int]] = {}  # by the request's body, the entries that have answered

    async def handle(self, request: web.BaseRequest, url: str, data: bytes) -> web.StreamResponse:
        try:
            entry = self._answer(request.method, url, data)
            if entry and not entry.left_out:
                return self._response(entry, request, url)
            left_out = entry.left_out if entry else ""
        except SetupError:
            left_out = "the file with its body was removed during the run"
        if allowed := _preflight_headers(request):
            return web.Response(status=204, headers=allowed)
        self._note_miss(request, url, data, left_out)
        return web.Response(status=404, text="404: not in the frozen site")

    def _response(self, entry: Entry, request: web.BaseRequest, url: str) -> web.StreamResponse:
        headers = [(name, self._sanitizer.restore(value)) for name, value in entry.headers if is_end_to_end(name)]
        body = self._sanitizer.restore_in_bytes(content_of(entry.body))
        if entry.status >= 400 and wants_page(request):
            self._request_log.add(Miss(url, entry.status, is_page=True))
        return web.Response(status=entry.status, headers=headers, body=body)

    def _answer(self, method: str, url: str, data: bytes) -> Entry | None:
        """One that is left out only where no other fits as well."""
        # A recording has names in place of the secrets, and a browser's own HAR has their values.
        urls = list(dict.fromkeys([url, self._sanitizer.hide(url)]))
        bodies = list(dict.fromkeys([data, self._sanitizer.hide_in_bytes(data)]))
        found = self._matching(method, urls, bodies)
        if method == "HEAD" and all(entry.left_out for entry in found):
            found = self._matching("GET", urls, bodies) or found
        if not (whole := [entry for entry in found if not entry.left_out]):
            return found[0] if found else None
        queries = {query_of(each, _IGNORING_NOTHING).key for each in urls}
        spellings = set(map(with_fixed_boundary, bodies))
        exact = [
            entry
            for entry in whole
            if query_of(entry.url, _IGNORING_NOTHING).key in queries
            and (entry.sent is None or with_fixed_boundary(content_of(entry.sent)) in spellings)
        ]
        answers = exact or whole
        served = self._served.setdefault(body_of(bodies[-1], self._settings).key, set())
        answer = next((entry for entry in answers if id(entry) not in served), answers[-1])
        served.add(id(answer))
        return answer

    def _matching(self, method: str, urls: Sequence[str], bodies: Sequence[bytes]) -> list[Entry]:
        """The entries with this body, or else those that say nothing of theirs."""
        keys = [key for body in bodies for key in body_keys(body, self._settings)]
        for body in (*keys, ""):
            for url in urls:
                if found := self._entries_at(Address.of(method, url)).get((query_of(url, self._settings).key, body)):
                    return found
        return []

    def _entries_at(self, address: Address) -> dict[tuple[str, str], list[Entry]]:
        """By query and body."""
        if address not in self._index:
            index: dict[tuple[str, str], list[Entry]] = {}
            for entry in self._site.get(address, ()):
                index.setdefault(identity(entry, self._settings)[1:], []).append(entry)
            self._index[address] = index
        return self._index[address]

    def _note_miss(self, request: web.BaseRequest, url: str, data: bytes, left_out: str) -> None:
        miss = Miss(url, 404, wants_page(request))
        if not self._request_log.would_keep(miss):
            return
        this = "this request" if request.method == "GET" else f"this {request.method} request"
        if left_out:
            self._request_log.add(miss._replace(note=f"{this} is left out of the frozen site, as {left_out}"))
            return
        hide, note, details = self._sanitizer.hide, f"{this} is not frozen", []
        address = Address.of(request.method, url)
        if address not in self._site:
            address = Address.of(request.method, hide(url))
        with suppress(SetupError):  # a body's file has gone
            queries = {query_of(each, self._settings).key for each in (url, hide(url))}
            if any(query in queries for query, _ in self._entries_at(address)):
                note = f"{this} is frozen only with another body"
            if near := nearest_address(address, self._site):
                asked = Entry(request.method, url, data, 404, (), b"")
                details = explain_miss(asked, self._site[near], self._settings, hide)
        self._request_log.add(miss._replace(note=note, details=tuple(details)))


def _preflight_headers(request: web.BaseRequest) -> dict[str, str]:
    """They allow what a CORS preflight asks for. The frozen response's own headers still decide who may read it."""
    origin, method = request.headers.get("Origin"), request.headers.get("Access-Control-Request-Method")
    if request.method != "OPTIONS" or not origin or not method:
        return {}
    return {
        "Access-Control-Allow-Origin": origin,
        "Access-Control-Allow-Credentials": "true",
        "Access-Control-Allow-Methods": method,
        "Access-Control-Allow-Headers": request.headers.get("Access-Control-Request-Headers", ""),
    }
