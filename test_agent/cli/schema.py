"""`schema`."""

from pathlib import Path

import click

from test_agent.api.suite import read_settings
from test_agent.cli.options import suite_option
from test_agent.config.discovery import suite_root
from test_agent.config.schemas.registry import SCHEMAS, schema_text
from test_agent.core.errors import SetupError
from test_agent.core.redaction import Secrets
from test_agent.reporters.console import Console


@click.command()
@click.argument("name", type=click.Choice(list(SCHEMAS)), metavar="NAME")
@suite_option
@click.pass_obj
def schema(console: Console, /, name: str, suite: Path) -> int:
    suite_root(suite)
    try:
        read_settings(console, suite)  # for its plugins
    except SetupError as error:  # a schema is what helps to mend the file
        for problem in error.problems:
            console.warn(problem)
        console.note("The settings have errors, so the schema may lack what their plugins add.")
    console.secrets = Secrets()  # a schema holds none, and a password such as "password" is a word of ours too
    for line in schema_text(name).splitlines():
        console.say("", line)
    return 0
