"""The tools that act on a page."""

from typing import TYPE_CHECKING

from test_agent.core import values
from test_agent.core.keys import Key
from test_agent.core.output import Output
from test_agent.tools import arguments
from test_agent.tools.addresses import on_loopback
from test_agent.tools.errors import ToolFailed
from test_agent.tools.page.presentation import glide, on_element
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool

if TYPE_CHECKING:
    from playwright.async_api import Locator

    from test_agent.tools.browser.tabs import Tabs

_KEYS = ("Enter", "Tab", "Escape", "Backspace", "Delete", "Home", "End", "PageUp", "PageDown", "Space", "Insert")
_KEYS_BY_LOWER = {
    key.lower(): key
    for key in (
        *(*_KEYS, "Control", "Shift", "Alt", "Meta"),
        *(f"Arrow{way}" for way in ("Up", "Down", "Left", "Right")),
        *(f"F{number}" for number in range(1, 13)),
    )
} | {"ctrl": "Control", "esc": "Escape", "cmd": "Meta"}
_KEY_MS = 60


async def _reach(session: ToolSession, args: Args) -> "tuple[Tabs, Locator]":
    tabs = await session.tabs()
    element = await tabs.element(args)
    if args.get("animate_cursor", session.options.cursor):
        await glide(tabs, element)
    typed = args.get("text", args.get("value", ""))
    if (
        session.is_filming
        and session.context.secrets.found_in(typed)
        and await element.get_attribute("type") != "password"
    ):
        raise ToolFailed("this would type a secret in a visible field, which must not appear in a clip")
    tabs.loaded = None
    return tabs, element


async def _navigate(session: ToolSession, args: Args) -> Output:
    url, tabs = session.require_allowed(session.url(args["url"])), await session.tabs()
    tabs.loaded = await (await tabs.page(or_blank=True)).goto(on_loopback(url))
    return await tabs.settled(lowest_bad_status=400)


async def _click(session: ToolSession, args: Args) -> Output:
    tabs, element = await _reach(session, args)
    page = element.page
    opens_a_tab = await element.evaluate("(element) => element.closest('a[href]')?.target === '_blank'")
    await element.click(button=args.get("button", "left"), click_count=2 if args.get("doubleClick") else 1)
    if opens_a_tab and args.get("button") != "right":
        await tabs.await_tab_after(page)
    return await tabs.settled()


async def _hover(session: ToolSession, args: Args) -> Output:
    tabs, element = await _reach(session, args)
    await element.hover()
    return await tabs.settled()


async def _type(session: ToolSession, args: Args) -> Output:
    tabs, element = await _reach(session, args)
    await element.fill("" if args.get("slowly") else args["text"])
    if args.get("slowly"):
        await element.press_sequentially(args["text"], delay=_KEY_MS)
    if args.get("submit"):
        await element.press("Enter")
    return await tabs.settled()


async def _select(session: ToolSession, args: Args) -> Output:
    tabs, element = await _reach(session, args)
    await element.select_option(args["values"])
    return await tabs.settled()


async def _fill_form(session: ToolSession, args: Args) -> Output:
    for field in args["fields"]:
        _, element = await _reach(session, field)
        sort = await element.evaluate("(element) => element.localName === 'select' ? 'select' : element.type")
        if sort == "select":
            await element.select_option(field["value"])
        elif sort in ("checkbox", "radio"):
            try:
                await element.set_checked(values.boolean(field["value"]))
            except ValueError:
                raise ToolFailed(f"a {sort} takes true or false, not {field['value']!r}") from None
        else:
            await element.fill(field["value"])
    return await (await session.tabs()).settled()


async def _press(session: ToolSession, args: Args) -> Output:
    tabs = await session.tabs()
    page = await tabs.page()
    key = "+".join(_KEYS_BY_LOWER.get(part.lower(), part) for part in args["key"].split("+"))
    tabs.loaded, focused = None, page.locator(":focus:not(iframe)").last
    if len(key) == 1 and not key.isascii():
        await page.keyboard.insert_text(key)
    elif await focused.count():
        await focused.press(key)  # unlike the keyboard, it waits for the page that the key leads to
    else:
        await page.keyboard.press(key)
    return await tabs.settled()


async def _switch(session: ToolSession, args: Args) -> Output:
    session.browser_context = args["name"]
    tabs = await session.tabs()
    cookies = sorted(cookie["name"] for cookie in await tabs.context.cookies())
    return Output.of({"success": True, "url": tabs.current and tabs.current.url, "cookies": cookies})


_ANIMATE = arguments.flag("Move the visible cursor there first.")
TOOLS = (
    Tool(
        "browser_navigate",
        "Open a page.",
        arguments.record(url=arguments.text("A URL, or a path of the app.", "url", required=True)),
        _navigate,
        has_code=True,
    ),
    Tool(
        "browser_click",
        "Click an element.",
        on_element(
            button=arguments.choice("Left by default.", "left", "right", "middle"),
            doubleClick=arguments.flag("Click twice."),
            animate_cursor=_ANIMATE,
        ),
        _click,
        has_code=True,
    ),
    Tool("browser_hover", "Move the mouse onto an element.", on_element(animate_cursor=_ANIMATE), _hover),
    Tool(
        "browser_type",
        "Replace the text of a field.",
        on_element(
            text=arguments.text("The new text.", required=True),
            submit=arguments.flag("Then press Enter."),
            slowly=arguments.flag("Press each key."),
        ),
        _type,
        has_code=True,
    ),
    Tool(
        "browser_select_option",
        "Choose options of a select.",
        on_element(values=Key("array", "Their values or labels.", required=True, items=arguments.text(""))),
        _select,
        has_code=True,
    ),
    Tool(
        "browser_fill_form",
        "Fill several fields. A checkbox takes true or false, and a select an option.",
        arguments.record(
            fields=Key(
                "array", "In order.", required=True, items=on_element(value=arguments.text("Its value.", required=True))
            )
        ),
        _fill_form,
    ),
    Tool(
        "browser_press_key",
        "Press a key.",
        arguments.record(key=arguments.text("Such as Enter, a or Control+a.", required=True)),
        _press,
        has_code=True,
    ),
    Tool(
        "browser_context",
        "Switch to the browser context of this name, and list its cookies. A new name gives a fresh one.",
        arguments.record(name=arguments.text("The first is `default`.", required=True)),
        _switch,
    ),
)
