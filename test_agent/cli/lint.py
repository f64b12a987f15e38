"""`lint`."""

import os
from pathlib import Path

import click

from test_agent.cli.options import report_findings, suite_option
from test_agent.core.errors import Findings
from test_agent.core.redaction import Secrets
from test_agent.core.text import count
from test_agent.report.console import Console


@click.command()
@suite_option
@click.option("--strict", is_flag=True, help="Exit 1 if there is a warning.")
@click.pass_obj
def lint(console: Console, /, suite: Path, strict: bool) -> int:
    """Check every file, and warn of weak cases. Nothing is run."""
    from test_agent.engine.plan import lint_settings
    from test_agent.suite.loading import load_suite, suite_root

    findings = Findings()
    console.root = root = suite_root(suite)
    settings, cases = load_suite(root, os.environ, findings)
    console.secrets = Secrets(settings.secrets)
    for case in cases:
        for check in filter(None, (case.kind.verify if case.stand_in is None else None, case.kind.lint)):
            with findings.gathering():
                check(case, findings)
    lint_settings(settings, cases, findings)
    if not cases and not findings.errors:
        findings.error(f"there is no case in {root}")
    report_findings(console, findings)
    console.say("SUMMARY", f"{count(len(cases), 'case')}, {count(len(set(findings.warnings)), 'warning')}")
    return 1 if strict and findings.warnings else 0
