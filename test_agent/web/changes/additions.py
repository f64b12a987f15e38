"""Changes that put something on each page: a consent dialog, or a text."""

import html

from aiohttp import web

from test_agent.web.changes.handler import Visit, WebChange
from test_agent.web.changes.markup import with_first_in_body
from test_agent.web.changes.source import Language, PageSource, rewriting
from test_agent.web.har.entry import header
from test_agent.web.request_log import LoggedRequest

_COOKIE = "cookie_consent=given"
_DISMISS = f"document.cookie='{_COOKIE}; path=/'; this.parentNode.parentNode.remove()"
# It is XHTML too.
_BANNER = f"""
<div role="dialog" aria-modal="true" aria-label="Cookie consent" style="position:fixed; top:0; left:0; width:100%;
 height:100%; z-index:2147483647; display:flex; align-items:center; justify-content:center; background:#444">
<div style="max-width:28em; padding:2em; background:#fff; color:#000; font:16px sans-serif">
<p>This site uses cookies. Give your consent to go on to the page.</p>
<button type="button" onclick="{_DISMISS}">Accept cookies</button>
</div></div>
"""


def with_a_banner() -> WebChange:
    """It covers each page of a site until its button has been clicked on one."""

    def edit(source: PageSource, visit: Visit) -> str:
        headers = visit.request.headers
        is_due = _COOKIE not in header(headers, "cookie") and header(headers, "sec-fetch-dest") != "iframe"
        if is_due and source.language is Language.HTML and is_opened(visit.request):
            return with_first_in_body(source.text, _BANNER)
        return source.text

    return rewriting(edit)


def with_a_text(text: str, own_path: str) -> WebChange:
    """On each page of HTML or plain text. A request for `own_path`, on any server, goes no further."""

    def edit(source: PageSource, visit: Visit) -> str:
        if not takes_a_text(source, visit.request):
            return source.text
        if source.language is Language.HTML:
            return with_first_in_body(source.text, f"<p>{html.escape(text, quote=False)}</p>")
        return f"{source.text}\n\n{text}\n"

    add = rewriting(edit)

    async def change(visit: Visit) -> web.StreamResponse:
        return web.Response(text="OK") if own_path in visit.request.url else await add(visit)

    return change


def takes_a_text(source: PageSource, request: LoggedRequest) -> bool:
    is_prose = source.language is Language.TEXT and source.media_type in ("text/plain", "text/markdown")
    return is_opened(request) and (is_prose or source.language is Language.HTML)


def is_opened(request: LoggedRequest) -> bool:
    """As a page, and not fetched by one as a part of itself."""
    by_a_script = header(request.headers, "sec-fetch-dest") == "empty" and header(request.headers, "referer")
    is_marked = header(request.headers, "x-requested-with") or header(request.headers, "hx-request")
    return not (request.is_resource or by_a_script or is_marked)
