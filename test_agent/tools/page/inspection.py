"""The tools that read a page, or wait for it."""

import asyncio
import math
import re
from collections import deque
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from test_agent.core.errors import SetupError
from test_agent.core.lazy import Lazy
from test_agent.core.output import Output, Unread, misread
from test_agent.tools import arguments
from test_agent.tools.addresses import url_holds
from test_agent.tools.browser import snapshot
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool

if TYPE_CHECKING:
    from playwright.async_api import Page

    from test_agent.tools.browser.tabs import Tabs

_first_match = Lazy("tools.browser.elements:first_match")
_visible_frames = Lazy("tools.browser.elements:visible_frames")
_LOAD_STATES = ("load", "domcontentloaded", "networkidle")
_ELEMENT_STATES = ("visible", "hidden", "attached", "detached")
# `innerText` leaves out what a web component shows.
_TEXT = """() => {
  const texts = [document.body?.innerText ?? ""];
  const visit = (root) => root.querySelectorAll("*").forEach(({ shadowRoot }) => {
    if (!shadowRoot) return;
    for (const node of shadowRoot.childNodes) {
      if (node.nodeType === Node.TEXT_NODE && shadowRoot.host.checkVisibility()) texts.push(node.data);
      else if (node.checkVisibility?.()) texts.push(node.innerText ?? "");
    }
    visit(shadowRoot);
  });
  visit(document);
  return texts.join("\\n");
}"""
_CONDITIONS = ("text", "textGone", "selector", "url", "state", "expression")


async def take_snapshot(session: ToolSession, args: Args) -> Output:
    tabs = await session.tabs()
    return await tabs.read(partial(_snapshot_of, tabs, args))


async def _snapshot_of(tabs: "Tabs", args: Args, page: "Page") -> Output:
    part = await tabs.elements.find(args) if "selector" in args else None
    taken, most = await snapshot.of(page, part), args.get("maxChars") or None
    # The tree parts a sentence at each link or bold word.
    running = [await part.evaluate("(element) => element.innerText ?? ''")] if part else await _texts_of(page)
    lines = [line for text in running for each in text.split("\n") if (line := " ".join(each.split()))]
    text, refs = taken.text(refs=False), taken.text(refs=True)
    details = {"url": page.url, "title": await page.title(), "refs": refs, "wordings": [*taken.wordings(), *lines]}
    if most and len(text) > most:
        cut = Unread(f"was cut short at {most:,} characters; raise maxChars", cut=True)
        return Output(f"{text[:most]}…", details, unread=cut, part=args.get("selector", ""))
    whole = "\n".join(lines)
    return Output(text, details, also_spelt=whole, unread=misread(text + whole), part=args.get("selector", ""))


async def _texts_of(page: "Page") -> list[str]:
    """Of the page and each frame that can be seen. A frame may be on its way out."""
    from playwright.async_api import Error

    texts = [await page.evaluate(_TEXT)]
    for frame in (await _visible_frames(page))[1:]:
        with suppress(Error):
            texts.append(await frame.evaluate(_TEXT))
    return texts


async def screenshot(session: ToolSession, args: Args) -> Output:
    tabs = await session.tabs()
    return await tabs.read(partial(_screenshot_of, tabs, args))


async def _screenshot_of(tabs: "Tabs", args: Args, page: "Page") -> Output:
    if args.keys() & {"selector", "ref"}:
        image = await (await tabs.elements.find(args)).screenshot(animations="disabled")
    else:
        image = await page.screenshot(animations="disabled", full_page=args.get("fullPage", False))
    return Output.of({"success": True, "url": page.url}, image=image, private=await tabs.shows_a_secret(page))


async def _unmet(page: "Page", args: Args) -> str | None:
    """The first condition that does not hold."""
    if await page.evaluate("document.readyState === 'loading'"):
        return "the page to load"
    if "url" in args and not url_holds(page.url, args["url"]):
        return f"the URL to contain {args['url']!r}"
    if args.keys() & {"text", "textGone"}:
        shown = " ".join(" ".join(await _texts_of(page)).split())
        if " ".join(args.get("text", "").split()) not in shown:
            return f"the text {args['text']!r}"
        if "textGone" in args and " ".join(args["textGone"].split()) in shown:
            return f"the text {args['textGone']!r} to go"
        if (unread := misread(shown)) and unread.may_hide(args.get("textGone", "")):
            raise SetupError(f"the page {unread.why}")
    if "selector" in args:
        state = args["state"] if args.get("state") in _ELEMENT_STATES else "visible"
        found = await _first_match(page, args["selector"], visible=state in ("visible", "hidden"))
        if bool(found) != (state in ("visible", "attached")):
            return f"{args['selector']} to be {state}"
    if "expression" in args and not await (await page.evaluate_handle(args["expression"])).evaluate("(it) => !!it"):
        return "the expression to be true"
    return None


async def _wait_for(session: ToolSession, args: Args) -> Output:
    """It asks whichever page is the newest, which the agent or a click may replace meanwhile."""
    tabs, clock = await session.tabs(), asyncio.get_running_loop().time
    from playwright.async_api import Error

    if args.get("state") in _ELEMENT_STATES and "selector" not in args:
        raise ToolFailed(f"the state {args['state']} needs a selector")
    if name := next((name for name in _CONDITIONS if not args.get(name, "given").strip()), None):
        raise ToolFailed(f"{name} is empty, so there is nothing to wait for")
    deadline, unmet, said = clock() + session.seconds, "the page", ""
    while True:
        page = await tabs.page()
        if args.get("state") in _LOAD_STATES:
            await page.wait_for_load_state(args["state"])
        try:
            if not (found := await _unmet(page, args)):
                return Output.of({"success": True, "url": page.url})
            unmet, said = found, ""
        except Error as error:  # the page has just left, or the expression reads what is not there yet
            if re.search("while parsing|not a valid|SyntaxError", said := error.message):
                raise
        if clock() > deadline:
            raise ToolFailed(f"timed out after {session.seconds:g} s waiting for {unmet}", said)
        await asyncio.sleep(0.05)


def _finite(value: Any, depth: int = 0) -> Any:
    if depth > 100:
        raise ToolFailed("the result refers to itself, or is nested deeper than 100")
    if isinstance(value, dict):
        return {key: _finite(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item, depth + 1) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


async def _evaluate(session: ToolSession, args: Args) -> Output:
    tabs = await session.tabs()
    code = args["expression"] if "expression" in args else f"async () => {{\n{args['code']}\n}}"
    value = await (await tabs.page(or_blank=not session.agent)).evaluate(code)
    output = Output(value) if isinstance(value, str) else Output.of(_finite(value))
    return output._replace(notes=await tabs.settle())


def _cut_if_full(entries: deque[Any]) -> Unread | None:
    if len(entries) == entries.maxlen:
        return Unread(f"was cut to the limit of the last {len(entries):,} entries", cut=True)
    return None


async def _console(session: ToolSession, _: Args) -> Output:
    await (await (tabs := await session.tabs()).page()).evaluate("0")  # what is on its way has then arrived
    return Output("\n".join(tabs.console), unread=_cut_if_full(tabs.console))


async def _requests(session: ToolSession, _: Args) -> Output:
    await (await (tabs := await session.tabs()).page()).evaluate("0")
    return Output.of(list(tabs.network.requests), unread=_cut_if_full(tabs.network.requests))


_PART = arguments.text("Only this element.", "selector")
TOOLS = (
    Tool(
        "browser_snapshot",
        "Read the page, as its accessibility tree.",
        arguments.record(selector=_PART, maxChars=arguments.whole("Cut it to this length.")),
        take_snapshot,
    ),
    Tool(
        "browser_take_screenshot",
        "Take a picture of the page.",
        arguments.record(
            ("ref", "selector"),
            ref=arguments.REF,
            selector=_PART,
            fullPage=arguments.flag("Also what is scrolled out of view."),
        ),
        screenshot,
        gives_content=False,
    ),
    Tool(
        "browser_wait_for",
        "Wait until all the given conditions hold.",
        arguments.record(
            (),
            _CONDITIONS,
            text=arguments.text("The page shows this."),
            textGone=arguments.text("The page does not show this."),
            selector=arguments.text("This element is visible, or in the given state.", "selector"),
            url=arguments.text("The URL holds this."),
            state=arguments.choice("Of the page, or of the selector's element.", *_LOAD_STATES, *_ELEMENT_STATES),
            expression=arguments.text("This JavaScript is true.", "js"),
            timeout=arguments.whole("In milliseconds."),
        ),
        _wait_for,
        time_limit=lambda args, usual: args.get("timeout", 0) / 1000 or usual,
        gives_content=False,
    ),
    Tool(
        "browser_evaluate",
        "Give the value of a JavaScript expression in the page.",
        arguments.record(expression=arguments.text("The expression.", "js", required=True)),
        _evaluate,
        acts=True,
    ),
    Tool(
        "browser_run_code",
        "Run JavaScript in the page, and give what it returns.",
        arguments.record(code=arguments.text("The body of an async function.", "js", required=True)),
        _evaluate,
        acts=True,
    ),
    Tool("browser_console_messages", "List what the pages have logged.", arguments.record(), _console),
    Tool("browser_network_requests", "List the pages' requests, with their statuses.", arguments.record(), _requests),
)
