"""Parsing `test-agent.toml`, and finding the line of a key in it."""

import re
from bisect import bisect_left
from pathlib import Path
from typing import Any

from test_agent.core import limits
from test_agent.core.errors import Findings, SetupError
from test_agent.core.files import read_text
from test_agent.core.values import Document, Keys

NAME = "test-agent.toml"


def read_settings_file(root: Path, findings: Findings) -> tuple[Document, dict[str, Any]]:
    """The file is optional. A broken one is noted, and read as empty."""
    path, text, raw = root / NAME, "", {}
    if path.exists() or path.is_symlink():
        with findings.gathering():
            text = read_text(path, limits.SETTINGS_BYTES)
            raw = _parse(text, path)
    return Document(path, lambda keys: _line_of(text, keys), findings), raw


def _parse(text: str, path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise SetupError("is nested too deeply", path) from None
    except ValueError as error:
        place = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)$", str(error))
        line = int(place[1]) if place and place[1] else text.rstrip().count("\n") + 1
        hint = "; this line holds a no-break space" if "\u00a0" in text.split("\n")[line - 1] else ""
        what = str(error)[: place.start() if place else None]
        raise SetupError(f"is not valid TOML: {what}{hint}", path, line) from None


def _line_of(text: str, keys: Keys) -> int:
    """tomllib keeps no positions, so look for the shortest start of the file that holds the key."""
    import tomllib

    lines = text.split("\n")

    def holds(length: int) -> bool:
        for end in range(length, len(lines) + 1):  # read on to the end of a value that spans lines
            try:
                value: Any = tomllib.loads("\n".join(lines[:end]))
            except tomllib.TOMLDecodeError:
                continue
            try:
                for key in keys:
                    value = value[key]
            except (LookupError, TypeError):
                return False
            return True
        return False

    return max(1, min(len(lines), bisect_left(range(len(lines) + 1), True, key=holds)))
