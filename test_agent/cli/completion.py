"""`completion`, and what the shell is offered for cases and tags."""

import os
from collections.abc import Sequence
from pathlib import Path

import click
from click.shell_completion import CompletionItem, shell_complete

from test_agent.config.discovery import load_suite
from test_agent.core.errors import Diagnostics
from test_agent.runner.case import Case


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, /, shell: str) -> int:
    return shell_complete(context.find_root().command, {}, "test-agent", "_TEST_AGENT_COMPLETE", f"{shell}_source")


def _cases(context: click.Context) -> Sequence[Case]:
    return load_suite(Path(context.params.get("suite") or ".").resolve(), os.environ, Diagnostics()).cases


def complete_paths(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    """Ids, or files if no id starts that way. A shell takes only one of the two at a time."""
    ids = [CompletionItem(case.id) for case in _cases(context) if case.id.startswith(typed)]
    return ids or [CompletionItem(typed, type="file")]


def complete_tags(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    return sorted({tag for case in _cases(context) for tag in case.tags if tag.startswith(typed)})
