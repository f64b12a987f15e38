"""The one way to read a text file, and the one way to write a kept file."""

import codecs
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from test_agent.core import limits
from test_agent.core.errors import SetupError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)


def read_bytes(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SetupError("is not a regular file", path)
        if status.st_size > limit:
            raise SetupError(f"is larger than the limit of {limit // limits.MB} MB", path)
        return path.read_bytes()
    except OSError as error:
        raise SetupError(f"cannot be read: {error.strerror}", path) from None


def read_text(path: Path, limit: int = limits.FILE_BYTES) -> str:
    return decoded(read_bytes(path, limit), path)


def decoded(data: bytes, path: Path) -> str:
    """The text of a file saved as UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends turned into LF."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise SetupError(f"is not valid {encoding.upper()} here; save the whole file as UTF-8", path, line) from None
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise SetupError("holds a NUL byte, so it is not text", path, line_at(text, text.index("\0")))
    return text


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if b"\0" in data:
        # UTF-16 without a mark: its ASCII characters leave NULs on one side only.
        even, odd = data[0::2].count(0), data[1::2].count(0)
        if max(even, odd) > len(data) // 8 and min(even, odd) * 10 < max(even, odd):
            return "utf-16-be" if even > odd else "utf-16-le"
    if data.isascii():
        return "utf-8"
    # One real UTF-8 character rules Windows-1252 out: a mix of both is then an error, not mojibake.
    return "utf-8" if re.search("[^\0-\x7f\udc80-\udcff]", data.decode("utf-8", "surrogateescape")) else "cp1252"


def checkout_of(folder: Path) -> Path | None:
    """The top of the git checkout that a folder is in."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def write_file(
    path: Path, content: str | bytes | Iterator[bytes], *, durable: bool = False, mode: int | None = None
) -> None:
    """Replace a file whole or not at all. `durable` also waits for the disk, for files that users commit.

    With a `mode`, nobody else can open it before it has that.
    """
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    blocks = [data] if isinstance(data, bytes) else data
    target = Path(os.path.realpath(path)) if path.is_symlink() else path
    draft = target.with_name(f".{os.urandom(6).hex()}.draft")
    try:
        if path.is_char_device() or path.is_fifo():  # such as /dev/null, which must not be replaced
            path.write_bytes(b"".join(blocks))
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o666 if mode is None else 0)) as file:
            file.writelines(blocks)
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode) if mode is None else mode)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError):
            raise SetupError(f"cannot write {path}: {error.strerror}") from None
        raise
