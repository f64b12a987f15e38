"""The `[app]` table and its variables: the app, what a model may do to it, and who looks at screenshots."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from test_agent.agents.providers import OLLAMA_KEY
from test_agent.app.ready_check import READY, read_ready
from test_agent.config import environment
from test_agent.core import hosts, values
from test_agent.core.keys import Key, Table
from test_agent.core.registry import PluginEntries
from test_agent.core.settings import AppSettings, Model, Service
from test_agent.core.values import Document

_CLOUD, _LOCAL = "https://ollama.com", "http://127.0.0.1:11434"


def _command(value: Any) -> tuple[str, ...]:
    return ("/bin/sh", "-c", values.text(value)) if isinstance(value, str) else values.command(value)


def _switch(value: str) -> bool:
    return value == "1" if value in ("0", "1") else values.boolean(value)


_COMMAND = Key(("string", "array"), "", _command, (), items=values.TEXT)
FIXTURE_KEYS = {
    "command": _COMMAND._replace(help="The command that sets the fixture up.", required=True),
    "ready": READY._replace(help="With this check, the command is a service for the length of the attempt."),
}
_FIXTURE = Key("object", "A fixture that a scenario can name.", fields=FIXTURE_KEYS)
_PERMISSIONS = PluginEntries[object]("tool", beside=dict.fromkeys(("shell", "sql_write")))
KEYS = {
    "base_url": Key(
        "string", "The address of the app.", values.url, "http://localhost:8080", variables=("BASE_URL", "PLAYER_URL")
    ),
    "db": Key("string", "The app's SQLite file.", values.text, variables=("APP_DB", "PLAYER_DB")),
    "reset": _COMMAND._replace(help="The command that resets the app before a case that needs it fresh."),
    "restore_db": Key("boolean", "Put `db` back after a reset, and before a new drill's check.", values.boolean, False),
    "hosts": values.text_list("Further hosts that a scenario may reach.", hosts.hosts),
    "allow": values.choices("permission", _PERMISSIONS, "What else the model of a scenario may do."),
    "assertions_at": values.choice("time", ("end", "any_step"), "When the assertions of a scenario must hold.", "end"),
    "fixtures": Key("object", "The fixtures of the scenarios, by name.", default={}, items=_FIXTURE),
}
# The variables that override no key.
VARIABLES = {
    "OLLAMA_BASE_URL": Key("string", "The address of the model that looks at screenshots.", values.url),
    "OLLAMA_MODEL": Key("string", "The id of the model that looks at screenshots.", values.text),
    OLLAMA_KEY: Key("string", "The key of the model that looks at screenshots.", values.text),
    "LLM_E2E_SCREENSHOTS": Key("boolean", "Whether a model looks at screenshots.", _switch, False),
    "LLM_E2E_OPEN_ISSUE": Key("boolean", "Whether a scenario that fails is escalated.", _switch, False),
}


def read_app(root: Path, document: Document, tables: Mapping[str, Table], given: Mapping[str, str]) -> AppSettings:
    """A variable as common as BASE_URL may be there for another program, so only a case on the app minds a bad one."""
    own, alias = tables["app"], tables["scenarios"]
    for key in own.keys() & alias.keys():
        document.error(f"{key} is also set under [scenarios], which is another name for [app]", ("app", key))
    table = Table(KEYS, alias | own)
    overrides, bad_overrides = environment.read_overrides(KEYS, given)
    variables, bad_variables = environment.read_variables(VARIABLES, given)
    db = None
    if "db" in overrides:
        db = Path(overrides["db"]).expanduser().absolute()
    elif "db" in table:
        db = root / os.path.expanduser(table["db"])
    elif table["restore_db"]:
        what = "restore_db needs the app's SQLite file; set db, or APP_DB"
        document.error(what, ("app" if "restore_db" in own else "scenarios", "restore_db"))
    return AppSettings(
        base_url=(overrides.get("base_url") or table["base_url"]).rstrip("/"),
        has_base_url="base_url" in overrides or "base_url" in table,
        db=db,
        reset=table["reset"],
        restores_db=table["restore_db"],
        hosts=table["hosts"],
        allow=table["allow"],
        assertions_at=table["assertions_at"],
        fixtures=_fixtures(document, table["fixtures"], "app" if "fixtures" in own else "scenarios"),
        screenshots=variables["LLM_E2E_SCREENSHOTS"],
        vision=_vision_model(variables),
        escalates=variables["LLM_E2E_OPEN_ISSUE"],
        faults=(*bad_overrides, *bad_variables),
    )


def _fixtures(document: Document, raw: Any, section: str) -> dict[str, Service]:
    fixtures = {}
    for name, entry in document.by_name(raw, (section, "fixtures"), _FIXTURE).items():
        keys = (section, "fixtures", name)
        fixture = document.table(entry, keys, FIXTURE_KEYS)
        if isinstance(entry, dict) and "command" not in entry:
            document.error("a fixture needs a command", keys)
        ready = read_ready(document, fixture["ready"], (*keys, "ready")) if "ready" in fixture else None
        fixtures[name] = Service(name, command=fixture["command"], env={}, ready=ready)
    return fixtures


def _vision_model(variables: Table) -> Model | None:
    url, name, key = variables["OLLAMA_BASE_URL"], variables["OLLAMA_MODEL"], variables[OLLAMA_KEY]
    if not (url or name or key):
        return None
    url = re.sub("(/api|/v1)?/*$", "", url or (_CLOUD if key else _LOCAL), count=1)
    usual = "qwen3-vl:235b-instruct" if url == _CLOUD else "llama3.2-vision"
    return Model("openai_compatible", name=name or usual, base_url=f"{url}/v1", key=key)
