"""`sql_query`, on SQLite."""

import asyncio
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core import limits
from test_agent.core.output import Output, misread
from test_agent.tools import arguments
from test_agent.tools.errors import ToolFailed
from test_agent.tools.session import ToolSession
from test_agent.tools.tool import Args, Tool


class Rows(NamedTuple):
    rows: list[dict[str, Any]]
    changes: int
    blobs: list[str]  # as text, where the rows have them in hex


def _rows(path: Path, sql: str, seconds: float, read_only: bool, is_over: Callable[[], bool]) -> Rows:
    # Without a mode, SQLite would make an empty database of a misspelt name.
    address = f"{path.as_uri()}?mode={'ro' if read_only else 'rw'}"
    with closing(sqlite3.connect(address, uri=True, timeout=min(seconds, 5.0), isolation_level=None)) as database:
        database.set_progress_handler(is_over, 10_000)
        # ATTACH and VACUUM INTO would reach other files. A plain VACUUM attaches one without a name.
        database.set_authorizer(lambda action, name, *_: action == sqlite3.SQLITE_ATTACH and name != "")
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.OUTPUT_BYTES)
        database.text_factory = lambda data: data.decode(errors="replace")
        cursor = database.execute(sql)
        names: list[str] = []
        for name, *_ in cursor.description or ():
            names.append(f"{name}:{len(names) + 1}" if name in names else name)
        rows, blobs, size = [], [], 0
        for row in cursor:
            rows.append({n: v.hex() if isinstance(v, bytes) else v for n, v in zip(names, row, strict=True)})
            blobs += [value.decode(errors="replace") for value in row if isinstance(value, bytes)]
            size += sum(len(value) for value in row if isinstance(value, str | bytes))
            if len(rows) > limits.SQL_ROWS or size > limits.OUTPUT_BYTES:
                most = f"{limits.SQL_ROWS:,} rows or {limits.OUTPUT_BYTES // limits.MB} MB"
                raise ToolFailed(f"the query gives more than the limit of {most}")
        return Rows(rows, database.total_changes, blobs)


async def query(path: Path, sql: str, seconds: float, *, read_only: bool) -> Rows:
    deadline, left = time.monotonic() + seconds, threading.Event()
    try:
        return await asyncio.to_thread(
            _rows, path, sql, seconds, read_only, lambda: left.is_set() or time.monotonic() > deadline
        )
    except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
        what = f"timed out after {seconds:g} s" if time.monotonic() > deadline else f"failed: {error}"
        if read_only and "readonly" in what:
            what += '; writing needs allow = ["sql_write"] under [scenarios]'
        raise ToolFailed(f"the query {what}") from None
    finally:
        left.set()


async def _run(session: ToolSession, args: Args) -> Output:
    if not (path := session.path(args["database"])).is_file():
        raise ToolFailed(f"there is no database at {args['database']}")
    found = await query(path, args["query"], session.seconds, read_only=session.options.read_only)
    output = Output.of(found.rows, details={"changes": found.changes})
    return output._replace(beside="\n".join(found.blobs), unread=misread(output.text))


TOOLS = (
    Tool(
        "sql_query",
        "Run one SQL statement on a SQLite file. It gives the rows as a JSON array of objects.",
        arguments.record(
            database=arguments.text("The file.", required=True),
            query=arguments.text("The statement.", "sql", required=True),
        ),
        _run,
    ),
)
