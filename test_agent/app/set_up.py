"""What must be up before a case runs. `[[services]]`, a drill suite and `[app]` each become a `SetUp`."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from test_agent.core.credentials import Keyring
from test_agent.core.errors import Problem
from test_agent.core.settings import Ready, Service, Settings


class Scope(Enum):
    """How long a set-up lasts."""

    RUN = "run"
    GROUP = "group"  # the cases that share it, which run in order
    ATTEMPT = "attempt"


class SetUpCommand(NamedTuple):
    """A step that runs to its end."""

    title: str  # for messages
    args: tuple[str, ...]
    timeout: float
    env: Mapping[str, str] = {}
    log: str | None = None  # the name under which its output is kept
    detaches: bool = False  # what it leaves in the background stays until the tear-down


class Restart(NamedTuple):
    """A step that restarts the run's service on this port, on an empty database. The end of the set-up undoes that."""

    port: int | None


class Injection(NamedTuple):
    """A credential that commands get as a variable or a file."""

    credential: str
    target: str  # the variable or the path
    field: str | None
    format: str
    mode: int


@dataclass(frozen=True, kw_only=True)
class SetUp:
    name: str  # cases with the same one run in order, and in one shard
    scope: Scope
    environment: Mapping[str, str]  # all the variables of its commands, and of the cases' steps
    keyring: Keyring
    base_url: str | None
    exclusive: bool = False  # it may restart the app, so its cases run alone, after all others
    names_the_app: bool = False  # BASE_URL and APP_DB are set, and the app must answer
    restores: Path | None = None  # a database that its end puts back as it was
    title: str = ""  # for messages, and as the folder of its logs
    steps: tuple[SetUpCommand | Service | Restart, ...] = ()
    ready: Ready | None = None  # after the last step
    teardown: tuple[str, ...] = ()
    injected_variables: tuple[Injection, ...] = ()
    injected_files: tuple[Injection, ...] = ()
    problems: tuple[Problem, ...] = ()  # errors that count only if one of its cases is selected

    @property
    def has_credentials(self) -> bool:
        return bool(self.keyring.local or self.injected_variables or self.injected_files)

    @property
    def services(self) -> list[Service]:
        return [step for step in self.steps if isinstance(step, Service)]


def run_set_up(settings: Settings) -> SetUp:
    """The `[[services]]`."""
    return SetUp(
        name="services",
        scope=Scope.RUN,
        environment=settings.environ,
        keyring=Keyring(settings.credentials, {}),
        base_url=settings.app.base_url,
        steps=settings.services,
    )
