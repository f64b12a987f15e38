"""What a run is to do, and whether its settings allow that."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.agents.providers import PROVIDERS, address_of, how_to_turn_on, is_drifting
from test_agent.agents.registry import LIGHTPANDA, preset_named
from test_agent.core.errors import Diagnostics
from test_agent.core.results import Run, Shard
from test_agent.core.settings import Settings
from test_agent.formats.kind import Case
from test_agent.gateway.prices import Prices
from test_agent.gateway.tool_policy import ToolPolicy
from test_agent.web.outgoing import ONLY_HTTP_PROXIES, is_http_proxy


class Plan(NamedTuple):
    layer: str
    cases: Sequence[Case[Any]]
    jobs: int
    timeout: float | None = None
    fail_fast: bool = False
    out: Path | None = None
    updating_goldens: bool = False  # run a case again if it proposes a change, to see whether it proposes the same
    sealed: bool = False
    direct: bool = False  # live cases leave the gateway out
    record: bool = False
    retries: int | None = None
    repeat: int | None = None
    min_pass: int | None = None
    shard: Shard | None = None
    may_be_empty: bool = False
    baseline: Run | None = None
    triage: bool = False
    no_setup: bool = False

    @property
    def triaged(self) -> frozenset[str]:
        """The cases whose failure gets a model's opinion."""
        wanted = (case.id for case in self.cases if (self.triage if case.triage is None else case.triage))
        return frozenset(() if self.updating_goldens else wanted)

    def runnable(self, settings: Settings) -> list[Case[Any]]:
        """The cases that won't be skipped."""
        return [case for case in self.cases if case.can_run(settings)]


def checked(plan: Plan, settings: Settings, diagnostics: Diagnostics, *, needs_model: bool) -> Plan:
    """Note what would waste tokens or could not be judged. The plan comes back with `direct` settled."""
    live = any(case.uses_live_model for case in plan.cases)
    if live and settings.model.available:
        _check_model(settings, plan.cases, diagnostics)
        plan = _check_live(plan, settings, diagnostics)
    elif needs_model and not settings.model.available:
        diagnostics.error(f"the live layer needs a model: {how_to_turn_on(settings.model.provider)}")
    _check_saving(plan.runnable(settings), settings, diagnostics)
    return plan


def lint_settings(settings: Settings, cases: Sequence[Case[Any]], diagnostics: Diagnostics) -> None:
    """What a night with a key would find."""
    if any(case.uses_live_model for case in cases):
        _check_model(settings, cases, diagnostics)
    _check_saving(cases, settings, diagnostics)
    for program, *_ in filter(None, (settings.on_failure.command, settings.on_failure.escalate)):
        if not shutil.which(settings.root / program if "/" in program else program):
            diagnostics.warn(f"{program}, of [on_failure], is not installed here")


def _check_saving(cases: Sequence[Case[Any]], settings: Settings, diagnostics: Diagnostics) -> None:
    saving = [case for case in cases if case.kind.saves]
    if saving and not preset_named(settings.agent.preset).can_save(settings):
        diagnostics.error(f"{saving[0].id} needs an agent that saves a script: Lightpanda, or a command with {{save}}")


def _check_model(settings: Settings, cases: Sequence[Case[Any]], diagnostics: Diagnostics) -> None:
    model, preset = settings.model, preset_named(settings.agent.preset)
    starts = any(case.uses_live_model and case.needs.agent for case in cases)
    if starts and PROVIDERS[model.provider].wired and model.provider not in preset.providers:
        diagnostics.error(
            f"{preset.title} works with the provider {' or '.join(preset.providers)}, not {model.provider}"
        )
    if is_drifting(model.name):
        diagnostics.warn(f"the model {model.name} is an alias that can drift overnight; use a pinned id")
    if settings.budgets.run_usd is not None and not Prices(model, settings.prices).known:
        remedy = f'give input and output, in dollars for a million tokens, under [prices."{model.name}"]'
        diagnostics.error(f"the price of {model.name} is unknown, so run_usd cannot be held; {remedy}")


def _check_live(plan: Plan, settings: Settings, diagnostics: Diagnostics) -> Plan:
    model = settings.model
    if model.provider == "openai_compatible" and not model.base_url and not model.logins:
        diagnostics.error("the provider openai_compatible needs an address: set LP_BASE_URL")
    if (plan.record or any(case.allowed_hosts for case in plan.cases)) and not is_http_proxy(settings.agent.proxy):
        diagnostics.error(ONLY_HTTP_PROXIES)
    if any(case.uses_live_model and case.needs.model for case in plan.cases) and not address_of(model):
        diagnostics.error(f"test-agent has no address for its own calls to {model.provider}: set LP_BASE_URL")
    if not any(case.uses_live_model and case.needs.agent for case in plan.cases):
        return plan._replace(direct=False)
    why = "--direct" if plan.direct else "a login file" if model.logins else None
    if not why and not PROVIDERS[model.provider].wired:
        why = f"the provider {model.provider}"
        instead = "; to meter Ollama, use openai_compatible with its /v1 address" if model.provider == "ollama" else ""
        report = diagnostics.error if plan.record else diagnostics.warn
        report(f"the gateway has no wire format for {model.provider}, which runs only as with --direct{instead}")
    if not why:
        return plan
    for case in plan.cases:
        if case.uses_live_model and case.needs.agent and ToolPolicy.among(case.options) != ToolPolicy():
            diagnostics.error(f"{case.id} has rules on tools or turns, which need the gateway; {why} leaves that out")
        if case.uses_live_model and case.needs.agent and case.needs.model:
            diagnostics.error(f"{case.id} also asks the model itself, which needs the gateway; {why} leaves that out")
    if settings.agent.proxy and settings.agent.preset != LIGHTPANDA:
        diagnostics.warn(f"LP_HTTP_PROXY is not used: with {why}, this agent would call its model through it too")
    return plan._replace(direct=True)
