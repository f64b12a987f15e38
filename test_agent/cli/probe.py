"""`probe`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from test_agent.api.suite import read_settings
from test_agent.cli.loop import run_loop
from test_agent.cli.options import checked_by, sealed_option, suite_option
from test_agent.core import limits
from test_agent.core.errors import Diagnostics
from test_agent.core.files import decoded, read_text
from test_agent.reporters.console import Console
from test_agent.runner.probes import run_probes
from test_agent.tools.probe import code, node
from test_agent.tools.probe.execution import Probe


@click.command()
@click.argument("files", nargs=-1, type=click.Path(readable=False, allow_dash=True), metavar="FILE...")
@suite_option
@click.option("--save-as", callback=checked_by(code.base_name), metavar="NAME", help="Keep it as tests/NAME.spec.ts.")
@click.option(
    "--timeout",
    type=float,
    default=code.SECONDS,
    callback=checked_by(code.timeout),
    metavar="S",
    help="1 to 600. [default: 60]",
)
@click.option("--live", is_flag=True, help="Read the real web, although the suite has frozen sites.")
@click.option("--install", is_flag=True, help="Set up a cached copy of @playwright/test.")
@sealed_option
@click.pass_obj
def probe(
    console: Console,
    /,
    files: Sequence[str],
    suite: Path,
    save_as: str | None,
    timeout: float,
    live: bool,
    install: bool,
    sealed: bool,
) -> int:
    if not files and not install:
        raise click.UsageError("Name a FILE, or - for standard input.")
    if (save_as and len(files) != 1) or files.count("-") > 1:
        raise click.UsageError("--save-as takes one FILE, and - can be given only once.")
    settings = read_settings(console, suite, ())
    probes = [Probe(text, timeout, path) for text, path in _read(files)]
    if install:
        console.note(f"Installed @playwright/test {node.VERSION} in {run_loop(node.install(settings.environ))}")
    if not probes:
        return 0
    if save_as:
        code.keep(probes[0].code, save_as, settings.root, console.secrets)
    results = run_loop(run_probes(settings, probes, live=live))
    shown = [result.as_json(code.class_of(each.code)) for each, result in zip(probes, results, strict=True)]
    console.json(shown if len(shown) > 1 else shown[0])
    if any(result.setup_error or result.unjudged for result in results):
        return 2
    return 0 if all(result.ok for result in results) else 1


def _read(files: Sequence[str]) -> list[tuple[str, Path | None]]:
    diagnostics, found = Diagnostics(), list[tuple[str, Path | None]]()
    for name in files:
        path = Path("standard input" if name == "-" else name)
        with diagnostics.gathering():
            text = (
                decoded(sys.stdin.buffer.read(limits.FILE_BYTES) if sys.stdin else b"", path)
                if name == "-"
                else read_text(path)
            )
            found.append((code.of_a_file(text, path), None if name == "-" else path.absolute()))
    diagnostics.raise_errors()
    return found
