"""Gemini CLI, in its headless mode."""

import json
import re
from typing import Any

from test_agent.agents import outside
from test_agent.agents.preset import AgentJob, AgentOutput, Launch, Preset
from test_agent.core.process import ProcessResult
from test_agent.core.settings import DUMMY_KEY
from test_agent.core.spending import Tokens
from test_agent.gateway.ceiling import Usage
from test_agent.gateway.lenient import counted

_REMEDY = "install it with `npm install @google/gemini-cli`"
_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}
_NO_LOGIN = 41  # its exit code


def launch(job: AgentJob) -> Launch:
    model, env = job.model, outside.variables(job)
    if not model.logins:
        env["GEMINI_API_KEY"] = model.key or DUMMY_KEY
        env |= {"GOOGLE_GEMINI_BASE_URL": model.base_url} if model.base_url else {}
    # A slash in first place would make the task one of its commands.
    prompt = f" {job.task}" if job.task.startswith("/") else job.task
    args = ["--model", model.name, "--output-format", "json", f"--prompt={prompt}"]
    return Launch([*args, *outside.filled(job, job.settings.agent.args)], env)


def home_files(job: AgentJob) -> dict[str, str]:
    security = {"auth": {"selectedType": "oauth-personal" if job.model.logins else "gemini-api-key"}}
    return {".gemini/settings.json": json.dumps({**_SETTINGS, "security": security})}


def read(_: AgentJob, finished: ProcessResult) -> AgentOutput:
    result = _last_object(finished.stdout) or _last_object(finished.stderr)
    parts: list[Tokens] = []
    error = None
    match result:
        case {"stats": {"models": dict(models)}}:
            for used in (each.get("tokens") for each in models.values()):
                given = counted(used, "prompt")
                parts.append(Tokens(given, max(0, counted(used, "total") - given), counted(used, "cached")))
    match result:
        case {"error": {"message": str(said), "code": int(code)}} if code >= 400 or code == _NO_LOGIN:
            error = said
    return AgentOutput(str(result.get("response") or ""), Usage.of("Gemini CLI", parts), error)


def _last_object(text: str) -> dict[str, Any]:
    """It indents its JSON, so only the outermost brace starts a line."""
    starts = [found.start() for found in re.finditer(r"(?m)^\{$", text)]
    try:
        return dict(json.JSONDecoder().raw_decode(text, starts[-1])[0])
    except (ValueError, IndexError, RecursionError):
        return {}


PRESET = Preset(
    "Gemini CLI",
    _REMEDY,
    lambda settings: outside.find_program("gemini", settings, _REMEDY),
    lambda _: ["--version"],
    {"GEMINI_CLI_TRUST_WORKSPACE": "true", "NO_BROWSER": "true"},
    launch,
    read,
    providers=("gemini",),
    page_tools=("web_fetch",),
    home_files=home_files,
)
