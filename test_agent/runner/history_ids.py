"""Keeping a case's history with it when its id, which is a position in a list, changes."""

import sqlite3
from collections.abc import Mapping

from test_agent.runner.history_schema import SCOPE

_TABLES = ("results", "failing", "unjudged")


def follow(database: sqlite3.Connection, identities: Mapping[str, str]) -> None:
    """Give each of these ids the history of its identity. One that has no id at present is kept under the identity."""
    known: dict[str, str] = dict(database.execute("SELECT id, identity FROM identities"))
    changed = {case_id: identity for case_id, identity in identities.items() if known.get(case_id) != identity}
    if not changed:
        return
    # An entry that was edited in order to mend it has a new identity, and --failed must still run it.
    rows = database.execute(f"SELECT {SCOPE} FROM failing UNION SELECT {SCOPE} FROM unjudged")
    open_rows = [row for row in rows if row[0] in changed]
    moving = set(changed.values())
    for case_id, identity in known.items():
        if case_id in changed or identity in moving:
            _rename(database, case_id, identity)
            database.execute("DELETE FROM identities WHERE id = ?", (case_id,))
    for case_id, identity in changed.items():
        _rename(database, identity, case_id)
        database.execute("INSERT INTO identities VALUES (?, ?)", (case_id, identity))
    database.executemany(f"INSERT OR IGNORE INTO unjudged ({SCOPE}) VALUES (?, ?, ?, ?)", open_rows)


def _rename(database: sqlite3.Connection, old: str, new: str) -> None:
    for table in _TABLES:
        database.execute(f"UPDATE OR REPLACE {table} SET id = ? WHERE id = ?", (new, old))
