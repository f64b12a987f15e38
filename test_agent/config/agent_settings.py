"""The `[agent]` table: which program runs, with which variables, and against which model."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from test_agent.agents.providers import PROVIDERS, WIRED
from test_agent.agents.registry import LIGHTPANDA, PRESETS
from test_agent.config import environment
from test_agent.core import interpolation, limits, values
from test_agent.core.files import read_bytes
from test_agent.core.keys import Key, Table
from test_agent.core.settings import AgentSettings, Model
from test_agent.core.values import Document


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


KEYS = {
    "preset": values.choice("agent", PRESETS, "The agent to test.", LIGHTPANDA),
    "command": values.text_list(
        "Your own agent's program and arguments. A preset may stand beside it.", values.command
    ),
    "provider": values.choice("provider", PROVIDERS, "The provider of the model.", "gemini")._replace(
        variables=("LP_PROVIDER",)
    ),
    "model": Key("string", "The id of the model.", values.text, "gemini-3.6-flash", variables=("LP_MODEL",)),
    "base_url": Key(
        "string", "The model's address, if it is not the provider's own.", values.url, variables=("LP_BASE_URL",)
    ),
    "scripted_provider": values.choice("provider", WIRED, "The provider that the agent uses in scripted cases."),
    "args": values.text_list("Further arguments for the agent."),
    "save_args": values.text_list("Further arguments that make your own command save a script."),
    "env": environment.added_to("the agent's"),
    "workspace": Key("string", "A folder to copy into the agent's working folder.", values.text),
    "login_files": Key(
        ("array", "object"), "Files to copy into the agent's HOME.", _login_files, {}, items=values.TEXT
    ),
    "plugins": values.text_list("The paths of plugins for opencode."),
}


def second_model_keys(job: str) -> dict[str, Key]:
    return {
        "provider": values.choice("provider", PROVIDERS, f"The provider for {job}; by default, the agent's."),
        "model": Key("string", f"The id of the model for {job}; by default, the agent's.", values.text),
        "base_url": Key("string", f"The address of the model for {job}; by default, the agent's.", values.url),
    }


def preset_in(table: Table) -> str | None:
    return None if "command" in table and "preset" not in table else table["preset"]


def read_agent(root: Path, document: Document, table: Table, given: Mapping[str, str]) -> tuple[AgentSettings, Model]:
    """`given` holds the variables that are set."""
    preset = preset_in(table)
    _check_agent(root, document, table, preset)
    # Lightpanda's arguments and variables are plain text, braces and all.
    with_placeholders = {} if preset == LIGHTPANDA else _check_placeholders(document, table)
    plain = {name: value for name, value in table["env"].items() if name not in with_placeholders}
    agent = AgentSettings(
        preset=preset,
        command=table["command"],
        save_args=table["save_args"],
        workspace=root / table["workspace"] if "workspace" in table else None,
        scripted_provider=table["scripted_provider"],
        binary=next(((name, given[name]) for name in ("LPD", "LPD_PATH") if name in given), None),
        args=table["args"],
        lightpanda_args=(*(table["args"] if preset == LIGHTPANDA else ()), *_lpd_args(given, document)),
        env=environment.for_agent(given, plain),
        templates=with_placeholders,
        proxy=given.get("LP_HTTP_PROXY", "").strip() or None,
        plugins=tuple(root / name for name in table["plugins"]),
    )
    return agent, _model(root, document, table, {**plain, **given})


def _check_agent(root: Path, document: Document, table: Table, preset: str | None) -> None:
    if "command" in table and preset == LIGHTPANDA:
        document.error(
            "with Lightpanda, give either a preset or a command; LPD names another binary", ("agent", "command")
        )
    if "save_args" in table and "command" not in table:
        document.error("save_args needs a command", ("agent", "save_args"))
    if "workspace" in table and not (root / table["workspace"]).is_dir():
        document.error(f"workspace names {table['workspace']!r}, which is not a folder", ("agent", "workspace"))
    if "plugins" in table and (preset != "opencode" or "command" in table):
        ours = "; to load a plugin of test-agent, move this line above the first table"
        document.error(f'plugins needs preset = "opencode", and no command{ours}', ("agent", "plugins"))
    for name in table["plugins"]:
        if not (root / name).exists():
            document.error(f"plugins names {name!r}, which does not exist", ("agent", "plugins"))


def _model(root: Path, document: Document, table: Table, variables: Mapping[str, str]) -> Model:
    provider, base_url = table["provider"], table["base_url"]
    if not base_url and provider == "openai_compatible":
        base_url = variables.get("OPENAI_BASE_URL")
    if base_url and "base_url" not in table:
        base_url = base_url.strip()
        try:
            values.url(base_url)
        except ValueError as error:
            document.diagnostics.error(f"OPENAI_BASE_URL {error}")
    logins = _logins(root, document, table["login_files"])
    return Model(provider, name=table["model"], base_url=base_url, key=_key(provider, variables), logins=logins)


def _lpd_args(given: Mapping[str, str], document: Document) -> list[str]:
    try:
        return shlex.split(given.get("LPD_ARGS", ""))
    except ValueError as error:
        document.diagnostics.error(f"LPD_ARGS cannot be split into arguments: {str(error).lower()}")
        return []


def _key(provider: str, variables: Mapping[str, str]) -> str | None:
    return next((variables[name].strip() for name in PROVIDERS[provider].keys if name in variables), None)


def second_model(table: Table, model: Model, given: Mapping[str, str]) -> Model:
    """The agent's, where the table says nothing else. Another address gets a key only with its provider named."""
    provider = table["provider"] or model.provider
    base_url, key = (model.base_url, model.key) if provider == model.provider else (None, _key(provider, given))
    if "base_url" in table:
        base_url, key = table["base_url"], key if "provider" in table else None
    return Model(provider, name=table["model"] or model.name, base_url=base_url, key=key)


def _check_placeholders(document: Document, table: Table) -> dict[str, str]:
    """The variables that hold any."""
    env = table["env"]
    texts = {key: table[key] for key in ("command", "args", "save_args")} | {"env": list(env.values())}
    for key, each in texts.items():
        try:
            interpolation.check_names(each, interpolation.AGENT_NAMES)
            interpolation.check_not_code([*each, *texts["args"]] if key == "command" else [], ["task"])
        except ValueError as error:
            document.error(f"{key} {error}", ("agent", key))
    used = {
        name
        for key in ("command", "args", "env")
        for text in texts[key]
        for name in interpolation.names_in_setting(text)
    }
    if "command" in table and "task" not in used:
        document.error("command never gets the task; put {task} among its arguments or in env", ("agent", "command"))
    return {name: value for name, value in env.items() if interpolation.needs_filling(value)}


def _logins(root: Path, document: Document, files: Mapping[str, str]) -> dict[str, bytes]:
    """An empty file counts as missing, like an empty variable."""
    logins = {}
    for place, source in files.items():
        if (path := root / os.path.expanduser(source)).exists():
            with document.diagnostics.gathering():
                logins[place] = read_bytes(path, limits.SETTINGS_BYTES)
    return {place: content for place, content in logins.items() if content.strip()}
