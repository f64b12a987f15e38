"""One browser context of an attempt: its pages, what they logged, and the evidence of a failure."""

import asyncio
import re
import zipfile
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Self, TypeVar

from playwright.async_api import Browser, BrowserContext, ConsoleMessage, Dialog, Download, Error, Page
from playwright.async_api import TimeoutError as Late

from test_agent.core.errors import SetupError
from test_agent.core.output import Output
from test_agent.core.scratch import scratch_folder
from test_agent.core.shield import shielded
from test_agent.tools.addresses import on_loopback
from test_agent.tools.browser.elements import Elements, is_between_pages
from test_agent.tools.browser.network import MOST_ENTRIES, Network
from test_agent.tools.browser.overlay import CURSOR
from test_agent.tools.browser.settling import ACTIVITY, Activity
from test_agent.tools.browser.storage import open_tab_with, storage_of
from test_agent.tools.dialogs import HANDLE_DIALOG
from test_agent.tools.errors import ToolFailed
from test_agent.tools.state import SessionState, Storage
from test_agent.web.chromium import proxy_of

T = TypeVar("T")
_CLOSING_SECONDS = 10
_SHOWN_TEXT = """() => {
  const texts = [document.body?.innerText];
  const visit = (root) => root.querySelectorAll("*").forEach((element) => {
    if (element.matches("textarea, input:not([type=password], [type=hidden])")) texts.push(element.value);
    texts.push(element.placeholder, element.alt);
    if (element.shadowRoot) texts.push(element.shadowRoot.textContent), visit(element.shadowRoot);
  });
  visit(document);
  return texts.join("\\n");
}"""


class Tabs:
    def __init__(self, context: BrowserContext, session: SessionState, emulation: Mapping[str, Any]) -> None:
        self.context = context
        self.emulation = dict(emulation)  # what steps have set, as arguments of a new context
        self.console: deque[str] = deque(maxlen=MOST_ENTRIES)
        self.pointer = tuple(side / 2 for side in session.context.settings.browser.viewport)
        self.network, self.activity = Network(context, session), Activity(context, session)
        self.elements = Elements(self.page, self.activity, session)
        self.downloads: asyncio.Queue[Download] = asyncio.Queue()
        self._session = session
        self._order: list[Page] = []  # the current one last
        self._ready: list[Page] | None = None  # while a new tab loads: the others
        for page in context.pages:
            self._opened(page)
        context.on("page", self._opened)
        context.on("console", self._logged)
        context.on("weberror", lambda event: self.console.append(f"uncaught: {event.error.message}"))
        context.on("dialog", self._asked)

    @classmethod
    @asynccontextmanager
    async def opened(
        cls, browser: Browser, session: SessionState, storage: Storage | None, emulation: Mapping[str, Any]
    ) -> AsyncIterator[Self]:
        web, (width, height) = session.context.web, session.context.settings.browser.viewport
        usual: dict[str, Any] = {"viewport": {"width": width, "height": height}, "locale": "en-US"}
        try:
            context = await browser.new_context(
                proxy=proxy_of(web),
                ignore_https_errors=bool(web.certificate),  # every certificate is our own proxy's
                storage_state=storage.shared if storage else None,
                **usual | {name: value for name, value in emulation.items() if value is not None},
            )
        except Error as error:
            raise SetupError("Chromium gave no new context", quoted=error.message) from None

        async def close() -> None:
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(context.close(), _CLOSING_SECONDS)

        try:
            if storage and storage.of_the_tab:
                await open_tab_with(storage, context)
            if session.options.traced:
                await context.tracing.start(snapshots=True)
            await context.add_init_script(path=ACTIVITY)
            if session.options.cursor:
                await context.add_init_script(CURSOR)
            yield cls(context, session, emulation)
        finally:
            await shielded(close())

    def _opened(self, page: Page) -> None:
        self._order.append(page)
        self._session.pages.append(page)
        self.network.watch(page)
        page.on("download", self.downloads.put_nowait)

    def _logged(self, message: ConsoleMessage) -> None:
        url = message.location["url"] if message.text.startswith("Failed to load resource") else ""
        if not url.endswith("/favicon.ico"):  # Chromium's own idea
            self.console.append(f"{message.type}: {message.text} {url}".rstrip())

    async def _asked(self, dialog: Dialog) -> None:
        self.console.append(f"{dialog.type}: {dialog.message}")
        await self._session.dialogs.opened(dialog)

    def explained(self, error: Exception) -> Exception:
        """Playwright's errors as ours."""
        if not isinstance(error, Error):
            return error
        if self.context.browser and not self.context.browser.is_connected():
            return SetupError("Chromium has crashed", quoted=error.message)
        first, _, log = re.sub(r"^\w+\.\w+: ", "", error.message).partition("\n")
        what = f"timed out after {self._session.seconds:g} s" if isinstance(error, Late) else first
        return ToolFailed(what, "\n".join(dict.fromkeys(log.strip().split("\n"))))

    @property
    def current(self) -> Page | None:
        """Of those that are still open, the one that was opened or selected last."""
        pages = self._order if self._ready is None else self._ready
        return next((page for page in reversed(pages) if not page.is_closed()), None)

    async def select(self, page: Page) -> None:
        self._order.remove(page)
        self._order.append(page)
        await page.bring_to_front()

    async def new_tab(self) -> Page:
        page = await self.context.new_page()
        if self.emulation.get("viewport"):  # these two belong to a page, so the context may not know them
            await page.set_viewport_size(self.emulation["viewport"])
        if self.emulation.get("color_scheme"):
            await page.emulate_media(color_scheme=self.emulation["color_scheme"])
        return page

    async def show(self, url: str) -> None:
        """In a new tab, which steps get to see once it has loaded."""
        self._ready = list(self._order)
        try:
            await (await self.new_tab()).goto(on_loopback(url))
        except Error as error:
            self.console.append(f"error: {error.message.partition(chr(10))[0]}")
        finally:
            self._ready = None

    async def await_tab_after(self, page: Page) -> None:
        """For a click that should open one. It may be a download after all."""
        if self.current is page:
            with suppress(Late):
                await self.context.wait_for_event("page", timeout=min(3.0, self._session.seconds) * 1000)

    async def page(self, *, or_blank: bool = False) -> Page:
        """Until there is one, a running agent may yet open it."""
        if dialog := self._session.dialogs.open:
            raise ToolFailed(f"the page cannot be read until {HANDLE_DIALOG} has answered its {dialog.type} dialog")
        agent, clock = self._session.agent, asyncio.get_running_loop().time
        deadline = clock() + self._session.seconds
        while not (page := self.current) and not or_blank and agent and not agent.done() and clock() < deadline:
            await asyncio.sleep(0.05)
        if page is None:
            try:
                await self.context.cookies()  # after a crash, the pages close before the browser counts as gone
            except Error as error:
                raise SetupError("Chromium has crashed", quoted=error.message) from None
        if not or_blank and (page is None or page.url == "about:blank"):
            raise ToolFailed("the agent has opened no page" if agent else "no page is open; navigate to one first")
        self.context.set_default_timeout(self._session.seconds * 1000)
        return page or await self.new_tab()

    async def read(self, look: Callable[[Page], Awaitable[T]]) -> T:
        """If the page leaves or closes meanwhile, the next one is read."""
        while True:
            page = await self.page()
            try:
                await page.wait_for_load_state()
                return await look(page)
            except Error as error:
                if not is_between_pages(error) and not page.is_closed():
                    raise
            await asyncio.sleep(0.02)

    async def settle(self) -> tuple[str, ...]:
        """Also a tab that opens meanwhile. It gives a note if the wait ran out."""
        page, unsettled = None, None
        while self.current and self.current is not page and not unsettled:
            unsettled = await self.activity.settle(page := self.current)
        return (unsettled,) if unsettled else ()

    async def settled(self, lowest_bad_status: int = 500) -> Output:
        """After an action: where the browser has got to. A form may well be answered with a 4xx."""
        facts, notes = {}, await self.settle()
        if page := self.current:
            with suppress(Error):  # it is on its way to the next page already
                facts = {"url": page.url, "title": await page.title()}
                if self._session.options.cursor:
                    await page.mouse.move(*self.pointer)
        loaded, self.network.loaded = self.network.loaded, None
        status = loaded.status if loaded else None
        trouble = f"{loaded.url} answered {status}" if loaded and loaded.status >= lowest_bad_status else None
        output = Output.of({"success": True, **facts}, details={"status_code": status}, code=status, trouble=trouble)
        return output._replace(notes=notes)

    async def add_cookies(self, cookies: Sequence[Any]) -> None:
        """As from a response: one that Chromium does not take is left out."""
        for cookie in cookies:
            with suppress(Error):
                await self.context.add_cookies([cookie])

    async def storage(self) -> Storage:
        return await storage_of(self.context, self.current)

    async def stored(self) -> list[Any]:
        """A quick look at the cookies, and at the current page's storage."""
        entries = "[localStorage, sessionStorage].map((each) => Object.entries(each).sort())"
        cookies = sorted((each["name"], each["value"]) for each in await self.context.cookies())
        return [cookies, await self.read(lambda page: page.evaluate(entries))]

    async def shows_a_secret(self, page: Page, tries: int = 3) -> bool:
        """Pixels cannot be redacted. A page that keeps moving on, and so cannot be read, counts as one that does."""
        for frame in page.frames:
            try:
                if self._session.context.secrets.found_in(await frame.evaluate(_SHOWN_TEXT)):
                    return True
            except Error:
                if frame is page.main_frame:
                    return tries == 1 or await self.shows_a_secret(page, tries - 1)
        return False

    async def trace(self) -> bytes | None:
        """None if it holds a secret: a trace cannot be redacted."""
        with scratch_folder() as folder:
            await self.context.tracing.stop(path=(path := folder / "trace.zip"))
            with zipfile.ZipFile(path) as archive:
                texts = (archive.read(name).decode(errors="replace") for name in archive.namelist())
                return None if any(map(self._session.context.secrets.found_in, texts)) else path.read_bytes()
