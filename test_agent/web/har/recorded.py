"""Replacing a recording together with its pages, so that a kill at any point leaves the old pair or the new one.

The new HAR waits among its bodies, under a name that holds a digest of the new recording. So replacing the recording is
the one step that switches both. The HAR is then moved into place. An empty file stands for a recording without pages.
"""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from test_agent.core.errors import SetupError
from test_agent.core.files import read_bytes, write_file
from test_agent.web.har.entry import Entry
from test_agent.web.har.writer import PENDING, bodies_folder, bodies_written


def write_with_pages(recording: Path, text: str, pages: Sequence[Entry]) -> None:
    har, data = recording.with_suffix(".har"), text.encode(errors="backslashreplace")
    _finish(recording)
    with bodies_written(har, pages) as har_text:
        try:
            if pages or har.exists():
                write_file(_pending_for(recording, data), har_text if pages else "", durable=True)
            write_file(recording, data, durable=True)
        finally:
            _finish(recording)


def write_keeping_pages(recording: Path, text: str) -> None:
    _finish(recording)
    write_file(recording, text.encode(errors="backslashreplace"), durable=True)


def har_of(recording: Path, in_place: Path | None) -> Path | None:
    """The HAR file that goes with a recording. `in_place` is the one beside it."""
    if pending := _own_pending(recording):
        return pending if pending.stat().st_size else None
    return in_place


def _all_pending(recording: Path) -> list[Path]:
    return list(bodies_folder(recording).glob(f"{PENDING}*"))


def _own_pending(recording: Path) -> Path | None:
    if not (waiting := _all_pending(recording)) or not recording.exists():
        return None
    own = _pending_for(recording, read_bytes(recording))
    return own if own in waiting else None


def _pending_for(recording: Path, data: bytes) -> Path:
    digest = hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()  # Git may convert a recording's line ends
    return bodies_folder(recording) / f"{PENDING}{digest[:16]}.har"


def _finish(recording: Path) -> None:
    """Move the recording's own pending HAR into place, and drop any whose recording was never written."""
    har = recording.with_suffix(".har")
    try:
        if own := _own_pending(recording):
            if own.stat().st_size:
                os.replace(own, har)
            else:
                har.unlink(missing_ok=True)
        for file in _all_pending(recording):
            file.unlink()
    except OSError as error:
        raise SetupError(f"cannot write {har}: {error.strerror}") from None
