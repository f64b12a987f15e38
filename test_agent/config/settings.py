"""Settings from the file and the variables. A variable beats the file, which beats the default."""

from collections.abc import Mapping
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

from test_agent.agents.providers import ALL_KEY_VARIABLES, OLLAMA_KEY
from test_agent.app.ready_check import read_ready
from test_agent.config import agent_settings, environment, frozen_settings, scenario_settings
from test_agent.core import credentials, templates, values
from test_agent.core.errors import Diagnostics
from test_agent.core.keys import Reader
from test_agent.core.redaction import (
    SHORTEST,
    named_secrets,
    passwords_in,
    secrets_among,
    secrets_in_login,
    without_switches,
)
from test_agent.core.settings import (
    DUMMY_KEY,
    BrowserSettings,
    Budgets,
    FrozenSettings,
    OnFailure,
    RecordingRules,
    Service,
    Settings,
)
from test_agent.core.spending import Price
from test_agent.core.values import Document
from test_agent.gateway.ceiling import UNMETERED


def _ceiling(value: Any) -> int | None:
    if str(value).strip().lower() == UNMETERED:
        return None
    try:
        return values.tokens(value)
    except ValueError as error:
        raise ValueError(f'{error}; "{UNMETERED}" waives the ceiling') from None


def _ignored(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(values.one_of("part", ("system", "tools")), values.texts(value))))


def _telling_command(value: Any) -> tuple[str, ...]:
    names = ("title", "reason", "report")
    templates.check(values.command(value), names)
    templates.check_not_code(value, names)
    return tuple(value)


def _viewport(value: Any) -> tuple[int, int]:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError("must be a width and a height, such as [1280, 720]")
    width, height = map(values.whole(100, 7000), value)
    return width, height


_PORT = values.whole(1, 65535)

TABLES: dict[str, dict[str, Reader]] = {
    "fixtures": {"dir": values.text, "port": _PORT},
    "agent": agent_settings.READERS,
    "limits": {
        "case_tokens": _ceiling,
        "run_tokens": values.tokens,
        **dict.fromkeys(("run_usd", "alert_usd", "month_usd"), values.dollars),
    },
    "triage": {key: agent_settings.READERS[key] for key in ("provider", "model", "base_url")},
    "on_failure": {"command": _telling_command, "escalate": _telling_command},
    "recordings": {"mask": values.regexes, "ignore": _ignored},
    "frozen": frozen_settings.READERS,
    "browser": {"chromium": values.text, "args": values.texts, "viewport": _viewport, "timezone": values.time_zone},
    "scenarios": scenario_settings.READERS,
}
PRICE: dict[str, Reader] = dict.fromkeys(Price._fields, values.or_zero(values.dollars))
SERVICE: dict[str, Reader] = {
    "name": values.name,
    "command": values.command,
    "env": values.variables,
    "ready": values.anything,
}

CHROMIUM = "TEST_AGENT_CHROMIUM"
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
    top = document.table(raw, (), dict.fromkeys([*TABLES, "prices", "services", "case"], values.anything))
    tables = {name: document.table(top.get(name, {}), (name,), readers) for name, readers in TABLES.items()}
    _override(tables, given, document.diagnostics)
    fixtures = tables["fixtures"]

    folder = root / fixtures.get("dir", "fixtures")
    if "dir" in fixtures and not folder.is_dir():
        document.error(f"dir names {fixtures['dir']!r}, which is not a folder", ("fixtures", "dir"))

    browser = _browser(tables["browser"], given)
    agent, model = agent_settings.read_agent(root, document, tables["agent"], given | browser.env)
    triage_model, telling = agent_settings.triage_model(tables["triage"], model, given), tables["on_failure"]
    services = _services(document, top.get("services", []), environ)
    written = {name: value for name, value in tables["agent"].get("env", {}).items() if name not in agent.templates}
    handed = [{**written, **agent.env}]
    inheriting = [*(service.env for service in services), *([environ] if telling else [])]
    handed += [without_switches(env, environ) for env in inheriting]
    scenarios = scenario_settings.read_scenarios(root, document, tables["scenarios"], given)
    stored = credentials.stored_in(given)
    keys = {name: given[name].strip() for name in sorted(ALL_KEY_VARIABLES) if name in given}
    secrets = [
        DUMMY_KEY,
        *keys.values(),
        given.get(OLLAMA_KEY, ""),
        *passwords_in([scenarios.base_url, given.get("OLLAMA_BASE_URL", "")]),
        *passwords_in(s.ready.url or "" for s in (*services, *scenarios.fixtures.values()) if s.ready),
        *(secret for credential in stored.values() for secret in credential.secrets()),
        *(secret for variables in handed for secret in secrets_among(variables)),
        *passwords_in([agent.proxy or "", model.base_url or "", triage_model.base_url or ""]),
        *passwords_in([*agent.args, *agent.lightpanda_args, *agent.command]),
        *(secret for login in model.logins.values() for secret in secrets_in_login(login.decode(errors="replace"))),
    ]
    for name, value in [*named_secrets(agent.env).items(), *((n, s) for n in stored for s in stored[n].secrets()[:1])]:
        if 0 < len(value) < SHORTEST:
            document.diagnostics.warn(f"{name} is too short to be masked in the output")
    return Settings(
        root=root,
        fixtures=folder if folder.is_dir() else None,
        port=fixtures.get("port", 8081),
        agent=agent,
        model=model,
        case_tokens=tables["limits"].get("case_tokens", 3_000_000),
        budgets=Budgets._make(map({"alert_usd": 0.5, **tables["limits"]}.get, Budgets._fields)),
        prices=_prices(document, top.get("prices", {})),
        triage_model=triage_model,
        on_failure=OnFailure(telling.get("command", ()), telling.get("escalate", ())),
        recordings=_recording_rules(tables["recordings"], browser),
        frozen=FrozenSettings(**tables["frozen"]),
        services=services,
        browser=browser,
        scenarios=scenarios,
        environ=environment.for_service(environ, {}),
        inherited_secrets=tuple(secrets_among(without_switches(environ, environ))),
        credentials=stored,
        secrets=tuple(secrets),
        model_keys=(*keys.values(), *filter(None, [model.key])),
        named_secrets=keys | {name: value for each in handed[::-1] for name, value in named_secrets(each).items()},
    )


def _override(tables: Mapping[str, dict[str, Any]], given: Mapping[str, str], diagnostics: Diagnostics) -> None:
    for variable, (table, key) in VARIABLES.items():
        if variable in given:
            try:
                tables[table][key] = TABLES[table][key](given[variable].strip())
            except ValueError as error:
                diagnostics.error(f"{variable} {error}")


def _browser(table: Mapping[str, Any], given: Mapping[str, str]) -> BrowserSettings:
    named = [(CHROMIUM, given.get(CHROMIUM)), ("chromium under [browser]", table.get("chromium"))]
    chromium = next(((name, value) for name, value in named if value), None)
    return BrowserSettings(chromium, table.get("args", ()), table.get("viewport", (1280, 720)), table.get("timezone"))


def _recording_rules(table: Mapping[str, Any], browser: BrowserSettings) -> RecordingRules:
    zone: tzinfo = UTC
    if browser.timezone and browser.timezone != "UTC":
        from zoneinfo import ZoneInfo

        zone = ZoneInfo(browser.timezone)
    return RecordingRules(table.get("mask", ()), table.get("ignore", ()), zone)


def _prices(document: Document, raw: Any) -> dict[str, Price]:
    prices = {}
    names = document.table(raw, ("prices",), dict.fromkeys(raw if isinstance(raw, dict) else (), values.anything))
    for name, entry in names.items():
        if not isinstance(entry, dict) or not entry.keys() >= {"input", "output"}:
            document.error('a price needs input and output, under [prices."MODEL"] with the quotes', ("prices", name))
        elif len(table := document.table(entry, ("prices", name), PRICE)) == len(entry):
            prices[name] = Price(**{"cached": table["input"], **table})
    return prices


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
            ready = read_ready(document, table["ready"], (*keys, "ready")) if "ready" in table else None
            env = environment.for_service(environ, table.get("env", {}))
            services.append(Service(name, table["command"], env, ready))
    return tuple(services)
