"""Waiting until a page has done what an action set off: its requests, navigations, short timers and animations."""

import asyncio
import math
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from playwright.async_api import BrowserContext, Error, Page, Request, Response

from test_agent.tools.state import SessionState

ACTIVITY = Path(__file__).with_name("activity.js")
SETTLE_SECONDS = 5.0
_TIMER_SECONDS = 1.0  # a longer one is likelier to take a message away than to bring one
_BODY_SECONDS = 1.0  # a stream has no end, and Chromium may report none for a body that the page never reads
_POLLS = 3  # so many requests to one endpoint, on a page that does not settle, are polling
_AWAITED = ("document", "xhr", "fetch", "script", "stylesheet")
_IS_BUSY = """async ([since, within]) => {
  const activity = window[Symbol.for("test-agent.activity")];
  await activity?.rendered();
  return activity?.isBusy(since, within);
}"""


def _endpoint(request: Request) -> str:
    return f"{request.method} {request.url.partition('?')[0]}"


class Activity:
    """Of one context's pages, since the last action began."""

    def __init__(self, context: BrowserContext, session: SessionState) -> None:
        self._session = session
        self._open: dict[Request, float] = {}  # each with the time at which it is given up
        self._asked: Counter[str] = Counter()
        self._endless: set[str] = set()  # endpoints that have outlasted a wait, as a long poll does
        self._has_endless_timers = False
        self._events = self._events_when_settled = 0
        self._began, self._began_by_the_clock = time.monotonic(), time.time()
        context.on("request", self._sent)
        context.on("response", self._answered)
        context.on("requestfinished", self._ended)
        context.on("requestfailed", self._ended)

    def begin(self) -> None:
        self._open.clear()
        self._asked.clear()
        self._began, self._began_by_the_clock = time.monotonic(), time.time()

    def _sent(self, request: Request) -> None:
        if request.resource_type in _AWAITED:
            self._asked[_endpoint(request)] += 1
            self._open[request] = math.inf
            self._events += self._counts(request)

    def _answered(self, response: Response) -> None:
        if response.request in self._open:
            self._open[response.request] = time.monotonic() + _BODY_SECONDS

    def _ended(self, request: Request) -> None:
        if self._open.pop(request, None):
            self._events += self._counts(request)

    def _counts(self, request: Request) -> bool:
        return request.is_navigation_request() or _endpoint(request) not in self._endless

    @property
    def _waiting(self) -> list[Request]:
        return list(filter(self._counts, self._under_way))

    @property
    def _under_way(self) -> list[Request]:
        now = time.monotonic()
        return [
            request
            for request, until in self._open.items()
            if now < until and (until < math.inf or request in self._session.under_way)
        ]

    async def is_busy(self, page: Page, timer_seconds: float = _TIMER_SECONDS) -> bool:
        """Whether it may yet change by itself."""
        events, within = self._events, 0 if self._has_endless_timers else timer_seconds * 1000
        with suppress(Error):  # it is between two pages, or has closed itself
            is_timed = self._waiting or await page.evaluate(_IS_BUSY, [self._began_by_the_clock * 1000 - 1, within])
            return bool(is_timed) or events != self._events
        return not page.is_closed()

    async def settle(self, page: Page) -> str | None:
        """What was still going on when the wait ended, if anything."""
        started = time.monotonic()
        while not page.is_closed():
            try:
                await page.wait_for_load_state()
            except Error:
                if not page.is_closed():
                    raise
            if not await self.is_busy(page):
                break
            # After a dialog, the same action begins anew.
            start = max(started, self._began)
            if (seconds := time.monotonic() - start) > self._patience(page, start):
                return self._give_up(seconds)
            await asyncio.sleep(0.02)
        self._events_when_settled = self._events
        return None

    def _patience(self, page: Page, start: float) -> float:
        """What a write to the app leads to is worth more time than a read, which may be a long poll."""
        half, host = (self._session.call_ends - start) / 2, urlsplit(page.url).hostname
        writes = (each for each in self._waiting if each.method != "GET" or each.is_navigation_request())
        return half if any(urlsplit(each.url).hostname == host for each in writes) else min(half, SETTLE_SECONDS)

    def _give_up(self, seconds: float) -> str:
        waiting = list(map(_endpoint, self._waiting))
        endless = {*waiting, *(endpoint for endpoint, times in self._asked.items() if times >= _POLLS)}
        self._has_endless_timers |= endless <= self._endless
        self._endless |= endless
        self._events_when_settled = self._events
        why = f"{waiting[0]} was under way" if waiting else "it kept changing"
        return f"The page had not settled after {seconds:.0f} s: {why}."

    def has_moved_on(self, *, counting_polls: bool) -> bool:
        """Since it last settled, so that another look may find something else."""
        return bool(self._under_way if counting_polls else self._waiting) or self._events != self._events_when_settled
