"""opencode, through `opencode run`."""

import json
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from test_agent.agents import outside
from test_agent.agents.preset import AgentJob, AgentOutput, Launch, Preset
from test_agent.agents.providers import versioned_address
from test_agent.core.process import ProcessResult
from test_agent.core.settings import DUMMY_KEY
from test_agent.core.spending import Tokens
from test_agent.gateway.ceiling import Usage
from test_agent.gateway.lenient import counted

if TYPE_CHECKING:
    from test_agent.gateway.tool_calls import ToolUse

_REMEDY = "install it with `npm install opencode-ai`"
_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "CLAUDE_CODE", "EXTERNAL_SKILLS")
_QUIET = {f"OPENCODE_DISABLE_{name}": "1" for name in _OFF} | {"npm_config_offline": "true"}
# Its name for a provider, which is also that of the package.
_PACKAGES = {"gemini": "google", "anthropic": "anthropic", "openai": "openai"}


def launch(job: AgentJob) -> Launch:
    model, env = job.model, outside.variables(job)
    package = _PACKAGES.get(model.provider, "openai-compatible")
    config: dict[str, Any] = {"share": "disabled"}
    if model.logins:
        name = model.name if "/" in model.name else f"{package}/{model.name}"
    else:
        name = f"test-agent/{model.name}"
        # The key goes by a variable, since opencode prints its settings in some errors.
        options = {"baseURL": versioned_address(model), "apiKey": f"{{env:{outside.KEY_VARIABLE}}}"}
        provider = {"npm": f"@ai-sdk/{package}", "options": options, "models": {model.name: {}}}
        config["provider"] = {"test-agent": provider}
        env |= {outside.KEY_VARIABLE: model.key or DUMMY_KEY, "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"}  # they do logins
    plugins = job.settings.agent.plugins  # --pure would leave these out too
    config |= {"plugin": [path.as_uri() for path in plugins]} if plugins else {}
    # Without a title it asks the model for one. A task given as an argument would reach the model in quotes.
    args = ["run", *([] if plugins else ["--pure"]), "--title", "test-agent", "--format", "json", "--model", name]
    env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
    return Launch([*args, *outside.filled(job, job.settings.agent.args)], env, task_on_stdin=True)


def read(_: AgentJob, finished: ProcessResult) -> AgentOutput:
    """The answer is the text of its last step. The other events hold what its tools read, which must not count."""
    texts: list[str] = []
    steps: list[Tokens] = []
    error = None
    for event in outside.json_lines(finished.stdout):
        match event:
            case {"type": "step_start"}:
                texts, error = [], None
            case {"type": "text", "part": {"text": str(text)}}:
                texts.append(text)
            case {"type": "step_finish", "part": {"tokens": {"cache": dict(cache)} as used}}:
                given = counted(used, "input") + counted(cache, "read", "write")
                written = max(counted(used, "output", "reasoning"), counted(used, "total") - given)
                steps.append(Tokens(given, written, counted(cache, "read"), 0, counted(cache, "write")))
            case {"type": "error", "error": {"name": "APIError" | "ProviderAuthError", "data": {"message": said}}}:
                error = str(said)
    return AgentOutput("\n".join(texts), Usage.of("opencode", steps), error)


def call_failed(use: "ToolUse", stdout: str) -> bool | None:
    return _failed_by_id(stdout).get(use.call.id)


@lru_cache(maxsize=1)  # it is asked for each call of an attempt
def _failed_by_id(stdout: str) -> dict[str, bool]:
    failed: dict[str, bool] = {}
    for event in outside.json_lines(stdout):
        match event:
            case {"type": "tool_use", "part": {"callID": str(call_id), "state": {"status": status}}}:
                failed.setdefault(call_id, status != "completed")
    return failed


PRESET = Preset(
    "opencode",
    _REMEDY,
    lambda settings: outside.find_program("opencode", settings, _REMEDY),
    lambda _: ["--version"],
    _QUIET,
    launch,
    read,
    call_failed=call_failed,
    page_tools=("webfetch",),
)
