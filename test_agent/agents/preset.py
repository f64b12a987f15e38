"""What a sort of agent gives to the run: how it is started for a task, and how its output is read."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from test_agent.agents.binary import Binary
from test_agent.agents.providers import WIRED
from test_agent.core.process import ProcessResult
from test_agent.core.settings import Model, Settings
from test_agent.gateway.ceiling import Usage
from test_agent.gateway.traits import NO_TRAITS, AgentTraits
from test_agent.web.route import WebRoute

if TYPE_CHECKING:
    from test_agent.gateway.tool_calls import ToolUse

# How an agent's calls reach a model: straight, or through the gateway to one of its three sources.
DIRECT, METERED, SCRIPTED, RECORDED = "direct", "metered", "scripted", "recorded"


class AgentJob(NamedTuple):
    task: str
    saves: bool
    model: Model  # as the agent is to know it
    route: str
    web: WebRoute
    scratch: Path
    binary: Binary
    settings: Settings
    opener: Path | None = None  # an `xdg-open` of ours
    max_steps: int | None = None

    @property
    def artifacts(self) -> Path:
        return self.scratch / "artifacts"

    @property
    def saved(self) -> Path:
        return self.scratch / "saved.js"

    @property
    def home(self) -> Path:
        return self.scratch / "home"


class Launch(NamedTuple):
    args: Sequence[str]
    env: Mapping[str, str]
    task_on_stdin: bool = False


class AgentOutput(NamedTuple):
    answer: str
    usage: Usage | None
    provider_error: str | None = None  # by the agent's own account


class Preset(NamedTuple):
    title: str
    remedy: str  # for a program that is missing or broken
    locate: Callable[[Settings], Path]
    version_args: Callable[[Settings], Sequence[str]] | None  # None: it can't be asked
    quiet: Mapping[str, str]  # variables that keep it from calling home
    launch: Callable[[AgentJob], Launch]
    read: Callable[[AgentJob, ProcessResult], AgentOutput]
    can_save: Callable[[Settings], bool] = lambda _: False
    providers: Sequence[str] = WIRED  # that it can reach through the gateway
    offline_provider: str | None = None  # for an agent that calls home with some others
    version_seconds: float = 30.0
    keeps_to_the_proxy: bool = False  # its model has no way to make a request that goes around one
    # Whether a call's result was an error, given the agent's standard output. None: it cannot tell.
    call_failed: Callable[["ToolUse", str], bool | None] = lambda *_: None
    requires: Mapping[str, Callable[[Settings], object]] = {}  # finds each further program that `launch` needs
    may_use: Mapping[str, Callable[[Settings], object]] = {}  # and each that it can do without
    find_answer: Callable[[str], Awaitable[str]] | None = None  # within what `read` gave, if the agent ended well
    secrets: tuple[str, ...] = ()  # among its own variables
    # The rest holds beside a `command` too, as do `title`, `quiet` and `call_failed`.
    traits: AgentTraits = NO_TRAITS
    starts_chromium: bool = False
    page_tools: Sequence[str] = ("goto", "markdown")  # by which its model opens a page and reads it, for a decoy
    variables: Callable[[AgentJob], Mapping[str, str]] = lambda _: {}  # the suite's own outrank these
    home_files: Callable[[AgentJob], Mapping[str, str]] = lambda _: {}
