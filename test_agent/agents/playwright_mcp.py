"""Playwright MCP, under any agent. Our launcher runs it under OpenAI's Agents SDK."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from test_agent.agents import command, outside, with_chromium
from test_agent.agents.preset import AgentJob, Launch, Preset
from test_agent.agents.providers import OPENAI_LIKE
from test_agent.core.settings import Settings
from test_agent.gateway.traits import AgentTraits, IdKind, IdRules, Rename
from test_agent.gateway.wire import Body
from test_agent.web import chromium

if TYPE_CHECKING:
    from test_agent.gateway.tool_calls import ToolUse

_REMEDY = "run `python3 -m venv .venv && .venv/bin/pip install openai-agents` in the suite's folder"
_LAUNCHER = "run_playwright_mcp.py"
_CONFIG = ".config/playwright-mcp.json"
_REF, _REF_FIELD = r"((?:f\d+)?e\d+)", r"(?:(?:start|end)(?:Target|Ref)|target|ref)"
_IN_A_CALL = rf"""\b{_REF_FIELD}\\?["']?: ?\\?["']{_REF}"""  # as JSON, or as code that a model wrote
_NEWLINE = r"(?:\n|\\n)"  # some agents pass a result on as JSON
_MASKS = {
    # In the name of each file. The date may be masked already.
    r"(?:\d{4}-\d\d-\d\d|\{\{…\}\})T\d\d-\d\d-\d\d-\d{3}Z": "{{time}}",
    r"\[ *\d+ms\]": "[{{time}}]",  # in the console's log
    # It tells of the console with whichever result comes next.
    rf"{_NEWLINE}- (?:Console: \d+ errors, \d+ warnings|New console entries: [^\n\\]*?\.log[#L\d-]*)": "",
    rf"{_NEWLINE}### Events(?!{_NEWLINE}- )": "",
}
# It numbers the elements as its snapshots first meet them, and it takes one while a page may still be building itself.
_KINDS = {"element": IdKind([rf"\[ref={_REF}\]"], [_IN_A_CALL, rf"(?:\bRef |aria-ref=){_REF}"])}


def _renamed(value: Any, request: Body, rename: Rename) -> Any:
    if isinstance(value, list):
        return [_renamed(item, request, rename) for item in value]
    if isinstance(value, dict):
        return {
            key: rename("element", item) if re.fullmatch(_REF_FIELD, key) else _renamed(item, request, rename)
            for key, item in value.items()
        }
    if isinstance(value, str) and re.search(r"\btools\.\w+\(", value):  # code that calls the tools, as Codex runs it
        return re.sub(_IN_A_CALL, lambda found: found[0].removesuffix(found[1]) + rename("element", found[1]), value)
    return value


PAGE_TOOLS = ("browser_navigate", "browser_snapshot")
TRAITS = AgentTraits(masks=_MASKS, ids=IdRules(_KINDS, _renamed))


def find_server(settings: Settings) -> Path:
    remedy = "run `npm install @playwright/mcp` in the suite's folder"
    return outside.find_program("playwright-mcp", settings, remedy, "the server")


def server_command(job: AgentJob) -> list[str]:
    """It takes its settings from the file that `server_files` gives."""
    return [str(find_server(job.settings)), "--config", str(job.home / _CONFIG)]


def server_files(job: AgentJob) -> dict[str, str]:
    settings, (width, height) = job.settings, job.settings.browser.viewport
    options = {
        "executablePath": with_chromium.find_chromium(settings),
        "headless": True,
        "args": with_chromium.chromium_flags(job),
        "chromiumSandbox": chromium.sandboxed(),
        **({"proxy": proxy} if (proxy := chromium.proxy_of(job.web)) else {}),
    }
    context = {"viewport": {"width": width, "height": height}}
    browser = {"browserName": "chromium", "isolated": True, "launchOptions": options, "contextOptions": context}
    return {_CONFIG: json.dumps({"browser": browser})}


def call_failed(use: "ToolUse", _: str) -> bool | None:
    if use.result is None or not use.call.tool.startswith("browser_"):
        return None
    return "### Error" in use.result.text[:200]


def _variables(job: AgentJob) -> dict[str, str]:
    return with_chromium.variables(job) | ({"PLAYWRIGHT_MCP_PROXY_SERVER": job.web.proxy} if job.web.proxy else {})


def _launch(job: AgentJob) -> Launch:
    server = [*server_command(job), *outside.filled(job, job.settings.agent.args)]
    return with_chromium.launcher(_LAUNCHER, job, server=server)


PRESET = Preset(
    "Playwright MCP",
    _REMEDY,
    lambda settings: with_chromium.find_python("agents", settings, _REMEDY),
    lambda settings: [str(with_chromium.LAUNCHERS / _LAUNCHER), "--version", str(find_server(settings))],
    {"OPENAI_AGENTS_DISABLE_TRACING": "1"},
    _launch,
    command.read,
    providers=OPENAI_LIKE,
    call_failed=call_failed,
    requires={"Chromium": with_chromium.find_chromium},
    traits=TRAITS,
    starts_chromium=True,
    page_tools=PAGE_TOOLS,
    variables=_variables,
    home_files=lambda job: {} if job.settings.agent.command else server_files(job),
)
