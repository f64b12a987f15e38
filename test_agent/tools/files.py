"""`read_file` and `write_file`."""

from test_agent.core.errors import SetupError
from test_agent.core.files import read_text, write_file
from test_agent.tools import arguments
from test_agent.tools.session import Session
from test_agent.tools.tool import Args, Output, Tool, ToolFailed


async def _read(session: Session, args: Args) -> Output:
    try:
        text = read_text(session.path(args["path"]))
    except SetupError as error:
        raise ToolFailed(f"{args['path']} {error.problems[0].what}") from None
    lines = text.removesuffix("\n").split("\n") if text else []
    start = max(1, args.get("offset", 1)) - 1
    if start and start >= len(lines):
        raise ToolFailed(f"{args['path']} ends before line {start + 1}")
    if start or args.get("limit"):
        text = "\n".join(lines[start:][: args.get("limit") or None])
    return Output(text, {"total_lines": len(lines)})


async def _write(session: Session, args: Args) -> Output:
    try:
        write_file(session.path(args["file_path"]), args["content"])
    except SetupError as error:
        raise ToolFailed(error.problems[0].what) from None
    return Output.of({"success": True, "file_path": args["file_path"]})


TOOLS = (
    Tool(
        "read_file",
        "Read a text file.",
        arguments.record(
            path=arguments.text("The file.", required=True),
            offset=arguments.whole("The first line, from 1."),
            limit=arguments.whole("The number of lines."),
        ),
        _read,
    ),
    Tool(
        "write_file",
        "Write a text file, and make its folder.",
        arguments.record(
            file_path=arguments.text("The file.", required=True), content=arguments.text("Its text.", required=True)
        ),
        _write,
    ),
)
