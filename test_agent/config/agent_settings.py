"""The `[agent]` table: which program runs, with which variables, and against which model."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from test_agent.agents.providers import PROVIDERS, WIRED
from test_agent.agents.registry import LIGHTPANDA, PRESETS
from test_agent.config import environment
from test_agent.core import limits, templates, values
from test_agent.core.files import read_bytes
from test_agent.core.keys import Reader
from test_agent.core.settings import AgentSettings, Model
from test_agent.core.values import Document

_PLACEHOLDERS = ("task", "model", "provider", "base_url", "key", "save", "suite")


def _login_files(value: Any) -> dict[str, str]:
    """By their place in the agent's HOME."""
    if isinstance(value, list) and all(path.startswith("~/") for path in values.texts(value)):
        value = {path[2:]: path for path in value}
    if not isinstance(value, dict):
        raise ValueError('must list paths that start with ~/, or be a table such as { ".app/auth.json" = "PATH" }')
    for place, source in value.items():
        values.text(source)
        if not PurePosixPath(place).parts or place.startswith(("/", "~")) or ".." in place.split("/") or "\0" in place:
            raise ValueError(f"names {place!r}, which is not a path within the agent's HOME")
    return dict(value)


READERS: dict[str, Reader] = {
    "preset": values.one_of("agent", PRESETS),
    "command": values.command,
    "provider": values.one_of("provider", PROVIDERS),
    "model": values.text,
    "base_url": values.url,
    "scripted_provider": values.one_of("provider", WIRED),
    "args": values.texts,
    "save_args": values.texts,
    "env": values.variables,
    "workspace": values.text,
    "login_files": _login_files,
    "plugins": values.texts,
}


def read_agent(
    root: Path, document: Document, table: Mapping[str, Any], given: Mapping[str, str]
) -> tuple[AgentSettings, Model]:
    """`given` holds the variables that are set."""
    preset = None if "command" in table else table.get("preset", LIGHTPANDA)
    if "command" in table and "preset" in table:
        document.error("give either a preset or a command", ("agent", "command"))
    if "save_args" in table and preset:
        document.error("save_args goes with a command", ("agent", "save_args"))
    if "workspace" in table and not (root / table["workspace"]).is_dir():
        document.error(f"workspace names {table['workspace']!r}, which is not a folder", ("agent", "workspace"))
    if "plugins" in table and preset != "opencode":
        document.error('plugins goes with preset = "opencode"', ("agent", "plugins"))
    for name in (name for name in table.get("plugins", ()) if not (root / name).exists()):
        document.error(f"plugins names {name!r}, which does not exist", ("agent", "plugins"))
    written = table.get("env", {})
    # Lightpanda's arguments and variables are plain text, braces and all.
    with_placeholders = {} if preset == LIGHTPANDA else _check_placeholders(document, table)
    plain = {name: value for name, value in written.items() if name not in with_placeholders}
    agent = AgentSettings(
        preset=preset,
        command=table.get("command", ()),
        save_args=table.get("save_args", ()),
        workspace=root / table["workspace"] if "workspace" in table else None,
        scripted_provider=table.get("scripted_provider"),
        binary=next(((name, given[name]) for name in ("LPD", "LPD_PATH") if name in given), None),
        args=table.get("args", ()),
        lightpanda_args=(*(table.get("args", ()) if preset == LIGHTPANDA else ()), *_lpd_args(given, document)),
        env=environment.for_agent(given, plain),
        templates=with_placeholders,
        proxy=given.get("LP_HTTP_PROXY", "").strip() or None,
        plugins=tuple(root / name for name in table.get("plugins", ())),
    )
    variables, provider = {**plain, **given}, table.get("provider", "gemini")
    base_url = table.get("base_url") or (variables.get("OPENAI_BASE_URL") if provider == "openai_compatible" else None)
    if base_url and "base_url" not in table:
        try:
            values.url(base_url := base_url.strip())
        except ValueError as error:
            document.diagnostics.error(f"OPENAI_BASE_URL {error}")
    logins = _logins(root, document, table.get("login_files", {}))
    return agent, Model(provider, table.get("model", "gemini-3.6-flash"), base_url, _key(provider, variables), logins)


def _lpd_args(given: Mapping[str, str], document: Document) -> list[str]:
    try:
        return shlex.split(given.get("LPD_ARGS", ""))
    except ValueError as error:
        document.diagnostics.error(f"LPD_ARGS cannot be split into arguments: {str(error).lower()}")
        return []


def _key(provider: str, variables: Mapping[str, str]) -> str | None:
    return next((variables[name].strip() for name in PROVIDERS[provider].keys if name in variables), None)


def triage_model(table: Mapping[str, Any], model: Model, given: Mapping[str, str]) -> Model:
    """The agent's, where `[triage]` says nothing else. Another address gets a key only with its provider named."""
    provider = table.get("provider", model.provider)
    base_url, key = (model.base_url, model.key) if provider == model.provider else (None, _key(provider, given))
    if "base_url" in table:
        base_url, key = table["base_url"], key if "provider" in table else None
    return Model(provider, table.get("model", model.name), base_url, key)


def _check_placeholders(document: Document, table: Mapping[str, Any]) -> dict[str, str]:
    """The variables that hold any."""
    env = table.get("env", {})
    texts = {key: table.get(key, ()) for key in ("command", "args", "save_args")} | {"env": list(env.values())}
    for key, each in texts.items():
        try:
            templates.check(each, _PLACEHOLDERS)
            templates.check_not_code([*each, *texts["args"]] if key == "command" else [], ["task"])
        except ValueError as error:
            document.error(f"{key} {error}", ("agent", key))
    used = {name for key in ("command", "args", "env") for text in texts[key] for name in templates.used_in(text)}
    if "command" in table and "task" not in used:
        document.error("command never gets the task; put {task} among its arguments or in env", ("agent", "command"))
    return {name: value for name, value in env.items() if templates.holds_any(value)}


def _logins(root: Path, document: Document, files: Mapping[str, str]) -> dict[str, bytes]:
    """An empty file counts as missing, like an empty variable."""
    logins = {}
    for place, source in files.items():
        if (path := root / os.path.expanduser(source)).exists():
            with document.diagnostics.gathering():
                logins[place] = read_bytes(path, limits.SETTINGS_BYTES)
    return {place: content for place, content in logins.items() if content.strip()}
