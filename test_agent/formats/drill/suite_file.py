"""Reading a `drill_suite`: the set-up that its drills share."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.actions.steps.node import WrittenNode
from test_agent.app.ready_check import READY, read_ready
from test_agent.app.set_up import Injection, Scope, SetUp, SetUpCommand
from test_agent.core import process, values
from test_agent.core.credentials import Keyring
from test_agent.core.errors import unknown
from test_agent.core.exact_json import map_strings
from test_agent.core.hosts import LOOPBACK
from test_agent.core.interpolation import CONTAINER_IP, with_container_ip
from test_agent.core.keys import ANY_TYPE, Key, KeyPath, Table
from test_agent.core.settings import Service, Settings
from test_agent.core.values import Document
from test_agent.core.yaml_tables import entries, list_key, table, text_key, texts_by_name, texts_key
from test_agent.formats.drill.shared_steps import NODE, SharedSteps, read_shared_steps

_CONFIGURE_SECONDS = 900.0

# The keys that a drill's file and a suite's have in common.
FILE_KEYS = {
    "description": text_key("What it is for. A drill may name its suite by this.", ""),
    "name": text_key("Astonish's editor writes it. It changes nothing here."),
    "template": text_key("The sandbox template, for `instructions`."),
    "layout": Key(ANY_TYPE, "Astonish's editor writes it. It changes nothing here."),
}


def _mode(value: Any) -> int:
    if not (found := re.fullmatch(r"(?:0o?)?([0-7]{3})", values.words(value).strip())):
        raise ValueError("must be three octal digits, such as 0600")
    return int(found[1], 8)


def _variable(value: Any) -> str:
    if not re.fullmatch(r"[^=\s]+", values.words(value)):
        raise ValueError("must be the name of a variable")
    return str(value)


_ENVIRONMENT = Key("object", "Variables for its commands.", items=text_key("The value."))
_SERVICE_KEYS = {
    "name": text_key("Its name in messages and logs.", "", required=True),
    "setup": text_key("The command that starts it."),
    "ready_check": READY,
    "environment": _ENVIRONMENT,
    "teardown": texts_key("Commands that stop it."),
}
_CREDENTIAL_KEYS = {
    "credential": text_key("The credential's name.", "", required=True),
    "field": text_key("One of its fields. The default is all of it."),
}
_VARIABLE_KEYS = {**_CREDENTIAL_KEYS, "var": Key("string", "The variable.", _variable, "", required=True)}
_FILE_KEYS = {
    **_CREDENTIAL_KEYS,
    "path": text_key("The file.", "", required=True),
    "format": values.choice("format", ("raw", "json", "yaml", "dotenv"), "How all the fields are written.", "raw"),
    "mode": Key("string", "The file's permissions, in octal. The default is 0600.", _mode),
}
_INJECTION_KEYS = {
    "env": list_key("Credentials as variables.", _VARIABLE_KEYS),
    "files": list_key("Credentials as files.", _FILE_KEYS),
}
_NOTES = {
    "template": FILE_KEYS["template"],
    "workspace": text_key("The checkout to bring up to date, for `instructions`."),
    "branch": text_key("The branch to check out, for `instructions`."),
    "run_instructions": text_key("What `instructions` prints, in place of its own text."),
}
# These may stand beside suite_config, or in it.
_STEP_KEYS = {
    "steps": Key("object", "Steps that its drills can `use`, by name.", items=Key("array", "Their nodes.", items=NODE)),
    "login": text_key("The steps that log in once, for all of its drills."),
}
_CONFIG_KEYS = {
    **_NOTES,
    **_STEP_KEYS,
    "base_url": Key("string", "The base of relative URLs.", values.url),
    "environment": _ENVIRONMENT,
    "configure": texts_key("Commands that run to their end first."),
    "setup": texts_key("Commands that start the app."),
    "services": list_key("Parts of the app, each with its own check.", _SERVICE_KEYS),
    "ready_check": READY,
    "teardown": texts_key("Commands that run at the end, also after a failure."),
    "credentials": Key("object", "The suite's names for stored credentials.", items=text_key("The stored name.")),
    "credential_injection": Key("object", "Credentials to hand to its commands.", fields=_INJECTION_KEYS),
}
SUITE_KEYS = {
    "type": Key("string", "What the file is.", required=True, choices=("drill_suite", "test_suite")),
    **FILE_KEYS,
    **_STEP_KEYS,
    "suite_config": Key("object", "How its app is started.", fields=_CONFIG_KEYS),
}


class DrillSuite(NamedTuple):
    name: str
    path: Path
    file: str  # that path within the suite
    description: str
    notes: Mapping[str, str]  # the keys that are only for `instructions`
    environment: Mapping[str, str]  # as it is written
    set_up: SetUp
    steps: SharedSteps
    login: WrittenNode | None  # it uses the login's steps


def container_ip(settings: Settings) -> str:
    given = settings.environ.get(CONTAINER_IP, "").strip()
    return given if re.fullmatch(r"[\w.:\[\]-]+", given) else LOOPBACK


def read_suite(name: str, raw: dict[str, Any], document: Document, settings: Settings) -> DrillSuite:
    raw = {key: value for key, value in raw.items() if value != []}  # an empty `nodes` or `flow`
    top = table(document, raw, (), SUITE_KEYS)
    keys: KeyPath = ("suite_config",)
    filled = map_strings(top["suite_config"], partial(with_container_ip, address=container_ip(settings)))
    config = table(document, filled, keys, _CONFIG_KEYS)
    environment = _environment(document, config["environment"], (*keys, "environment"))
    injections = table(document, config["credential_injection"], (*keys, "credential_injection"), _INJECTION_KEYS)
    configure = [
        SetUpCommand(
            f"`{line}`, of configure,",
            process.shell(line),
            _CONFIGURE_SECONDS,
            log=f"configure-{number}",
            detaches=True,
        )
        for number, line in enumerate(config["configure"], 1)
    ]
    file = str(document.path.relative_to(settings.root))
    set_up = SetUp(
        name=f"drills of {file}",
        title=name,
        scope=Scope.GROUP,
        environment={**settings.environ, **environment},
        keyring=Keyring(settings.credentials, texts_by_name(document, config["credentials"], (*keys, "credentials"))),
        base_url=config["base_url"],
        steps=(*configure, *_services(document, config, keys)),
        ready=read_ready(document, config["ready_check"], (*keys, "ready_check")),
        teardown=config["teardown"],
        injected_variables=_injections(document, injections, "env", _VARIABLE_KEYS, "var"),
        injected_files=_injections(document, injections, "files", _FILE_KEYS, "path"),
    )
    notes = {key: value for key, value in (top | config).items() if key in _NOTES}
    steps, login = _steps_and_login(document, top, Table(_CONFIG_KEYS, top["suite_config"] if config else {}))
    return DrillSuite(
        name=name,
        path=document.path,
        file=file,
        description=top["description"],
        notes=notes,
        environment=environment,
        set_up=set_up,
        steps=steps,
        login=login,
    )


def _steps_and_login(document: Document, top: Table, config: Table) -> tuple[SharedSteps, WrittenNode | None]:
    """`config` is as it was written, since a node fills in its own placeholders."""
    for key in _STEP_KEYS.keys() & top.keys() & config.keys():
        document.error(f"{key} is also given under suite_config", (key,))
    given = {
        key: (own[key], place)
        for own, place in ((config, ("suite_config",)), (top, ()))
        for key in _STEP_KEYS
        if own[key]
    }
    raw, keys = given.get("steps", ({}, ()))
    steps = read_shared_steps(raw, (*keys, "steps"), document)
    name, keys = given.get("login", (None, ()))
    if isinstance(name, str) and name not in steps:
        document.error(f"login names {unknown('steps', name, steps)}", (*keys, "login"))
    elif isinstance(name, str):
        return steps, WrittenNode({"use": name}, name, (*keys, "login"), document)
    return steps, None


def _services(document: Document, config: Table, keys: KeyPath) -> list[Service]:
    """Each of the setup commands counts as one too."""
    found = [
        Service(f"setup-{number}", process.shell(line) if line else (), {}, None, detaches=True)
        for number, line in enumerate(config["setup"], 1)
    ]
    for at, entry in entries(document, config["services"], (*keys, "services")):
        given = table(document, entry, at, _SERVICE_KEYS)
        if given["name"] and any(service.name == given["name"] for service in found):
            document.error(f"duplicate service name {given['name']!r}", (*at, "name"))
        ready = read_ready(document, given["ready_check"], (*at, "ready_check"))
        if not ready and not given["setup"]:
            document.error("a service needs a setup command or a ready_check", at)
        service = Service(
            name=given["name"],
            command=process.shell(given["setup"]) if given["setup"] else (),
            env=_environment(document, given["environment"], (*at, "environment")),
            ready=ready,
            detaches=True,
            teardown=given["teardown"],
        )
        found.append(service)
    return [service for service in found if service.command or service.ready]


def _environment(document: Document, raw: Any, keys: KeyPath) -> dict[str, str]:
    variables = texts_by_name(document, raw, keys)
    for name in variables:
        if not re.fullmatch(r"[^=\s]+", name):
            document.error(f"{name!r} is not a valid variable name", (*keys, name))
    return variables


def _injections(
    document: Document, lists: Table, name: str, declared: Mapping[str, Key], target: str
) -> tuple[Injection, ...]:
    found: list[Injection] = []
    for at, entry in entries(document, lists[name], ("suite_config", "credential_injection", name)):
        given = Table({**_FILE_KEYS, **declared}, table(document, entry, at, declared))
        if given[target] and any(other.target == given[target] for other in found):
            document.error(f"{given[target]} is injected twice", (*at, target))
        mode = given.get("mode", 0o600)
        found.append(Injection(given["credential"], given[target], given["field"], given["format"], mode))
    return tuple(found)
