"""The files that a HAR's entries name as `_file`: in a folder, or in the zip archive that holds the HAR."""

import io
import os
import posixpath
import re
from pathlib import Path
from typing import Protocol

from test_agent.core import limits
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.files import decoded, read_bytes

_TOO_LARGE = f"is larger than the limit of {limits.FILE_BYTES // limits.MB} MB"
# We name a body after the start of its SHA-256, and Playwright after its SHA-1.
_DIGEST_IN_NAME = r".+-(?P<sha256>[0-9a-f]{12})\.[^.]+|(?P<sha1>[0-9a-f]{40})\.[^.]+"


class Attachments(Protocol):
    def get(self, name: str, size: int | None) -> bytes | Path:
        """`size` is what the entry says of it. Raises `ValueError`."""


class Folder:
    """Names count from `base`, and must stay `within` that folder."""

    def __init__(self, base: Path, within: Path, diagnostics: Diagnostics) -> None:
        self.used: set[Path] = set()
        self._base, self._within, self._findings = base, within.resolve(), diagnostics

    def get(self, name: str, size: int | None) -> bytes | Path:
        file = Path(os.path.normpath(self._base / name))
        if not Path(os.path.realpath(file)).is_relative_to(self._within):
            raise ValueError(f"its _file {name!r} lies outside {self._within.name}/")
        if not os.path.isfile(file):
            raise ValueError(f"its _file {name!r} does not exist")
        if (actual := file.stat().st_size) > limits.FILE_BYTES:
            raise ValueError(f"its _file {name!r} {_TOO_LARGE}")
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
            self._findings.warn(
                f"has {len(found):,} bytes and was saved with {size:,}. If Git changed its line ends, freeze or "
                "record it again; if you edited it, correct its size in the HAR file",
                file,
            )
        return file


class Archive:
    """A `.har.zip`, as Playwright writes it. Nothing is unpacked to disk."""

    def __init__(self, path: Path) -> None:
        import zipfile

        self._path = path
        self._unpacked: dict[str, bytes] = {}
        data = read_bytes(path)
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except _zip_errors() as error:
            raise SetupError(f"is not a zip archive that can be read: {error}", path) from None
        names = [name for name in self._zip.namelist() if re.fullmatch(r"(?i)(.*/)?[^./][^/]*\.har", name)]
        if "har.har" not in names and len(names) != 1:
            raise SetupError(f"must hold one HAR file, and holds {len(names)}", path)
        self._har = "har.har" if "har.har" in names else names[0]

    def har_text(self) -> str:
        try:
            return decoded(self._member(self._har), self._path)
        except ValueError as error:
            raise SetupError(f"its {self._har!r} {error}", self._path) from None

    def get(self, name: str, size: int | None) -> bytes:
        try:
            return self._member(posixpath.normpath(posixpath.join(posixpath.dirname(self._har), name)))
        except ValueError as error:
            raise ValueError(f"its _file {name!r} {error}") from None

    def _member(self, name: str) -> bytes:
        import zipfile

        if name not in self._unpacked:
            try:
                member = self._zip.getinfo(name)
            except KeyError:
                raise ValueError("is not in the archive") from None
            if member.file_size > limits.FILE_BYTES:
                raise ValueError(_TOO_LARGE)
            # zipfile cannot hold the other methods to a size.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("is packed with another method than deflate")
            try:
                with self._zip.open(member) as file:
                    self._unpacked[name] = file.read(member.file_size + 1)
            except _zip_errors() as error:
                raise ValueError(f"cannot be unpacked: {error}") from None
        return self._unpacked[name]


def _zip_errors() -> tuple[type[Exception], ...]:
    """What zipfile raises for an archive that is damaged or encrypted."""
    import zipfile
    import zlib

    return zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError
