"""`all`, `deterministic`, `live` and `record`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from test_agent.cli.options import choose_cases, report_findings, run_options, selection_options
from test_agent.core.errors import Findings, SetupError
from test_agent.report.console import Console

if TYPE_CHECKING:
    from test_agent.core.settings import Settings
    from test_agent.engine.plan import Plan

_fail_fast = click.option("--fail-fast", is_flag=True, help="Stop at the first failure.")


def _run(console: Console, settings: "Settings", plan: "Plan", *, needs_model: bool) -> int:
    from test_agent.cli.loop import run_loop
    from test_agent.engine.plan import checked
    from test_agent.engine.run import run_suite
    from test_agent.report.terminal import Terminal

    findings = Findings()
    plan = checked(plan, settings, findings, needs_model=needs_model)
    report_findings(console, findings)
    terminal = Terminal(console)
    return run_loop(run_suite(settings, plan, terminal), terminal.tick).run.exit_code


def _run_command(name: str, layer: str, summary: str) -> click.Command:
    @click.command(name, help=summary, hidden=name != layer)
    @selection_options
    @run_options
    @_fail_fast
    @click.option("--require-live", is_flag=True, help="Without a model, exit 2 instead of skipping live cases.")
    @click.option("--direct", is_flag=True, help="Give the agent the real key, and leave the gateway out.")
    @click.pass_obj
    def command(
        console: Console,
        /,
        paths: Sequence[str],
        suite: Path,
        texts: Sequence[str],
        tags: Sequence[str],
        require_live: bool,
        **flags: Any,
    ) -> int:
        from test_agent.engine.plan import Plan
        from test_agent.kinds.kind import LIVE

        settings, cases = choose_cases(console, suite, (paths, texts, tags), layer=layer, verify=True)
        if require_live and not any(case.layer == LIVE for case in cases):
            raise SetupError("--require-live was given, and no live case is selected")
        return _run(console, settings, Plan(layer, cases, **flags), needs_model=require_live or layer == LIVE)

    return command


@click.command()
@selection_options
@run_options
@_fail_fast
@click.pass_obj
def record(
    console: Console, /, paths: Sequence[str], suite: Path, texts: Sequence[str], tags: Sequence[str], **flags: Any
) -> int:
    """Run live cases, and keep the passing ones as recordings."""
    from test_agent.engine.plan import Plan
    from test_agent.kinds.kind import LIVE

    settings, cases = choose_cases(console, suite, (paths, texts, tags), layer=LIVE, updating=True, verify=True)
    model = settings.model._replace(logins={})
    if settings.model.logins and not model.available:
        raise SetupError("record needs a key or a base URL: with a login file, no call goes through the gateway")
    return _run(console, settings._replace(model=model), Plan("record", cases, record=True, **flags), needs_model=True)


COMMANDS = (
    _run_command("all", "all", "Run both layers. Without a model, live cases are skipped."),
    _run_command("deterministic", "deterministic", "Run the cases that need no key and no network."),
    _run_command("live", "live", "Run the cases that need a model."),
    _run_command("keyed", "live", "Another name for `live`."),
    record,
)
