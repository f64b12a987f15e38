"""The tools that set the browser's size, device, place, language and network."""

from typing import Any

from test_agent.core import values
from test_agent.core.errors import unknown
from test_agent.core.keys import Key
from test_agent.core.output import Output
from test_agent.tools import arguments
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Run, Tool, action

_OF_A_DEVICE = ("viewport", "user_agent", "device_scale_factor", "is_mobile", "has_touch")


async def _done(session: ToolSession, facts: Args | None = None, /, **emulation: Any) -> Output:
    tabs = session.require_tabs()
    tabs.emulation |= emulation
    return Output.of({"success": True, **(facts or {})}, notes=await tabs.settle())


async def resize(session: ToolSession, args: Args) -> Output:
    tabs, size = await session.tabs(), {"width": int(args["width"]), "height": int(args["height"])}
    await (await tabs.page(or_blank=True)).set_viewport_size({"width": size["width"], "height": size["height"]})
    return await _done(session, size, viewport=size)


async def _offline(session: ToolSession, args: Args) -> Output:
    await (await session.tabs()).context.set_offline(args["offline"])
    return await _done(session, offline=args["offline"])


async def _headers(session: ToolSession, args: Args) -> Output:
    await (await session.tabs()).context.set_extra_http_headers(headers := args.get("headers", {}))
    return await _done(session, extra_http_headers=headers)


async def _geolocation(session: ToolSession, args: Args) -> Output:
    context = (await session.tabs()).context
    place: Any = {"accuracy": 1, **args}
    await context.grant_permissions(["geolocation"])
    await context.set_geolocation(place)
    return await _done(session, geolocation=place, permissions=["geolocation"])


async def _media(session: ToolSession, args: Args) -> Output:
    tabs = await session.tabs()
    for page in tabs.context.pages:
        await page.emulate_media(color_scheme=args["colorScheme"])
    return await _done(session, color_scheme=args["colorScheme"])


async def _reopen(session: ToolSession, facts: Args | None = None, /, **emulation: Any) -> Output:
    """For what Chromium fixes when a context opens. The site's storage and the current page go to a new one."""
    old = await session.tabs()
    if session.is_filming:
        raise ToolFailed("this reloads the page, so it must come before the scene that is being filmed")
    url = old.current.url if old.current else "about:blank"
    storage, pages = await old.storage(), list(old.context.pages)
    try:
        tabs = await session.open_context(storage, old.emulation | emulation)
        page = await tabs.page(or_blank=True)  # only now does Chromium look at the values
    except Exception:
        session.browser_contexts[session.browser_context] = old
        raise
    tabs.console.extend(old.console)
    tabs.network.requests.extend(old.network.requests)
    for each in pages:
        await each.close()
    if url != "about:blank":
        await page.goto(url)
    return await _done(session, facts)


async def _credentials(session: ToolSession, args: Args) -> Output:
    """A new context, since Chromium remembers the ones that a site has accepted."""
    given = {"username": args.get("username", ""), "password": args.get("password", "")}
    return await _reopen(session, http_credentials=given if any(given.values()) else None)


async def _timezone(session: ToolSession, args: Args) -> Output:
    return await _reopen(session, timezone_id=args.get("timezone") or None)


async def _locale(session: ToolSession, args: Args) -> Output:
    return await _reopen(session, locale=args.get("locale") or None)


async def _device(session: ToolSession, args: Args) -> Output:
    if args["device"] == "clear":
        return await _reopen(session, **dict.fromkeys(_OF_A_DEVICE))
    await session.tabs()
    devices, wanted = session.context.chromium.devices, args["device"].casefold()
    upright = [name for name in devices if not name.endswith(" landscape")]
    # Astonish has an "iPad Pro", where Playwright has an "iPad Pro 11".
    if not (
        name := min((each for each in upright if f"{each.casefold()} ".startswith(f"{wanted} ")), key=len, default=None)
    ):
        raise ToolFailed(unknown("device", args["device"], upright))
    device = devices.get(f"{name} landscape", devices[name]) if args.get("landscape") else devices[name]
    return await _reopen(session, {"device": name, **device["viewport"]}, **{key: device[key] for key in _OF_A_DEVICE})


def _setting(name: str, description: str, run: Run, **fields: Key) -> Tool:
    return action(f"browser_{name}", description, arguments.record(**fields), run, has_code=False)


_SIDE = arguments.number("In pixels.", 1, 10_000, required=True)
TOOLS = (
    _setting("resize", "Set the size of the page.", resize, width=_SIDE, height=_SIDE),
    _setting(
        "set_offline", "Cut the network, or bring it back.", _offline, offline=arguments.required(arguments.flag(""))
    ),
    _setting(
        "set_headers",
        "Add headers to each of the pages' requests.",
        _headers,
        headers=Key("object", "None takes them away.", items=arguments.text("")),
    ),
    _setting(
        "set_geolocation",
        "Set the browser's place, and let pages ask for it.",
        _geolocation,
        latitude=arguments.number("", -90, 90, required=True),
        longitude=arguments.number("", -180, 180, required=True),
        accuracy=arguments.number("In metres.", 0, 10**8),
    ),
    _setting(
        "set_media",
        "Set the preferred colour scheme.",
        _media,
        colorScheme=arguments.required(arguments.choice("", "dark", "light", "no-preference")),
    ),
    _setting(
        "set_credentials",
        "Answer HTTP authentication with these. It reloads the page.",
        _credentials,
        username=arguments.text("None takes them away."),
        password=arguments.text(""),
    ),
    _setting(
        "set_timezone",
        "Set the time zone. It reloads the page.",
        _timezone,
        timezone=Key(
            "string", "Such as Europe/Oslo. None is the usual one.", lambda name: name and values.time_zone(name)
        ),
    ),
    _setting(
        "set_locale",
        "Set the language. It reloads the page.",
        _locale,
        locale=arguments.text("Such as fr-FR. None is the usual one."),
    ),
    _setting(
        "set_device",
        "Emulate a phone or a tablet. It reloads the page.",
        _device,
        device=arguments.text("Such as Pixel 7, or clear.", required=True),
        landscape=arguments.flag(""),
    ),
)
