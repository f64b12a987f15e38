"""`all`, `deterministic` and `live`."""

import os
from pathlib import Path
from typing import Any

import click

from test_agent.api.options import RunOptions
from test_agent.api.run import run_layer
from test_agent.cli.invocation import Invocation
from test_agent.cli.options import layer_options, report_files
from test_agent.core.errors import UsageError
from test_agent.reporters.console import Console
from test_agent.reporters.registry import Reports


def _run_command(layer: str) -> click.Command:
    @click.command()
    @layer_options
    @click.pass_obj
    def command(console: Console, /, suite: Path, **flags: Any) -> int:
        reports = Reports(console, report_files(flags), os.environ)
        (caller := Invocation.current()).suite = suite
        try:
            return reports.exit_code(run_layer(caller, RunOptions(layer, **flags), reports).run)
        except UsageError as error:
            raise click.UsageError(f"{error}.") from None

    return command


all_layers = _run_command("all")
deterministic = _run_command("deterministic")
live = _run_command("live")
