"""The `[scenarios]` table and its variables: the app, what a model may do to it, and who looks at screenshots."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from test_agent.agents.providers import OLLAMA_KEY
from test_agent.app.ready_check import read_ready
from test_agent.core import hosts, values
from test_agent.core.keys import Reader
from test_agent.core.settings import Model, ScenarioSettings, Service
from test_agent.core.values import Document

_CLOUD, _LOCAL = "https://ollama.com", "http://127.0.0.1:11434"


def _command(value: Any) -> tuple[str, ...]:
    return ("/bin/sh", "-c", values.text(value)) if isinstance(value, str) else values.command(value)


READERS: dict[str, Reader] = {
    "base_url": values.url,
    "db": values.text,
    "reset": _command,
    "hosts": hosts.hosts,
    "allow": lambda value: tuple(map(values.one_of("permission", ("shell", "sql_write")), values.texts(value))),
    "assertions_at": values.one_of("time", ("end", "any_step")),
    "fixtures": values.anything,
}
FIXTURE: dict[str, Reader] = {"command": _command, "ready": values.anything}
VARIABLES: dict[str, Reader] = {
    **dict.fromkeys(("BASE_URL", "PLAYER_URL", "OLLAMA_BASE_URL"), values.url),
    **dict.fromkeys(("APP_DB", "PLAYER_DB", "OLLAMA_MODEL", OLLAMA_KEY), values.text),
    **dict.fromkeys(
        ("LLM_E2E_SCREENSHOTS", "LLM_E2E_OPEN_ISSUE"), lambda v: v == "1" or (v != "0" and values.boolean(v))
    ),
}


def read_scenarios(
    root: Path,
    document: Document,
    table: Mapping[str, Any],
    given: Mapping[str, str],
) -> ScenarioSettings:
    """A variable as common as BASE_URL may be there for another program, so only a scenario minds a bad one."""
    variables, faults = {}, []
    for name in (name for name in VARIABLES if name in given):
        try:
            variables[name] = VARIABLES[name](given[name].strip())
        except ValueError as error:
            faults.append(f"{name} {error}")
    base_url = (
        variables.get("BASE_URL") or variables.get("PLAYER_URL") or table.get("base_url", "http://localhost:8080")
    )
    named = variables.get("APP_DB") or variables.get("PLAYER_DB")
    db = (
        Path(named).expanduser().absolute()
        if named
        else root / os.path.expanduser(table["db"])
        if "db" in table
        else None
    )
    fixtures, raw = {}, table.get("fixtures", {})
    names = dict.fromkeys(raw if isinstance(raw, dict) else (), values.anything)
    for name, entry in document.table(raw, ("scenarios", "fixtures"), names).items():
        fixture = document.table(entry, keys := ("scenarios", "fixtures", name), FIXTURE)
        if isinstance(entry, dict) and "command" not in entry:
            document.error("a fixture needs a command", keys)
        ready = read_ready(document, fixture["ready"], (*keys, "ready")) if "ready" in fixture else None
        fixtures[name] = Service(name, fixture.get("command", ()), {}, ready)
    return ScenarioSettings(
        base_url.rstrip("/"),
        db,
        table.get("reset", ()),
        table.get("hosts", ()),
        table.get("allow", ()),
        table.get("assertions_at", "end"),
        fixtures,
        variables.get("LLM_E2E_SCREENSHOTS", False),
        _vision(variables),
        variables.get("LLM_E2E_OPEN_ISSUE", False),
        tuple(faults),
    )


def _vision(variables: Mapping[str, Any]) -> Model | None:
    url, name, key = (variables.get(each) for each in ("OLLAMA_BASE_URL", "OLLAMA_MODEL", OLLAMA_KEY))
    if not (url or name or key):
        return None
    url = re.sub("(/api|/v1)?/*$", "", url or (_CLOUD if key else _LOCAL), count=1)
    usual = "qwen3-vl:235b-instruct" if url == _CLOUD else "llama3.2-vision"
    return Model("openai_compatible", name or usual, f"{url}/v1", key)
