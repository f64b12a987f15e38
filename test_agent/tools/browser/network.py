"""What one context's pages ask for, and the answers that assertions may want to read."""

import asyncio
import re
from collections import deque
from contextlib import suppress
from typing import Any

from playwright.async_api import BrowserContext, Error, Page, Request, Response

from test_agent.core import limits
from test_agent.core.output import Unread, misread
from test_agent.tools.state import BROWSER, ObservedRequest, SessionState

MOST_ENTRIES = 10_000
_BODY_BYTES = 16 * limits.MB
_MAIN = ("document", "xhr", "fetch")
_ALL_BODIES_BYTES = 256 * limits.MB
_TOO_LARGE = Unread(
    f"is over the limit of {_BODY_BYTES // limits.MB} MB for a page's response; fetch it with http_request", cut=True
)
_DROPPED = Unread(f"was dropped at the limit of {_ALL_BODIES_BYTES // limits.MB} MB for all responses", cut=True)
_UNDECLARED = Unread("names neither JSON nor a charset in its Content-Type header", trusted_for="ascii")


def _has_a_body(response: Response) -> bool:
    return response.status not in (204, 205, 301, 302, 303, 307, 308) and response.request.method != "HEAD"


def _may_be_json(response: Response) -> bool:
    """A script reads it as JSON whatever its type says."""
    sort, resource_type = response.headers.get("content-type", "").lower(), response.request.resource_type
    is_text = re.match(r"$|text/(plain|html|javascript)", sort) is not None
    return resource_type in _MAIN and ("json" in sort or (resource_type != "document" and is_text))


def _page_of(request: Request) -> Page | None:
    with suppress(Error):  # a new tab's first request has no frame yet, and a service worker's has none at all
        return request.frame.page
    return None


class Network:
    def __init__(self, context: BrowserContext, session: SessionState) -> None:
        self.requests: deque[dict[str, Any]] = deque(maxlen=MOST_ENTRIES)
        self.loaded: Response | None = None  # the newest page, if one has come since the step began
        self.heard: list[ObservedRequest] = []  # the responses to what `listen` named
        self.listens_for: re.Pattern[str] | None = None
        self._session = session
        self._bodies: deque[ObservedRequest] = deque()  # the responses whose body is kept
        self._kept = 0  # their length
        self._sent_by: dict[Request, Page | None] = {}  # those under way
        self._left_behind: dict[Page, list[Request]] = {}  # by the document that a new one is replacing
        context.on("request", self._sent)
        context.on("response", self._answered)
        context.on("requestfailed", self._unanswered)

    def watch(self, page: Page) -> None:
        """Chromium does not always report the end of a request whose document is gone."""
        page.on("domcontentloaded", lambda _: self._forget(self._left_behind.pop(page, [])))
        page.on("close", lambda _: self._forget(self._requests_of(page)))

    def listen(self, pattern: re.Pattern[str] | None) -> None:
        self.listens_for, self.heard = pattern, []

    def _requests_of(self, page: Page) -> list[Request]:
        return [request for request, sender in self._sent_by.items() if sender is page]

    def _forget(self, requests: list[Request]) -> None:
        for request in requests:
            self._sent_by.pop(request, None)
            self._session.under_way.pop(request, None)

    def _sent(self, request: Request) -> None:
        # Chromium gives no body for a form that uploads a file.
        body = request.post_data_buffer or (None if "content-type" in request.headers else b"")
        self._sent_by[request] = _page_of(request)
        self._session.under_way[request] = self._session.log_request(
            request.method, request.url, request.headers, body, is_resource=request.resource_type not in _MAIN
        )

    def _answered(self, response: Response) -> None:
        request, session = response.request, self._session
        if logged := session.under_way.get(request):
            logged.status = response.status
        self._forget([request])
        seen = ObservedRequest(request.method, request.url, response.status, is_main=request.resource_type in _MAIN)
        session.traffic.append(seen)
        self.requests.append({"method": request.method, "url": request.url, "status": response.status})
        if request.is_navigation_request():
            session.last_user = BROWSER
            if (page := _page_of(request)) and request.frame is page.main_frame:
                self.loaded, self._left_behind[page] = response, self._requests_of(page)
        is_wanted = self.listens_for and self.listens_for.fullmatch(request.url)
        if is_wanted:
            self.heard.append(seen)
        if _has_a_body(response) and (is_wanted or _may_be_json(response)):
            seen.reading = asyncio.create_task(self._keep_body(response, seen))

    def _unanswered(self, request: Request) -> None:
        self._forget([request])
        self.requests.append({"method": request.method, "url": request.url, "status": None, "error": request.failure})

    async def _keep_body(self, response: Response, seen: ObservedRequest) -> None:
        try:
            body = await response.body()
        except (Error, ValueError) as error:
            too_large = "evicted" in str(error)
            seen.unread = (
                _TOO_LARGE if too_large else Unread(f"could not be read: {str(error).partition(chr(10))[0]}", cut=True)
            )
            return
        if len(body) > _BODY_BYTES:
            seen.unread = _TOO_LARGE
            return
        seen.body = body.decode("utf-8-sig", "replace")  # Chromium has applied the response's charset
        is_declared = re.search("(?i)json|charset", response.headers.get("content-type", ""))
        seen.unread = misread(seen.body) if is_declared or seen.body.isascii() else _UNDECLARED
        self._bodies.append(seen)
        self._kept += len(seen.body)
        while self._kept > _ALL_BODIES_BYTES:
            oldest = self._bodies.popleft()
            self._kept -= len(oldest.body or "")
            oldest.body, oldest.unread = None, _DROPPED
