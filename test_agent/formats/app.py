"""The app of `[scenarios]`, brought into the state that a scenario, or a drill that was saved from one, starts from."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.agents.providers import without_keys
from test_agent.app import services
from test_agent.app.services import RunningService
from test_agent.core import process, values
from test_agent.core.errors import Diagnostics, SetupError, unknown
from test_agent.core.hosts import Host, host_of
from test_agent.core.keys import KeyPath
from test_agent.core.scratch import scratch_folder
from test_agent.core.settings import Service, Settings
from test_agent.core.values import Document
from test_agent.formats.kind import SetUp, SetUpContext
from test_agent.formats.tables import table
from test_agent.web.server import is_taken

URL_NAMES, DB_NAMES = ("BASE_URL", "PLAYER_URL"), ("APP_DB", "PLAYER_DB")
_SECONDS = 300.0


class Preconditions(NamedTuple):
    fresh: bool = False
    fixtures: tuple[str, ...] = ()
    line: int = 1


def read_preconditions(document: Document, raw: Any, keys: KeyPath) -> Preconditions:
    readers = {"server_state": values.one_of("state", ("fresh", "running")), "fixtures": values.one_or_more}
    given = table(document, raw, keys, readers)
    line = document.line_of((*keys, "fixtures"))
    return Preconditions(given.get("server_state") == "fresh", given.get("fixtures", ()), line)


def verify(preconditions: Preconditions, path: Path, settings: Settings, diagnostics: Diagnostics) -> None:
    for fault in settings.scenarios.faults:
        diagnostics.error(fault)
    for name in (name for name in preconditions.fixtures if name not in settings.scenarios.fixtures):
        what = unknown("fixture", name, settings.scenarios.fixtures)
        diagnostics.error(f"{what}; give its command under [scenarios.fixtures.{name}]", path, preconditions.line)


def reach_of(settings: Settings) -> tuple[Host, ...]:
    return host_of(settings.scenarios.base_url), *settings.scenarios.hosts


@asynccontextmanager
async def _nothing_ahead(_: SetUpContext) -> AsyncIterator[Sequence[RunningService]]:
    yield ()


# Each attempt prepares the app for itself. They run last and alone, since that may pull it from under any other case.
SET_UP = SetUp("scenarios", _nothing_ahead, alone=True)


class App(NamedTuple):
    base_url: str
    database: Path | None
    fixtures: list[RunningService]

    @property
    def names(self) -> dict[str, str]:
        """As placeholders and as variables."""
        return dict.fromkeys(URL_NAMES, self.base_url) | dict.fromkeys(
            DB_NAMES if self.database else (), str(self.database)
        )

    def environment(self, settings: Settings) -> dict[str, str]:
        return without_keys(settings.environ) | self.names

    def require_alive(self) -> None:
        for each in (each for each in self.fixtures if each.death):
            raise SetupError(str(each.death), quoted=each.log)


async def prepared(preconditions: Preconditions, grounds: SetUpContext, stack: AsyncExitStack) -> App:
    """Fixtures that are services end with `stack`. Raises `SetupError`."""
    settings, own = grounds.settings, grounds.settings.scenarios
    if preconditions.fresh and not own.reset:
        await _restart(grounds)
    app = App(own.base_url, grounds.services.database or own.db, [])
    env = app.environment(settings) | {name: each.text for name, each in settings.credentials.items()}
    if preconditions.fresh and own.reset:
        await _run("the reset command", own.reset, env, settings.root)
    for fixture in (own.fixtures[name]._replace(env=env) for name in preconditions.fixtures):
        if fixture.ready:
            services.require_free_ports([fixture])
            app.fixtures.extend(
                (await stack.enter_async_context(services.running([fixture], settings.root, grounds.keep_log))).up
            )
        else:
            await _run(f"the fixture {fixture.name}", fixture.command, env, settings.root)
    host = host_of(own.base_url)
    if host.is_local and not is_taken(host.port or 80, if_silent=True):
        raise SetupError(f"nothing answers at {own.base_url}; start the app, or set BASE_URL")
    return app


async def _run(what: str, command: Sequence[str], env: Mapping[str, str], root: Path) -> None:
    if (finished := await process.run(command, cwd=root, env=env, timeout=_SECONDS, log=True)).trouble:
        raise SetupError(f"{what} {finished.trouble}", quoted=finished.stdout)


async def _restart(grounds: SetUpContext) -> None:
    """On a database in a new folder of ours. The one that it had stays as it is."""
    settings, up = grounds.settings, grounds.services
    port = host_of(settings.scenarios.base_url).port
    service = next((each for each in settings.services if each.ready and each.ready.port == port), None)
    if service is None:
        remedy = f"give reset under [scenarios], or a service that is ready on port {port}"
        raise SetupError(f"server_state is fresh, and nothing can make it so; {remedy}")
    database = up.until_the_end(scratch_folder()) / "app.db"
    moved = _on_database(service, database, settings)
    await up.restart(moved._replace(env={**moved.env, **dict.fromkeys(DB_NAMES, str(database))}), database)
    if not database.exists():
        raise SetupError(f"the service {service.name} made no database at $APP_DB, so it may not be fresh")


def _on_database(service: Service, database: Path, settings: Settings) -> Service:
    """Wherever an argument or a variable names the usual one."""

    def moved(text: str) -> str:
        flag, equals, value = text.partition("=") if text.startswith("-") else ("", "", text)
        return f"{flag}{equals}{database}" if value and settings.root / value == settings.scenarios.db else text

    env = {name: value if name in DB_NAMES else moved(value) for name, value in service.env.items()}
    return service._replace(command=tuple(map(moved, service.command)), env=env)
