"""Writing a HAR file, with its bodies as plain files in a folder beside it."""

import base64
import hashlib
import json
import mimetypes
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from test_agent.core import limits
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.files import read_bytes, write_file
from test_agent.web.har.entry import BODIES_ENDING, Entry, content_of, har_document, har_row
from test_agent.web.har.reader import read_har

PENDING = ".pending-"  # starts the name of a HAR that waits among its bodies

# It lists the bodies that a write adds or replaces, so that the next one can tidy up after a kill.
_JOURNAL = ".unfinished"
_ATTRIBUTES = ".gitattributes"
_NO_CONVERSION = "# These are a site's own bytes, so Git must not convert their line ends.\n* -text\n"


def bodies_folder(path: Path) -> Path:
    return path.with_suffix(BODIES_ENDING)


@contextmanager
def replacing_har(path: Path, entries: Sequence[Entry]) -> Iterator[None]:
    """Write the file, or without entries remove it, and put the old one back if the block fails."""
    old = read_bytes(path) if path.exists() else None
    with bodies_written(path, entries) as text:
        _put(path, text if entries else None)
        try:
            yield
        except BaseException:
            _put(path, old)
            raise


def _put(path: Path, content: str | bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    else:
        write_file(path, content, durable=True)


@contextmanager
def bodies_written(path: Path, entries: Sequence[Entry]) -> Iterator[str]:
    """Give the text of a HAR, for the block to put at `path`. Whichever bodies then have no use are removed.

    Bodies are named after their content, so the old file stays whole until the end.
    """
    folder = bodies_folder(path)
    text, bodies = _text_and_bodies(entries, folder)
    if len(text.encode(errors="backslashreplace")) > limits.FILE_BYTES:
        raise SetupError(f"{path} would be larger than the limit of {limits.FILE_BYTES // limits.MB} MB")
    affected = {*_leftovers(folder), *(file for file in bodies if not os.path.exists(file))}
    with suppress(SetupError):
        affected |= _own_bodies(path)
    try:
        if affected:
            write_file(folder / _JOURNAL, b"\n".join(sorted(os.fsencode(file.name) for file in affected)))
        if bodies and not os.path.exists(folder / _ATTRIBUTES):
            write_file(folder / _ATTRIBUTES, _NO_CONVERSION, durable=True)
        for file, body in bodies.items():
            write_file(file, body, durable=True)
        yield text
    finally:
        with suppress(SetupError, OSError):  # the journal stays, for the next time
            _tidy(path)


def leftovers_under(folder: Path) -> set[Path]:
    """The bodies that unfinished writes may have left without a use."""
    return {file for journal in folder.rglob(_JOURNAL) for file in _leftovers(journal.parent)}


def _leftovers(folder: Path) -> set[Path]:
    if not os.path.isfile(folder / _JOURNAL):
        return set()
    names = set(os.fsdecode(read_bytes(folder / _JOURNAL)).splitlines())
    return {file for file in folder.glob("*") if file.name in names}


def _own_bodies(path: Path) -> set[Path]:
    files = read_har(path, path.parent, Diagnostics()).files if path.exists() else ()
    return {file for file in files if file.parent == bodies_folder(path)}


def _tidy(path: Path) -> None:
    folder = bodies_folder(path)
    if any(folder.glob(f"{PENDING}*")):
        return
    for file in {*_leftovers(folder), *folder.glob(".*.draft")} - _own_bodies(path):
        file.unlink()
    (folder / _JOURNAL).unlink(missing_ok=True)
    if os.listdir(folder) == [_ATTRIBUTES]:
        (folder / _ATTRIBUTES).unlink()
    if not os.listdir(folder):
        folder.rmdir()


def _text_and_bodies(entries: Sequence[Entry], folder: Path) -> tuple[str, dict[Path, bytes]]:
    rows, bodies = [], {}
    for entry in entries:
        body, kind = content_of(entry.body), dict(entry.headers).get("content-type", "")
        content: dict[str, Any] = {"size": len(body), "mimeType": kind}
        if body:
            name = _file_name(entry.url, kind, body)
            bodies[folder / name] = body
            content["_file"] = f"{folder.name}/{name}"
        rows.append(_row(entry, content))
    return json.dumps(har_document(rows), indent=2, ensure_ascii=False) + "\n", bodies


def _file_name(url: str, content_type: str, body: bytes) -> str:
    last = os.path.splitext(unquote(urlsplit(url).path).rpartition("/")[2])[0]
    stem = re.sub(r"[^a-z0-9]+", "-", last.lower()).strip("-")[:40] or "index"
    ending = mimetypes.guess_extension(content_type.partition(";")[0].strip()) or ".bin"
    return f"{stem}-{hashlib.sha256(body).hexdigest()[:12]}{'.bin' if ending == '.har' else ending}"


def _row(entry: Entry, content: dict[str, Any]) -> dict[str, Any]:
    row = har_row(entry.method, entry.url, (), entry.status, entry.headers, content)
    request = row["request"]
    if entry.sent is not None:
        sent = content_of(entry.sent)
        try:
            request["postData"] = {"mimeType": "", "text": sent.decode()}
        except UnicodeDecodeError:
            request["postData"] = {"mimeType": "", "text": base64.b64encode(sent).decode(), "encoding": "base64"}
    return row
