"""The settings of a run, after flags, variables and the file have been weighed."""

from collections.abc import Mapping
from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from test_agent.core.credentials import Credential
from test_agent.core.hosts import LOOPBACK, Host, port_of
from test_agent.core.redaction import passwords_in, secrets_among, secrets_in_login
from test_agent.core.request_pattern import RequestPattern
from test_agent.core.spending import Price

DUMMY_KEY = "no-real-key-0000-from-test-agent"  # what an agent behind the gateway gets
DEFAULT_TARGET = "default"  # [agent] itself


class Ready(NamedTuple):
    """A service is ready when `url` answers well, or else when its port is open, or else when it prints `contains`."""

    host: str
    port: int | None
    url: str | None
    contains: str | None
    timeout: float
    pattern: str | None = None  # a regex for the body
    stable_count: int = 1  # successes in a row
    interval: float = 0.0  # between those

    @classmethod
    def at(cls, url: str, contains: str | None, timeout: float) -> "Ready":
        parts = urlsplit(url)
        return cls(parts.hostname or LOOPBACK, port_of(parts), url, contains, timeout)


class Service(NamedTuple):
    name: str
    command: tuple[str, ...]  # empty: another step starts it, and this one only waits
    env: Mapping[str, str]  # on top of its set-up's
    ready: Ready | None
    detaches: bool = False  # it may start a daemon and exit 0
    teardown: tuple[str, ...] = ()


class Model(NamedTuple):
    provider: str
    name: str
    base_url: str | None
    key: str | None
    logins: Mapping[str, bytes] = {}  # the login files that exist, by their place in the agent's HOME

    @property
    def available(self) -> bool:
        """Whether the live layer is on. Local models have no key."""
        return bool(self.key or self.base_url or self.logins)

    @property
    def title(self) -> str:
        return f"{self.name} ({self.provider})"


class AgentSettings(NamedTuple):
    preset: str | None  # None for a plain command
    command: tuple[str, ...]
    save_args: tuple[str, ...]
    workspace: Path | None
    scripted_provider: str | None
    binary: tuple[str, str] | None  # the variable that names Lightpanda, and its value
    args: tuple[str, ...]
    lightpanda_args: tuple[str, ...]  # for its replays too, whichever the agent is
    env: Mapping[str, str]  # allow-listed, and without any model key
    templates: Mapping[str, str]  # the part of it that the suite wrote, which may hold placeholders
    proxy: str | None
    plugins: tuple[Path, ...]


class Target(NamedTuple):
    """What a case tests."""

    agent: AgentSettings
    model: Model
    name: str = DEFAULT_TARGET

    @property
    def secrets(self) -> list[str]:
        agent, model = self.agent, self.model
        return [
            *filter(None, [model.key]),
            *secrets_among(agent.env),
            *passwords_in(
                [agent.proxy or "", model.base_url or "", *agent.args, *agent.lightpanda_args, *agent.command]
            ),
            *(secret for login in model.logins.values() for secret in secrets_in_login(login.decode(errors="replace"))),
        ]


class RecordingRules(NamedTuple):
    mask: tuple[str, ...]
    ignore: tuple[str | tuple[str | int | None, ...], ...]  # parts, and paths into JSON
    zone: tzinfo  # the browser's, in which a page may show the date


class FrozenSettings(NamedTuple):
    ignore_query: tuple[str, ...] = ()
    ignore_body: tuple[str | tuple[str | int | None, ...], ...] = ()  # names, and paths into JSON
    keep_headers: tuple[str, ...] = ()  # in lower case


class Budgets(NamedTuple):
    """The first two stop a run, and the others warn."""

    run_tokens: int | None = None
    run_usd: float | None = None
    alert_usd: float | None = None
    month_usd: float | None = None

    def share(self, shards: int) -> "Budgets":
        tokens = self.run_tokens and max(1, self.run_tokens // shards)
        return Budgets(tokens, *(usd and usd / shards for usd in self[1:]))


class OnFailure(NamedTuple):
    command: tuple[str, ...]
    escalate: tuple[str, ...]


class BrowserSettings(NamedTuple):
    chromium: tuple[str, str] | None  # the variable or key that names it, and its value
    args: tuple[str, ...]
    viewport: tuple[int, int]
    timezone: str | None  # None: the machine's

    @property
    def env(self) -> dict[str, str]:
        """For a process that is a browser, or starts one."""
        return {"TZ": self.timezone} if self.timezone else {}


class FixtureRoute(NamedTuple):
    """What the fixture server answers to a request that is not for a file."""

    pattern: RequestPattern
    status: int
    file: Path | None = None
    redirect: str | None = None


class AppSettings(NamedTuple):
    base_url: str
    has_base_url: bool  # else that is only the default
    db: Path | None
    reset: tuple[str, ...]
    restores_db: bool
    hosts: tuple[Host, ...]
    allow: tuple[str, ...]
    assertions_at: str
    fixtures: Mapping[str, Service]
    screenshots: bool
    vision: Model | None  # None: the suite's own model looks
    escalates: bool
    faults: tuple[str, ...]  # in its variables


class Settings(NamedTuple):
    root: Path
    fixtures: Path | None
    port: int
    routes: tuple[FixtureRoute, ...]
    target: Target  # the chosen one, and within an attempt the case's
    targets: Mapping[str, Target]  # all, by name
    case_tokens: int | None  # None: unmetered
    budgets: Budgets
    prices: Mapping[str, Price]
    triage_model: Model
    judge_model: Model
    on_failure: OnFailure
    recordings: RecordingRules
    frozen: FrozenSettings
    services: tuple[Service, ...]
    service_ports: tuple[int | None, ...]  # from their ready checks. These stay with --no-setup.
    browser: BrowserSettings
    app: AppSettings
    environ: Mapping[str, str]  # what the suite's commands inherit: ours, without the model keys
    inherited_secrets: tuple[str, ...]  # among those. A kind that hands them on adds them to `secrets`.
    credentials: Mapping[str, Credential]
    secrets: tuple[str, ...]
    named_secrets: Mapping[str, str]  # those of them that a variable holds
    model_keys: tuple[str, ...]

    @property
    def agent(self) -> AgentSettings:
        return self.target.agent

    @property
    def model(self) -> Model:
        return self.target.model
