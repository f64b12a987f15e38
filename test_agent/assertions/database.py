"""The assertion on the app's SQLite database."""

import re
import sqlite3
from contextlib import closing
from typing import Any

from test_agent.assertions.outcome import Outcome
from test_agent.assertions.spec import AssertionSpec
from test_agent.core import exact_json
from test_agent.core.results import CheckResult
from test_agent.tools import sql


def _bare(query: str) -> str:
    return re.sub(r"""(?s)'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*\]|--[^\n]*|/\*.*?(?:\*/|$)""", " ", query).upper()


def select_query(query: Any) -> str:
    """SQLite cannot tell without the tables. Whatever this misses meets a database that is open for reading only."""
    bare = _bare(query).strip().rstrip("; \n")
    writes = re.search(r";|\b(INSERT|UPDATE|DELETE)\b|\bREPLACE\s+INTO\b", bare)
    if writes or not re.match(r"(SELECT|WITH|VALUES)\b", bare):
        raise ValueError("must be one SELECT: an assertion only reads")
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"EXPLAIN {query}")
    except sqlite3.Error as error:
        if re.search("syntax error|incomplete input|unrecognized token", str(error)):
            raise ValueError(f"is not valid SQL: {error}") from None
    return str(query)


async def db(spec: AssertionSpec, outcome: Outcome) -> CheckResult:
    query, database = spec.expected, outcome.context.app.require_database()
    rows = (await sql.query(database, query, outcome.seconds, read_only=True)).rows
    # A count gives a row whatever the table holds.
    sums_up = re.search(r"\b(COUNT|EXISTS|SUM|TOTAL|MIN|MAX|AVG|GROUP_CONCAT)\s*\(", _bare(query))
    if sums_up and len(rows) == 1 and set(rows[0].values()) <= {0, None}:
        found = ", ".join(map(exact_json.dumps, rows[0].values()))
        return outcome.failed(spec.type, f"the query returned only {found}: {query}")
    return CheckResult.passed(spec.type) if rows else outcome.failed(spec.type, f"the query returned no rows: {query}")
