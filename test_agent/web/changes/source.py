"""The text of a response, and rewriting it so that each byte that is not changed stays as it was."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from aiohttp import web
from w3lib.encoding import html_to_unicode

from test_agent.web.changes.handler import Visit, WebChange
from test_agent.web.har.entry import header
from test_agent.web.request_log import LoggedRequest, is_text

# These vouch for the old body, would let a browser keep the new one, or would block what we add.
_STALE_HEADERS = r"(?i)content-(?:length|md5|digest|security-policy)|(?:repr-)?digest|etag|last-modified"


class Language(Enum):
    HTML = auto()
    JSON = auto()
    CSS = auto()
    SCRIPT = auto()
    TEXT = auto()


class PageSource(NamedTuple):
    language: Language
    media_type: str
    text: str  # a byte that its encoding lacks is a surrogate
    encoding: str

    def encoded(self, text: str) -> bytes:
        """Only HTML can have gained a character that the encoding lacks, from an entity."""

        def spelt(found: re.Match[str]) -> str:
            return found[0].encode(self.encoding, "xmlcharrefreplace").decode(self.encoding)

        return re.sub("[^\0-\x7f\udc80-\udcff]+", spelt, text).encode(self.encoding, "surrogateescape")


def source_of(content_type: str, body: bytes) -> PageSource | None:
    """None for what is not text."""
    if not is_text(content_type):
        return None
    encoding, _ = html_to_unicode(content_type, body)
    try:
        text = body.decode(encoding, "surrogateescape")
    except (ValueError, LookupError):
        return None
    media_type = content_type.partition(";")[0].strip().lower()
    return PageSource(_language(media_type, text), media_type, text, encoding)


def logged_source(request: LoggedRequest) -> PageSource | None:
    return source_of(header(request.response_headers, "content-type"), request.page) if request.page else None


def _language(media_type: str, text: str) -> Language:
    if media_type.endswith("javascript"):
        return Language.SCRIPT
    if media_type.endswith("json") or _is_json(text):  # many servers send it as HTML
        return Language.JSON
    known = {"text/html": Language.HTML, "application/xhtml+xml": Language.HTML, "text/css": Language.CSS}
    return known.get(media_type, Language.TEXT)


def _is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict | list)
    return False


def source_in(response: web.StreamResponse) -> PageSource | None:
    """None unless it is a whole text. The handlers behind a change have unpacked the body, unless it is a stream."""
    body = getattr(response, "body", None)
    if not isinstance(body, bytes) or not body or response.status == 206:
        return None
    return source_of(response.headers.get("Content-Type", ""), body)


def with_new_text(response: web.StreamResponse, source: PageSource, text: str, status: int) -> web.Response:
    headers = [(name, value) for name, value in response.headers.items() if not re.fullmatch(_STALE_HEADERS, name)]
    return web.Response(status=status, headers=headers, body=source.encoded(text))


def rewriting(edit: Callable[[PageSource, Visit], str]) -> WebChange:
    """`edit` gives the new text."""

    async def change(visit: Visit) -> web.StreamResponse:
        source = source_in(response := await visit.forward())
        # A large page takes seconds, which would count against the other attempts.
        if source is None or (text := await asyncio.to_thread(edit, source, visit)) == source.text:
            return response
        visit.request.is_changed = True
        return with_new_text(response, source, text, response.status)

    return change
