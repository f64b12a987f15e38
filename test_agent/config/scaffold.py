"""The files with which a new suite starts."""

import os
from collections.abc import Iterator
from pathlib import Path

from test_agent.agents.registry import LIGHTPANDA
from test_agent.config.settings_file import NAME
from test_agent.core.files import read_text, write_file
from test_agent.core.hosts import LOOPBACK
from test_agent.core.settings import Settings

_STARTER = Path(__file__).with_name("starter")
_PORT = "127.0.0.1:8081"
_OF_THE_TASK = "book"  # starts the name of each of its files


def start_suite(settings: Settings) -> Iterator[tuple[str, Path]]:
    """Write what is missing, and say of each file what became of it: WROTE, KEPT or SKIP."""
    root, example, settings_file = settings.root, {}, settings.root / NAME
    usual, addition = (read_text(_STARTER / name) for name in (NAME, "for-the-example.toml"))
    has_other_settings = os.path.lexists(settings_file) and not _holds(settings_file, usual + addition)
    for path in filter(Path.is_file, sorted((_STARTER / "example").rglob("*"))):
        folder, *rest = path.relative_to(_STARTER / "example").parts
        if (folder == "cases" or rest[0] == "turns") and settings.agent.preset != LIGHTPANDA:
            continue  # another agent has other tools
        if path.name.startswith(_OF_THE_TASK) and has_other_settings:
            continue  # it needs its route
        place = settings.fixtures if folder == "fixtures" and settings.fixtures else root / folder
        example[place.joinpath(*rest)] = read_text(path).replace(_PORT, f"{LOOPBACK}:{settings.port}")
    # The example's files pass only together, so one of the user's under the same name rules them all out.
    clash = any(os.path.lexists(path) and not _holds(path, text) for path, text in example.items())
    others = {root / ".github/workflows" / path.name: read_text(path) for path in sorted(_STARTER.glob("workflows/*"))}
    others[settings_file] = usual if clash else usual + addition
    for path, text in {**example, **others}.items():
        if os.path.lexists(path):
            yield "KEPT", path
        elif clash and path in example:
            yield "SKIP", path
        else:
            write_file(path, text)
            yield "WROTE", path


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()
