"""Sharing cookies between the browser and the HTTP user `browser`."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from test_agent.tools.addresses import on_loopback
from test_agent.tools.session import ToolSession
from test_agent.tools.state import BROWSER

if TYPE_CHECKING:
    from http.cookies import Morsel

    from yarl import URL


async def take_from_the_browser(session: ToolSession, url: "URL") -> None:
    """Until there is one, the user's own jar stands in for it."""
    if session.opened_tabs or session.options.storage:
        jar = session.jars[BROWSER]
        cookies = await (await session.tabs()).context.cookies(on_loopback(str(url)))
        jar.clear()
        jar.update_cookies_from_headers([f"{each['name']}={each['value']}; Path=/" for each in cookies], url.origin())


async def give_to_the_browser(session: ToolSession, url: "URL", received: "Iterable[Morsel[str]]") -> None:
    cookies = [cookie for morsel in received if (cookie := for_the_browser(morsel, url, time.time()))]
    if session.opened_tabs:
        await session.opened_tabs.add_cookies(cookies)
    else:
        session.early_cookies += cookies


def for_the_browser(morsel: "Morsel[str]", url: "URL", now: float) -> dict[str, Any] | None:
    """As Playwright takes it, by the rules of RFC 6265. None for one that names another site."""
    host, domain = url.raw_host or "", morsel["domain"].lstrip(".").lower()
    if domain and not f".{host}".endswith(f".{domain}"):
        return None
    own = on_loopback(f"http://{host}").removeprefix("http://")
    cookie = {
        "name": morsel.key,
        "value": morsel.coded_value,
        "domain": f".{domain}" if domain and own == host and not host.replace(".", "").isdigit() else own,
        "path": morsel["path"] if morsel["path"].startswith("/") else url.raw_path.rpartition("/")[0] or "/",
        "httpOnly": bool(morsel["httponly"]),
        "secure": bool(morsel["secure"]),
    }
    if (same_site := morsel["samesite"].capitalize()) in ("Strict", "Lax", "None"):
        cookie["sameSite"] = same_site
    if (expires := _expiry(morsel, now)) is not None:
        cookie["expires"] = max(1.0, expires)  # to Playwright, -1 is the end of the session
    return cookie


def _expiry(morsel: "Morsel[str]", now: float) -> float | None:
    from http.cookiejar import http2time  # type: ignore[attr-defined]

    with suppress(ValueError):
        return now + int(morsel["max-age"])
    expires: float | None = http2time(morsel["expires"])
    return expires
