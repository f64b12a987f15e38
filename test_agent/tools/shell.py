"""`shell_command`."""

import asyncio
from contextlib import suppress

from test_agent.core import process
from test_agent.tools import arguments
from test_agent.tools.session import Session
from test_agent.tools.shell_text import Command
from test_agent.tools.tool import Args, Output, Tool, ToolFailed

_FIRST_WORDS = 0.3  # seconds in which a command in the background may show that it cannot start


async def _run(session: Session, args: Args) -> Output:
    line, folder = args["command"], session.path(args.get("working_dir", "."))
    if not folder.is_dir():
        raise ToolFailed(f"the working_dir {args['working_dir']} is not a folder")
    command, env = process.shell(line), {**session.env, **(line.variables if isinstance(line, Command) else {})}
    if args.get("background"):
        child = await session.stack.enter_async_context(process.started(command, cwd=folder, env=env, log=True))
        with suppress(TimeoutError):
            await asyncio.wait_for(child.over.wait(), _FIRST_WORDS)
        if child.code is None:
            return Output(child.streams[0].text())
        finished = process.Finished(child.code, child.streams[0].text(), "")
    else:
        finished = await process.run(command, cwd=folder, env=env, timeout=session.seconds, leftovers=session.stack)
    code, out, err = finished[:3]
    text = f"{out}\n{err}" if out and err and not out.endswith("\n") else out + err
    if finished.flooded or finished.timed_out_after is not None:
        raise ToolFailed(f"the command {finished.trouble}", text)
    details = {"exit_code": code, "stdout": out, "stderr": err}
    return Output(text, details, code, finished.trouble and f"the command {finished.trouble}", payload=out)


TOOLS = (
    Tool(
        "shell_command",
        "Run a command with sh, in the suite's folder.",
        arguments.record(
            command=arguments.text("The command.", "shell", required=True),
            timeout=arguments.seconds("Its time limit, in seconds."),
            working_dir=arguments.text("The folder to run it in."),
            background=arguments.flag("Leave it running until the attempt ends."),
        ),
        _run,
        has_code=True,
    ),
)
