"""A preset that a plugin registers: a command, as a suite could write it, and a way to find its answer."""

from collections.abc import Callable
from functools import partial

from test_agent.agents import command, outside
from test_agent.agents.preset import AgentJob, Preset
from test_agent.core import interpolation, values
from test_agent.core.plugin_calls import BadEntry, PluginFunction, described
from test_agent.core.plugin_types import CommandPreset
from test_agent.core.redaction import secrets_among
from test_agent.core.registry import Registration
from test_agent.core.settings import Settings


def adapt(owner: Registration, given: object) -> Callable[[], Preset]:
    if not isinstance(given, CommandPreset):
        raise BadEntry(f"must be a CommandPreset, not {described(given)}")
    used = _placeholders(given)
    written = values.variables(dict(given.env))
    fixed = {name: value for name, value in written.items() if not interpolation.needs_filling(value)}
    remedy = f"the plugin {owner.plugin.name} needs it for the preset {owner.name}"
    preset = command.PRESET._replace(
        title=owner.name,
        remedy=remedy,
        locate=lambda settings: command.locate(_with_its_command(given, settings), remedy),
        launch=lambda job: command.launch(job._replace(settings=_with_its_command(given, job.settings))),
        can_save=lambda settings: "save" in used or command.can_save(settings),
        starts_chromium="proxy" in used,  # so that there is always a proxy to name
        variables=partial(_variables, given),
        find_answer=None if given.answer is None else _answer_finder(owner, given.answer).call,
        secrets=tuple(secrets_among(fixed)),
    )
    return lambda: preset


def _answer_finder(owner: Registration, given: object) -> PluginFunction:
    try:
        return PluginFunction.of(owner, given, str)
    except BadEntry as error:
        raise BadEntry(f"is wrong: its answer {error}") from None


def _placeholders(given: CommandPreset) -> set[str]:
    """Those that it uses. Raises `BadEntry` where the same keys under [agent] would be refused."""
    readers: dict[str, Callable[[], tuple[str, ...]]] = {
        "command": lambda: values.command(_as_a_list(given.command)),
        "save_args": lambda: values.texts(_as_a_list(given.save_args)),
        "env": lambda: tuple(values.variables(dict(given.env)).values()),
    }
    used: dict[str, set[str]] = {}
    for key, read in readers.items():
        try:
            interpolation.check_names(texts := read(), interpolation.AGENT_NAMES)
            interpolation.check_not_code(texts if key == "command" else [], ["task"])
        except ValueError as error:
            raise BadEntry(f"is wrong: its {key} {error}") from None
        used[key] = {name for text in texts for name in interpolation.names_in_setting(text)}
    if "task" not in used["command"] | used["env"]:
        raise BadEntry("never gets the task; put {task} among its arguments or in env")
    return used["command"] | used["save_args"] | used["env"]


def _as_a_list(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value


def _with_its_command(given: CommandPreset, settings: Settings) -> Settings:
    agent = settings.agent._replace(command=tuple(given.command), save_args=tuple(given.save_args))
    return settings._replace(target=settings.target._replace(agent=agent))


def _variables(given: CommandPreset, job: AgentJob) -> dict[str, str]:
    return dict(zip(given.env, outside.filled(job, list(map(str, given.env.values()))), strict=True))
