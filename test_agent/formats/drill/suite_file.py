"""Reading a `drill_suite`: what its drills need to be up."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core import values
from test_agent.core.exact_json import map_strings
from test_agent.core.keys import KeyPath, Reader
from test_agent.core.settings import LOOPBACK, Ready, Settings
from test_agent.core.values import Document
from test_agent.formats.tables import COUNT, SECONDS, TOP, entries, table, texts_by_name

READY_SECONDS = 30.0
CONTAINER_IP = "CONTAINER_IP"


class Part(NamedTuple):
    """A service, or one of the setup commands."""

    name: str
    setup: str | None
    ready: Ready | None = None
    teardown: tuple[str, ...] = ()
    environment: Mapping[str, str] = {}


class Injection(NamedTuple):
    credential: str
    target: str  # a variable or a path
    field: str | None
    format: str = "raw"
    mode: int = 0o600


class DrillSuite(NamedTuple):
    name: str
    root: Path
    path: Path
    description: str
    notes: Mapping[str, str]  # the keys that are only for `instructions`
    base_url: str | None
    environment: Mapping[str, str]
    configure: tuple[str, ...]
    parts: tuple[Part, ...]
    ready: Ready | None
    teardown: tuple[str, ...]
    credentials: Mapping[str, str]
    variables: tuple[Injection, ...]
    files: tuple[Injection, ...]


def _mode(value: Any) -> int:
    if not (found := re.fullmatch(r"(?:0o?)?([0-7]{3})", values.words(value).strip())):
        raise ValueError("must be three octal digits, such as 0600")
    return int(found[1], 8)


def _variable(value: Any) -> str:
    if not re.fullmatch(r"[^=\s]+", values.words(value)):
        raise ValueError("must be the name of a variable")
    return str(value)


_NOTES = ("template", "workspace", "branch", "run_instructions")
_CONFIG: dict[str, Reader] = {
    **dict.fromkeys(_NOTES, values.words),
    **dict.fromkeys(("configure", "setup", "teardown"), values.one_or_more),
    **dict.fromkeys(("environment", "ready_check", "services", "credentials", "credential_injection"), values.anything),
    "base_url": values.url,
}
_SERVICE: dict[str, Reader] = {
    **dict.fromkeys(("name", "setup"), values.words),
    **dict.fromkeys(("ready_check", "environment"), values.anything),
    "teardown": values.one_or_more,
}
_NEEDS = {"http": "url", "port": "port", "output_contains": "pattern"}
_READY: dict[str, Reader] = {
    "type": values.one_of("ready check", _NEEDS),
    "url": values.url,
    "port": values.spelt(values.whole(0, 65535)),
    **dict.fromkeys(("host", "pattern"), values.words),
    **dict.fromkeys(("timeout", "interval"), SECONDS),
    "stable_count": COUNT,
}
_FROM: dict[str, Reader] = dict.fromkeys(("credential", "field"), values.words)
_FILE = _FROM | {
    "path": values.words,
    "format": values.one_of("format", ("raw", "json", "yaml", "dotenv")),
    "mode": _mode,
}


def container_ip(settings: Settings) -> str:
    given = settings.environ.get(CONTAINER_IP, "").strip()
    return given if re.fullmatch(r"[\w.:\[\]-]+", given) else LOOPBACK


def read_suite(name: str, raw: dict[str, Any], document: Document, settings: Settings) -> DrillSuite:
    raw = {key: value for key, value in raw.items() if value != []}  # an empty `nodes` or `flow`
    top = table(document, raw, (), TOP | {"suite_config": values.anything})
    keys: KeyPath = ("suite_config",)
    placeholder, address = f"{{{{{CONTAINER_IP}}}}}", container_ip(settings)
    filled = map_strings(top.get("suite_config"), lambda text: text.replace(placeholder, address))
    config = table(document, filled, keys, _CONFIG)
    parts = [Part(f"setup-{number}", line) for number, line in enumerate(config.get("setup", ()), 1)]
    for at, entry in entries(document, config.get("services"), (*keys, "services")):
        service = table(document, entry, at, _SERVICE, "name")
        if any(part.name == service.get("name") for part in parts):
            document.error(f"two services are named {service['name']!r}", (*at, "name"))
        ready = _ready(document, service.get("ready_check"), (*at, "ready_check"))
        if not ready and "setup" not in service:
            document.error("a service needs a setup command or a ready_check", at)
        own = _environment(document, service.get("environment"), (*at, "environment"))
        parts.append(Part(service.get("name", ""), service.get("setup"), ready, service.get("teardown", ()), own))
    return DrillSuite(
        name,
        settings.root,
        document.path,
        top.get("description", ""),
        {key: value for key, value in (top | config).items() if key in _NOTES},
        config.get("base_url"),
        _environment(document, config.get("environment"), (*keys, "environment")),
        config.get("configure", ()),
        tuple(parts),
        _ready(document, config.get("ready_check"), (*keys, "ready_check")),
        config.get("teardown", ()),
        texts_by_name(document, config.get("credentials"), (*keys, "credentials")),
        *_injections(document, config.get("credential_injection"), (*keys, "credential_injection")),
    )


def no_suite(document: Document, settings: Settings) -> DrillSuite:
    """For a drill that was saved from a scenario, or whose own suite is missing."""
    return read_suite("", {}, document, settings)._replace(base_url=settings.scenarios.base_url)


def _environment(document: Document, raw: Any, keys: KeyPath) -> dict[str, str]:
    variables = texts_by_name(document, raw, keys)
    for name in (name for name in variables if not re.fullmatch(r"[^=\s]+", name)):
        document.error(f"{name!r} is no name for a variable", (*keys, name))
    return variables


def _ready(document: Document, raw: Any, keys: KeyPath) -> Ready | None:
    if not raw:
        return None
    check = table(document, raw, keys, _READY, "type")
    if "type" not in check:
        return None
    if not check.get(needed := _NEEDS[check["type"]]):
        if check.get("port") == 0:  # Astonish writes that for "none"
            document.diagnostics.warn("this ready_check checks nothing", document.path, document.line_of(keys))
        elif not raw.get(needed):
            document.error(f"a ready_check of type {check['type']} needs a {needed}", keys)
        return None
    timeout = check.get("timeout") or READY_SECONDS
    if needed == "url":
        pattern = document.table(
            {"pattern": check["pattern"]} if "pattern" in check else {}, keys, {"pattern": values.regex}
        )
        ready = Ready.at(check["url"], None, timeout)._replace(pattern=pattern.get("pattern"))
    elif needed == "port":
        ready = Ready(check.get("host", "localhost"), check["port"], None, None, timeout)
    else:
        ready = Ready(LOOPBACK, None, None, check["pattern"], timeout)
    return ready._replace(stable_count=check.get("stable_count") or 3, interval=check.get("interval") or 2.0)


def _injections(document: Document, raw: Any, keys: KeyPath) -> tuple[tuple[Injection, ...], tuple[Injection, ...]]:
    lists = table(document, raw, keys, dict.fromkeys(("env", "files"), values.anything))

    def read(name: str, readers: Mapping[str, Reader], target: str) -> tuple[Injection, ...]:
        found: list[Injection] = []
        for at, entry in entries(document, lists.get(name), (*keys, name)):
            each = table(document, entry, at, readers, "credential", target)
            if any(other.target == each.get(target) for other in found):
                document.error(f"{each[target]} is injected twice", (*at, target))
            more = {key: each[key] for key in ("format", "mode") if key in each}
            found.append(Injection(each.get("credential", ""), each.get(target, ""), each.get("field"), **more))
        return tuple(found)

    return read("env", _FROM | {"var": _variable}, "var"), read("files", _FILE, "path")
