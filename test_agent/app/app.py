"""The app under test, while a set-up keeps it running."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.app.services import KeepLog, RunningService, ServiceGroup
from test_agent.core.credentials import Keyring
from test_agent.core.errors import SetupError
from test_agent.core.results import CheckResult
from test_agent.core.settings import Settings
from test_agent.core.text import quoted


class SetUpContext(NamedTuple):
    """What every set-up of a run works with."""

    settings: Settings
    no_setup: bool
    keep_log: KeepLog
    warn: Callable[[str], None]  # at the end of the run
    note: Callable[[str], None]  # at once


@dataclass(frozen=True, kw_only=True)
class App:
    context: SetUpContext
    groups: tuple[ServiceGroup, ...]  # one for each set-up that is in effect, the run's first
    base_url: str | None
    database: Path | None
    environment: Mapping[str, str]
    placeholders: Mapping[str, str]
    keyring: Keyring
    shared: dict[str, Any] = field(default_factory=dict)  # what its cases do once for all, such as a login

    @property
    def services(self) -> list[RunningService]:
        return [each for group in self.groups for each in group.running]

    def dead_services(self) -> list[CheckResult]:
        """Beside a dead service, neither a pass nor a failure says anything about the case."""
        dead = {death: each for each in self.services if (death := each.death)}
        return [
            CheckResult.error("service", f"could not be judged: {death}", quoted(each.log))
            for death, each in dead.items()
        ]

    def require_database(self) -> Path:
        if self.database is None:
            raise SetupError("no database is configured; set APP_DB, or db under [app]")
        if not self.database.is_file():
            raise SetupError(f"there is no database at {self.database}")
        return self.database
