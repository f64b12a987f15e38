"""A probe's code before it runs: what is refused, its class, and keeping it."""

import re
from pathlib import Path
from typing import Any

from test_agent.core import limits, values
from test_agent.core.errors import SetupError
from test_agent.core.file_names import require_portable
from test_agent.core.files import read_text, write_file
from test_agent.core.redaction import Secrets

SECONDS, MOST_SECONDS = 60.0, 600


def timeout(value: Any) -> float:
    if type(value) not in (int, float) or not 1 <= value <= MOST_SECONDS:
        raise ValueError(f"must be a number of seconds from 1 to {MOST_SECONDS}")
    return float(value)


def _without_comments(code: str) -> str:
    strings = "|".join(rf"{quote}(?:[^{quote}\\\n]|\\.)*{quote}" for quote in "\"'")
    strings += r"|`(?:[^`\\]|\\(?s:.))*`"
    return re.sub(rf"{strings}|(//[^\n]*|/\*(?s:.*?)(?:\*/|\Z))", lambda found: "" if found[1] else found[0], code)


def with_a_test(code: str) -> str:
    """Raises `ValueError`."""
    if not code.strip():
        raise ValueError("is empty")
    if len(code) > limits.YAML_BYTES:
        raise ValueError(f"is larger than the limit of {limits.YAML_BYTES // limits.MB} MB")
    bare = _without_comments(code)
    names = "|".join(
        ["test", *re.findall(r"\btest\s+as\s+(\w+)", bare), *re.findall(r"(\w+)\s*=\s*\w+\.extend\b", bare)]
    )
    if not re.search(rf"(?<![\w$])(?<!/\.)(?:{names})(?:\.\w+)?\s*\(\s*['\"`\w]", bare):
        raise ValueError("has no test; write test('name', async ({ request }) => { … }) from '@playwright/test'")
    return code


def of_a_file(code: str, path: Path) -> str:
    """Raises `SetupError`."""
    try:
        return with_a_test(code)
    except ValueError as error:
        raise SetupError(str(error), path) from None


def base_name(value: Any) -> str:
    try:
        name = values.name(re.sub(r"(\.spec)?\.ts$", "", value) or "/")
    except ValueError as error:
        raise ValueError(f"{error}, with no path") from None
    return require_portable(name, ".spec.ts")


def class_of(code: str) -> str:
    """C is another source for the same data, which the code does not show."""
    return "B" if re.search(r"\.(goto|newPage)\s*\(", _without_comments(code)) else "A"


def uses_a_neighbour(code: str) -> bool:
    return re.search(r"""(?:\bfrom|\bimport|\brequire)\s*\(?\s*['"]\.|\b__dirname\b""", code) is not None


def keep(code: str, name: str, root: Path, secrets: Secrets) -> Path:
    """Raises `SetupError`."""
    path = root / "tests" / f"{name}.spec.ts"
    if secrets.found_in(code):
        raise SetupError(f"the code contains a secret, so it is not saved as tests/{path.name}")
    if not path.exists() and not path.is_symlink():
        write_file(path, code, durable=True)
    elif read_text(path).strip() != code.replace("\r\n", "\n").strip():
        raise SetupError(f"tests/{path.name} exists, with other content; choose another name")
    return path
