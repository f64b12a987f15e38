"""An ordinary script for OpenAI's Agents SDK. Its MCP server gets few variables, so it is told the proxy."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from agents import Agent, Runner
from agents.mcp import MCPServerStdio

SERVER = Path(__file__).with_name("node_modules") / ".bin/playwright-mcp"


async def main(model: str, proxy: str, task: str) -> None:
    args = ["--headless", "--isolated", f"--proxy-server={proxy}"]
    if chromium := shutil.which("chromium"):  # else it uses Chrome
        args.append(f"--executable-path={chromium}")
    if os.geteuid() == 0:
        args.append("--no-sandbox")
    async with MCPServerStdio({"command": str(SERVER), "args": args}, client_session_timeout_seconds=120) as server:
        agent = Agent(
            name="browser", instructions="Use the browser. Answer briefly.", model=model, mcp_servers=[server]
        )
        print((await Runner.run(agent, task)).final_output)


asyncio.run(main(*sys.argv[1:]))
