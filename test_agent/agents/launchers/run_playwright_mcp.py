"""Gives one task to OpenAI's Agents SDK with Playwright MCP. It runs in the user's Python."""

import asyncio
import json
import os
import subprocess
import sys
from importlib.metadata import distributions, version
from typing import Any

INSTRUCTIONS = "Do the task with the browser. Take a snapshot to read a page. End with a short answer."
TOOL_SECONDS = 120


async def main(options: dict[str, Any], task: str) -> None:
    import agents
    from agents.mcp import MCPServerStdio
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=options["base_url"], api_key=os.environ["TEST_AGENT_KEY"])
    kind = agents.OpenAIResponsesModel if options["provider"] == "openai" else agents.OpenAIChatCompletionsModel
    program, *args = options["server"]
    variables = {name: value for name, value in os.environ.items() if name != "TEST_AGENT_KEY"}
    parameters = {"command": program, "args": args, "env": variables}
    async with MCPServerStdio(parameters, client_session_timeout_seconds=TOOL_SECONDS) as server:
        model = kind(options["model"], client)
        agent = agents.Agent(name="browser", instructions=INSTRUCTIONS, model=model, mcp_servers=[server])
        result = await agents.Runner.run(agent, task, max_turns=options["max_steps"])
    used = result.context_wrapper.usage
    print(f"$usage input={used.input_tokens} cached=0 cache_creation=0 output={used.output_tokens}", file=sys.stderr)
    print(result.final_output)


if not any(distributions(name="openai-agents")):
    sys.exit("openai-agents is not installed in this Python")
if sys.argv[1] == "--version":
    server = subprocess.run([sys.argv[2], "--version"], capture_output=True, text=True, check=True).stdout.split()[-1]
    print(f"{server}+openai-agents-{version('openai-agents')}")
else:
    asyncio.run(main(json.loads(sys.argv[1]), sys.stdin.buffer.read().decode()))
