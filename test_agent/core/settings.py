"""The settings of a run, after flags, variables and the file have been weighed."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

LOOPBACK = "127.0.0.1"


class Ready(NamedTuple):
    """A service is ready when `url` answers well, or, without one, when its port is open."""

    host: str
    port: int
    url: str | None
    contains: str | None
    timeout: float


class Service(NamedTuple):
    name: str
    command: tuple[str, ...]
    env: Mapping[str, str]  # its whole environment
    ready: Ready | None


class Model(NamedTuple):
    provider: str
    name: str
    base_url: str | None
    key: str | None

    @property
    def available(self) -> bool:
        """Whether the live layer is on. Local models have no key."""
        return bool(self.key or self.base_url)


class AgentSettings(NamedTuple):
    binary: tuple[str, str] | None  # the variable that names it, and its value
    args: tuple[str, ...]
    env: Mapping[str, str]  # allow-listed, and without any model key
    proxy: str | None


class Settings(NamedTuple):
    root: Path
    fixtures: Path | None
    port: int
    agent: AgentSettings
    model: Model
    case_tokens: int
    services: tuple[Service, ...]
    secrets: tuple[str, ...]
