"""What the tools of one attempt share."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from test_agent.agents.agent import Asked
from test_agent.agents.preset import Web
from test_agent.core.credentials import Keyring
from test_agent.core.redaction import Secrets
from test_agent.core.settings import Model, Settings
from test_agent.tools.browser.chromium import Chromium
from test_agent.tools.tool import Args, Output, Tool, ToolFailed

if TYPE_CHECKING:
    from test_agent.tools.browser.tabs import Tabs

_GRACE = 3.0  # a tool that keeps to the limit by itself has more to say than that it ran out


class Host(Protocol):
    """What the attempt's bench lends to the tools. They lie below it, and cannot name it."""

    settings: Settings
    web: Web
    secrets: Secrets
    chromium: Chromium
    files: dict[str, str | bytes]
    stop: asyncio.Event

    @property
    def model(self) -> Model: ...

    def run_agent(self, task: str, timeout: float, *, opener: Path | None) -> Awaitable[Asked]: ...


@dataclass
class Session:
    host: Host
    stack: AsyncExitStack  # ends with the attempt
    env: Mapping[str, str]
    keyring: Keyring
    base_url: str | None
    deadline: float = float("inf")  # on the loop's clock
    element_seconds: float | None = None  # in place of the step's limit, for an element to appear
    cursor: bool = False  # it is visible, and moves to each element
    traced: bool = True
    seconds: float = 30.0  # for the call under way
    jars: dict[str, Any] = field(default_factory=dict)  # the cookies of each named HTTP user
    agent: "asyncio.Task[Asked] | None" = None
    opened_tabs: "Tabs | None" = None
    _opening: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def seconds_left(self) -> float:
        return self.deadline - asyncio.get_running_loop().time()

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
            if self.opened_tabs is None:
                browser = await self.host.chromium.browser()
                from test_agent.tools.browser.tabs import Tabs

                self.opened_tabs = await self.stack.enter_async_context(Tabs.opened(browser, self))
        return self.opened_tabs

    async def within(self, seconds: float, work: Callable[[], Awaitable[Any]]) -> Any:
        """Raises `ToolFailed`, also for whatever Playwright raises."""
        self.seconds = max(0.001, round(seconds, 3))
        try:
            async with asyncio.timeout(self.seconds + _GRACE):
                return await work()
        except TimeoutError:
            raise ToolFailed(f"timed out after {self.seconds:g} s") from None
        except Exception as error:
            raise self.opened_tabs.explained(error) if self.opened_tabs else error from None

    async def call(self, tool: Tool, args: Args, usual_seconds: float) -> Output:
        seconds = min(tool.patience(args, usual_seconds), self.seconds_left)
        output: Output = await self.within(seconds, lambda: tool.run(self, args))
        return output
