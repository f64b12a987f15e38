"""Resetting an app that has no reset command, by starting its service again on an empty database."""

from pathlib import Path

from test_agent.app.services import ServiceGroup
from test_agent.core.errors import SetupError
from test_agent.core.interpolation import DB_NAMES
from test_agent.core.settings import Service, Settings


async def restart_on_an_empty_database(group: ServiceGroup, port: int | None, settings: Settings) -> None:
    """The new database is in a folder of ours. The usual one stays as it is."""
    service = next((each for each in settings.services if each.ready and each.ready.port == port), None)
    if service is None:
        raise SetupError(
            f"cannot reset the app: set `reset` under [app], or add a service that is ready on port {port}"
        )
    database = await group.restart(service.name, lambda database: _on_database(service, database, settings))
    if not database.exists():
        raise SetupError(
            f"the service {service.name} did not create a database at $APP_DB, so its state may not be fresh"
        )


def _on_database(service: Service, database: Path, settings: Settings) -> Service:
    """The new path goes wherever an argument or a variable names the usual one."""

    def moved(text: str) -> str:
        flag, equals, value = text.partition("=") if text.startswith("-") else ("", "", text)
        return f"{flag}{equals}{database}" if value and settings.root / value == settings.app.db else text

    env = {name: moved(value) for name, value in service.env.items()} | dict.fromkeys(DB_NAMES, str(database))
    return service._replace(command=tuple(map(moved, service.command)), env=env)
