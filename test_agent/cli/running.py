"""`all`, `deterministic` and `live`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from test_agent.cli.options import choose_cases, run_options, selection_options
from test_agent.core.errors import Problem, SetupError
from test_agent.report.console import Console

if TYPE_CHECKING:
    from test_agent.core.settings import Model


def _check_model(console: Console, model: "Model", required: bool) -> None:
    from test_agent.agents.providers import how_to_turn_on, is_drifting

    if not model.available:
        if required:
            raise SetupError(f"the live layer needs a model: {how_to_turn_on(model.provider)}")
    elif model.provider == "openai_compatible" and not model.base_url:
        raise SetupError("the provider openai_compatible needs an address: set LP_BASE_URL")
    elif is_drifting(model.name):
        console.warn(Problem(f"the model {model.name} is an alias that can drift overnight; use a pinned id"))


def _run_command(name: str, layer: str, summary: str) -> click.Command:
    @click.command(name, help=summary, hidden=name != layer)
    @selection_options
    @run_options
    @click.option("--fail-fast", is_flag=True, help="Stop at the first failure.")
    @click.option("--require-live", is_flag=True, help="Without a model, exit 2 instead of skipping live cases.")
    @click.pass_obj
    def command(
        console: Console,
        /,
        paths: Sequence[str],
        suite: Path,
        texts: Sequence[str],
        tags: Sequence[str],
        jobs: int,
        timeout: float | None,
        out: Path | None,
        fail_fast: bool,
        require_live: bool,
    ) -> int:
        from test_agent.cli.loop import run_loop
        from test_agent.engine.run import run_suite
        from test_agent.engine.schedule import Plan
        from test_agent.kinds.kind import LIVE
        from test_agent.report.terminal import Terminal

        settings, cases = choose_cases(console, suite, (paths, texts, tags), layer=layer, verify=True)
        if any(case.layer == LIVE for case in cases):
            _check_model(console, settings.model, required=require_live or layer == LIVE)
        elif require_live:
            raise SetupError("--require-live was given, and no live case is selected")
        terminal = Terminal(console)
        plan = Plan(layer, cases, jobs, timeout, fail_fast, out)
        return run_loop(run_suite(settings, plan, terminal), terminal.tick).run.exit_code

    return command


COMMANDS = (
    _run_command("all", "all", "Run both layers. Without a model, live cases are skipped."),
    _run_command("deterministic", "deterministic", "Run the cases that need no key and no network."),
    _run_command("live", "live", "Run the cases that need a model."),
    _run_command("keyed", "live", "Another name for `live`."),
)
