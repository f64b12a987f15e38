"""`freeze`."""

from collections.abc import Sequence
from pathlib import Path

import click

from test_agent.api.suite import read_settings
from test_agent.cli.loop import run_loop
from test_agent.cli.options import checked_by, suite_option
from test_agent.core import values
from test_agent.core.file_names import require_portable
from test_agent.core.text import count
from test_agent.reporters.console import Console
from test_agent.runner.freeze import freeze as freeze_pages


def _name(value: str) -> str:
    return require_portable(values.name(value), ".har")


@click.command()
@click.argument(
    "urls", nargs=-1, required=True, metavar="URL...", callback=checked_by(lambda urls: [*map(values.url, urls)])
)
@suite_option
@click.option("--name", callback=checked_by(_name), metavar="NAME", help="Write fixtures/NAME.har. [default: the host]")
@click.option(
    "--timeout",
    type=float,
    default=60,
    callback=checked_by(values.seconds),
    metavar="S",
    help="For each page. [default: 60]",
)
@click.pass_obj
def freeze(console: Console, /, urls: Sequence[str], suite: Path, name: str | None, timeout: float) -> int:
    settings = read_settings(console, suite, urls)
    for path, requests, misses in run_loop(freeze_pages(settings, urls, name, timeout)):
        shown = path.relative_to(settings.root) if path.is_relative_to(settings.root) else path
        console.say("FROZEN", f"{count(requests, 'request')} in {shown}", [miss.shown() for miss in misses])
    return 0
