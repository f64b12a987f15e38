"""An agent that the suite gives as `command`. Its answer is its standard output."""

from pathlib import Path

from test_agent.agents import outside
from test_agent.agents.lightpanda_log import read_usage
from test_agent.agents.preset import RECORDED, SCRIPTED, AgentJob, AgentOutput, Launch, Preset
from test_agent.agents.providers import WIRED, sdk_variables
from test_agent.core.process import ProcessResult
from test_agent.core.settings import Settings

_REMEDY = "check command under [agent]"


def locate(settings: Settings, remedy: str = _REMEDY) -> Path:
    return outside.find_program(settings.agent.command[0].replace("{suite}", str(settings.root)), settings, remedy)


def launch(job: AgentJob) -> Launch:
    agent, model = job.settings.agent, job.model
    # A mock model speaks every format, so whichever SDK the agent uses, it has no reason to look elsewhere.
    env = sdk_variables(model, WIRED if job.route in (SCRIPTED, RECORDED) else [model.provider])
    args = [*agent.command[1:], *agent.args, *(agent.save_args if job.saves else ())]
    return Launch(outside.filled(job, args), outside.variables(job) | env)


def read(_: AgentJob, finished: ProcessResult) -> AgentOutput:
    return AgentOutput(finished.stdout, read_usage(finished.stderr))


def can_save(settings: Settings) -> bool:
    return "save" in outside.placeholders_used(settings.agent)


PRESET = Preset("command", _REMEDY, locate, None, {}, launch, read, can_save)


def beside(preset: Preset) -> Preset:
    """The command starts the agent and prints its answer, and the preset adds what it knows."""
    return PRESET._replace(
        title=preset.title,
        quiet=preset.quiet,
        call_failed=preset.call_failed,
        traits=preset.traits,
        starts_chromium=preset.starts_chromium,
        page_tools=preset.page_tools,
        variables=preset.variables,
        home_files=preset.home_files,
    )
