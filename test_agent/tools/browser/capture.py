"""Watching a person use the browser, and noting that as tool calls."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from test_agent.core.errors import SetupError
from test_agent.tools.addresses import on_loopback
from test_agent.tools.browser.snapshot import SELECTOR_OF

if TYPE_CHECKING:
    from playwright.async_api import Browser, CDPSession, Page

_RECORDER = Path(__file__).with_name("recorder.js")
_BY_HAND = ("typed", "address_bar", "auto_bookmark", "generated", "keyword", "keyword_generated", "auto_toplevel")
_MOST_CALLS = 5000
_TOO_MANY = f"what came after the limit of {_MOST_CALLS:,} steps"
_NOTHING: dict[str, Any] = {"tool": None}


class Capture:
    """Its lists are good at any moment, since Ctrl-C may end it."""

    def __init__(self) -> None:
        self.calls: list[dict[str, Any]] = []
        self.passwords: dict[str, str] = {}  # by the name of the parameter that stands for each
        self.left_out: list[str] = []
        self._names: dict[tuple[str, str], str] = {}

    async def watch(self, browser: "Browser", url: str) -> None:
        """Until its last page is closed."""
        from playwright.async_api import Error

        context = await browser.new_context(no_viewport=True, locale="en-US")
        await context.expose_binding("__testAgentCapture", lambda source, told: self._note(source["page"].url, told))
        await context.add_init_script(f"({_RECORDER.read_text()})({SELECTOR_OF.read_text()})")
        context.on("dialog", lambda dialog: dialog.accept())  # as a drill does
        page = await context.new_page()
        self.calls.append({"tool": "browser_navigate", "url": url})
        try:
            await page.goto(on_loopback(url), wait_until="commit")
        except Error as error:
            self.calls.clear()
            raise SetupError(f"cannot open {url}", quoted=error.message.partition("\n")[0]) from None
        await self._follow(page, is_first=True)
        context.on("page", self._follow)
        while context.pages and browser.is_connected():
            await asyncio.sleep(0.1)

    async def _follow(self, page: "Page", *, is_first: bool = False) -> None:
        """The address bar and the back button are outside the page, and only the history tells of them."""
        from playwright.async_api import Error

        seen: list[int] = []

        async def look(cdp: "CDPSession", *, quietly: bool = False) -> None:
            at, history = len(self.calls), None
            while history is None and not page.is_closed():
                try:
                    history = await cdp.send("Page.getNavigationHistory")
                except Error:  # it is between two pages
                    await asyncio.sleep(0.02)
            if history:
                entry = history["entries"][history["currentIndex"]]
                returned, by_hand = entry["id"] in seen, entry["transitionType"] in _BY_HAND
                url = entry["url"] if returned else entry["userTypedURL"]
                if not quietly and seen[-1:] != [entry["id"]] and (returned or by_hand) and url.startswith("http"):
                    self.calls.insert(at, {"tool": "browser_navigate", "url": url})
                seen[:] = [*(each["id"] for each in history["entries"]), entry["id"]]

        with suppress(Error):
            cdp = await page.context.new_cdp_session(page)
            await look(cdp, quietly=is_first)
            page.on("framenavigated", lambda frame: look(cdp) if frame is page.main_frame else None)

    def _note(self, page: str, told: Any) -> None:
        """The page can call this too, so nothing about `told` is taken for granted."""
        if not isinstance(told, dict):
            return
        if len(self.calls) >= _MOST_CALLS:
            if _TOO_MANY not in self.left_out:
                self.left_out.append(_TOO_MANY)
            return
        action, selector = told.get("action"), str(told.get("selector"))
        last = self.calls[-1] if self.calls and self.calls[-1].get("selector") == selector else _NOTHING
        typing = last["tool"] == "browser_type" and not last.get("submit")
        if action == "type" and told.get("secret"):
            told["text"] = self._parameter_for(page, selector, str(told.get("name")), str(told.get("text")))
        if told.get("framed") or action == "upload":
            self.left_out.append("a file upload" if action == "upload" else "what was done inside a frame")
        elif action == "type":
            self.calls[len(self.calls) - typing :] = [
                {"tool": "browser_type", "selector": selector, "text": str(told.get("text"))}
            ]
        elif action == "enter" and typing:
            last["submit"] = True
        elif action == "enter":
            self.calls += [
                {"tool": "browser_click", "selector": selector},
                {"tool": "browser_press_key", "key": "Enter"},
            ]
        elif action == "key":
            self.calls.append({"tool": "browser_press_key", "key": str(told.get("key"))})
        elif action == "select" and isinstance(told.get("values"), list) and told["values"]:
            call = {"tool": "browser_select_option", "selector": selector, "values": [*map(str, told["values"])]}
            self.calls[len(self.calls) - (last["tool"] == call["tool"]) :] = [call]
        elif action == "double" and last["tool"] == "browser_click":
            last["doubleClick"] = True
        elif action in ("click", "double"):
            self.calls.append({"tool": "browser_click", "selector": selector})

    def _parameter_for(self, page: str, selector: str, field: str, password: str) -> str:
        if (page, selector) not in self._names:
            name = re.sub(r"^[^a-z]+|[^a-z0-9]+", "_", field.lower()).strip("_")[:40] or "password"
            names = (name if number == 1 else f"{name}_{number}" for number in range(1, len(self._names) + 2))
            self._names[page, selector] = next(each for each in names if each not in self.passwords)
        self.passwords[name := self._names[page, selector]] = password
        return f"{{{{{name}}}}}"
