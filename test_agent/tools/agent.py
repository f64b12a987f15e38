"""`agent_start` and `agent_wait`: the real agent works in the background, while later steps act as its user."""

import asyncio
import re
import shlex
from pathlib import Path

from test_agent.agents.agent import AgentResult
from test_agent.core import limits
from test_agent.core.files import write_file
from test_agent.core.output import Output, misread
from test_agent.core.scratch import scratch_folder
from test_agent.gateway.turns import TURNS
from test_agent.tools import arguments
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool

START, WAIT = "agent_start", "agent_wait"
_OPENERS = ("xdg-open", "open", "sensible-browser", "x-www-browser")


async def _start(session: ToolSession, args: Args) -> Output:
    if len(args["task"].encode(errors="replace")) > limits.TASK_BYTES:
        raise ToolFailed(f"the task is longer than the limit of {limits.TASK_BYTES:,} bytes")
    folder = session.stack.enter_context(scratch_folder())
    write_file(opened := folder / "opened", "")
    for name in _OPENERS:
        write_file(folder / name, f"#!/bin/sh\nprintf '%s\\n' \"$@\" >> {shlex.quote(str(opened))}\n", mode=0o700)

    async def work() -> AgentResult:
        showing = asyncio.create_task(_show_pages(session, opened))
        try:
            return await session.context.run_agent(args["task"], session.seconds_left + 5, opener=folder / _OPENERS[0])
        finally:
            write_file(opened.with_name("over"), "")
            if session.context.stop.is_set():
                showing.cancel()
            await asyncio.wait([showing])
            if not showing.cancelled():
                showing.result()

    async def stop() -> None:
        session.context.stop.set()
        await asyncio.wait([task])
        if not task.cancelled():
            task.exception()  # a step has raised it, or has failed for another reason first

    session.agent = task = asyncio.create_task(work())
    session.stack.push_async_callback(stop)
    return Output.of({"success": True})


async def _show_pages(session: ToolSession, opened: Path) -> None:
    shown, over = 0, False
    while not over:
        over = opened.with_name("over").exists()
        for url in opened.read_text(errors="replace").split("\n")[shown:-1]:
            shown += 1
            if re.match("(?i)https?://|file:///", url):
                await (await session.tabs()).show(url)
        await asyncio.sleep(0.05)


async def _wait(session: ToolSession, _: Args) -> Output:
    assert session.agent, "the drill's reader has seen to it"
    if not (await asyncio.wait([session.agent], timeout=session.seconds))[0]:
        raise ToolFailed(f"the agent had not finished after {session.seconds:.0f} s")
    finished, output, _script = session.agent.result()
    if finished.trouble:
        raise ToolFailed(f"the agent {finished.trouble}", finished.stderr)
    return Output(output.answer, unread=misread(output.answer))


# The drill's reader takes this one out, and makes the scripted case of it.
_TURNS = TURNS._replace(type=("string", "array"), help="The path of a turn script, or its turns.")
TOOLS = (
    Tool(
        START,
        "Start the suite's agent in the background. A page that it opens appears in the browser.",
        arguments.record(task=arguments.text("What it is to do.", required=True), turns=_TURNS),
        _start,
        runs_a_program=True,
    ),
    Tool(
        WAIT,
        "Wait for the agent to finish. It gives its answer.",
        arguments.record(timeout=arguments.seconds("In seconds. By default, the rest of the drill's time.")),
        _wait,
        time_limit=lambda args, _: args.get("timeout") or float("inf"),
    ),
)
