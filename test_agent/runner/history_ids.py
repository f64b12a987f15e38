"""Keeping a case's history with it when its id, which is a position in a list, changes."""

import sqlite3
from collections.abc import Mapping

_TABLES = ("results", "failing", "unjudged")


def follow(database: sqlite3.Connection, identities: Mapping[str, str]) -> None:
    """Give each of these ids the history of its identity. One that has no id at present is kept under the identity."""
    known: dict[str, str] = dict(database.execute("SELECT id, identity FROM identities"))
    changed = {case_id: identity for case_id, identity in identities.items() if known.get(case_id) != identity}
    if not changed:
        return
    # An entry that was edited in order to mend it has a new identity, and --failed must still run it.
    open_ids = {case_id for (case_id,) in database.execute("SELECT id FROM failing UNION SELECT id FROM unjudged")}
    moving = set(changed.values())
    for case_id, identity in known.items():
        if case_id in changed or identity in moving:
            _rename(database, case_id, identity)
            database.execute("DELETE FROM identities WHERE id = ?", (case_id,))
    for case_id, identity in changed.items():
        _rename(database, identity, case_id)
        database.execute("INSERT INTO identities VALUES (?, ?)", (case_id, identity))
        if case_id in open_ids:
            database.execute("INSERT OR IGNORE INTO unjudged VALUES (?)", (case_id,))


def _rename(database: sqlite3.Connection, old: str, new: str) -> None:
    for table in _TABLES:
        database.execute(f"UPDATE OR REPLACE {table} SET id = ? WHERE id = ?", (new, old))
