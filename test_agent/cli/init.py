"""`init`."""

import os
import shlex
from pathlib import Path

import click

from test_agent.api.suite import read_settings
from test_agent.cli.options import suite_option
from test_agent.config.scaffold import AGENTS, outdated_schemas, start_suite, starter_for
from test_agent.config.settings_file import NAME
from test_agent.core.advice import command_for
from test_agent.core.errors import SetupError
from test_agent.core.files import checkout_of
from test_agent.reporters.console import Console

_WHY = {"WROTE": "", "KEPT": " already exists", "SKIP": " is part of the example, which clashes with a file of yours"}


@click.command()
@suite_option
@click.option("--agent", type=click.Choice(AGENTS), help="The agent to test. [default: the suite's, or lightpanda]")
@click.pass_obj
def init(console: Console, /, suite: Path, agent: str | None) -> int:
    suite.mkdir(parents=True, exist_ok=True)
    settings = read_settings(console, suite)
    root = settings.root
    if agent and agent != settings.agent.preset and os.path.lexists(root / NAME):
        raise SetupError(
            f'is for another agent; set preset = "{agent}" under [agent], or use a new folder', root / NAME
        )
    # Our turn scripts are for our launchers, and a command's agent may take other steps.
    starter = starter_for(None if settings.agent.command else agent or settings.agent.preset)
    for outcome, path in start_suite(settings, starter):
        console.say(outcome, f"{os.path.relpath(path, root)}{_WHY[outcome]}")
    for path in outdated_schemas(root):
        refresh = f"{command_for(root, 'schema', path.stem)} > {shlex.quote(os.path.relpath(path))}"
        console.note(f"{path.name} is out of date. Refresh it with: {refresh}")
    if starter.install:
        console.say("", "Install the agent in the suite's folder:", starter.install, err=True)
        console.note(f"Check this machine with: {command_for(root, 'doctor')}")
    console.note(f"Run it with: {command_for(root, 'all')}")
    console.note(f"The workflows need the repository variable TEST_AGENT_SOURCE and the secret {starter.key}.")
    if (top := checkout_of(root)) and top != root:
        console.note(f"GitHub reads workflows only in {top / '.github'}: move them, and add --suite to their commands.")
    return 0
