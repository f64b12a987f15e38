"""Changes that delay a request, or answer it in the site's place."""

import asyncio
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from aiohttp import web

from test_agent.web.changes.handler import Visit, WebChange
from test_agent.web.changes.source import Language, PageSource, rewriting
from test_agent.web.outgoing import is_end_to_end
from test_agent.web.request_log import LoggedRequest

_EMPTY_PAGE = '<!DOCTYPE html>\n<html xmlns="http://www.w3.org/1999/xhtml"><head></head><body></body></html>\n'


class Place(NamedTuple):
    """Which request of an attempt one is, in terms that hold for the next attempt too, whose ids may differ."""

    shape: str
    number: int  # among the pages with that shape, or among the writes

    @classmethod
    def of(cls, request: LoggedRequest, traffic: Sequence[LoggedRequest]) -> "Place":
        """`traffic` holds at least the requests before it."""
        shape = _shape(request)
        alike = (_identity(each) for each in (*traffic, request) if _shape(each) == shape)
        return cls(shape, list(dict.fromkeys(alike)).index(_identity(request)))

    def has(self, visit: Visit) -> bool:
        return _shape(visit.request) == self.shape and Place.of(visit.request, visit.earlier) == self


def _shape(request: LoggedRequest) -> str:
    """Without the port, which a server may choose anew each time."""
    url = urlsplit(request.url)
    segments = ("*" if re.search(r"\d", each) else each for each in url.path.split("/"))
    return f"{request.method} {url.hostname}{'/'.join(segments)}"


def _identity(request: LoggedRequest) -> object:
    return request.url if request.method == "GET" else request


def delaying(seconds: float) -> WebChange:
    """Of pages, and not of their pictures, scripts and styles."""

    async def change(visit: Visit) -> web.StreamResponse:
        if not visit.request.is_resource:
            visit.request.is_changed = True
            await asyncio.sleep(seconds)
        return await visit.forward()

    return change


def answering(applies: Callable[[Visit], bool], response: Callable[[], web.Response]) -> WebChange:
    async def change(visit: Visit) -> web.StreamResponse:
        if not applies(visit):
            return await visit.forward()
        visit.request.is_changed = True
        return response()

    return change


def failing_once() -> WebChange:
    def is_first(visit: Visit) -> bool:
        request = visit.request
        is_a_page = request.method == "GET" and not request.is_resource
        return is_a_page and not any((each.method, each.url) == ("GET", request.url) for each in visit.earlier)

    return answering(
        is_first, lambda: web.Response(status=503, text="Service Unavailable", headers={"Retry-After": "1"})
    )


def failing_always() -> WebChange:
    return answering(lambda _: True, lambda: web.Response(status=500, text="Internal Server Error"))


def losing(write: LoggedRequest, place: Place) -> WebChange:
    """It gets the answer that it got before, but for the cookies, which were another session's."""
    kept = [(name, value) for name, value in write.response_headers if is_end_to_end(name)]
    headers = [(name, value) for name, value in kept if name.lower() != "set-cookie"]
    return answering(place.has, lambda: web.Response(status=write.status or 200, headers=headers, body=write.page))


def emptying(place: Place) -> WebChange:
    def edit(source: PageSource, visit: Visit) -> str:
        if not place.has(visit):
            return source.text
        mark = "\ufeff" if source.text.startswith("\ufeff") else ""  # it may be all that names the encoding
        if source.language is Language.JSON:
            return mark + ("[]" if source.text.removeprefix(mark).lstrip().startswith("[") else "{}")
        return mark + (_EMPTY_PAGE if source.language is Language.HTML else "")

    return rewriting(edit)
