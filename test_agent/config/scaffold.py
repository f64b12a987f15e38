"""The files with which a new suite starts."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from test_agent.agents.registry import LIGHTPANDA
from test_agent.config.schemas.registry import schema_text
from test_agent.config.settings_file import NAME
from test_agent.core.files import read_text, write_file
from test_agent.core.hosts import LOOPBACK
from test_agent.core.settings import Settings

_STARTER = Path(__file__).with_name("starter")
_PORT = "127.0.0.1:8081"
_OF_THE_TASK = "book"  # starts the name of each of its files
_BEFORE_THE_TESTS = "      # Ubuntu forbids"  # in both workflows
# Discovery skips a hidden folder, and git does not ignore this one, so that every clone has them.
SCHEMA_FOLDER = ".test-agent-schemas"
_FOR_EDITORS = ("task", "drill", "drill-suite", "turns", "settings")
# The comments that language servers read. A path is from the file's folder.
_TASK_COMMENT = f"# yaml-language-server: $schema=../{SCHEMA_FOLDER}/task.json\n"
_SETTINGS_COMMENT = f"#:schema ./{SCHEMA_FOLDER}/settings.json\n\n"
AGENTS = (LIGHTPANDA, *sorted(path.name for path in (_STARTER / "agents").iterdir()))


class Starter(NamedTuple):
    """What differs for each agent."""

    settings: str = read_text(_STARTER / NAME)
    turns: Path | None = _STARTER / "example/scripts/turns"
    install: tuple[str, ...] = ()  # commands
    key: str = "GEMINI_API_KEY"


def starter_for(agent: str | None) -> Starter:
    """An agent that we have no turn scripts for has other tools, and gets only the replay."""
    usual = Starter()
    if agent == LIGHTPANDA or agent not in AGENTS:
        return usual if agent == LIGHTPANDA else usual._replace(turns=None)
    own = tomllib.loads(read_text((folder := _STARTER / "agents" / str(agent)) / "starter.toml"))
    settings = re.sub(r"(?s)\[agent\]\n.*?\n\n", lambda _: f"{own['settings']}\n", usual.settings)
    return Starter(settings, folder / own.get("turns", "turns"), tuple(own["install"]), own.get("key", usual.key))


def start_suite(settings: Settings, starter: Starter) -> Iterator[tuple[str, Path]]:
    """Write what is missing, and say of each file what became of it: WROTE, KEPT or SKIP."""
    root, example, settings_file = settings.root, {}, settings.root / NAME
    usual, addition = starter.settings, read_text(_STARTER / "for-the-example.toml")
    has_other_settings = os.path.lexists(settings_file) and not _holds(settings_file, usual + addition)
    for path in filter(Path.is_file, sorted((_STARTER / "example").rglob("*"))):
        folder, *rest = path.relative_to(_STARTER / "example").parts
        if (folder == "cases" or rest[0] == "turns") and not starter.turns:
            continue
        if path.name.startswith(_OF_THE_TASK) and has_other_settings:
            continue  # it needs its route
        source = starter.turns.joinpath(*rest[1:]) if starter.turns and rest[0] == "turns" else path
        place = settings.fixtures if folder == "fixtures" and settings.fixtures else root / folder
        example[place.joinpath(*rest)] = read_text(source).replace(_PORT, f"{LOOPBACK}:{settings.port}")
    # The example's files pass only together, so one of the user's under the same name rules them all out.
    clash = any(os.path.lexists(path) and not _holds(path, text) for path, text in example.items())
    workflows = sorted(_STARTER.glob("workflows/*"))
    others = {root / ".github/workflows" / path.name: _workflow(read_text(path), starter) for path in workflows}
    others[settings_file] = usual if clash else usual + addition
    for path, text in {**example, **others, **_schemas(root)}.items():
        if os.path.lexists(path):
            yield "KEPT", path
        elif clash and path in example:
            yield "SKIP", path
        else:
            write_file(path, _schema_comment(path) + text)
            yield "WROTE", path


def outdated_schemas(root: Path) -> list[Path]:
    """Those that another release wrote, or this one with other plugins."""
    return [path for path, text in _schemas(root).items() if not _holds(path, text)]


def _schemas(root: Path) -> dict[Path, str]:
    return {root / SCHEMA_FOLDER / f"{name}.json": schema_text(name) for name in _FOR_EDITORS}


def _schema_comment(path: Path) -> str:
    if path.name == NAME:
        return _SETTINGS_COMMENT
    return _TASK_COMMENT if (path.parent.name, path.suffix) == ("cases", ".yaml") else ""


def _workflow(text: str, starter: Starter) -> str:
    steps = "".join(f"      - run: {command}\n" for command in starter.install)
    return text.replace(_BEFORE_THE_TESTS, steps + _BEFORE_THE_TESTS).replace(Starter().key, starter.key)


def _holds(path: Path, text: str) -> bool:
    """With or without the comment that names its schema, which earlier releases did not write."""
    return path.is_file() and path.read_bytes().removeprefix(_schema_comment(path).encode()) == text.encode()
