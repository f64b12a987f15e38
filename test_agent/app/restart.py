"""Resetting an app that has no reset command, by starting its service again on an empty database."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from test_agent.app.app import SetUpContext
from test_agent.app.services import ServiceGroup
from test_agent.core.errors import SetupError
from test_agent.core.interpolation import DB_NAMES
from test_agent.core.scratch import scratch_folder
from test_agent.core.settings import Service, Settings


@asynccontextmanager
async def on_an_empty_database(group: ServiceGroup, port: int | None, context: SetUpContext) -> AsyncIterator[None]:
    """The new one is in a folder of ours. The usual one stays as it is, and the service goes back to it afterwards."""
    settings, task = context.settings, asyncio.current_task()
    service = next((each for each in settings.services if each.ready and each.ready.port == port), None)
    if service is None:
        raise SetupError(
            f"cannot reset the app: set `reset` under [app], or add a service that is ready on port {port}"
        )
    usual = group.as_started[service.name]
    with scratch_folder() as folder:
        group.database = database = folder / "app.db"
        try:
            await group.restart(_on_database(service, database, settings))
            if not database.exists():
                raise SetupError(
                    f"the service {service.name} did not create a database at $APP_DB, so its state may not be fresh"
                )
            yield
        finally:
            group.database = None
            await group.stop(service.name)
            if not (task and task.cancelling()):  # else the run is ending
                await _start_again(usual, group, context)


async def _start_again(service: Service, group: ServiceGroup, context: SetUpContext) -> None:
    """The attempt is over, so it is the next case that finds no app."""
    try:
        await group.restart(service)
    except SetupError as error:
        context.warn(f"after a fresh case, {error.problems[0].what}")


def _on_database(service: Service, database: Path, settings: Settings) -> Service:
    """The new path goes wherever an argument or a variable names the usual one."""

    def moved(text: str) -> str:
        flag, equals, value = text.partition("=") if text.startswith("-") else ("", "", text)
        return f"{flag}{equals}{database}" if value and settings.root / value == settings.app.db else text

    env = {name: moved(value) for name, value in service.env.items()} | dict.fromkeys(DB_NAMES, str(database))
    return service._replace(command=tuple(map(moved, service.command)), env=env)
