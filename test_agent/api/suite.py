"""Reading the suite that a caller names, and selecting its cases."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from test_agent.config.discovery import Suite, load_settings, load_suite, suite_root
from test_agent.config.selection import Filters, select
from test_agent.core.errors import Diagnostics
from test_agent.core.redaction import Secrets, passwords_in
from test_agent.core.settings import DEFAULT_TARGET, Settings
from test_agent.reporters.console import Console
from test_agent.runner.case import Case


def report_diagnostics(console: Console, diagnostics: Diagnostics) -> None:
    """Warnings are printed, and all errors are raised at once."""
    for warning in dict.fromkeys(diagnostics.warnings):
        console.warn(warning)
    diagnostics.raise_errors()


def read_settings(
    console: Console, folder: Path, urls: Sequence[str] | None = None, environ: Mapping[str, str] = os.environ
) -> Settings:
    """With `urls`, for a command that keeps or shows what it meets: their passwords and the user's are secrets too."""
    diagnostics = Diagnostics()
    console.root = root = suite_root(folder)
    settings = load_settings(root, environ, diagnostics)
    if urls is not None:
        settings = settings._replace(secrets=(*settings.secrets, *settings.inherited_secrets, *passwords_in(urls)))
    console.secrets = Secrets(settings.secrets)
    diagnostics.raise_errors()
    return settings


def read_suite(
    console: Console,
    folder: Path,
    diagnostics: Diagnostics,
    *,
    updating: bool,
    target: str = DEFAULT_TARGET,
    environ: Mapping[str, str] = os.environ,
) -> Suite:
    console.root = root = suite_root(folder)
    suite = load_suite(root, environ, diagnostics, updating=updating)
    console.secrets = Secrets(suite.settings.secrets)
    with diagnostics.gathering():  # beside what may have kept it from being read
        return suite.with_target(target)
    return suite


def choose_cases(
    console: Console,
    folder: Path,
    filters: tuple[Sequence[str], Sequence[str], Sequence[str]],
    *,
    layer: str = "all",
    updating: bool = False,
    verify: bool = False,
    target: str = DEFAULT_TARGET,
    environ: Mapping[str, str] = os.environ,
    ids: Collection[str] | None = None,
) -> tuple[Settings, list[Case]]:
    """Read the suite and select from it."""
    diagnostics = Diagnostics()
    suite = read_suite(console, folder, diagnostics, updating=updating, target=target, environ=environ)
    return suite.settings, chosen_among(console, suite, filters, diagnostics, layer=layer, verify=verify, ids=ids)


def chosen_among(
    console: Console,
    suite: Suite,
    filters: tuple[Sequence[str], Sequence[str], Sequence[str]],
    diagnostics: Diagnostics,
    *,
    layer: str,
    verify: bool,
    ids: Collection[str] | None = None,
) -> list[Case]:
    """`ids` take the place of the filters."""
    settings, cases = suite
    noun = "case" if layer == "all" else f"{layer} case"
    eligible = [case for case in cases if layer in ("all", case.layer)]
    if ids is None:
        chosen = select(eligible, Filters(*filters), settings.root, noun, diagnostics, to_run=verify)
    else:
        chosen = [case for case in eligible if case.id in ids]
        for gone in set(ids) - {case.id for case in chosen}:
            diagnostics.error(f"there is no {noun} {gone} any more")
    if verify:
        for case in chosen:
            case.verify(diagnostics)
    report_diagnostics(console, diagnostics)
    return chosen
