"""Parsing `test-agent.toml`, and finding the line of a key in it."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from test_agent.core import limits
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.exact_json import depth_of
from test_agent.core.files import read_text
from test_agent.core.keys import KeyPath
from test_agent.core.values import Document

NAME = "test-agent.toml"
# A string or a comment. The closing quotes are optional, so that a broken file is scanned only once.
_TEXT = r'(?s:"""(?:\\.|[^\\])*?(?:"{3,5}|\\?\Z))|"(?:\\.|[^"\\\n])*"?' + r"|(?s:'{3}.*?(?:'{3,5}|\Z))|'[^'\n]*'?|#.*"
_TOO_DEEP = f"is {limits.TOO_DEEP}"


def read_settings_file(root: Path, diagnostics: Diagnostics) -> tuple[Document, dict[str, Any]]:
    """The file is optional. A broken one is noted, and read as empty."""
    path, text, raw = root / NAME, "", {}
    if path.exists() or path.is_symlink():
        with diagnostics.gathering():
            text = read_text(path, limits.SETTINGS_BYTES)
            raw = _parse(text, path)
    lines = cache(lambda: _lines(text if raw else ""))
    return Document(path, lambda keys: _line_of(lines(), keys), diagnostics), raw


def _loads(text: str) -> dict[str, Any]:
    import tomllib  # a suite without the file does not need it

    return tomllib.loads(text)


def _parse(text: str, path: Path) -> dict[str, Any]:
    # tomllib's time and memory grow with the square of a dotted key's length.
    if text.count(".") > limits.NESTING:
        for line, statement in _statements(text):
            if any(part.count(".") > limits.NESTING for part in re.split("[=,\n]", re.sub(_TEXT, "", statement))):
                raise SetupError(_TOO_DEEP, path, line)
    try:
        raw = _loads(text)
    except RecursionError:
        raise SetupError(_TOO_DEEP, path) from None
    except ValueError as error:
        place = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)$", str(error))
        line = int(place[1]) if place and place[1] else text.rstrip().count("\n") + 1
        hint = "; this line contains a no-break space" if "\u00a0" in text.split("\n")[line - 1] else ""
        what = str(error)[: place.start() if place else None]
        raise SetupError(f"is not valid TOML: {what}{hint}", path, line) from None
    if depth_of(raw) > limits.NESTING:
        raise SetupError(_TOO_DEEP, path)
    return raw


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each header, and each key with its whole value, with its first line."""
    line, start, depth = 1, 0, 0
    for token in re.finditer(rf"{_TEXT}|[][{{}}\n]|\Z", text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] in ("\n", "") and not depth:
            yield line, text[start : token.end()]
            line, start = line + text.count("\n", start, token.end()), token.end()


def _lines(text: str) -> dict[KeyPath, int]:
    """Where each key of a valid file first stands. tomllib keeps no positions, so it gets one statement at a time."""
    lines: dict[KeyPath, int] = {(): 1}
    newest: dict[KeyPath, int] = {}  # the index in each array of tables
    table: KeyPath = ()
    for line, statement in _statements(text):
        is_header = statement.lstrip().startswith("[")
        keys, value = () if is_header else table, _loads(statement)
        while isinstance(value, dict) and len(value) == 1:
            ((key, value),) = value.items()
            lines.setdefault(keys := (*keys, key), line)
            if is_header and isinstance(value, list):
                newest[keys] = newest.get(keys, -1) + 1
            if keys in newest:
                lines.setdefault(keys := (*keys, newest[keys]), line)
        table = keys if is_header else table
    return lines


def _line_of(lines: dict[KeyPath, int], keys: KeyPath) -> int:
    """What lies within a value, or is missing, has the line of what holds it."""
    return next(lines[keys[:length]] for length in range(len(keys), -1, -1) if keys[:length] in lines)
