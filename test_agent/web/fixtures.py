"""The fixture server: a folder's files, and nothing outside it."""

import html
import mimetypes
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from test_agent.core import limits
from test_agent.core.hosts import LOOPBACK
from test_agent.core.settings import FixtureRoute
from test_agent.web.request_log import is_text

if TYPE_CHECKING:
    from aiohttp import web

# Python's own table and ours, but not the machine's, so that every machine serves the same types.
# Once anything in this process has looked a type up, `types_map` has the machine's too.
_OF_PYTHON = mimetypes.MimeTypes().types_map[True] if mimetypes.inited else mimetypes.types_map
# No charset is added: a page's own declaration decides.
_TYPES = _OF_PYTHON | {
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".map": "application/json",
    ".md": "text/markdown",
    ".xhtml": "application/xhtml+xml",
    ".rss": "application/rss+xml",
    ".atom": "application/atom+xml",
    ".webp": "image/webp",
    ".woff": "font/woff",
    ".woff2": "font/woff2",
    ".ttf": "font/ttf",
    ".otf": "font/otf",
    ".ogg": "audio/ogg",
    ".gz": "application/gzip",
}
_CHUNK = 256 * 1024


class Fixtures:
    def __init__(self, folder: Path, routes: Sequence[FixtureRoute]) -> None:
        self._root = os.path.realpath(folder)
        self._routes = routes

    def _inside(self, path: str) -> str | None:
        """`path` starts with the root, which is real already, so only the steps below it can be links."""
        real = self._root
        for step in filter(None, path.removeprefix(self._root).split("/")):
            real = os.path.normpath(f"{real}/{step}")
            real = os.path.realpath(real) if os.path.islink(real) else real
        return real if real == self._root or real.startswith(self._root + os.sep) else None

    async def handle(self, request: "web.BaseRequest") -> "web.StreamResponse":
        from aiohttp.web_response import Response

        for route in self._routes:
            if route.pattern.matches(request.method, f"http://{LOOPBACK}{request.rel_url}"):
                return _routed(route)
        if request.method not in ("GET", "HEAD"):
            return Response(status=405, text="405: fixtures are read-only", headers={"Allow": "GET, HEAD"})
        path = request.path
        found = None if "\0" in path or ".." in path.split("/") else self._inside(f"{self._root}/{path}")
        try:
            if found and os.path.isdir(found):
                return await self._folder(request, found)
            if found and os.path.isfile(found) and not path.endswith("/"):
                return await _send(request, found, path)
        except PermissionError:
            pass
        return Response(status=404, text="404: no such fixture")

    async def _folder(self, request: "web.BaseRequest", folder: str) -> "web.StreamResponse":
        from aiohttp.web_response import Response

        if not request.path.endswith("/"):
            query = request.rel_url.raw_query_string
            location = f"/{request.rel_url.raw_path.lstrip('/')}/" + (f"?{query}" if query else "")
            return Response(status=301, headers={"Location": location})
        for name in ("index.html", "index.htm"):
            if (index := self._inside(f"{folder}/{name}")) and os.path.isfile(index):
                return await _send(request, index, name)
        entries = (entry for entry in os.scandir(folder) if self._inside(entry.path))
        names = sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries)
        items = "".join(f'<li><a href="{quote(os.fsencode(name))}">{html.escape(name)}</a></li>' for name in names)
        page = f"<!DOCTYPE html><title>{html.escape(request.path)}</title><ul>{items}</ul>"
        return Response(body=page.encode(errors="replace"), content_type="text/html", charset="utf-8")


def _routed(route: FixtureRoute) -> "web.StreamResponse":
    from aiohttp.web_response import Response

    if route.file is None:
        return Response(status=route.status, headers={"Location": str(route.redirect)})
    return Response(status=route.status, headers={"Content-Type": _type_of(route.file)}, body=route.file.read_bytes())


def _type_of(name: str | Path) -> str:
    return _TYPES.get(os.path.splitext(name)[1].lower(), "application/octet-stream")


async def _send(request: "web.BaseRequest", file: str, name: str) -> "web.StreamResponse":
    """Not aiohttp's FileResponse: that prefers a stale `.gz` beside the file, and takes a thread for each request."""
    from aiohttp.web_response import Response, StreamResponse

    kind = _type_of(name)
    headers = {"Content-Type": kind, "Accept-Ranges": "bytes"}
    with open(file, "rb") as source:
        size = os.fstat(source.fileno()).st_size
        try:
            asked = request.http_range
        except ValueError:
            asked = slice(None)  # a range that we can't read may be ignored
        start, stop, _ = asked.indices(size)
        status = 200 if asked.start is None else 206
        if status == 206:
            if start >= stop:
                return Response(status=416, headers={"Content-Range": f"bytes */{size}"})
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        source.seek(start)
        if stop - start <= (limits.FILE_BYTES if is_text(kind) else _CHUNK):  # the request log reads no stream
            return Response(status=status, headers=headers, body=source.read(stop - start))
        response = StreamResponse(status=status, headers={**headers, "Content-Length": str(stop - start)})
        await response.prepare(request)
        while request.method == "GET" and (chunk := source.read(min(_CHUNK, stop - source.tell()))):
            await response.write(chunk)
        return response
