"""Settings from the file and the variables. A variable beats the file, which beats the default."""

from collections.abc import Mapping, Sequence
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

from test_agent.agents.providers import ALL_KEY_VARIABLES, OLLAMA_KEY
from test_agent.app.ready_check import READY, read_ready
from test_agent.config import (
    agent_settings,
    app_settings,
    environment,
    fixture_settings,
    frozen_settings,
    plugin_settings,
    target_settings,
)
from test_agent.config.case_settings import CASE_KEYS
from test_agent.core import credentials, interpolation, values
from test_agent.core.errors import Diagnostics
from test_agent.core.keys import Key, Table
from test_agent.core.redaction import SHORTEST, named_secrets, passwords_in, secrets_among, without_switches
from test_agent.core.settings import (
    DEFAULT_TARGET,
    DUMMY_KEY,
    AgentSettings,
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
from test_agent.matchers import json_path


def _ceiling(value: Any) -> int | None:
    if str(value).strip().lower() == UNMETERED:
        return None
    try:
        return values.tokens(value)
    except ValueError as error:
        raise ValueError(f'{error}; "{UNMETERED}" turns the ceiling off') from None


def _notify_command(value: Any) -> tuple[str, ...]:
    names = ("title", "reason", "report")
    interpolation.check_names(values.command(value), names)
    interpolation.check_not_code(value, names)
    return tuple(value)


def _parts(value: Any) -> tuple[str | json_path.JsonPath, ...]:
    if "." in (texts := values.texts(value)):
        raise ValueError("contains '.', which is the whole request; name the fields that vary")
    named = values.one_of("part", ("system", "tools"))
    return tuple(json_path.parse(text) if text.startswith(".") else named(text) for text in texts)


def _viewport(value: Any) -> tuple[int, int]:
    if not isinstance(value, list) or len(value) != 2:
        raise ValueError("must be a width and a height, such as [1280, 720]")
    width, height = map(values.whole(100, 7000), value)
    return width, height


def _section(help: str, fields: Mapping[str, Key]) -> Key:
    return Key("object", help, default={}, fields=fields)


def _price(what: str, *, required: bool = False) -> Key:
    return Key("number", f"Dollars for a million {what}.", values.or_zero(values.dollars), required=required)


_LIMITS_KEYS = {
    "case_tokens": Key(
        ("integer", "string"),
        f'The most tokens that one case may use, or "{UNMETERED}".',
        _ceiling,
        3_000_000,
        variables=("MAX_TOKENS",),
    ),
    "run_tokens": Key(
        ("integer", "string"), "Stop calling the model once a run has used this many tokens.", values.tokens
    ),
    "run_usd": Key("number", "Stop calling the model once a run has cost this many dollars.", values.dollars),
    "alert_usd": Key("number", "Warn when a run costs more than this many dollars.", values.dollars, 0.5),
    "month_usd": Key("number", "Warn when a month's runs cost more than this many dollars.", values.dollars),
}
_ON_FAILURE_KEYS = {
    "command": values.text_list("The command to run when a case starts to fail.", _notify_command),
    "escalate": values.text_list("The command to run once a case has been failing for 24 hours.", _notify_command),
}
_RECORDINGS_KEYS = {
    "mask": values.text_list("Regexes for text that a replay does not compare.", values.regexes),
    "ignore": values.text_list("What a replay does not compare: system, tools, or paths such as .seed.", _parts),
}
_BROWSER_KEYS = {
    "chromium": Key("string", "The Chromium that browser steps use.", values.text, variables=("TEST_AGENT_CHROMIUM",)),
    "args": values.text_list("Further flags for Chromium."),
    "viewport": Key("array", "The page's width and height.", _viewport, (1280, 720), items=Key("integer", "")),
    "timezone": Key("string", "The time zone of the browsers; by default, the machine's.", values.time_zone),
}
PRICE_KEYS = {
    "input": _price("input tokens", required=True),
    "output": _price("output tokens", required=True),
    "cached": _price("tokens that are read from a cache; by default, as for input"),
    "cache_written": _price("tokens that are written to a cache; by default, as for input"),
}
_PRICE = Key("object", "The price of a model.", fields=PRICE_KEYS)
SERVICE_KEYS = {
    "name": Key("string", "Its name in messages and for its log.", values.name),
    "command": Key("array", "The program and its arguments.", values.command, required=True, items=values.TEXT),
    "env": environment.added_to("the service's"),
    "ready": READY,
}
_SERVICE = Key("object", "A program that runs while the cases do.", fields=SERVICE_KEYS)

# The whole of test-agent.toml.
KEYS = {
    **plugin_settings.KEYS,
    "fixtures": _section("The server for the suite's own pages.", fixture_settings.KEYS),
    "agent": _section("The agent under test, and its model.", agent_settings.KEYS),
    "targets": Key("object", "Further agents and models, by name.", default={}, items=target_settings.TARGET),
    "limits": _section("What a case and a run may spend.", _LIMITS_KEYS),
    "triage": _section("The model that explains failures.", agent_settings.second_model_keys("--triage")),
    "judge": _section("The model of `judge` assertions.", agent_settings.second_model_keys("the judge")),
    "on_failure": _section("The commands that notify people of a failure.", _ON_FAILURE_KEYS),
    "recordings": _section("What the replay of a recording does not compare.", _RECORDINGS_KEYS),
    "frozen": _section("How frozen sites are kept and matched.", frozen_settings.KEYS),
    "browser": _section("The browser of drills and scenarios.", _BROWSER_KEYS),
    "app": _section("The app under test.", app_settings.KEYS),
    "scenarios": _section("Another name for [app].", app_settings.KEYS),
    "prices": Key("object", "Prices, by the model's id.", default={}, items=_PRICE),
    "services": Key("array", "The programs to start before the cases, in order.", default=[], items=_SERVICE),
    "case": Key(
        "object",
        "Settings for the cases that an id or a glob matches.",
        default={},
        items=Key("object", "One id or glob.", fields=CASE_KEYS),
    ),
}


def read_settings(root: Path, document: Document, raw: dict[str, Any], environ: Mapping[str, str]) -> Settings:
    # An empty variable counts as unset: that is how CI hands over a missing secret.
    given = {name: value for name, value in environ.items() if value.strip()}
    top = document.table(raw, (), KEYS)
    tables = {name: document.table(top[name], (name,), key.fields) for name, key in KEYS.items() if key.fields}
    _override(tables["agent"], agent_settings.KEYS, given, document.diagnostics)
    _override(tables["limits"], _LIMITS_KEYS, given, document.diagnostics)
    limits, on_failure = tables["limits"], tables["on_failure"]

    browser = _browser(tables["browser"], given)
    target_tables = target_settings.read_tables(document, top["targets"], tables["agent"])
    targets = {
        name: target_settings.read_target(root, document, raw, name, table, given | browser.env)
        for name, table in target_tables.items()
    }
    model = targets[DEFAULT_TARGET].model
    triage_model, judge_model = (agent_settings.second_model(tables[job], model, given) for job in ("triage", "judge"))
    services = _services(document, top["services"], environ)
    app = app_settings.read_app(root, document, tables, given)
    fixtures = fixture_settings.read_folder(root, document, tables["fixtures"])

    stored = credentials.stored_in(given)
    keys = {name: given[name].strip() for name in sorted(ALL_KEY_VARIABLES) if name in given}
    child_envs = [_agent_env(targets[name].agent, table["env"]) for name, table in target_tables.items()]
    child_envs += _inherited_envs(services, environ, notifies=bool(on_failure))
    for each in targets.values():
        _warn_of_short_secrets(each.agent, stored, document.diagnostics)
    secrets = (
        DUMMY_KEY,
        *keys.values(),
        given.get(OLLAMA_KEY, ""),
        *passwords_in([app.base_url, given.get("OLLAMA_BASE_URL", "")]),
        *passwords_in(each.base_url or "" for each in (triage_model, judge_model)),
        *passwords_in(s.ready.url or "" for s in (*services, *app.fixtures.values()) if s.ready),
        *(secret for credential in stored.values() for secret in credential.secrets()),
        *(secret for env in child_envs for secret in secrets_among(env)),
        *(secret for each in targets.values() for secret in each.secrets),
    )
    return Settings(
        root=root,
        fixtures=fixtures,
        routes=fixture_settings.read_routes(fixtures, document, tables["fixtures"]["routes"]),
        port=tables["fixtures"]["port"],
        target=targets[DEFAULT_TARGET],
        targets=targets,
        case_tokens=limits["case_tokens"],
        budgets=Budgets(**{name: limits[name] for name in Budgets._fields}),
        prices=_prices(document, top["prices"]),
        triage_model=triage_model,
        judge_model=judge_model,
        on_failure=OnFailure(command=on_failure["command"], escalate=on_failure["escalate"]),
        recordings=_recording_rules(tables["recordings"], browser),
        frozen=FrozenSettings(**{name: tables["frozen"][name] for name in frozen_settings.KEYS}),
        services=services,
        service_ports=tuple(each.ready.port if each.ready else None for each in services),
        browser=browser,
        app=app,
        environ=environment.for_service(environ, {}),
        inherited_secrets=tuple(secrets_among(without_switches(environ, environ))),
        credentials=stored,
        secrets=secrets,
        model_keys=(*keys.values(), *filter(None, (each.model.key for each in targets.values()))),
        named_secrets=keys | {name: value for env in child_envs[::-1] for name, value in named_secrets(env).items()},
    )


def _override(table: Table, declared: Mapping[str, Key], given: Mapping[str, str], diagnostics: Diagnostics) -> None:
    overrides, errors = environment.read_overrides(declared, given)
    table.update(overrides)
    for error in errors:
        diagnostics.error(error)


def _agent_env(agent: AgentSettings, written: Mapping[str, str]) -> Mapping[str, str]:
    """With those that the suite wrote and the agent does not get, which may hold a secret too."""
    return {**{name: value for name, value in written.items() if name not in agent.templates}, **agent.env}


def _inherited_envs(
    services: Sequence[Service], environ: Mapping[str, str], *, notifies: bool
) -> list[Mapping[str, str]]:
    """The variables that may hold a secret, for each service and the commands of `[on_failure]`."""
    inherited = [service.env for service in services]
    if notifies:
        inherited.append(environ)
    return [without_switches(env, environ) for env in inherited]


def _warn_of_short_secrets(
    agent: AgentSettings, stored: Mapping[str, credentials.Credential], diagnostics: Diagnostics
) -> None:
    first_secrets = [(name, each.secrets()[0]) for name, each in stored.items() if each.secrets()]
    for name, value in [*named_secrets(agent.env).items(), *first_secrets]:
        if 0 < len(value) < SHORTEST:
            diagnostics.warn(f"{name} is too short to be masked in the output")


def _browser(table: Table, given: Mapping[str, str]) -> BrowserSettings:
    # A message about a bad path says where it was set.
    sources = [(name, given.get(name)) for name in _BROWSER_KEYS["chromium"].variables]
    sources.append(("chromium under [browser]", table["chromium"]))
    chromium = next(((source, path) for source, path in sources if path), None)
    return BrowserSettings(chromium, args=table["args"], viewport=table["viewport"], timezone=table["timezone"])


def _recording_rules(table: Table, browser: BrowserSettings) -> RecordingRules:
    zone: tzinfo = UTC
    if browser.timezone and browser.timezone != "UTC":
        from zoneinfo import ZoneInfo

        zone = ZoneInfo(browser.timezone)
    return RecordingRules(mask=table["mask"], ignore=table["ignore"], zone=zone)


def _prices(document: Document, raw: Any) -> dict[str, Price]:
    prices = {}
    required = {name for name, key in PRICE_KEYS.items() if key.required}
    for name, entry in document.by_name(raw, ("prices",), _PRICE).items():
        if not isinstance(entry, dict) or not entry.keys() >= required:
            document.error('a price needs input and output, under [prices."MODEL"] with the quotes', ("prices", name))
        elif len(table := document.table(entry, ("prices", name), PRICE_KEYS)) == len(entry):
            prices[name] = Price(**{"cached": table["input"], **table})
    return prices


def _services(document: Document, raw: Any, environ: Mapping[str, str]) -> tuple[Service, ...]:
    if not isinstance(raw, list):
        document.error("write each service under [[services]], with two brackets", ("services",))
        return ()
    services: list[Service] = []
    for index, entry in enumerate(raw):
        keys = ("services", index)
        table = document.table(entry, keys, SERVICE_KEYS)
        if isinstance(entry, dict) and "command" not in entry:
            document.error("a service needs a command", keys)
        if "command" in table:
            name = table["name"] or f"{index + 1}-{Path(table['command'][0]).name}"
            if any(service.name == name for service in services):
                document.error(f"duplicate service name {name!r}", (*keys, "name"))
            ready = read_ready(document, table["ready"], (*keys, "ready")) if "ready" in table else None
            env = environment.for_service(environ, table["env"])
            services.append(Service(name, command=table["command"], env=env, ready=ready))
    return tuple(services)
