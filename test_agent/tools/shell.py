"""`shell_command`."""

import asyncio
from contextlib import suppress

from test_agent.core import limits, process
from test_agent.core.output import Output, Unread, misread
from test_agent.core.shell_text import Command
from test_agent.tools import arguments
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool

_FIRST_WORDS = 0.3  # seconds in which a command in the background may show that it cannot start
_RUNNING = Unread("is not complete, since the command is still running; send it to a file, and read that later")
_LOG_CUT = Unread(f"was cut to its last {limits.SERVICE_LOG_BYTES // limits.MB} MB, the limit in the background")


async def _run(session: ToolSession, args: Args) -> Output:
    line, folder = args["command"], session.path(args.get("working_dir", "."))
    if not folder.is_dir():
        raise ToolFailed(f"the working_dir {args['working_dir']} is not a folder")
    command, env = (
        process.shell(line),
        {**session.context.app.environment, **(line.variables if isinstance(line, Command) else {})},
    )
    if args.get("background"):
        child = await session.stack.enter_async_context(process.started(command, cwd=folder, env=env, log=True))
        with suppress(TimeoutError):
            await asyncio.wait_for(child.over.wait(), _FIRST_WORDS)
        text, (log,) = child.streams[0].text(), child.streams
        if child.code is None:
            return Output(text, unread=_RUNNING)
        finished = process.ProcessResult(child.code, text, "", unfinished=not log.closed.is_set())
        unread = _LOG_CUT if log.cut else None
    else:
        pids = session.context.request_log.pids
        finished = await process.run(
            command, cwd=folder, env=env, timeout=session.seconds, pids=pids, leftovers=session.stack
        )
        unread = None
    code, out, err = finished[:3]
    text = f"{out}\n{err}" if out and err and not out.endswith("\n") else out + err
    if finished.flooded or finished.timed_out_after is not None:
        raise ToolFailed(f"the command {finished.trouble}", text)
    details = {"exit_code": code, "stdout": out, "stderr": err}
    trouble = finished.trouble and f"the command {finished.trouble}"
    unread = unread or (_RUNNING if finished.unfinished else misread(out))
    output = Output(text, details, code, trouble, payload=out, unread=unread)
    if not unread and (of_stderr := misread(err)):
        return output._replace(unread=of_stderr._replace(rest=output.result))
    return output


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
        runs_a_program=True,
    ),
)
