"""The files that a HAR's entries name as `_file`, and finding them in a folder."""

import os
import re
from pathlib import Path
from typing import Protocol

from test_agent.core import limits
from test_agent.core.errors import Diagnostics
from test_agent.core.files import read_bytes

TOO_LARGE = f"is larger than the limit of {limits.FILE_BYTES // limits.MB} MB"
# We name a body after the start of its SHA-256, and Playwright after its SHA-1.
_DIGEST_IN_NAME = r".+-(?P<sha256>[0-9a-f]{12})\.[^.]+|(?P<sha1>[0-9a-f]{40})\.[^.]+"


class Attachments(Protocol):
    def get(self, name: str, size: int | None) -> bytes | Path:
        """`size` is what the entry says of it. Raises `ValueError`."""


class Folder:
    """Names count from `base`, and must stay `within` that folder."""

    def __init__(self, base: Path, within: Path, diagnostics: Diagnostics) -> None:
        self.used: set[Path] = set()
        self._base, self._within, self._diagnostics = base, within.resolve(), diagnostics

    def get(self, name: str, size: int | None) -> bytes | Path:
        file = Path(os.path.normpath(self._base / name))
        if not Path(os.path.realpath(file)).is_relative_to(self._within):
            raise ValueError(f"its _file {name!r} is outside {self._within.name}/")
        if not os.path.isfile(file):
            raise ValueError(f"its _file {name!r} does not exist")
        if (actual := file.stat().st_size) > limits.FILE_BYTES:
            raise ValueError(f"its _file {name!r} {TOO_LARGE}")
        self.used.add(file)
        return file if actual == size else self._with_original_line_ends(file, size)

    def _with_original_line_ends(self, file: Path, size: int | None) -> bytes | Path:
        """Git may have converted them. The digest in the file's name tells which they were."""
        named = re.fullmatch(_DIGEST_IN_NAME, file.name)
        if not named or not named.lastgroup:
            return file
        import hashlib

        found = read_bytes(file)
        with_lf = found.replace(b"\r\n", b"\n")
        with_crlf = with_lf.replace(b"\n", b"\r\n")
        for content in (found, with_lf, with_crlf):
            if hashlib.new(named.lastgroup, content).hexdigest().startswith(named[named.lastgroup]):
                return file if content is found else content
        if size and len(with_lf) < size < len(with_crlf) and found in (with_lf, with_crlf):
            self._diagnostics.warn(
                f"has {len(found):,} bytes and was saved with {size:,}. If Git changed its line ends, freeze or "
                "record it again; if you edited it, correct its size in the HAR file",
                file,
            )
        return file
