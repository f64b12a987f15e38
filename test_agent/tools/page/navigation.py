"""The tools that go to another page, tab or browser context."""

from typing import TYPE_CHECKING

from test_agent.core.output import Output
from test_agent.tools import arguments
from test_agent.tools.addresses import on_loopback
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool, action

if TYPE_CHECKING:
    from playwright.async_api import Page

BACK = "browser_navigate_back"


async def _navigate(session: ToolSession, args: Args) -> Output:
    url, tabs = session.require_allowed(session.url(args["url"])), await session.tabs()
    await (await tabs.page(or_blank=True)).goto(on_loopback(url))
    return await tabs.settled(lowest_bad_status=400)


async def _back(session: ToolSession, _: Args) -> Output:
    page = await (tabs := await session.tabs()).page()
    await page.go_back()
    if page.url == "about:blank":
        await page.go_forward()
        raise ToolFailed("this tab has no earlier page")
    return await tabs.settled()


async def _close(session: ToolSession, _: Args) -> Output:
    tabs = await session.tabs()
    await (tabs.current or await tabs.page()).close()
    return await tabs.settled()


async def _switch(session: ToolSession, args: Args) -> Output:
    session.browser_context = args["name"]
    tabs = await session.tabs()
    cookies = sorted(cookie["name"] for cookie in await tabs.context.cookies())
    return Output.of({"success": True, "url": tabs.current and tabs.current.url, "cookies": cookies})


async def _tabs(session: ToolSession, args: Args) -> Output:
    """Each action gives the tabs as they are after it."""
    what, result = args.get("action", "list"), Output("")
    if what == "new":
        result = await _new_tab(session, args)
    elif what != "list":
        page = _tab_named(session, args.get("targetId"))
        name, tabs = next(each for each in session.browser_contexts.items() if each[1].context is page.context)
        if what == "select":
            session.browser_context = name
            await tabs.select(page)
        else:
            await page.close()
    if not (await session.tabs()).current:  # the last incognito tab is closed
        in_use = (name for name, tabs in session.browser_contexts.items() if tabs.current)
        session.browser_context = next(in_use, session.browser_context)
    current = session.require_tabs().current
    listed = [
        {"targetId": name, "title": await page.title(), "url": page.url, "current": page is current}
        for name, page in _open_tabs(session).items()
    ]
    return Output.of({"success": True, "tabs": listed}, trouble=result.trouble, code=result.code, notes=result.notes)


async def _new_tab(session: ToolSession, args: Args) -> Output:
    if args.get("incognito"):
        session.browser_context = f"incognito {len(session.pages) + 1}"
    await (await session.tabs()).new_tab()
    return await _navigate(session, args) if args.get("url", "about:blank") != "about:blank" else Output("")


def _open_tabs(session: ToolSession) -> "dict[str, Page]":
    return {str(number): page for number, page in enumerate(session.pages, 1) if not page.is_closed()}


def _tab_named(session: ToolSession, name: str | None) -> "Page":
    if name not in (known := _open_tabs(session)):
        what = f"no open tab has the targetId {name}" if name else "this action needs a targetId"
        raise ToolFailed(what, "\n".join(f"{each}: {page.url}" for each, page in known.items()))
    return known[name]


TOOLS = (
    action(
        "browser_navigate",
        "Open a page.",
        arguments.record(url=arguments.text("A URL, or a path of the app.", "url", required=True)),
        _navigate,
    ),
    action(BACK, "Go back to the last page.", arguments.record(), _back),
    action("browser_close", "Close the current tab.", arguments.record(), _close, has_code=False),
    Tool(
        "browser_tabs",
        "List the tabs, or open, select or close one.",
        arguments.record(
            action=arguments.choice("", "list", "new", "select", "close"),
            url=arguments.text("For new.", "url"),
            incognito=arguments.flag("For new: with no cookies or storage."),
            targetId=arguments.text("For select and close. The first tab is 1."),
        ),
        _tabs,
        has_code=True,
        acts=True,
    ),
    Tool(
        "browser_context",
        "Switch to the browser context of this name, and list its cookies. A new name gives a fresh one.",
        arguments.record(name=arguments.text("The first is `default`.", required=True)),
        _switch,
        gives_content=False,
    ),
)
