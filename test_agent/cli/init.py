"""`init`."""

import os
from pathlib import Path

import click

from test_agent.cli.options import suite_option
from test_agent.cli.suite import read_settings
from test_agent.config.scaffold import start_suite
from test_agent.core.advice import command_for
from test_agent.core.files import checkout_of
from test_agent.reporters.console import Console

_WHY = {"WROTE": "", "KEPT": " already exists", "SKIP": " is part of the example, which clashes with a file of yours"}


@click.command()
@suite_option
@click.pass_obj
def init(console: Console, /, suite: Path) -> int:
    suite.mkdir(parents=True, exist_ok=True)
    settings = read_settings(console, suite)
    root = settings.root
    for outcome, path in start_suite(settings):
        console.say(outcome, f"{os.path.relpath(path, root)}{_WHY[outcome]}")
    console.note(f"Run it with: {command_for(root, 'all')}")
    console.note("The workflows need the repository variable TEST_AGENT_SOURCE and the secret GEMINI_API_KEY.")
    if (top := checkout_of(root)) and top != root:
        console.note(f"GitHub reads workflows only in {top / '.github'}: move them, and add --suite to their commands.")
    return 0
