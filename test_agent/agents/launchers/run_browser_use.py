"""Gives one task to browser-use, with its defaults. It runs in the user's Python, which may lack test-agent."""

import asyncio
import json
import os
import sys
from importlib.metadata import distributions, version
from typing import Any


async def main(options: dict[str, Any], task: str) -> None:
    import browser_use

    name, url, key = options["model"], options["base_url"], os.environ["TEST_AGENT_KEY"]
    if options["provider"] == "gemini":
        model = browser_use.ChatGoogle(model=name, api_key=key, http_options={"base_url": url})
    elif options["provider"] == "anthropic":
        model = browser_use.ChatAnthropic(model=name, api_key=key, base_url=url)
    else:
        model = browser_use.ChatOpenAI(model=name, api_key=key, base_url=url)
    browser = browser_use.Browser(
        executable_path=options["chromium"], args=options["flags"], viewport=options["viewport"]
    )
    history = await browser_use.Agent(task, model, browser=browser).run(max_steps=options["max_steps"])
    if used := history.usage:
        counts = f"input={used.total_prompt_tokens} cached=0 cache_creation=0 output={used.total_completion_tokens}"
        print(f"$usage {counts}", file=sys.stderr)
    if not history.is_done():
        sys.exit(f"browser-use did not finish: {next(filter(None, reversed(history.errors())), 'out of steps')}")
    print(history.final_result() or "")


if not any(distributions(name="browser-use")):
    sys.exit("browser-use is not installed in this Python")
if sys.argv[1] == "--version":
    print(version("browser-use"))
else:
    asyncio.run(main(json.loads(sys.argv[1]), sys.stdin.buffer.read().decode()))
