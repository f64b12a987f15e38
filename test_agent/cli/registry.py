"""Every command, with its help. A command's module is imported only when that command is used."""

from copy import copy
from typing import NamedTuple

import click

from test_agent.core.lazy import Lazy


class CommandEntry(NamedTuple):
    location: str  # `module:attribute`, within this package
    help: str
    hidden: bool = False


COMMANDS = {
    "all": CommandEntry("run:all_layers", "Run both layers. Without a model, live cases are skipped."),
    "deterministic": CommandEntry("run:deterministic", "Run the cases that need no key and no network."),
    "live": CommandEntry("run:live", "Run the cases that need a model or a public site."),
    "keyed": CommandEntry("run:live", "Another name for `live`.", hidden=True),
    "record": CommandEntry("record:record", "Run live cases, and keep the passing ones as recordings."),
    "update-golden": CommandEntry("update_golden:update_golden", "Regenerate goldens, showing each diff."),
    "compare": CommandEntry("compare:compare", "Say whether B is worse than A. Each is a target, or a run's folder."),
    "accept": CommandEntry("accept:accept", "Keep the live cases' pass rates as the baseline of --gate regression."),
    "mutate": CommandEntry(
        "variants:mutate", "Do wrong things on purpose, and list the cases that pass anyway. No key."
    ),
    "perturb": CommandEntry("variants:perturb", "Run the agent on a slow, broken or misleading web."),
    "freeze": CommandEntry("freeze:freeze", "Save real pages as a frozen site."),
    "report": CommandEntry(
        "report:report",
        "Render a run again, or merge shards. The default is the last run, and it exits as that run would.",
    ),
    "list": CommandEntry("list_cases:list_cases", "Show the cases without running them."),
    "serve": CommandEntry("serve:serve", "Serve the fixtures until Ctrl-C, and print their URL."),
    "model": CommandEntry("serve:model", "Serve a scripted model until Ctrl-C. It prints its base URL first."),
    "init": CommandEntry("init:init", "Write a small passing suite and its GitHub workflows. It overwrites nothing."),
    "lint": CommandEntry("lint:lint", "Check every file, and warn of weak cases. Nothing is run."),
    "doctor": CommandEntry(
        "doctor:doctor", "Check this machine: binary, browser and port. One free call checks the key and the model."
    ),
    "probe": CommandEntry(
        "probe:probe",
        "Run Playwright tests that print data, and report as JSON whether the data is usable. `-` is standard input.",
    ),
    "capture": CommandEntry("capture:capture", "Open a browser, and write what you do there as a draft drill."),
    "instructions": CommandEntry(
        "instructions:instructions", "Print how a drill suite's stack is prepared, for a person or an agent."
    ),
    "schema": CommandEntry(
        "schema:schema", "Print a JSON Schema for editors: task, drill, drill-suite, turns, settings or report."
    ),
    "completion": CommandEntry(
        "completion:completion", 'Print a shell\'s completion script. Use it as: eval "$(test-agent completion bash)".'
    ),
}


def placeholders() -> list[click.Command]:
    """Enough of each command to list it, in `--help` and for completion."""
    return [click.Command(name, help=entry.help, hidden=entry.hidden) for name, entry in COMMANDS.items()]


def load_command(name: str) -> click.Command:
    entry = COMMANDS[name]
    command: click.Command = copy(Lazy(f"cli.{entry.location}").load())  # it may have two names
    command.name, command.help = name, entry.help
    return command
