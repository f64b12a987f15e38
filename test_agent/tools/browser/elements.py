"""Finding a step's element, in the page or in a frame, and waiting until it can be used."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from playwright.async_api import Error, FileChooser, Frame, Locator, Page
from playwright.async_api import TimeoutError as Late

from test_agent.tools.browser import snapshot
from test_agent.tools.browser.settling import Activity
from test_agent.tools.errors import ToolFailed
from test_agent.tools.state import SessionState

REACH_SECONDS = 5.0
# Playwright's words in the log of an action, and ours.
_OBSTACLES = {
    r"(<[^\n]{0,120}?>)[^\n]* intercepts pointer events": r"\1 covers it",
    r"element is not (enabled|editable|visible)": r"it is not \1",
    "element is not stable": "it keeps moving",
    "element is outside of the viewport": "it lies outside the window, and scrolling does not bring it in",
    "did not find some options": "it has no such option",
}


def is_between_pages(error: Error) -> bool:
    """Playwright has no type for this."""
    return (
        re.search("context was destroyed|(?i:frame) (was|got|has been) detached|is navigating", error.message)
        is not None
    )


async def visible_frames(page: Page) -> list[Frame]:
    """The main one first. A frame may be on its way out."""
    frames = [page.main_frame]
    for frame in page.frames[1:]:
        with suppress(Error):
            if frame.url and await (await frame.frame_element()).is_visible():
                frames.append(frame)
    return frames


async def first_match(page: Page, selector: str, *, visible: bool = True) -> Locator | None:
    for frame in await visible_frames(page) if len(page.frames) > 1 else [page.main_frame]:
        every = frame.locator(selector)
        try:
            if await (found := (every.filter(visible=True) if visible else every).first).count():
                return found
        except Error:
            if frame is page.main_frame:
                raise
    return None


def _obstacle(log: str) -> str:
    """The last that the log names."""
    found = [(match, words) for pattern, words in _OBSTACLES.items() for match in re.finditer(pattern, log)]
    if not found:
        return "the page does not answer"
    match, words = max(found, key=lambda each: each[0].start())
    return match.expand(words)


class Elements:
    def __init__(self, page: Callable[[], Awaitable[Page]], activity: Activity, session: SessionState) -> None:
        self._page, self._activity, self._session = page, activity, session

    async def find(self, args: Mapping[str, Any], *, visible: bool = True, to_click: bool = False) -> Locator:
        """The first that matches, in whichever page is the newest by then."""
        name = args.get("selector", args.get("ref"))
        assert isinstance(name, str)
        if "ref" in args and snapshot.is_foreign_ref(name):
            raise ToolFailed(f"{name} is a ref of another program's snapshot; give a selector")
        if "ref" in args and snapshot.is_ref(name):
            return await self._by_ref(name)
        seconds, started = self._session.options.element_seconds or self._session.seconds, time.monotonic()
        while True:
            page, waited, is_hidden = await self._page(), time.monotonic() - started, False
            try:
                if found := await first_match(page, name, visible=visible):
                    return found
                is_hidden = visible and bool(await first_match(page, name, visible=False))
            except Error as error:
                if not is_between_pages(error):
                    raise
            is_out_of_reach = to_click and is_hidden and waited > REACH_SECONDS and not await self.may_change()
            if waited > seconds or is_out_of_reach:
                sort = "visible element" if is_hidden else "element"
                raise ToolFailed(f"no {sort} matched {name} within {min(seconds, round(waited, 1)):g} s")
            await asyncio.sleep(0.05)

    async def _by_ref(self, ref: str) -> Locator:
        page = await self._page()
        if not await (found := page.locator(f"aria-ref={ref}")).count():
            await snapshot.of(page)  # which hands the refs out
        if not await found.count():
            raise ToolFailed(f"the page has no ref {ref}; refs change with each page, and a selector does not")
        return found

    async def is_there(self, selector: str) -> bool:
        return await first_match(await self._page(), selector) is not None

    async def may_change(self) -> bool:
        """By itself, before the call's time is up."""
        return await self._activity.is_busy(await self._page(), self._session.call_seconds_left)

    async def use(self, target: Mapping[str, Any], action: Callable[..., Awaitable[Any]]) -> None:
        """`action` takes a `timeout`. It gets more than a few seconds only while the page is at work."""
        session, started = self._session, time.monotonic()
        seconds = max(REACH_SECONDS, session.options.element_seconds or 0)
        while True:
            try:
                await action(timeout=max(0.5, min(seconds, session.call_seconds_left)) * 1000)
                return
            except Late as error:
                if session.call_seconds_left < 1 or not await self.may_change():
                    name = target.get("selector", target.get("ref"))
                    what = f"{name} could not be reached within {time.monotonic() - started:.0f} s"
                    raise ToolFailed(f"{what}: {_obstacle(error.message)}") from None

    async def file_chooser_of(self, button: Locator) -> FileChooser:
        try:
            async with button.page.expect_file_chooser(timeout=REACH_SECONDS * 1000) as opening:
                await button.click()
        except Late:
            raise ToolFailed("the element is no file field, and a click on it asks for no file") from None
        return await opening.value

    async def lasting_selector(self, target: Mapping[str, Any]) -> str:
        """For the element that has this ref, or this selector, now."""
        element = await (await self.find(target)).element_handle()
        script, selectors = snapshot.SELECTOR_OF.read_text(), list[str]()
        while True:
            selectors.insert(0, await element.evaluate(script))
            if not (frame := await element.owner_frame()) or not frame.parent_frame:
                return " >> internal:control=enter-frame >> ".join(selectors)
            element = await frame.frame_element()
