"""The tools for what a site keeps in the browser, and for what it answers."""

import asyncio
import re
import time
from typing import Any
from urllib.parse import urlsplit

from test_agent.core.output import Output, Unread
from test_agent.tools import arguments
from test_agent.tools.addresses import on_loopback
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool

_COOKIE_KEYS = ("name", "value", "expires", "httpOnly", "secure", "sameSite")
_STORAGE = """({ action, kind, key, value }) => {
  const storage = kind === "session" ? sessionStorage : localStorage;
  if (action === "get") return { value: storage.getItem(key) };
  if (action === "getAll") return { data: Object.fromEntries(Object.entries(storage).sort()) };
  action === "set" ? storage.setItem(key, value ?? "") : storage.clear();
  return {};
}"""


def _require(args: Args, name: str) -> None:
    if not args.get(name):
        raise ToolFailed(f"the action {args['action']} needs the argument {name}")


async def _cookies(session: ToolSession, args: Args) -> Output:
    tabs = await session.tabs()
    url = on_loopback(session.url(args["url"])) if args.get("url") else None
    if args["action"] == "get":
        cookies = await tabs.context.cookies(url)
        return Output.of({"success": True, "cookies": sorted(cookies, key=lambda cookie: cookie["name"])})
    if args["action"] == "clear":
        await tabs.context.clear_cookies()
        return Output.of({"success": True})
    _require(args, "name")
    if not url and not args.get("domain"):
        url = tabs.current.url if tabs.current and tabs.current.url != "about:blank" else on_loopback(session.url("/"))
    domain = args.get("domain") or urlsplit(url or "").hostname
    place = {"domain": on_loopback(f"http://{domain}").removeprefix("http://"), "path": args.get("path") or "/"}
    cookie: Any = {"value": "", **place, **{key: args[key] for key in _COOKIE_KEYS if args.get(key)}}
    await tabs.context.add_cookies([cookie])
    return Output.of({"success": True})


async def _storage(session: ToolSession, args: Args) -> Output:
    if args["action"] in ("get", "set"):
        _require(args, "key")
    found = await (await session.tabs()).read(lambda page: page.evaluate(_STORAGE, dict(args)))
    return Output.of({"success": True, **found})


async def _response_body(session: ToolSession, args: Args) -> Output:
    network = (await session.tabs()).network
    if args["action"] == "read":
        return await _read_response(session, args.get("maxChars") or None)
    if args["action"] == "stop":
        network.listen(None)
    else:
        _require(args, "urlPattern")
        pattern = args["urlPattern"]
        parts = on_loopback(session.url(pattern) if pattern.startswith("/") else pattern).split("*")
        network.listen(re.compile(".*".join(map(re.escape, parts))))
    return Output.of({"success": True, "listening": bool(network.listens_for)})


async def _read_response(session: ToolSession, most: int | None) -> Output:
    """The newest, once those that are under way have come."""
    network = session.require_tabs().network
    if not (pattern := network.listens_for):
        raise ToolFailed("nothing is listened for; call this with the action listen before the page sends its request")
    coming = {key for key, request in session.under_way.items() if pattern.fullmatch(request.url)}
    while (not network.heard or coming & session.under_way.keys()) and time.monotonic() < session.call_ends:
        await asyncio.sleep(0.02)
    if not network.heard:
        made = dict.fromkeys(f"{each.method} {each.url}" for each in session.traffic if each.is_main)
        raise ToolFailed(f"no response matched the urlPattern within {session.seconds:g} s", "\n".join(made))
    if (last := network.heard[-1]).reading:
        await asyncio.wait([last.reading])
    text, unread = last.body or "", last.unread
    if most and len(text) > most:
        text, unread = f"{text[:most]}…", Unread(f"was cut short at {most:,} characters; raise maxChars", cut=True)
    trouble = f"{last.url} answered {last.status}" if last.status >= 400 else None
    return Output(text, {"status_code": last.status, "url": last.url}, last.status, trouble, unread=unread)


TOOLS = (
    Tool(
        "browser_cookies",
        "Get, set or clear the browser's cookies.",
        arguments.record(
            action=arguments.required(arguments.choice("", "get", "set", "clear")),
            name=arguments.text(""),
            value=arguments.text(""),
            url=arguments.text("Only the cookies of this address.", "url"),
            domain=arguments.text(""),
            path=arguments.text(""),
            expires=arguments.number("In seconds since 1970.", 0, 10**11),
            httpOnly=arguments.flag(""),
            secure=arguments.flag(""),
            sameSite=arguments.choice("", "Strict", "Lax", "None"),
        ),
        _cookies,
    ),
    Tool(
        "browser_storage",
        "Read, write or clear the page's local or session storage.",
        arguments.record(
            action=arguments.required(arguments.choice("", "get", "getAll", "set", "clear")),
            kind=arguments.choice("Local by default.", "local", "session"),
            key=arguments.text(""),
            value=arguments.text(""),
        ),
        _storage,
    ),
    Tool(
        "browser_response_body",
        "Listen for a page's responses, then act, and then read the body of the newest.",
        arguments.record(
            action=arguments.required(arguments.choice("", "listen", "read", "stop")),
            urlPattern=arguments.text("For listen, such as */api/items*."),
            timeout=arguments.whole("For read, in milliseconds."),
            maxChars=arguments.whole("Cut it to this length."),
        ),
        _response_body,
        time_limit=lambda args, usual: args.get("timeout", 0) / 1000 or usual,
        has_code=True,
    ),
)
