"""Keeping the files that an agent wrote to `{artifacts}`."""

import os
import re
from pathlib import Path

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.file_names import UniqueNames
from test_agent.core.files import read_bytes
from test_agent.core.redaction import Secrets

FOLDER, LEFT_OUT = "artifacts", "artifacts-left-out.txt"  # among an attempt's files


def keep_artifacts(folder: Path, files: dict[str, str | bytes], secrets: Secrets, *, is_private: bool) -> None:
    """Text is redacted later. No other file can be, so a case that was handed a secret keeps none."""
    names, left_out, room = UniqueNames(), [], limits.FILE_BYTES
    paths = [] if folder.is_symlink() else [Path(place, name) for place, _, own in os.walk(folder) for name in own]
    for path in sorted(paths)[: limits.ARTIFACTS]:
        shown = secrets.redact(os.fsencode(path.relative_to(folder)).decode(errors="replace"))
        try:
            content = _content(path, room, secrets, is_private=is_private)
        except SetupError as error:
            left_out.append(f"{shown} {error.problems[0].what}")
        else:
            files[f"{FOLDER}/{names.claim(*os.path.splitext(shown))}"] = content
            room -= len(content)
    if len(paths) > limits.ARTIFACTS:
        left_out.append(f"{len(paths) - limits.ARTIFACTS:,} more are over the limit of {limits.ARTIFACTS:,} files")
    if left_out:
        files[LEFT_OUT] = "".join(f"{line}\n" for line in left_out)


def _content(path: Path, room: int, secrets: Secrets, *, is_private: bool) -> str | bytes:
    if path.is_symlink():
        raise SetupError("is a link")
    if len(data := read_bytes(path)) > room:
        raise SetupError(f"is over the limit of {limits.FILE_BYTES // limits.MB} MB for all of them")
    return keepable(data, secrets, is_private=is_private)


def keepable(data: bytes, secrets: Secrets, *, is_private: bool) -> str | bytes:
    """As it goes among an attempt's files. Raises `SetupError` if it must not."""
    text = data.decode(errors="replace")
    is_text = "\0" not in text and text.encode() == data
    if is_private and (not is_text or re.search("data:image/|iVBORw0KGgo|/9j/4", text)):  # PNG and JPEG in base64
        raise SetupError("could show a secret that the case was handed")
    if not is_text and secrets.found_in(text.replace("\0", "")):  # also in UTF-16
        raise SetupError("holds a secret")
    return text if is_text else data
