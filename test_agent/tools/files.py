"""`read_file` and `write_file`."""

from pathlib import Path

from test_agent.core.errors import SetupError
from test_agent.core.files import decoded, read_bytes, write_file
from test_agent.core.output import Output, Unread
from test_agent.tools import arguments
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool

_LEGACY = Unread("was read as Windows-1252, since the file is not UTF-8", trusted_for="cp1252")


def content_of(session: ToolSession, name: str) -> bytes:
    try:
        return read_bytes(session.path(name))
    except SetupError as error:
        raise ToolFailed(f"{name} {error.problems[0].what}") from None


def as_text(data: bytes) -> Output:
    """Raises `SetupError`."""
    text = decoded(data, Path())
    # Only Windows-1252 has a byte for each character beyond ASCII, and a file in any other such charset looks like it.
    is_legacy = not text.isascii() and len(data) - data.count(b"\r\n") == len(text)
    return Output(text, unread=_LEGACY if is_legacy else None)


async def _read(session: ToolSession, args: Args) -> Output:
    try:
        whole = as_text(content_of(session, args["path"]))
    except SetupError as error:
        raise ToolFailed(f"{args['path']} {error.problems[0].what}") from None
    text = whole.text
    lines = text.removesuffix("\n").split("\n") if text else []
    start = max(1, args.get("offset", 1)) - 1
    if start and start >= len(lines):
        raise ToolFailed(f"{args['path']} ends before line {start + 1}")
    if start or args.get("limit"):
        text = "\n".join(lines[start:][: args.get("limit") or None])
    return Output(text, {"total_lines": len(lines)}, unread=whole.unread)


async def _write(session: ToolSession, args: Args) -> Output:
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
