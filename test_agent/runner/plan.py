"""What a run is to do, and whether its settings allow that."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from test_agent.agents.providers import PROVIDERS, address_of, how_to_turn_on, is_drifting
from test_agent.agents.registry import LIGHTPANDA, preset_of
from test_agent.assertions.spec import Source
from test_agent.core.errors import Diagnostics, Problem, SetupError, unknown
from test_agent.core.rates import AcceptedRate
from test_agent.core.results import CaseResult
from test_agent.core.runs import COMPARE, Gate, Run, Shard
from test_agent.core.settings import DEFAULT_TARGET, Model, Settings, Target
from test_agent.gateway.prices import Prices
from test_agent.gateway.tool_policy import ToolPolicy
from test_agent.pass_rates.baseline_file import FOLDER, read_baseline
from test_agent.runner.case import Case
from test_agent.runner.log_plan import lacks_an_http_proxy, log_plan
from test_agent.web.nss import why_not_trusted
from test_agent.web.outgoing import ONLY_HTTP_PROXIES, is_http_proxy


class Rounds(NamedTuple):
    """For a run that looks at all of its results after each round."""

    most: int
    cases: frozenset[str]  # that take part in those after the first
    goes_on: Callable[[Sequence[Sequence[CaseResult]]], bool]  # given the results so far, of each plan that is run


class Plan(NamedTuple):
    layer: str
    cases: Sequence[Case]
    jobs: int
    timeout: float | None = None
    fail_fast: bool = False
    most_failures: int = 1  # at which that stops the run
    out: Path | None = None
    updating_goldens: bool = False  # a case that proposes a change runs again, to see whether it proposes the same
    sealed: bool = False
    direct: bool = False  # the flag
    direct_targets: frozenset[str] = frozenset()  # whose agents bypass the gateway, by that flag or for lack of a way
    record: bool = False
    retries: int | None = None
    repeat: int | None = None
    min_pass: int | None = None
    shard: Shard | None = None
    may_be_empty: bool = False
    baseline: Run | None = None
    triage: bool = False
    no_setup: bool = False
    gate: Gate | None = None
    accepted: Mapping[str, AcceptedRate] = {}  # the target's baseline of pass rates
    rounds: Rounds | None = None
    variants: tuple[str, ...] = ()  # the mutants or perturbations to try. `cases` are then only their controls.
    needs_lightpanda: bool = False  # for cases that follow those

    @property
    def enters_the_history(self) -> bool:
        """The failures of a review, of mutants and of perturbations are expected."""
        return not self.updating_goldens and not self.variants

    @property
    def becomes_the_last_run(self) -> bool:
        """For `report` and `--failed`."""
        return self.enters_the_history and self.layer != COMPARE

    @property
    def triaged(self) -> frozenset[str]:
        """The cases whose failure a model is to triage."""
        wanted = (case.id for case in self.cases if (self.triage if case.triage is None else case.triage))
        return frozenset(wanted if self.enters_the_history else ())

    @property
    def runnable(self) -> list[Case]:
        """The cases that won't be skipped."""
        return [case for case in self.cases if case.can_run]


def by_target(cases: Sequence[Case], settings: Settings) -> list[tuple[Settings, list[Case]]]:
    """The settings with each of the cases' targets, and its cases. Without any case, the suite's own target."""
    groups: dict[str, list[Case]] = {}
    for case in cases:
        (group := groups.setdefault(case.target.name, [])).append(case)
        if group[0].target != case.target:
            raise ValueError(f"duplicate target name {case.target.name!r}")
    return [(settings._replace(target=own[0].target), own) for own in groups.values()] or [(settings, [])]


@contextmanager
def naming(target: Target, diagnostics: Diagnostics) -> Iterator[None]:
    """The errors that the block notes or raises say which target they are about, unless it is [agent] itself."""

    def named(problems: Sequence[Problem]) -> list[Problem]:
        start = "" if target.name == DEFAULT_TARGET else f"for [targets.{target.name}], "
        return [problem._replace(what=start + problem.what) for problem in problems]

    earlier = len(diagnostics.errors)
    try:
        yield
    except SetupError as error:
        error.problems = named(error.problems)
        raise
    diagnostics.errors[earlier:] = named(diagnostics.errors[earlier:])


def checked(plan: Plan, settings: Settings, diagnostics: Diagnostics, *, needs_model: bool) -> Plan:
    """Note what would waste tokens or could not be judged. The plan comes back with its `direct_targets`."""
    direct = set()
    for own, cases in by_target(plan.cases, settings):
        with naming(own.target, diagnostics):
            live = [case for case in cases if case.uses_live_model]
            if live and own.model.available:
                _check_model(own, live, diagnostics)
                _check_addresses(plan, own, cases, diagnostics)
                if _bypasses_the_gateway(plan, own, live, diagnostics):
                    direct.add(own.target.name)
            elif needs_model and not own.model.available:
                diagnostics.error(f"the live layer needs a model: {how_to_turn_on(own.model.provider)}")
            _check_saving([case for case in cases if case.can_run], own, diagnostics)
            _check_trust(plan, own, cases, diagnostics)
    return plan._replace(direct_targets=frozenset(direct))


def lint_settings(settings: Settings, cases: Sequence[Case], diagnostics: Diagnostics) -> None:
    """What a run with a key would find."""
    for target in settings.targets.values():
        own = settings._replace(target=target)
        if live := [case for case in cases if case.uses_live_model]:
            with naming(target, diagnostics):
                _check_model(own, live, diagnostics)
        if target.name == DEFAULT_TARGET:  # another may be meant for some of the cases only
            _check_saving(cases, own, diagnostics)
    for path in sorted((settings.root / FOLDER).glob("[!.]*.json")):
        with diagnostics.gathering():
            read_baseline(path)
        if path.stem not in settings.targets:
            diagnostics.warn(f"this baseline is for an {unknown('target', path.stem, settings.targets)}", path)
    for program, *_ in filter(None, (settings.on_failure.command, settings.on_failure.escalate)):
        if not shutil.which(settings.root / program if "/" in program else program, path=settings.environ.get("PATH")):
            diagnostics.warn(f"{program}, which [on_failure] runs, is not installed")


def _check_saving(cases: Sequence[Case], settings: Settings, diagnostics: Diagnostics) -> None:
    saving = [case for case in cases if case.needs.saved_script]
    if saving and not preset_of(settings.agent).can_save(settings):
        diagnostics.error(f"{saving[0].id} needs an agent that saves a script: Lightpanda, or a command with {{save}}")


def _check_trust(plan: Plan, settings: Settings, cases: Sequence[Case], diagnostics: Diagnostics) -> None:
    """Our launchers give Chromium a flag instead."""
    if (
        settings.agent.command
        and preset_of(settings.agent).starts_chromium
        and (why := why_not_trusted(settings.environ))
    ):
        for case in (case for case in cases if case.can_run and case.needs.agent):
            logged = log_plan(case, settings)
            if logged.opens_https or (logged.is_public and (plan.record or case.site)):
                diagnostics.warn(f"the agent's Chromium will refuse the HTTPS pages of our proxy: {why}")


def _check_model(settings: Settings, live: Sequence[Case], diagnostics: Diagnostics) -> None:
    model, preset = settings.model, preset_of(settings.agent)
    starts_the_agent = any(case.needs.agent for case in live)
    if starts_the_agent and PROVIDERS[model.provider].wired and model.provider not in preset.providers:
        known = " or ".join(preset.providers)
        diagnostics.error(f"{preset.title} works with the provider {known}, not {model.provider}")
    _check_name(model, settings, diagnostics)


def _check_name(model: Model, settings: Settings, diagnostics: Diagnostics) -> None:
    if is_drifting(model.name):
        diagnostics.warn(f"the model {model.name} is an alias that can drift overnight; use a pinned id")
    if settings.budgets.run_usd is not None and not Prices(model, settings.prices).known:
        remedy = f'give input and output, in dollars for a million tokens, under [prices."{model.name}"]'
        diagnostics.error(f"the price of {model.name} is unknown, so run_usd cannot be enforced; {remedy}")


def _check_addresses(plan: Plan, settings: Settings, cases: Sequence[Case], diagnostics: Diagnostics) -> None:
    model = settings.model
    if model.provider == "openai_compatible" and not model.base_url and not model.logins:
        diagnostics.error("the provider openai_compatible needs an address: set LP_BASE_URL")
    if (plan.record or any(case.allowed_hosts for case in cases)) and not is_http_proxy(settings.agent.proxy):
        diagnostics.error(ONLY_HTTP_PROXIES)
    elif logged := next((case for case in cases if lacks_an_http_proxy(case, settings)), None):
        diagnostics.error(f"LP_HTTP_PROXY must be an HTTP proxy to log the requests of {logged.id}")
    if judged := next((case for case in cases if case.uses_live_model and case.needs.judge), None):
        _check_judge(judged, settings, diagnostics)
    if any(case.uses_live_model and case.needs.model for case in cases) and not address_of(model):
        diagnostics.error(f"test-agent has no address for its own calls to {model.provider}: set LP_BASE_URL")


def _check_judge(case: Case, settings: Settings, diagnostics: Diagnostics) -> None:
    judge = settings.judge_model
    if not judge.available:
        diagnostics.error(f"the judge of {case.id} needs a model: {how_to_turn_on(judge.provider)}, or see [judge]")
    elif not address_of(judge):
        diagnostics.error(f"test-agent has no address for a judge at {judge.provider}: set base_url under [judge]")
    elif judge.name != settings.model.name:
        _check_name(judge, settings, diagnostics)


def _bypasses_the_gateway(plan: Plan, settings: Settings, live: Sequence[Case], diagnostics: Diagnostics) -> bool:
    """Whether the agent must call its provider directly. What cannot be judged that way is noted."""
    model, cases = settings.model, [case for case in live if case.needs.agent]
    if not cases:
        return False
    if plan.direct:
        why = "--direct"
    elif model.logins:
        why = "a login file"
    elif PROVIDERS[model.provider].wired:
        return False
    else:
        why = f"the provider {model.provider}"
        instead = "; to meter Ollama, use openai_compatible with its /v1 address" if model.provider == "ollama" else ""
        report = diagnostics.error if plan.record else diagnostics.warn
        report(f"the gateway has no wire format for {model.provider}, which runs only as with --direct{instead}")
    for case in cases:
        if ToolPolicy.among(case.options) != ToolPolicy():
            diagnostics.error(f"{case.id} has rules on tools or turns, which need the gateway; {why} bypasses it")
        for spec in case.all_assertions:
            if spec.source is Source.MODEL_CALLS or (spec.source is Source.GROUNDS and not case.needs.saved_script):
                what = f"the {spec.type} assertion of {case.id} needs the gateway; {why} bypasses it"
                diagnostics.error(what, spec.defined_in, spec.line)
        if case.needs.model:
            diagnostics.error(f"{case.id} also asks the model itself, which needs the gateway; {why} bypasses it")
    if settings.agent.proxy and settings.agent.preset != LIGHTPANDA:
        diagnostics.warn(f"LP_HTTP_PROXY is not used: with {why}, this agent would call its model through it too")
    return True
