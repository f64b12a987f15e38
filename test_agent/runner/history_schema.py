"""The tables of the history, and the migrations that lead to them. docs/reference/history.md describes the result."""

import sqlite3

_FORMAT_1 = (
    """CREATE TABLE runs (
        run INTEGER PRIMARY KEY AUTOINCREMENT, started TEXT NOT NULL, layer TEXT NOT NULL, shard TEXT, agent TEXT,
        model TEXT, complete INTEGER NOT NULL DEFAULT 0, passed INTEGER NOT NULL DEFAULT 0,
        failed INTEGER NOT NULL DEFAULT 0, tokens INTEGER NOT NULL DEFAULT 0, usd REAL NOT NULL DEFAULT 0,
        uncounted INTEGER NOT NULL DEFAULT 0, unpriced INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE results (
        id TEXT NOT NULL, run INTEGER NOT NULL, verdict TEXT NOT NULL, tokens INTEGER, usd REAL,
        attempt_tokens INTEGER, turns INTEGER, tools TEXT, PRIMARY KEY (id, run)) WITHOUT ROWID""",
    """CREATE TABLE failing (
        id TEXT PRIMARY KEY, since TEXT NOT NULL, worst TEXT NOT NULL, told INTEGER NOT NULL DEFAULT 0,
        escalated INTEGER NOT NULL DEFAULT 0)""",
)

_TARGET = "target TEXT NOT NULL DEFAULT 'default'"
_PROVIDER, _MODEL = "provider TEXT NOT NULL DEFAULT ''", "model TEXT NOT NULL DEFAULT ''"
SCOPE = "id, target, provider, model"
_KEYED = f"{_TARGET}, {_PROVIDER}, {_MODEL}, PRIMARY KEY ({SCOPE})"
_FORMAT_2 = (
    # A file of format 1 may lack these three.
    "CREATE TABLE IF NOT EXISTS unjudged (id TEXT PRIMARY KEY) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS identities (id TEXT PRIMARY KEY, identity TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS unstarted (selection TEXT PRIMARY KEY, after_run INTEGER NOT NULL) WITHOUT ROWID",
    *(f"ALTER TABLE runs ADD COLUMN {column}" for column in (_TARGET, "provider TEXT")),
    *(
        f"ALTER TABLE results ADD COLUMN {column}"
        for column in (_TARGET, _PROVIDER, _MODEL, "passes TEXT", "fingerprint TEXT")
    ),
    "UPDATE results SET model = coalesce((SELECT model FROM runs WHERE runs.run = results.run), '')",
    # SQLite cannot change a primary key.
    *(f"ALTER TABLE {table} RENAME TO old_{table}" for table in ("failing", "unjudged", "unstarted")),
    f"""CREATE TABLE failing (
        id TEXT NOT NULL, since TEXT NOT NULL, worst TEXT NOT NULL, told INTEGER NOT NULL DEFAULT 0,
        escalated INTEGER NOT NULL DEFAULT 0, {_KEYED})""",
    """INSERT INTO failing (id, since, worst, told, escalated, model) SELECT id, since, worst, told, escalated,
        coalesce((SELECT model FROM results WHERE id = old_failing.id ORDER BY run DESC LIMIT 1), '')
        FROM old_failing""",
    f"CREATE TABLE unjudged (id TEXT NOT NULL, {_KEYED}) WITHOUT ROWID",
    "INSERT INTO unjudged (id) SELECT id FROM old_unjudged",
    f"""CREATE TABLE unstarted (
        selection TEXT NOT NULL, after_run INTEGER NOT NULL, {_TARGET}, PRIMARY KEY (selection, target))
        WITHOUT ROWID""",
    "INSERT INTO unstarted (selection, after_run) SELECT selection, after_run FROM old_unstarted",
    *(f"DROP TABLE old_{table}" for table in ("failing", "unjudged", "unstarted")),
)

_MIGRATIONS = (_FORMAT_1, _FORMAT_2)  # each from the format before it
FORMAT = len(_MIGRATIONS)


def format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def migrate(database: sqlite3.Connection) -> None:
    """All or nothing. A file of this format or of an unknown one stays as it is."""
    if not 0 <= format_of(database) < FORMAT:
        return
    with database:
        database.execute("BEGIN IMMEDIATE")
        if (start := format_of(database)) < FORMAT:  # unless another run has just done this
            for statement in (each for migration in _MIGRATIONS[start:] for each in migration):
                database.execute(statement)
            database.execute(f"PRAGMA user_version = {FORMAT}")


def migrated_copy(database: sqlite3.Connection) -> sqlite3.Connection:
    """For a file that is read-only. So is the copy."""
    copy = sqlite3.connect(":memory:", isolation_level=None)
    database.backup(copy)
    migrate(copy)
    copy.execute("PRAGMA query_only = ON")
    return copy
