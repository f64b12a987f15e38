"""`doctor`."""

from pathlib import Path

import click

from test_agent.api.suite import read_settings
from test_agent.cli.loop import run_loop
from test_agent.cli.machine_checks import PROBLEM, examine
from test_agent.cli.options import suite_option, target_option
from test_agent.config.discovery import with_target
from test_agent.core.text import count, excerpt, plain
from test_agent.reporters.console import Console


@click.command()
@suite_option
@target_option
@click.pass_obj
def doctor(console: Console, /, suite: Path, target: str) -> int:
    async def work() -> int:
        problems = 0
        async for state, text, said in examine(settings):
            console.say(state, text, excerpt(console.secrets.redact(plain(said))))
            problems += state == PROBLEM
        return problems

    settings = with_target(read_settings(console, suite), target)
    console.say("SUMMARY", count(problems := run_loop(work()), "problem"))
    return 2 if problems else 0
