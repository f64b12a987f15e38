"""An ordinary browser-use script. OpenAI's SDK finds the address and the key in its usual variables."""

import asyncio
import sys

from browser_use import Agent, ChatOpenAI


async def main(model: str, task: str) -> None:
    history = await Agent(task, ChatOpenAI(model=model)).run(max_steps=10)
    print(history.final_result())


asyncio.run(main(*sys.argv[1:]))
