"""`serve` and `model`: one of our servers, on its own."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import click

from test_agent.agents.registry import PRESETS, preset_named
from test_agent.api.suite import read_settings
from test_agent.cli.loop import run_loop
from test_agent.cli.options import name_option, require_among, suite_option
from test_agent.core.errors import SetupError
from test_agent.core.hosts import LOOPBACK
from test_agent.gateway.scripted import ScriptedModel
from test_agent.gateway.server import model_handler
from test_agent.gateway.turns import read_turns
from test_agent.reporters.console import Console
from test_agent.web.fixtures import Fixtures
from test_agent.web.server import Handler, listen, serving


def _serve_until_stopped(console: Console, port: int, handler: Handler, suffix: str) -> None:
    async def work() -> None:
        with listen(port) as listener:
            async with serving(listener, handler):
                console.say("", f"http://{LOOPBACK}:{listener.getsockname()[1]}{suffix}")
                await asyncio.Event().wait()

    run_loop(work())


@click.command()
@suite_option
@click.pass_obj
def serve(console: Console, /, suite: Path) -> None:
    settings = read_settings(console, suite)
    if settings.fixtures is None:
        raise SetupError(f"there is no fixtures folder in {settings.root}")
    _serve_until_stopped(console, settings.port, Fixtures(settings.fixtures, settings.routes).handle, "/")


@click.command()
@click.option("--turns", type=click.Path(path_type=Path), required=True, metavar="FILE", help="The turn script.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="[default: a free one]")
@click.option("--list", "names", multiple=True, metavar="MODEL", help="A model id to list at /models. [default: none]")
@name_option("--agent", "agent", PRESETS, "Answer as for this preset, which may be in order.")
@suite_option
@click.pass_obj
def model(console: Console, /, turns: Path, port: int, names: Sequence[str], agent: str | None, suite: Path) -> None:
    if agent is not None and agent not in PRESETS.built_in:  # or else it needs no suite
        read_settings(console, suite)
        require_among("--agent", [agent], PRESETS)
    # Lightpanda refuses a model that a list lacks, and takes any model when the list is empty.
    scripted = ScriptedModel(read_turns(turns).turns, "turn script", names, preset_named(agent).traits)
    _serve_until_stopped(console, port, model_handler(scripted, lambda what: console.note(f"{turns}: {what}")), "")
