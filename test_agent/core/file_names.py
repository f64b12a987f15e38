"""Paths that are made from names, and that must survive macOS, Windows and GitHub's artifacts."""

import os
import re
import unicodedata
from pathlib import Path

_ILLEGAL = r'[\x00-\x1f\x7f"*:<>?\\|]|\A\.|[. ]\Z'  # artifacts leave out what starts with a dot
_DEVICE = r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|\Z)"  # on Windows, with any ending
_MOST_BYTES = 240  # file systems allow 255, and a recording's name gets several endings


def folded(path: str) -> str:
    """Equal for two paths that are one file where letter case and Unicode's forms are not told apart."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).casefold())


def portable(path: str, ending: str = "") -> str:
    """A legal relative path stays as it is. Any other part gets `_` for what is illegal, and a hash of its name."""
    *folders, name = path.removesuffix(ending).split("/")
    return "/".join([*(_legal(folder, "") for folder in folders), _legal(name, ending)])


def require_portable(name: str, ending: str) -> str:
    """For a name that the user chose, and so expects to find. Raises `ValueError`."""
    if re.match(_DEVICE, name + ending):
        raise ValueError(f"cannot be {name!r}, which Windows reserves for a device")
    if _legal(name, ending) != name + ending:
        raise ValueError(f"must give a file name that is legal on Windows, of at most {_MOST_BYTES} bytes")
    return name


def _legal(name: str, ending: str) -> str:
    whole = name + ending
    fits = 0 < len(whole.encode(errors="replace")) <= _MOST_BYTES
    return whole if fits and not re.search(_ILLEGAL, whole) and not re.match(_DEVICE, whole) else hashed(name) + ending


def hashed(name: str) -> str:
    """A legal name that no other name gets."""
    name = unicodedata.normalize("NFC", name)
    start = re.sub(rf"{_ILLEGAL}|\.", "_", name).encode(errors="replace")[:100].decode(errors="ignore")
    import hashlib  # loads OpenSSL, which listing a suite does not need

    return f"{start}-{hashlib.sha256(name.encode(errors='backslashreplace')).hexdigest()[:8]}"


def stored_or_portable(root: Path, path: str, ending: str) -> str:
    """For a file that users commit: one that is there already keeps its name."""
    legal = portable(path, ending)
    return path if legal == path or os.path.lexists(root / path) else legal


def namesakes(root: Path, path: str) -> list[str]:
    """The existing files that are this path on macOS or Windows, as they are spelt under `root`."""
    found = [""]
    for part in map(folded, path.split("/")):
        folders = [each for each in found if os.path.isdir(root / each)]
        found = [
            os.path.join(each, name) for each in folders for name in os.listdir(root / each) if folded(name) == part
        ]
    return sorted(found)


class UniqueNames:
    """Hands out the names of one folder."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}

    def claim(self, name: str, ending: str) -> str:
        """A portable one. The second `app` is `app.2`."""
        first = path = portable(name + ending, ending)
        while folded(path) in self._taken:
            self._taken[folded(first)] += 1
            path = f"{first.removesuffix(ending)}.{self._taken[folded(first)]}{ending}"
        self._taken[folded(path)] = 1
        return path


def slug(name: str) -> str:
    """A short file name for a step or a service."""
    return re.sub(r"[^\w-]+", "_", name).strip("_-")[:50] or "step"
