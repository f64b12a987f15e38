"""One attempt's browser context: its pages, what they logged and asked for, and the evidence of a failure."""

import asyncio
import re
import zipfile
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

from playwright.async_api import (
    Browser,
    BrowserContext,
    ConsoleMessage,
    Dialog,
    Error,
    Locator,
    Page,
    Request,
    Response,
)
from playwright.async_api import TimeoutError as Late

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.output import Output, Unread, misread
from test_agent.core.scratch import scratch_folder
from test_agent.core.shield import shielded
from test_agent.tools.addresses import on_loopback
from test_agent.tools.browser import snapshot
from test_agent.tools.browser.overlay import CURSOR
from test_agent.tools.errors import ToolFailed
from test_agent.tools.state import BROWSER, ObservedRequest, SessionState
from test_agent.web.chromium import proxy_of
from test_agent.web.request_log import LoggedRequest

_MOST_ENTRIES = 10_000
_BODY_BYTES = 16 * limits.MB
_MAIN = ("document", "xhr", "fetch")
_ALL_BODIES_BYTES = 256 * limits.MB
_TOO_LARGE = Unread(
    f"is over the limit of {_BODY_BYTES // limits.MB} MB for a page's response; fetch it with http_request", cut=True
)
_DROPPED = Unread(f"was dropped at the limit of {_ALL_BODIES_BYTES // limits.MB} MB for all responses", cut=True)
_UNDECLARED = Unread("names neither JSON nor a charset in its Content-Type header", trusted_for="ascii")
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


def _may_be_json(response: Response) -> bool:
    """A script reads it as JSON whatever its type says."""
    sort = response.headers.get("content-type", "").lower()
    if response.status in (204, 205, 301, 302, 303, 307, 308) or response.request.method == "HEAD":
        return False
    by_a_script = response.request.resource_type != "document"
    return "json" in sort or (by_a_script and re.match(r"$|text/(plain|html|javascript)", sort) is not None)


class Tabs:
    def __init__(self, context: BrowserContext, session: SessionState) -> None:
        self.context = context
        self.console: deque[str] = deque(maxlen=_MOST_ENTRIES)
        self.requests: deque[dict[str, Any]] = deque(maxlen=_MOST_ENTRIES)
        self.pointer = tuple(side / 2 for side in session.context.settings.browser.viewport)
        self.loaded: Response | None = None  # the newest page, if one has come since the step began
        self._session = session
        self._ready: list[Page] | None = None  # while a new tab loads: the others
        self._bodies: deque[ObservedRequest] = deque()  # the responses whose body is kept
        self._kept = 0  # their length
        self._under_way: dict[Request, LoggedRequest] = {}
        context.on("console", self._logged)
        context.on("weberror", lambda event: self.console.append(f"uncaught: {event.error.message}"))
        context.on("dialog", self._accept)
        if session.context.request_log.plan.keeps_requests:
            context.on("request", self._sent)
        context.on("response", self._answered)
        context.on("requestfailed", self._unanswered)

    @classmethod
    @asynccontextmanager
    async def opened(cls, browser: Browser, session: SessionState) -> AsyncIterator[Self]:
        web, (width, height) = session.context.web, session.context.settings.browser.viewport
        try:
            context = await browser.new_context(
                viewport={"width": width, "height": height},
                proxy=proxy_of(web),
                ignore_https_errors=bool(web.certificate),  # every certificate is our own proxy's
                locale="en-US",
            )
        except Error as error:
            raise SetupError("Chromium gave no new context", quoted=error.message) from None

        async def close() -> None:
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(context.close(), _CLOSING_SECONDS)

        try:
            if session.options.traced:
                await context.tracing.start(snapshots=True)
            if session.options.cursor:
                await context.add_init_script(CURSOR)
            yield cls(context, session)
        finally:
            await shielded(close())

    def _logged(self, message: ConsoleMessage) -> None:
        url = message.location["url"] if message.text.startswith("Failed to load resource") else ""
        if not url.endswith("/favicon.ico"):  # Chromium's own idea
            self.console.append(f"{message.type}: {message.text} {url}".rstrip())

    async def _accept(self, dialog: Dialog) -> None:
        self.console.append(f"{dialog.type}: {dialog.message}")
        with suppress(Error):
            await dialog.accept()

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

    def _sent(self, request: Request) -> None:
        # Chromium gives no body for a form that uploads a file.
        body = request.post_data_buffer or (None if "content-type" in request.headers else b"")
        self._under_way[request] = self._session.log_request(
            request.method, request.url, request.headers, body, is_resource=request.resource_type not in _MAIN
        )

    def _answered(self, response: Response) -> None:
        request = response.request
        is_main = request.resource_type in _MAIN
        if logged := self._under_way.pop(request, None):
            logged.status = response.status
        self._session.traffic.append(
            seen := ObservedRequest(request.method, request.url, response.status, is_main=is_main)
        )
        self._session.last_user = BROWSER if request.is_navigation_request() else self._session.last_user
        self.requests.append({"method": request.method, "url": request.url, "status": response.status})
        with suppress(Error):  # a new tab's first request has no frame yet
            if request.is_navigation_request() and request.frame.parent_frame is None:
                self.loaded = response
        if is_main and _may_be_json(response):
            seen.reading = asyncio.create_task(self._keep_body(response, seen))

    def _unanswered(self, request: Request) -> None:
        self.requests.append({"method": request.method, "url": request.url, "status": None, "error": request.failure})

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
        """The newest that is still open."""
        pages = self.context.pages if self._ready is None else self._ready
        return next((page for page in reversed(pages) if not page.is_closed()), None)

    async def show(self, url: str) -> None:
        """In a new tab, which steps get to see once it has loaded."""
        self._ready = self.context.pages
        try:
            await (await self.context.new_page()).goto(on_loopback(url))
        except Error as error:
            self.console.append(f"error: {error.message.partition(chr(10))[0]}")
        finally:
            self._ready = None

    async def await_tab_after(self, page: Page) -> None:
        """For a link that should open one. It may be a download after all."""
        if self.current is page:
            with suppress(Late):
                await self.context.wait_for_event("page", timeout=min(3.0, self._session.seconds) * 1000)

    async def page(self, *, or_blank: bool = False) -> Page:
        """Until there is one, a running agent may yet open it."""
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
        return page or await self.context.new_page()

    async def element(self, args: Mapping[str, Any]) -> Locator:
        """The first visible one."""
        page, name = await self.page(), args.get("selector", args.get("ref"))
        if "ref" in args and snapshot.is_foreign_ref(name):
            raise ToolFailed(f"{name} is a ref of another program's snapshot; give a selector")
        if "ref" in args and snapshot.is_ref(name):
            if not await (found := page.locator(f"aria-ref={name}")).count():
                await snapshot.of(page)  # which hands the refs out
            if not await found.count():
                raise ToolFailed(f"the page has no ref {name}; refs change with each page, and a selector does not")
            return found
        every, seconds = page.locator(name), self._session.options.element_seconds or self._session.seconds
        try:
            await (found := every.filter(visible=True).first).wait_for(timeout=seconds * 1000)
        except Late:
            if not await found.count():  # on a busy machine, the wait can end before its first look
                sort = "visible element" if await every.count() else "element"
                raise ToolFailed(f"no {sort} matched {name} within {seconds:g} s") from None
        return found

    async def lasting_selector(self, ref: str) -> str:
        """For the element that has this ref now."""
        element = await (await self.element({"ref": ref})).element_handle()
        script, selectors = snapshot.SELECTOR_OF.read_text(), list[str]()
        while True:
            selectors.insert(0, await element.evaluate(script))
            if not (frame := await element.owner_frame()) or not frame.parent_frame:
                return " >> internal:control=enter-frame >> ".join(selectors)
            element = await frame.frame_element()

    async def settled(self, lowest_bad_status: int = 500) -> Output:
        """After an action: where the browser has got to. A form may well be answered with a 4xx."""
        page, facts = self.current, {}
        if page:
            await page.wait_for_load_state()
            with suppress(Error):  # it is on its way to the next page already
                facts = {"url": page.url, "title": await page.title()}
                if self._session.options.cursor:
                    await page.mouse.move(*self.pointer)
        loaded, self.loaded = self.loaded, None
        status = loaded.status if loaded else None
        trouble = f"{loaded.url} answered {status}" if loaded and loaded.status >= lowest_bad_status else None
        return Output.of({"success": True, **facts}, details={"status_code": status}, code=status, trouble=trouble)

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
