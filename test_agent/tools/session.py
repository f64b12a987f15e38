"""What the tools of one attempt share."""

import asyncio
import os
import re
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from test_agent.agents.agent import AgentResult
from test_agent.core import hosts
from test_agent.core.credentials import Keyring
from test_agent.core.output import Output, Unread
from test_agent.core.redaction import Secrets
from test_agent.core.settings import Model, Settings
from test_agent.tools.tool import Args, Tool, ToolFailed
from test_agent.web.chromium import Chromium
from test_agent.web.route import HOST_NOT_ALLOWED, WebRoute

if TYPE_CHECKING:
    from playwright.async_api import Page

    from test_agent.tools.browser.tabs import Tabs

BROWSER = "browser"  # the HTTP user that has the browser's cookies
_LEEWAY = 0.5
_GRACE = 3.0  # a tool that keeps to the limit by itself has more to say than that it ran out


class Host(Protocol):
    """What the attempt's bench lends to the tools. They lie below it, and cannot name it."""

    settings: Settings
    web: WebRoute
    secrets: Secrets
    chromium: Chromium
    files: dict[str, str | bytes]
    place: Path  # the attempt's folder
    stop: asyncio.Event

    @property
    def model(self) -> Model: ...

    def run_agent(self, task: str, timeout: float, *, opener: Path | None) -> Awaitable[AgentResult]: ...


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


@dataclass
class Probes:
    """How those of an attempt have gone."""

    failed: list[list[str]] = field(default_factory=list)  # the words of each one's code
    setup_error: str | None = None


@dataclass
class ToolSession:
    host: Host
    stack: AsyncExitStack  # ends with the attempt
    env: Mapping[str, str]
    keyring: Keyring
    base_url: str | None
    deadline: float = float("inf")  # on the loop's clock
    element_seconds: float | None = None  # in place of the step's limit, for an element to appear
    cursor: bool = False  # it is visible, and moves to each element
    filming: bool = False
    traced: bool = True
    seconds: float = 30.0  # for the call under way
    jars: dict[str, Any] = field(default_factory=dict)  # the cookies of each named HTTP user
    agent: "asyncio.Task[AgentResult] | None" = None
    database: Path | None = None  # the app's
    of_a_model: bool = False  # it makes the calls, and judges a bad exit code or status itself
    probes: Probes = field(default_factory=Probes)
    read_only: bool = False  # for SQL
    saved: dict[str, str | None] = field(default_factory=dict)
    traffic: deque[ObservedRequest] = field(default_factory=lambda: deque(maxlen=100_000))
    last_user: str | None = None
    contexts: "dict[str, Tabs]" = field(default_factory=dict)
    context: str = "default"  # the one that steps act on
    _opening: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def seconds_left(self) -> float:
        return self.deadline - asyncio.get_running_loop().time()

    @property
    def opened_tabs(self) -> "Tabs | None":
        return self.contexts.get(self.context)

    async def open_page(self) -> "Page":
        """It starts no browser to find that there is none."""
        if not self.opened_tabs:
            raise ToolFailed("no page is open; navigate to one first")
        return await self.opened_tabs.page()

    def require_allowed(self, url: str) -> str:
        if self.host.web.allowed_hosts is not None and not hosts.allows(self.host.web.allowed_hosts, url):
            raise ToolFailed(f"{url} {HOST_NOT_ALLOWED}")
        return url

    def path(self, name: str) -> Path:
        return self.host.settings.root / os.path.expanduser(name)

    def url(self, text: str) -> str:
        if re.match(r"(?i)[a-z][a-z0-9+.-]*://|about:|data:", text := text.strip()):
            return text
        if re.match(r"(localhost|127\.0\.0\.1)(:\d+)?(/|$)", text):
            return f"http://{text}"
        if not self.base_url:
            raise ToolFailed(f"the URL {text} is relative, and there is no base_url")
        return f"{self.base_url.rstrip('/')}/{text.lstrip('/')}"

    async def tabs(self) -> "Tabs":
        """Raises `SetupError` if there is no browser to be had."""
        async with self._opening:
            if self.context not in self.contexts:
                browser = await self.host.chromium.browser()
                from test_agent.tools.browser.tabs import Tabs

                self.contexts[self.context] = await self.stack.enter_async_context(Tabs.opened(browser, self))
        return self.contexts[self.context]

    async def within(self, seconds: float, work: Callable[[], Awaitable[Any]], *, open_ended: bool = False) -> Any:
        """Raises `ToolFailed`, also for whatever Playwright raises. Open-ended work has a limit of its own."""
        self.seconds = max(0.001, round(seconds, 3))
        try:
            async with asyncio.timeout(None if open_ended else self.seconds + _GRACE):
                return await work()
        except TimeoutError:
            raise ToolFailed(f"timed out after {self.seconds:g} s") from None
        except Exception as error:
            raise self.opened_tabs.explained(error) if self.opened_tabs else error from None

    async def call(self, tool: Tool, args: Args, usual_seconds: float) -> Output:
        seconds = min(tool.patience(args, usual_seconds), self.seconds_left)
        started = asyncio.get_running_loop().time()
        output: Output = await self.within(seconds, lambda: tool.run(self, args))
        if asyncio.get_running_loop().time() - started > seconds + _LEEWAY:
            raise ToolFailed(f"took longer than its limit of {self.seconds:g} s")
        return output
