"""What the tools of one attempt share: time limits, saved values, cookies and the browser."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from test_agent.attempt.context import AttemptContext
from test_agent.core import hosts
from test_agent.core.errors import SetupError
from test_agent.core.interpolation import Placeholders
from test_agent.core.output import Output
from test_agent.tools.errors import ToolFailed
from test_agent.tools.state import SessionOptions, SessionState, Storage
from test_agent.web.route import HOST_NOT_ALLOWED

if TYPE_CHECKING:
    from test_agent.tools.browser.tabs import Tabs

FIRST_CONTEXT = "default"
_GRACE = 3.0  # a tool that keeps to the limit by itself has more to say than that it ran out


@dataclass
class ProbeHistory:
    failed: list[list[str]] = field(default_factory=list)  # the words of each one's code
    setup_error: str | None = None


class ToolSession(SessionState):
    def __init__(self, context: AttemptContext, options: SessionOptions, stack: AsyncExitStack) -> None:
        super().__init__(context, options)
        self.stack = stack  # ends with the session
        self.saved: dict[str, str | None] = dict.fromkeys(options.to_be_saved)
        parameters = {**options.parameters, **context.app.placeholders}
        self.placeholders = Placeholders(parameters, self.saved, context.app.keyring)
        self.jars: dict[str, Any] = {}  # the cookies of each named HTTP user
        self.probes = ProbeHistory()
        self.is_filming = False
        self.browser_contexts: dict[str, Tabs] = {}
        self.browser_context = FIRST_CONTEXT  # the one that steps act on
        self.early_cookies: list[Any] = []  # that the HTTP user `browser` got before there was one
        self.last_output: Output | None = None  # None if the last call gave none
        self._deadline = float("inf")  # on the loop's clock
        self._time_limit = float("inf")
        self._opening = asyncio.Lock()

    @contextmanager
    def time_limit(self, seconds: float) -> Iterator[None]:
        """For all the steps together."""
        self._deadline, self._time_limit = asyncio.get_running_loop().time() + seconds, seconds
        try:
            yield
        finally:
            self._deadline = float("inf")

    @property
    def seconds_left(self) -> float:
        return self._deadline - asyncio.get_running_loop().time()

    @property
    def plugin_seconds(self) -> float:
        """When a plugin is to blame for the call under way.

        Never, if earlier calls have left it only the lesser part of the case's time. `within` then ends it as usual.
        """
        has_only_the_rest = self.seconds_left <= self.seconds + 0.001 and self.seconds < self._time_limit / 2
        return self.seconds + 2 * _GRACE if has_only_the_rest else self.seconds

    def fill(self, text: str, language: str = "text") -> str:
        """Raises `ValueError`, and `SetupError` for a missing credential."""
        if (filled := self.placeholders.fill(text, language)) is None:
            raise ValueError("needs a value that an earlier step failed to save")
        return filled

    def shown(self, text: str) -> str:
        """For a report: with the values that are known, and without secrets."""
        with suppress(ValueError, SetupError):
            return self.context.secrets.redact(self.placeholders.fill(text) or text)
        return text

    def require_allowed(self, url: str) -> str:
        allowed = self.context.web.allowed_hosts
        if allowed is not None and not hosts.allows(allowed, url):
            raise ToolFailed(f"{url} {HOST_NOT_ALLOWED}")
        return url

    def path(self, name: str) -> Path:
        return self.context.settings.root / os.path.expanduser(name)

    def url(self, text: str) -> str:
        if re.match(r"(?i)[a-z][a-z0-9+.-]*://|about:|data:", text := text.strip()):
            return text
        if re.match(r"(localhost|127\.0\.0\.1)(:\d+)?(/|$)", text):
            return f"http://{text}"
        if not (base_url := self.context.app.base_url):
            raise ToolFailed(f"the URL {text} is relative, and there is no base_url")
        return f"{base_url.rstrip('/')}/{text.lstrip('/')}"

    @property
    def opened_tabs(self) -> "Tabs | None":
        return self.browser_contexts.get(self.browser_context)

    async def tabs(self) -> "Tabs":
        """Raises `SetupError` if no browser can be started."""
        async with self._opening:
            if not self.opened_tabs:
                is_first = self.browser_context == FIRST_CONTEXT
                tabs = await self.open_context(self.options.storage if is_first else None, {})
                if is_first and self.early_cookies:
                    await tabs.add_cookies(self.early_cookies)
        return self.browser_contexts[self.browser_context]

    async def open_context(self, storage: Storage | None, emulation: Mapping[str, Any]) -> "Tabs":
        """Under the current name."""
        browser = await self.context.chromium.browser()
        from test_agent.tools.browser.tabs import Tabs  # Playwright is known to be installed by now

        tabs = await self.stack.enter_async_context(Tabs.opened(browser, self, storage, emulation))
        self.browser_contexts[self.browser_context] = tabs
        return tabs

    async def accept_dialogs(self) -> None:
        """One that was left open, and any that follow it."""
        while self.dialogs.open:
            await self.within(self.options.step_seconds, lambda: self.answer_dialog(True))

    async def answer_dialog(self, accept: bool, text: str | None = None) -> Output:
        """The open one. It gives what came of that, which may be another."""
        tabs = await self.tabs()
        tabs.activity.begin()
        output = await self.dialogs.answer(accept, text)
        return output or await self.dialogs.until_one_opens(tabs.settled(), self.call_ends)

    def require_tabs(self) -> "Tabs":
        """It starts no browser to find that there is no page."""
        if not self.opened_tabs:
            raise ToolFailed("no page is open; navigate to one first")
        return self.opened_tabs

    async def within(self, seconds: float, work: Callable[[], Awaitable[Any]], *, open_ended: bool = False) -> Any:
        """Raises `ToolFailed`, also for whatever Playwright raises. Open-ended work has a limit of its own."""
        self.seconds = max(0.001, round(seconds, 3))
        self.call_ends = time.monotonic() + self.seconds
        try:
            async with asyncio.timeout(None if open_ended else self.seconds + _GRACE):
                return await work()
        except TimeoutError:
            raise ToolFailed(f"timed out after {self.seconds:g} s") from None
        except Exception as error:
            raise self.opened_tabs.explained(error) if self.opened_tabs else error from None


@asynccontextmanager
async def tool_session(context: AttemptContext, options: SessionOptions) -> AsyncIterator[ToolSession]:
    """Its browser, and whatever its steps leave in the background, end with the block."""
    with context.request_log.in_this_process():
        async with AsyncExitStack() as stack:
            session = ToolSession(context, options, stack)
            stack.push_async_callback(session.dialogs.close)
            yield session
