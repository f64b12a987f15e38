"""Codex, through `codex exec`. Its browser is Playwright MCP, where that is installed."""

import json
import re
from contextlib import suppress
from typing import Any

from test_agent.agents import outside, playwright_mcp, with_chromium
from test_agent.agents.preset import AgentJob, AgentOutput, Launch, Preset
from test_agent.agents.providers import OPENAI_LIKE, address_of
from test_agent.core.errors import SetupError
from test_agent.core.process import ProcessResult
from test_agent.core.settings import DUMMY_KEY, Settings
from test_agent.core.spending import Tokens
from test_agent.gateway.ceiling import Usage
from test_agent.gateway.conversation import Call, Reply
from test_agent.gateway.lenient import counted
from test_agent.gateway.structured_output import action, object_in
from test_agent.gateway.wire import Body

_REMEDY = "install it with `npm install @openai/codex`"
_QUIET = {
    "check_for_update_on_startup": False,
    "analytics.enabled": False,
    "features.plugins": False,
    "approval_policy": "never",  # nobody is there to ask
}
_MASKS = {
    r"(Wall time:?|Chunk ID:|session ID) [\w.]+": r"\1 {{…}}",
    r"<(current_date|timezone|shell)>[^<]*": r"<\1>{{…}}",
}
_NESTED_CALL = r"""\btools(?:\.|\[["'])(?:(\w+)__)?(\w+)["'\]]*\((?=([^)\n]*))"""


def _has_a_browser(settings: Settings) -> bool:
    with suppress(SetupError):
        return not settings.agent.command and bool(playwright_mcp.find_server(settings))
    return False


def _home_files(job: AgentJob) -> dict[str, str]:
    """Codex takes an address from no variable. A script's own `-c` flags outrank this file."""
    config: dict[str, Any] = {"model": job.model.name, **_QUIET}
    if not job.model.logins:
        provider = {"name": "test-agent", "base_url": address_of(job.model), "env_key": outside.KEY_VARIABLE}
        config["model_provider"] = "test-agent"
        config |= {f"model_providers.test-agent.{key}": value for key, value in provider.items()}
    files = {}
    if _has_a_browser(job.settings):
        program, *args = playwright_mcp.server_command(job)
        server = {
            "command": program,
            "args": args,
            "required": True,
            "startup_timeout_sec": 60,
            "default_tools_approval_mode": "approve",
            "omit_tools_from": [
                "deferred",
                "code_mode",
            ],  # so that every model is offered them, and calls them, as tools
        }
        config |= {f"mcp_servers.playwright.{key}": value for key, value in server.items()}
        files = playwright_mcp.server_files(job)
    # These values are spelt the same in JSON and in TOML.
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in config.items())
    return files | {".codex/config.toml": "".join(lines)}


def _launch(job: AgentJob) -> Launch:
    args = ["exec", "--json", "--skip-git-repo-check", *outside.filled(job, job.settings.agent.args), "-"]
    return Launch(args, outside.variables(job), task_on_stdin=True)


def _read(_: AgentJob, finished: ProcessResult) -> AgentOutput:
    answer, turns, error = "", [], None
    for event in outside.json_lines(finished.stdout):
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                answer = text
            case {"type": "turn.completed", "usage": used}:
                turns.append(Tokens(*(counted(used, f"{key}_tokens") for key in ("input", "output", "cached_input"))))
            case {"type": "turn.failed", "error": {"message": str(said)}}:
                error = said
    return AgentOutput(answer, Usage.of("Codex", turns), error)


def _actions(_: Body, reply: Reply) -> list[Call]:
    """Newer models call tools from code that they hand to `exec`. Each call that stands in it counts once."""
    calls = []
    for call in reply.calls:
        code = call.args if call.tool == "exec" and isinstance(call.args, str) else ""
        nested = re.findall(_NESTED_CALL, code)
        calls += [call, *(action(tool, object_in(args) or args, namespace) for namespace, tool, args in nested)]
    return calls


PRESET = Preset(
    "Codex",
    _REMEDY,
    lambda settings: outside.find_program("codex", settings, _REMEDY),
    lambda _: ["--version"],
    {},
    _launch,
    _read,
    providers=OPENAI_LIKE,
    call_failed=playwright_mcp.call_failed,
    may_use={"browser": playwright_mcp.find_server, "Chromium": with_chromium.find_chromium},
    traits=playwright_mcp.TRAITS._replace(masks={**playwright_mcp.TRAITS.masks, **_MASKS}, actions=_actions),
    starts_chromium=True,
    page_tools=playwright_mcp.PAGE_TOOLS,
    variables=lambda job: with_chromium.variables(job) | {outside.KEY_VARIABLE: job.model.key or DUMMY_KEY},
    home_files=_home_files,
)
