"""What the tools of one attempt are set to do, and what they have done so far."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from test_agent.agents.agent import AgentResult
from test_agent.attempt.context import AttemptContext
from test_agent.core.output import Unread
from test_agent.tools.dialogs import Dialogs
from test_agent.web.request_log import LoggedRequest

if TYPE_CHECKING:
    from playwright.async_api import Page, Request

BROWSER = "browser"  # the HTTP user that has the browser's cookies


class Storage(NamedTuple):
    """What sites have stored in a browser context."""

    shared: Any  # cookies, local storage and IndexedDB, in Playwright's form
    origin: str = ""  # of the current tab
    of_the_tab: Mapping[str, str] = {}  # its session storage, which Playwright leaves out


class SessionOptions(NamedTuple):
    step_seconds: float
    parameters: Mapping[str, str] = {}
    to_be_saved: tuple[str, ...] = ()  # the names that steps save
    element_seconds: float | None = None  # in place of the step's limit, for an element to appear
    cursor: bool = False  # it is visible, and moves to each element
    traced: bool = True
    read_only: bool = False  # for SQL
    by_a_model: bool = False  # it makes the calls, and judges a bad exit code or status itself
    storage: Storage | None = None  # that the first browser context starts with


@dataclass
class ObservedRequest:
    """A request that a step made, by itself or through a page."""

    method: str
    url: str
    status: int
    body: str | None = None  # of a page's requests, only what may be JSON is kept
    is_main: bool = True  # and not a page's picture, script or style
    reading: "asyncio.Task[None] | None" = None  # its body
    unread: Unread | None = None


class SessionState:
    """The part of a `ToolSession` that the browser's tabs read and write too."""

    def __init__(self, context: AttemptContext, options: SessionOptions) -> None:
        self.context, self.options = context, options
        self.seconds = options.step_seconds  # for the call under way
        self.call_ends = math.inf  # on the monotonic clock
        self.agent: asyncio.Task[AgentResult] | None = None  # running in the background
        self.traffic: deque[ObservedRequest] = deque(maxlen=100_000)
        self.under_way: dict[Request, LoggedRequest] = {}  # the pages' requests that have no answer yet
        self.writes = 0  # requests so far that may have changed the app's data
        self.last_user: str | None = BROWSER if options.storage else None
        self.dialogs = Dialogs()
        self.pages: list[Page] = []  # every tab so far. Its id is its place, from 1.

    @property
    def call_seconds_left(self) -> float:
        return self.call_ends - time.monotonic()

    def log_request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, *, is_resource: bool = False
    ) -> LoggedRequest:
        """For `request` assertions, as it is sent. The caller adds its status."""
        request_log = self.context.request_log
        if method not in ("GET", "HEAD", "OPTIONS"):
            self.writes += 1
        logged = LoggedRequest(method=method, url=url, headers=tuple(headers.items()), is_resource=is_resource)
        if request_log.plan.keeps_requests:
            request_log.keep(logged)
            if body is not None:
                request_log.keep_body(logged, body)
        return logged
