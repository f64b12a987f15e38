"""`instructions`."""

from pathlib import Path

import click

from test_agent.api.suite import choose_cases
from test_agent.cli.options import suite_option
from test_agent.core.errors import SetupError, unknown
from test_agent.formats.drill.instructions import instructions_for
from test_agent.formats.drill.loader import drill_suites
from test_agent.reporters.console import Console


@click.command()
@click.argument("name", metavar="SUITE")
@suite_option
@click.pass_obj
def instructions(console: Console, /, name: str, suite: Path) -> int:
    settings, _ = choose_cases(console, suite, ((), (), ()))
    suites = drill_suites(settings)
    paths = ((settings.root / name).resolve(), Path(name).resolve())
    found = [each for each in suites if each.name == name or each.path.resolve() in paths]
    found = found or [each for each in suites if name in (each.path.stem, each.description)]
    if len(found) != 1:
        names = [each.name for each in found or suites]
        raise SetupError(
            f"{name} is ambiguous: it could be {' or '.join(names)}" if found else unknown("drill suite", name, names)
        )
    for line in instructions_for(found[0], settings.root):
        console.say("", line)
    return 0
