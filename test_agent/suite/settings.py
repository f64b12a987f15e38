"""Settings from the file and the variables. A variable beats the file, which beats the default."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from test_agent.agents.providers import ALL_KEY_VARIABLES, KEY_VARIABLES
from test_agent.core import values
from test_agent.core.errors import Findings, unknown
from test_agent.core.redaction import SHORTEST, passwords_in, secrets_among
from test_agent.core.settings import LOOPBACK, AgentSettings, Model, Ready, Service, Settings
from test_agent.core.values import Document, Keys, Reader
from test_agent.suite import environment


def _provider(value: Any) -> str:
    if values.text(value) not in KEY_VARIABLES:
        raise ValueError(f"names an {unknown('provider', value, KEY_VARIABLES)}")
    return str(value)


def _preset(value: Any) -> str:
    if value != "lightpanda":
        raise ValueError(f"names an {unknown('agent', str(value), ['lightpanda'])}")
    return str(value)


def _command(value: Any) -> tuple[str, ...]:
    if not value or isinstance(value, str) or not values.texts(value)[0]:
        raise ValueError('must be a list of a program and its arguments, such as ["./app", "--port", "3000"]')
    return values.texts(value)


_PORT = values.whole(1, 65535)

TABLES: dict[str, dict[str, Reader]] = {
    "fixtures": {"dir": values.text, "port": _PORT},
    "agent": {
        "preset": _preset,
        "provider": _provider,
        "model": values.text,
        "base_url": values.url,
        "args": values.texts,
        "env": values.variables,
    },
    "limits": {"case_tokens": values.tokens},
}
SERVICE: dict[str, Reader] = {
    "name": values.name,
    "command": _command,
    "env": values.variables,
    "ready": values.anything,
}
READY: dict[str, Reader] = {"url": values.url, "contains": values.text, "port": _PORT, "timeout": values.seconds}

# Each variable, and the setting that it overrides.
VARIABLES = {
    "LP_PROVIDER": ("agent", "provider"),
    "LP_MODEL": ("agent", "model"),
    "LP_BASE_URL": ("agent", "base_url"),
    "MAX_TOKENS": ("limits", "case_tokens"),
}


def read_settings(root: Path, document: Document, raw: dict[str, Any], environ: Mapping[str, str]) -> Settings:
    # An empty variable counts as unset: that is how CI hands over a missing secret.
    given = {name: value for name, value in environ.items() if value.strip()}
    top = document.table(raw, (), dict.fromkeys([*TABLES, "services", "case"], values.anything))
    tables = {name: document.table(top.get(name, {}), (name,), readers) for name, readers in TABLES.items()}
    _override(tables, given, document.findings)
    fixtures, agent = tables["fixtures"], tables["agent"]

    folder = root / fixtures.get("dir", "fixtures")
    if "dir" in fixtures and not folder.is_dir():
        document.error(f"dir names {fixtures['dir']!r}, which is not a folder", ("fixtures", "dir"))

    added = agent.get("env", {})
    env = environment.for_agent(given, added)
    proxy = given.get("LP_HTTP_PROXY", "").strip() or None
    services = _services(document, top.get("services", []), environ)
    secrets = [
        *(given[name] for name in ALL_KEY_VARIABLES if name in given),
        *secrets_among(env),
        *secrets_among(added),
        *passwords_in([proxy or "", agent.get("base_url", ""), *agent.get("args", ())]),
    ]
    for service in services:
        # A service inherits every variable, and a short one such as USE_KEY=true is more likely a switch.
        secrets += secrets_among({n: v for n, v in service.env.items() if v != environ.get(n) or len(v) >= 8})
    for name, value in env.items():
        if secrets_among({name: value}) == [value] and 0 < len(value) < SHORTEST:
            document.findings.warn(f"{name} is too short to be masked in the output")
    binary = next(((name, given[name]) for name in ("LPD", "LPD_PATH") if name in given), None)
    return Settings(
        root=root,
        fixtures=folder if folder.is_dir() else None,
        port=fixtures.get("port", 8081),
        agent=AgentSettings(binary, agent.get("args", ()), env, proxy),
        model=_model(agent, {**added, **given}),
        case_tokens=tables["limits"].get("case_tokens", 3_000_000),
        services=services,
        secrets=tuple(secrets),
    )


def _override(tables: dict[str, dict[str, Any]], given: Mapping[str, str], findings: Findings) -> None:
    for variable, (table, key) in VARIABLES.items():
        if variable in given:
            try:
                tables[table][key] = TABLES[table][key](given[variable].strip())
            except ValueError as error:
                findings.error(f"{variable} {error}")


def _model(agent: Mapping[str, Any], given: Mapping[str, str]) -> Model:
    provider = agent.get("provider", "gemini")
    key = next((given[name].strip() for name in KEY_VARIABLES[provider] if name in given), None)
    base_url = agent.get("base_url") or (given.get("OPENAI_BASE_URL") if provider == "openai_compatible" else None)
    return Model(provider, agent.get("model", "gemini-3.6-flash"), base_url, key)


def _services(document: Document, raw: Any, environ: Mapping[str, str]) -> tuple[Service, ...]:
    if not isinstance(raw, list):
        document.error("write each service under [[services]], with two brackets", ("services",))
        return ()
    services: list[Service] = []
    for index, entry in enumerate(raw):
        keys = ("services", index)
        table = document.table(entry, keys, SERVICE)
        if isinstance(entry, dict) and "command" not in entry:
            document.error("a service needs a command", keys)
        if "command" in table:
            name = table.get("name", f"{index + 1}-{Path(table['command'][0]).name}")
            if any(service.name == name for service in services):
                document.error(f"two services are named {name!r}", (*keys, "name"))
            ready = _ready(document, table["ready"], (*keys, "ready")) if "ready" in table else None
            env = environment.for_service(environ, table.get("env", {}))
            services.append(Service(name, table["command"], env, ready))
    return tuple(services)


def _ready(document: Document, raw: Any, keys: Keys) -> Ready | None:
    table = document.table(raw, keys, READY)
    timeout = table.get("timeout", 30.0)
    if isinstance(raw, dict) and (("url" in raw) == ("port" in raw) or ("contains" in raw and "url" not in raw)):
        document.error("ready needs either a url, with or without contains, or a port", keys)
    elif "url" in table:
        url = urlsplit(table["url"])
        port = url.port or (443 if url.scheme == "https" else 80)
        return Ready(url.hostname or LOOPBACK, port, table["url"], table.get("contains"), timeout)
    elif "port" in table:
        return Ready(LOOPBACK, table["port"], None, None, timeout)
    return None
