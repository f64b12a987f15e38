"""Reading a HAR, and the files that its entries name, from a zip archive."""

import io
import posixpath
import re
import zipfile
import zlib
from pathlib import Path

from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.files import decoded, read_bytes
from test_agent.web.har.attachments import TOO_LARGE

# What zipfile raises for an archive that is damaged or encrypted.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)


class Archive:
    """A `.har.zip`, as Playwright writes it. Nothing is unpacked to disk."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._unpacked: dict[str, bytes] = {}
        data = read_bytes(path)
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except _ZIP_ERRORS as error:
            raise SetupError(f"is not a readable zip archive: {error}", path) from None
        names = [name for name in self._zip.namelist() if re.fullmatch(r"(?i)(.*/)?[^./][^/]*\.har", name)]
        if "har.har" not in names and len(names) != 1:
            raise SetupError(f"must contain one HAR file, not {len(names)}", path)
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
        if name not in self._unpacked:
            try:
                member = self._zip.getinfo(name)
            except KeyError:
                raise ValueError("is not in the archive") from None
            if member.file_size > limits.FILE_BYTES:
                raise ValueError(TOO_LARGE)
            # zipfile cannot hold the other methods to a size.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("is compressed with a method other than deflate")
            try:
                with self._zip.open(member) as file:
                    self._unpacked[name] = file.read(member.file_size + 1)
            except _ZIP_ERRORS as error:
                raise ValueError(f"cannot be unpacked: {error}") from None
        return self._unpacked[name]
