"""The options that commands share, and reading the suite that they name."""

import os
import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from test_agent.cli.completion import complete_paths, complete_tags
from test_agent.core import values
from test_agent.core.errors import Diagnostics
from test_agent.core.keys import Reader
from test_agent.core.redaction import Secrets, passwords_in
from test_agent.reporters.console import Console
from test_agent.reporters.registry import FORMATS

if TYPE_CHECKING:
    from test_agent.config.discovery import Suite
    from test_agent.core.settings import Settings
    from test_agent.formats.kind import Case

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)

F = TypeVar("F", bound=Callable[..., Any])


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def checked_by(reader: Reader) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """A flag is read as its setting is."""

    def callback(_: click.Context, __: click.Parameter, value: Any) -> Any:
        try:
            return None if value is None else reader(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def _seal(context: click.Context, __: click.Parameter, sealed: bool) -> bool:
    """While the arguments are read, no thread has started yet."""
    if sealed and not context.resilient_parsing:  # as for completion
        from test_agent.core.sealing import seal

        seal()
    return sealed


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


FOLDER = click.Path(file_okay=False, readable=False, path_type=Path)

suite_option = click.option("--suite", type=FOLDER, default=".", metavar="DIR", help="The suite. [default: .]")
sealed_option = click.option(
    "--sealed", is_flag=True, callback=_seal, help="Run with loopback only, in a network namespace."
)
selection_options = _together(
    click.argument("paths", nargs=-1, metavar="[PATH]...", shell_complete=complete_paths),
    suite_option,
    click.option("-k", "texts", multiple=True, metavar="TEXT", help="Only cases whose id holds this text."),
    click.option(
        "--tag", "tags", multiple=True, metavar="TAG", help="Only cases with this tag.", shell_complete=complete_tags
    ),
)
run_options = _together(
    click.option(
        "-j", "--jobs", type=click.IntRange(1), default=_cores, metavar="N", help="Cases at a time. [default: cores]"
    ),
    click.option(
        "--timeout",
        type=float,
        callback=checked_by(values.seconds),
        metavar="S",
        help="Time limit of each step of a case.",
    ),
    click.option("--out", type=FOLDER, metavar="DIR", help="The run's folder. [default: under .test-agent/runs/]"),
    sealed_option,
    click.option("--no-setup", is_flag=True, help="The stack is up already: start and stop nothing."),
)
baseline_option = click.option(
    "--baseline", type=click.Path(), metavar="RUN", help="Compare with this run. [default: each case's last]"
)
report_options = _together(
    *(
        click.option(
            f"--{name}",
            type=click.Path(dir_okay=False, readable=False, path_type=Path),
            metavar="FILE",
            help=f"Also write {what}.",
        )
        for name, what in FORMATS.items()
    )
)


def report_diagnostics(console: Console, diagnostics: Diagnostics) -> None:
    """Warnings are printed, and all errors are raised at once."""
    for warning in dict.fromkeys(diagnostics.warnings):
        console.warn(warning)
    diagnostics.raise_errors()


def read_settings(console: Console, folder: Path, urls: Sequence[str] | None = None) -> "Settings":
    """With `urls`, for a command that keeps or shows what it meets: their passwords and the user's are secrets too."""
    from test_agent.config.discovery import load_settings, suite_root

    diagnostics = Diagnostics()
    console.root = root = suite_root(folder)
    settings = load_settings(root, os.environ, diagnostics)
    if urls is not None:
        settings = settings._replace(secrets=(*settings.secrets, *settings.inherited_secrets, *passwords_in(urls)))
    console.secrets = Secrets(settings.secrets)
    diagnostics.raise_errors()
    return settings


def read_suite(console: Console, folder: Path, diagnostics: Diagnostics, *, updating: bool) -> "Suite":
    from test_agent.config.discovery import load_suite, suite_root

    console.root = root = suite_root(folder)
    suite = load_suite(root, os.environ, diagnostics, updating=updating)
    console.secrets = Secrets(suite.settings.secrets)
    return suite


def choose_cases(
    console: Console,
    folder: Path,
    filters: tuple[Sequence[str], Sequence[str], Sequence[str]],
    *,
    layer: str = "all",
    updating: bool = False,
    verify: bool = False,
) -> "tuple[Settings, list[Case[Any]]]":
    """Read the suite and select from it."""
    from test_agent.config.selection import Filters, select

    diagnostics = Diagnostics()
    settings, cases = read_suite(console, folder, diagnostics, updating=updating)
    noun = "case" if layer == "all" else f"{layer} case"
    eligible = [case for case in cases if layer in ("all", case.layer)]
    chosen = select(eligible, Filters(*filters), settings.root, noun, diagnostics, to_run=verify)
    for case in chosen:
        if verify and case.kind.verify:
            case.kind.verify(case, diagnostics)
    report_diagnostics(console, diagnostics)
    return settings, chosen
