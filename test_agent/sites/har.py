"""Reading and writing HAR files. docs/frozen-sites.md says which parts count."""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from test_agent import __version__
from test_agent.core import exact_json, limits
from test_agent.core.errors import SetupError
from test_agent.core.files import read_bytes, read_text, write_file

_CREATOR = "test-agent"


class Entry(NamedTuple):
    method: str
    url: str
    sent: bytes | Path | None  # the request's body, if it is known
    status: int
    headers: tuple[tuple[str, str], ...]
    body: bytes | Path


def content_of(body: bytes | Path) -> bytes:
    return body if isinstance(body, bytes) else read_bytes(body)


def files_of(entries: Iterable[Entry]) -> list[Path]:
    return [body for entry in entries for body in (entry.sent, entry.body) if isinstance(body, Path)]


def find_hars(folder: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield from (Path(place, name) for name in sorted(names) if name.lower().endswith(".har") and name[0] != ".")


def read_har(path: Path, within: Path) -> list[Entry]:
    """A body's file must lie `within` that folder."""
    text = read_text(path)
    data = exact_json.parse_file(text, path, exact=False)
    log = data.get("log") if isinstance(data, dict) else None
    if not isinstance(log, dict) or not isinstance(log.get("entries"), list):
        raise SetupError("is not a HAR file, as it has no list under log.entries", path)
    entries = []
    for index, raw in enumerate(log["entries"]):
        try:
            entries.append(_entry(raw, path.parent, within.resolve()))
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            cause = f"lacks {error}" if isinstance(error, KeyError) else f"is not valid: {error}"
            raise SetupError(
                f"entry {index} {cause}", path, exact_json.line_of(text, ["log", "entries", index])
            ) from None
    return [entry for entry in entries if entry]


def _entry(raw: Any, folder: Path, within: Path) -> Entry | None:
    request, response = raw["request"], raw["response"]
    url, status, content = urlsplit(request["url"]), response["status"], response.get("content") or {}
    if not url.scheme or (url.scheme in ("http", "https") and (not url.hostname or url.port == 0)):
        raise ValueError(f"{request['url']!r} is not a whole URL")
    if type(status) is not int or status > 599:
        raise ValueError(f"{status!r} is not a status")
    body = _body(content, folder, within)
    # Browsers also list data: URLs, web sockets, blocked requests, and what they found in their cache.
    if url.scheme not in ("http", "https") or status < 200 or (status == 304 and not body):
        return None
    headers = [(each["name"], each["value"]) for each in response.get("headers") or ()]
    for name, value in (("Content-Type", content.get("mimeType")), ("Location", response.get("redirectURL"))):
        if value and not any(given.lower() == name.lower() for given, _ in headers):
            headers.append((name, value))
    if "text" in content and "_file" not in content and content.get("encoding") != "base64":
        headers = [(name, _as_utf8(value) if name.lower() == "content-type" else value) for name, value in headers]
    # Chromium puts a repeated header's values on lines of one.
    lines = tuple((name, line) for name, value in headers for line in value.splitlines() or [""])
    if bad := next(
        (
            name
            for name, line in lines
            if not re.fullmatch(r":?[!-9;-~]+", name) or re.search("[\0-\x08\x0a-\x1f\x7f]", line)
        ),
        None,
    ):
        raise ValueError(f"{bad!r} is not a header")
    sent = _body(request.get("postData") or {}, folder, within)
    return Entry(
        request.get("method", "GET").upper(), request["url"], sent, 200 if status == 304 else status, lines, body or b""
    )


def _as_utf8(content_type: str) -> str:
    """Text in a HAR has been decoded, so whatever the site declared no longer holds."""
    return re.sub(r"(?i);\s*charset=[^;]*", "", content_type) + "; charset=utf-8"


def _body(content: Any, folder: Path, within: Path) -> bytes | Path | None:
    if name := content.get("_file"):
        file = Path(os.path.normpath(folder / name))
        if not file.resolve().is_relative_to(within):
            raise ValueError(f"its _file {name!r} lies outside {within.name}/")
        if not file.is_file():
            raise ValueError(f"its _file {name!r} does not exist")
        if file.stat().st_size > limits.FILE_BYTES:
            raise ValueError(f"its _file {name!r} is larger than the limit of {limits.FILE_BYTES // limits.MB} MB")
        return file
    if (text := content.get("text")) is None:
        return None
    if content.get("encoding") == "base64":
        return base64.b64decode("".join(text.split()), validate=True)
    return bytes(text.encode(errors="replace"))


def bodies_folder(path: Path) -> Path:
    return path.with_suffix(".files")


@contextmanager
def replacing_har(path: Path, entries: Sequence[Entry]) -> Iterator[None]:
    """Write the file, or without entries remove it, and put the old one back if the block fails.

    Bodies are named after their content, so the old file stays whole until the end.
    """
    old, bodies = read_bytes(path) if path.exists() else None, _own_files(path)
    try:
        _put(path, _with_bodies_written(entries, bodies_folder(path), bodies) if entries else None)
        try:
            yield
        except BaseException:
            _put(path, old)
            raise
    finally:
        for file in bodies - _own_files(path):
            file.unlink(missing_ok=True)
        with suppress(OSError):
            bodies_folder(path).rmdir()


def _put(path: Path, content: str | bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    else:
        write_file(path, content, durable=True)


def _with_bodies_written(entries: Sequence[Entry], folder: Path, written: set[Path]) -> str:
    rows = []
    for entry in entries:
        body, kind = content_of(entry.body), dict(entry.headers).get("content-type", "")
        content: dict[str, Any] = {"size": len(body), "mimeType": kind}
        if body:
            name = _file_name(entry.url, kind, body)
            write_file(folder / name, body, durable=True)
            written.add(folder / name)
            content["_file"] = f"{folder.name}/{name}"
        rows.append(_row(entry, content))
    log = {"version": "1.2", "creator": {"name": _CREATOR, "version": __version__}, "entries": rows}
    return json.dumps({"log": log}, indent=2, ensure_ascii=False) + "\n"


def is_ours(path: Path) -> bool:
    try:
        return bool(json.loads(read_text(path))["log"]["creator"]["name"] == _CREATOR)
    except (SetupError, ValueError, LookupError, TypeError, RecursionError):
        return False


def _own_files(path: Path) -> set[Path]:
    try:
        return {file for file in files_of(read_har(path, path.parent)) if file.parent == bodies_folder(path)}
    except SetupError:
        return set()


def _file_name(url: str, content_type: str, body: bytes) -> str:
    import hashlib
    import mimetypes

    last = os.path.splitext(unquote(urlsplit(url).path).rpartition("/")[2])[0]
    stem = re.sub(r"[^a-z0-9]+", "-", last.lower()).strip("-")[:40] or "index"
    ending = mimetypes.guess_extension(content_type.partition(";")[0].strip()) or ".bin"
    return f"{stem}-{hashlib.sha256(body).hexdigest()[:12]}{'.bin' if ending == '.har' else ending}"


def _row(entry: Entry, content: dict[str, Any]) -> dict[str, Any]:
    """Other readers want every field of HAR 1.2. Times are left at zero, so that only a real change shows in a diff."""
    common = {"httpVersion": "HTTP/1.1", "cookies": [], "headersSize": -1, "bodySize": -1}
    request = {"method": entry.method, "url": entry.url, "headers": [], "queryString": [], **common}
    if entry.sent is not None:
        sent = content_of(entry.sent)
        try:
            request["postData"] = {"mimeType": "", "text": sent.decode()}
        except UnicodeDecodeError:
            request["postData"] = {"mimeType": "", "text": base64.b64encode(sent).decode(), "encoding": "base64"}
    response = {
        "status": entry.status,
        "statusText": "",
        "headers": [{"name": name, "value": value} for name, value in entry.headers],
        "content": content,
        "redirectURL": dict(entry.headers).get("location", ""),
        **common,
    }
    times = {"startedDateTime": "1970-01-01T00:00:00Z", "time": 0, "timings": {"send": 0, "wait": 0, "receive": 0}}
    return {"request": request, "response": response, "cache": {}, **times}
