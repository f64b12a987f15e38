"""`lint`."""

import os
from pathlib import Path

import click

from test_agent.api.suite import report_diagnostics
from test_agent.cli.options import suite_option
from test_agent.config.discovery import load_suite, suite_root
from test_agent.core.errors import Diagnostics
from test_agent.core.redaction import Secrets
from test_agent.core.text import count
from test_agent.reporters.console import Console
from test_agent.runner.plan import lint_settings


@click.command()
@suite_option
@click.option("--strict", is_flag=True, help="Exit 1 if there is a warning.")
@click.pass_obj
def lint(console: Console, /, suite: Path, strict: bool) -> int:
    diagnostics = Diagnostics()
    console.root = root = suite_root(suite)
    settings, cases = load_suite(root, os.environ, diagnostics)
    console.secrets = Secrets(settings.secrets)
    for case in cases:
        case.lint(diagnostics)
    lint_settings(settings, cases, diagnostics)
    if not cases and not diagnostics.errors:
        diagnostics.error(f"there is no case in {root}")
    report_diagnostics(console, diagnostics)
    console.say("SUMMARY", f"{count(len(cases), 'case')}, {count(len(set(diagnostics.warnings)), 'warning')}")
    return 1 if strict and diagnostics.warnings else 0
