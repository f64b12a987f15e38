"""The tools that are there for a viewer: pauses, highlights and a visible cursor."""

import asyncio
from typing import TYPE_CHECKING

from test_agent.core.keys import Key
from test_agent.core.output import Output
from test_agent.tools import arguments
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool

if TYPE_CHECKING:
    from playwright.async_api import Locator

    from test_agent.tools.browser.tabs import Tabs

_FULL_SCREEN = (1920, 1080)
_GLIDE_STEPS, _GLIDE_SECONDS = 20, 0.5

# A closed shadow root keeps what we draw from selectors and snapshots, and a popover puts it above any dialog.
_LAYER = """() => {
  const host = document.documentElement.appendChild(document.createElement("test-agent-layer"));
  host.style.cssText = "all: initial; position: fixed; left: 0; top: 0; pointer-events: none";
  host.popover = "manual";
  host.showPopover();
  const root = host.attachShadow({ mode: "closed" });
  const add = (style, parent = root) => {
    const part = parent.appendChild(document.createElement("div"));
    part.style.cssText = style;
    return part;
  };
  return { host, add };
}"""
CURSOR = f"""if (window === top && !window.__testAgentCursor) {{
  window.__testAgentCursor = true;
  let layer;
  addEventListener("mousemove", (event) => {{
    if (!layer?.host.isConnected) {{
      layer = ({_LAYER})();
      const outline = layer.add(`filter: ${{"drop-shadow(0 0 1px #fff) ".repeat(3)}} drop-shadow(0 1px 2px #0008)`);
      const arrow = "polygon(0 0, 100% 62%, 58% 65%, 80% 95%, 62% 100%, 42% 70%, 0 88%)";
      layer.add(`width: 19px; height: 28px; background: #111; clip-path: ${{arrow}}`, outline);
    }}
    layer.host.style.translate = `${{event.clientX}}px ${{event.clientY}}px`;
  }}, true);
}}"""
_HIGHLIGHT = f"""(element, {{ label, color, duration }}) => {{
  window.__testAgentHighlight?.remove();
  const {{ host, add }} = ({_LAYER})();
  const frame = add("position: fixed; box-sizing: border-box; border: 3px solid; border-radius: 6px");
  frame.style.color = CSS.supports("color", color) ? color : "#e5484d";
  const tag = add("position: absolute; left: -3px; padding: 3px 9px; border-radius: 5px; white-space: nowrap", frame);
  Object.assign(tag.style, {{ background: frame.style.color, color: "#fff", font: "600 15px system-ui, sans-serif" }});
  tag.textContent = label;
  tag.hidden = !label;
  const follow = () => {{
    if (!element.isConnected) host.remove();
    if (!host.isConnected) return;
    const {{ x, y, width, height }} = element.getBoundingClientRect();
    const box = {{ left: x - 6, top: y - 6, width: width + 12, height: height + 12 }};
    for (const side in box) frame.style[side] = box[side] + "px";
    tag.style.top = y < 44 ? "calc(100% + 7px)" : "-33px";
    tag.style.translate = Math.min(0, innerWidth - x - tag.offsetWidth) + "px";
    requestAnimationFrame(follow);
  }};
  follow();
  window.__testAgentHighlight = host;
  if (duration) setTimeout(() => host.remove(), duration);
}}"""


def on_element(**more: Key) -> Key:
    """The arguments of a tool that takes an element."""
    ways = ("ref", "selector")
    ref, selector = (
        arguments.text("Its ref in a snapshot."),
        arguments.text("A CSS or Playwright selector.", "selector"),
    )
    return arguments.record(ways, ways, ref=ref, selector=selector, **more)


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
    element = await (await session.tabs()).element(args)
    await element.scroll_into_view_if_needed()
    given = {"label": args.get("label", ""), "color": args.get("color", ""), "duration": args.get("duration_ms", 0)}
    await element.evaluate(_HIGHLIGHT, given)
    return Output.of({"success": True})


async def _pause(session: ToolSession, args: Args) -> Output:
    await asyncio.sleep(args["ms"] / 1000)
    return Output.of({"success": True})


async def _fullscreen(session: ToolSession, args: Args) -> Output:
    width, height = _FULL_SCREEN if args.get("enabled", True) else session.host.settings.browser.viewport
    await (await (await session.tabs()).page(or_blank=True)).set_viewport_size({"width": width, "height": height})
    return Output.of({"success": True, "width": width, "height": height})


TOOLS = (
    Tool(
        "browser_highlight",
        "Draw a frame around an element, until the next highlight or page.",
        on_element(
            label=arguments.text("Words beside it."),
            color=arguments.text("A CSS colour."),
            duration_ms=arguments.whole("Take it away after this time."),
        ),
        _highlight,
    ),
    Tool(
        "browser_pause",
        "Do nothing for a while.",
        arguments.record(ms=arguments.whole("In milliseconds.", required=True)),
        _pause,
        patience=lambda args, usual: args["ms"] / 1000 + usual,
    ),
    Tool(
        "browser_fullscreen",
        "Give the page a whole screen of 1920 by 1080.",
        arguments.record(enabled=arguments.flag("False goes back to the usual size.")),
        _fullscreen,
    ),
)
