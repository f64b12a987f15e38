"""The `preconditions` of a scenario, or of a drill that was saved from one, as the set-up of each attempt."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.agents.providers import without_keys
from test_agent.app.set_up import Restart, Scope, SetUp, SetUpCommand
from test_agent.core import values
from test_agent.core.credentials import Keyring
from test_agent.core.errors import Problem, unknown
from test_agent.core.hosts import Host, host_of
from test_agent.core.keys import Key
from test_agent.core.settings import Service, Settings
from test_agent.core.values import Document
from test_agent.core.yaml_tables import table, texts_key

_SECONDS = 300.0
_KEYS = {
    "server_state": values.choice("state", ("fresh", "running"), "With `fresh`, reset the app first.", "running"),
    "fixtures": texts_key("Those of [app.fixtures] to run or start first."),
}
PRECONDITIONS = Key("object", "The state that the app must be in.", fields=_KEYS)


class Preconditions(NamedTuple):
    fresh: bool
    fixtures: tuple[str, ...]
    line: int


def read_preconditions(document: Document, raw: Any) -> Preconditions:
    given = table(document, raw, ("preconditions",), _KEYS)
    line = document.line_of(("preconditions", "fixtures"))
    return Preconditions(fresh=given["server_state"] == "fresh", fixtures=given["fixtures"], line=line)


def app_set_up(preconditions: Preconditions, path: Path, settings: Settings, keyring: Keyring) -> SetUp:
    """`path` is the case's file, and `keyring` has the credentials that its steps may use."""
    app = settings.app
    credentials = {name: each.text for name, each in settings.credentials.items()}
    steps: list[SetUpCommand | Service | Restart] = []
    problems = [Problem(fault) for fault in app.faults]
    if preconditions.fresh and app.reset:
        steps.append(SetUpCommand("the reset command", app.reset, _SECONDS, credentials))
    elif preconditions.fresh:
        steps.append(Restart(host_of(app.base_url).port))
    for name in preconditions.fixtures:
        if not (fixture := app.fixtures.get(name)):
            what = f"{unknown('fixture', name, app.fixtures)}; give its command under [app.fixtures.{name}]"
            problems.append(Problem(what, path, preconditions.line))
        elif fixture.ready:
            steps.append(fixture._replace(env=credentials))
        else:
            steps.append(SetUpCommand(f"the fixture {name}", fixture.command, _SECONDS, credentials))
    return SetUp(
        name="scenarios",
        scope=Scope.ATTEMPT,
        exclusive=True,
        names_the_app=True,
        environment=without_keys(settings.environ),
        keyring=keyring,
        base_url=app.base_url,
        restores=app.db if app.restores_db and preconditions.fresh and app.reset else None,
        steps=tuple(steps),
        problems=tuple(problems),
    )


def app_hosts(settings: Settings) -> tuple[Host, ...]:
    """The only hosts that such a case may ask."""
    return host_of(settings.app.base_url), *settings.app.hosts


def digest_of(text: str) -> str:
    """Of a scenario, for its saved drill. Wrapping its lines anew is no change."""
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:16]
