"""Reading a HAR file, or a zip archive that holds one."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from test_agent.core import exact_json, limits
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.files import read_text
from test_agent.web.har.attachments import Attachments, Folder
from test_agent.web.har.bodies import Body, NotSaved, Unreadable, request_body, response_body
from test_agent.web.har.entry import METHODS_WITHOUT_BODY, Entry, Headers, header
from test_agent.web.outgoing import HEADER_NAME

_FROM_CACHE = "it is a 304 whose body was not saved"


class Har(NamedTuple):
    entries: list[Entry]
    files: set[Path]  # that hold its bodies
    creator: str


def read_har(path: Path, within: Path, diagnostics: Diagnostics, *, base: Path | None = None) -> Har:
    """A body's file is named from `base`, by default the HAR's folder, and must lie `within` that folder.

    What cannot be served gets a warning. A file that is broken raises `SetupError`.
    """
    folder = Folder(base or path.parent, within, diagnostics)
    archive = None
    if path.suffix.lower() == ".zip":
        from test_agent.web.har.archive import Archive

        archive = Archive(path)
    text = archive.har_text() if archive else read_text(path)
    data = exact_json.parse_file(text, path, exact=False)
    log = data.get("log") if isinstance(data, dict) else None
    if not isinstance(log, dict) or not isinstance(log.get("entries"), list):
        raise SetupError("is not a HAR file, as it has no list under log.entries", path)
    creator = str(log["creator"].get("name")) if isinstance(log.get("creator"), dict) else ""
    line_of = exact_json.line_finder(text)
    entries: list[Entry] = []
    faults: dict[str, list[tuple[int, Entry]]] = {}
    served: set[str] = set()
    sizes = _Sizes()
    for index, raw in enumerate(log["entries"]):
        odd_headers: list[str] = []
        try:
            entry = _entry(raw, archive or folder, odd_headers, creator)
        except (KeyError, ValueError) as error:
            cause = f"lacks {error}" if isinstance(error, KeyError) else f"is not valid: {error}"
            raise SetupError(f"entry {index} {cause}", path, line_of(["log", "entries", index])) from None
        if entry is None:
            continue
        entries.append(entry)
        if sizes.add(entry) > limits.FROZEN_BYTES:
            what = f"its bodies unpack to more than the limit of {limits.FROZEN_BYTES // limits.MB} MB"
            raise SetupError(what, path, line_of(["log", "entries", index]))
        if not entry.left_out:
            served.add(entry.url)
        elif entry.left_out != _FROM_CACHE or entry.url not in served:
            faults.setdefault(f"is left out, as {entry.left_out}", []).append((index, entry))
        for name in odd_headers:
            faults.setdefault(f"is served without its header {name!r}, which is not valid", []).append((index, entry))
    for fault, ((index, first), *others) in faults.items():
        more = f" (and {len(others):,} more like it)" if others else ""
        diagnostics.warn(f"{_shown(first)} {fault}{more}", path, line_of(["log", "entries", index]))
    return Har(entries, folder.used, creator)


class _Sizes:
    """What the bodies take in memory. Entries of an archive may share one."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._total = 0

    def add(self, entry: Entry) -> int:
        for body in (entry.sent, entry.body):
            if isinstance(body, bytes) and id(body) not in self._seen:
                self._seen.add(id(body))
                self._total += len(body)
        return self._total


def _shown(entry: Entry) -> str:
    """Without the parts of a URL that are long, or may hold a token."""
    url = urlsplit(entry.url)
    return f"{entry.method} {url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"


def _entry(raw: Any, attachments: Attachments, odd_headers: list[str], creator: str) -> Entry | None:
    if not isinstance(raw, dict):
        raise ValueError("it is not an object")
    request, response = _object(raw["request"], "request"), _object(raw["response"], "response")
    method, url, status = request.get("method", "GET"), request["url"], response["status"]
    if not isinstance(method, str):
        raise ValueError(f"{method!r} is not a method")
    is_http = _is_http(url)
    if type(status) is not int or status > 999:
        raise ValueError(f"{status!r} is not a status")
    # Browsers also list data: URLs, web sockets and blocked requests, and proxies list their tunnels.
    if not is_http or status < 200 or method == "CONNECT":
        return None
    method, content = method.upper(), _object(response.get("content") or {}, "content")
    headers = _headers(response.get("headers"), odd_headers)
    for name, value in (("Content-Type", content.get("mimeType")), ("Location", response.get("redirectURL"))):
        if value and not any(given.lower() == name.lower() for given, _ in headers):
            headers += _headers([{"name": name, "value": value}], odd_headers)
    sent = None
    try:
        sent = request_body(request, _headers(request.get("headers"), []), attachments)
        sent = (sent or None) if method in METHODS_WITHOUT_BODY else sent
        body = _body(method, response, headers, attachments, creator)
    except Unreadable as why:
        return Entry(method, url, sent, status, (), b"", str(why))
    if body.is_recoded:
        headers = tuple((name, _as_utf8(value) if name.lower() == "content-type" else value) for name, value in headers)
    return Entry(method, url, sent, 200 if status == 304 else status, headers, body.content)


def _body(method: str, response: Mapping[str, Any], headers: Headers, attachments: Attachments, creator: str) -> Body:
    status = response["status"]
    try:
        body = response_body(response, headers, attachments, creator)
    except Unreadable as why:
        is_redirect = status in (301, 302, 303, 307, 308) and header(headers, "location")
        is_preflight = method == "OPTIONS" and header(headers, "access-control-allow-origin")
        body_is_unused = method == "HEAD" or status in (204, 205) or is_redirect or is_preflight
        if not body_is_unused and (status != 304 or not isinstance(why, NotSaved)):
            raise
        body = Body(b"")
    if status == 304 and not body.content:
        raise Unreadable(_FROM_CACHE)
    return body


def _object(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"its {name} is not an object")
    return value


def _is_http(url: Any) -> bool:
    parts = urlsplit(url if isinstance(url, str) else "")
    is_http = parts.scheme in ("http", "https")
    if not parts.scheme or (is_http and (not parts.hostname or parts.port == 0)):
        raise ValueError(f"{url!r} is not an absolute URL")
    return is_http


def _headers(listed: Any, odd: list[str]) -> Headers:
    """Those that HTTP can carry. The names of the others are added to `odd`."""
    if isinstance(listed, dict):
        listed = [{"name": name, "value": value} for name, value in listed.items()]
    elif not isinstance(listed, list):
        listed = [listed] if listed else []
    headers = []
    for each in listed:
        name, value = (each.get("name"), each.get("value")) if isinstance(each, dict) else (each, None)
        lines = _header_lines(value)
        if lines and isinstance(name, str) and re.fullmatch(f":?{HEADER_NAME}", name, re.ASCII):
            headers += [(name, line) for line in lines]
        else:
            odd.append(str(name))
    return tuple(headers)


def _header_lines(value: Any) -> list[str]:
    """Chromium puts a repeated header's values on lines of one, and Polly.js in a list. Empty if it is not valid."""
    values = value if isinstance(value, list) else [value]
    if not all(type(each) in (str, int) for each in values):
        return []
    lines = [line for each in values for line in re.split("\r\n|[\r\n]", str(each).rstrip("\r\n"))]
    return [] if any(re.search("[\0-\x08\x0a-\x1f\x7f\ud800-\udfff]", line) for line in lines) else lines


def _as_utf8(content_type: str) -> str:
    """Text in a HAR has been decoded, so whatever the site declared no longer holds."""
    return re.sub(r"(?i);\s*charset=[^;]*", "", content_type) + "; charset=utf-8"
