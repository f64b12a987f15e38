"""The tools that are there for a viewer: pauses, highlights and a visible cursor."""

import asyncio
from typing import TYPE_CHECKING

from test_agent.core.output import Output
from test_agent.tools import arguments
from test_agent.tools.browser.overlay import CURSOR, HIGHLIGHT
from test_agent.tools.page.emulation import resize
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool, action

if TYPE_CHECKING:
    from playwright.async_api import Locator

    from test_agent.tools.browser.tabs import Tabs

_FULL_SCREEN = (1920, 1080)
_GLIDE_STEPS, _GLIDE_SECONDS = 20, 0.5


async def glide(tabs: "Tabs", element: "Locator") -> None:
    await element.scroll_into_view_if_needed()
    await element.page.evaluate(CURSOR)
    if box := await element.bounding_box():
        (x, y), tabs.pointer = tabs.pointer, (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        for step in range(1, _GLIDE_STEPS + 1):
            part = step / _GLIDE_STEPS
            eased = part * part * (3 - 2 * part)
            move = element.page.mouse.move(x + (tabs.pointer[0] - x) * eased, y + (tabs.pointer[1] - y) * eased)
            await asyncio.gather(move, asyncio.sleep(_GLIDE_SECONDS / _GLIDE_STEPS))


async def _highlight(session: ToolSession, args: Args) -> Output:
    element = await (await session.tabs()).elements.find(args)
    await element.scroll_into_view_if_needed()
    given = {"label": args.get("label", ""), "color": args.get("color", ""), "duration": args.get("duration_ms", 0)}
    await element.evaluate(HIGHLIGHT, given)
    return Output.of({"success": True})


async def _pause(session: ToolSession, args: Args) -> Output:
    await asyncio.sleep(args["ms"] / 1000)
    return Output.of({"success": True})


async def _fullscreen(session: ToolSession, args: Args) -> Output:
    width, height = _FULL_SCREEN if args.get("enabled", True) else session.context.settings.browser.viewport
    return await resize(session, {"width": width, "height": height})


TOOLS = (
    Tool(
        "browser_highlight",
        "Draw a frame around an element, until the next highlight or page.",
        arguments.on_element(
            label=arguments.text("Words beside it."),
            color=arguments.text("A CSS colour."),
            duration_ms=arguments.whole("Take it away after this time."),
        ),
        _highlight,
        gives_content=False,
    ),
    Tool(
        "browser_pause",
        "Do nothing for a while.",
        arguments.record(ms=arguments.whole("In milliseconds.", required=True)),
        _pause,
        time_limit=lambda args, usual: args["ms"] / 1000 + usual,
        gives_content=False,
    ),
    action(
        "browser_fullscreen",
        "Give the page a whole screen of 1920 by 1080.",
        arguments.record(enabled=arguments.flag("False goes back to the usual size.")),
        _fullscreen,
        has_code=False,
    ),
)
