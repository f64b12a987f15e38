"""`[targets.NAME]`: further agents and models to test, each laid over `[agent]`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from test_agent.agents.registry import LIGHTPANDA
from test_agent.config import agent_settings
from test_agent.core import values
from test_agent.core.file_names import folded, require_portable
from test_agent.core.keys import Key, KeyPath, Table
from test_agent.core.settings import DEFAULT_TARGET, Target
from test_agent.core.values import Document

# A variable overrides [agent] alone, or it would make every target the same.
KEYS = {name: key._replace(variables=()) for name, key in agent_settings.KEYS.items()}
TARGET = Key("object", "What differs from [agent].", fields=KEYS)
_OF_ONE_AGENT = ("command", "args", "save_args", "plugins", "login_files")
_OF_ONE_PROVIDER = ("base_url", "login_files")  # its key must not go to the address of another


def read_tables(document: Document, raw: Any, agent: Table) -> dict[str, Table]:
    """The whole table of each target, the default first. `agent` has been overridden by the variables already."""
    tables = {DEFAULT_TARGET: agent}
    for name, entry in document.by_name(raw, ("targets",), TARGET).items():
        try:
            require_portable(values.name(name), ".json")
            if folded(name) in map(folded, tables):
                raise ValueError(f"cannot be {name!r}, which is taken; `{DEFAULT_TARGET}` is [agent] itself")
        except ValueError as error:
            document.error(f"a target's name {error}", ("targets", name))
        else:
            tables[name] = _laid_over(agent, document.table(entry, ("targets", name), KEYS))
    return tables


def _laid_over(agent: Table, own: Table) -> Table:
    left_behind: list[str] = []
    if "preset" in own and own["preset"] != agent_settings.preset_in(agent):
        left_behind += _OF_ONE_AGENT
    if "command" in own:  # which cannot stand beside these
        left_behind += ["plugins", "preset"] if agent["preset"] == LIGHTPANDA else ["plugins"]
    if own.get("provider", agent["provider"]) != agent["provider"]:
        left_behind += _OF_ONE_PROVIDER
    inherited = {key: value for key, value in agent.items() if key not in left_behind}
    return Table(KEYS, {**inherited, **own, "env": agent["env"] | own["env"]})


def read_target(
    root: Path, document: Document, raw: Mapping[str, Any], name: str, table: Table, given: Mapping[str, str]
) -> Target:
    """`raw` is the whole file."""

    def line_of(keys: KeyPath) -> int:
        """An error in an inherited key is at its line under [agent]."""
        is_own = name != DEFAULT_TARGET and isinstance(own := raw["targets"][name], dict) and keys[-1] in own
        return document.line_of(("targets", name, *keys[1:]) if is_own else keys)

    return Target(*agent_settings.read_agent(root, document._replace(line_of=line_of), table, given), name)
