"""The results of earlier runs, in a SQLite file. docs/history.md describes it."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core.errors import SetupError
from test_agent.core.results import CaseResult, PastResult, PastRun, Run, Verdict
from test_agent.core.spending import Spent, total
from test_agent.reporters.run_folder import OWN_FOLDER, make_own_folder
from test_agent.runner.case import Case
from test_agent.runner.history_ids import follow

FORMAT = 1
KEPT_RESULTS = 100  # of each case
KEPT_DAYS = 400
_NAME = f"{OWN_FOLDER}/history.sqlite"
_WAIT_SECONDS = 20  # for another run's write, which takes milliseconds

_TABLES = (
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
# A file of this format may lack them.
_ADDED_TABLES = (
    "CREATE TABLE IF NOT EXISTS unjudged (id TEXT PRIMARY KEY) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS identities (id TEXT PRIMARY KEY, identity TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS unstarted (selection TEXT PRIMARY KEY, after_run INTEGER NOT NULL) WITHOUT ROWID",
)
_LARGEST = 2**63 - 1


class Unstarted(NamedTuple):
    """What a run that did not start was to select."""

    layer: str
    filters: tuple[Sequence[str], Sequence[str], Sequence[str]]  # paths, texts and tags
    judged_since: set[str]


class History:
    """Every method raises `SetupError` if the file cannot be used. It is then left as it is."""

    def __init__(self, root: Path) -> None:
        self.path = root / _NAME
        self._root = root
        self._connection: sqlite3.Connection | None = None
        self._run: int | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    @contextmanager
    def _using(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            database = self._connection or self._open()
            with database:
                if write:
                    database.execute("BEGIN IMMEDIATE")
                    for statement in _ADDED_TABLES:
                        database.execute(statement)
                yield database
        except (sqlite3.Error, OSError, ValueError, TypeError) as error:
            damaged = type(error) in (sqlite3.DatabaseError, ValueError, TypeError) or "no such" in str(error)
            advice = "; move it away to start a new one" if damaged else ""
            raise SetupError(f"{_NAME} cannot be used: {error}{advice}") from None

    def _open(self) -> sqlite3.Connection:
        make_own_folder(self._root)
        database = sqlite3.connect(self.path, timeout=_WAIT_SECONDS, isolation_level=None)
        try:
            if _version(database) == 0:
                with database:
                    database.execute("BEGIN IMMEDIATE")
                    if _version(database) == 0:  # unless another run has just done this
                        for statement in (*_TABLES, f"PRAGMA user_version = {FORMAT}"):
                            database.execute(statement)
            if (version := _version(database)) != FORMAT:
                raise SetupError(f"{_NAME} has format {version}, and this test-agent reads {FORMAT}; upgrade it")
        except BaseException:
            database.close()
            raise
        self._connection = database
        return database

    def verify(self) -> None:
        with self._using() as database:
            if (said := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(said)
            for table in ("runs", "results", "failing"):
                database.execute(f"SELECT 1 FROM {table} LIMIT 1")

    def past(self, case_id: str, most: int) -> list[PastResult]:
        """Newest first."""
        query = """SELECT started, verdict, attempt_tokens, turns, tools FROM results JOIN runs USING (run)
            WHERE id = ? ORDER BY run DESC LIMIT ?"""
        with self._using() as database:
            rows = database.execute(query, (case_id, most)).fetchall()
            return [
                PastResult(str(started), Verdict(verdict), tokens and int(tokens), turns and int(turns), _tools(tools))
                for started, verdict, tokens, turns, tools in rows
            ]

    def past_runs(self, run: Run, most: int) -> list[PastRun]:
        """Those of the same layer and shard, oldest first."""
        query = """SELECT started, passed, failed, tokens, usd, uncounted, unpriced FROM runs
            WHERE layer = ? AND shard IS ? AND run IS NOT ? ORDER BY run DESC LIMIT ?"""
        with self._using() as database:
            rows = database.execute(query, (run.layer, _shard(run), self._run, most)).fetchall()
            return [
                PastRun(str(at), int(passed), int(failed), _spent(*rest)) for at, passed, failed, *rest in rows[::-1]
            ]

    def spent_in(self, month: str) -> Spent:
        query = "SELECT tokens, usd, uncounted, unpriced FROM runs WHERE substr(started, 1, 7) = ?"
        with self._using() as database:
            return total(_spent(*row) for row in database.execute(query, (month,)))

    def standing(self, cases: Sequence[Case]) -> tuple[set[str], set[str]] | None:
        """The ids whose last result was a failure, and those that a run left unjudged. None before the first run."""
        if not self.path.exists():
            return None
        with suppress(SetupError), self._using(write=True) as database:  # a file that is read-only still answers
            follow(database, _identities(cases))
        with self._using() as database:
            failing = {case_id for (case_id,) in database.execute("SELECT id FROM failing")}
            unjudged = set()
            if _has_table(database, "unjudged"):
                unjudged = {case_id for (case_id,) in database.execute("SELECT id FROM unjudged")}
            return (failing, unjudged) if unjudged or database.execute("SELECT 1 FROM runs").fetchone() else None

    def add_unstarted(self, layer: str, filters: Sequence[Sequence[str]]) -> None:
        """Such a run may not have read its cases, so what it was asked to select stands for them."""
        insert = "INSERT OR REPLACE INTO unstarted SELECT ?, coalesce(max(run), 0) FROM runs"
        with self._using(write=True) as database:
            database.execute(insert, (json.dumps([layer, *filters]),))

    def unstarted(self) -> list[Unstarted]:
        if not self.path.exists():
            return []
        found = []
        with self._using() as database:
            rows = database.execute("SELECT * FROM unstarted").fetchall() if _has_table(database, "unstarted") else []
            for selection, after_run in rows:
                layer, paths, texts, tags = json.loads(selection)
                since = database.execute("SELECT DISTINCT id FROM results WHERE run > ?", (after_run,))
                found.append(Unstarted(layer, (paths, texts, tags), {case_id for (case_id,) in since}))
        return found

    def expect(self, cases: Sequence[Case]) -> None:
        """They count as unjudged until their results are added, however the run ends."""
        with self._using(write=True) as database:
            follow(database, _identities(cases))
            database.executemany("INSERT OR IGNORE INTO unjudged VALUES (?)", [(case.id,) for case in cases])

    def set_failing(self, name: str, since: str | None) -> None:
        """For what is no case, such as a run as a whole. None says that it is well again."""
        with self._using(write=True) as database:
            if since:
                database.execute(
                    "INSERT OR IGNORE INTO failing (id, since, worst) VALUES (?, ?, 'ERROR')", (name, since)
                )
            else:
                database.execute("DELETE FROM failing WHERE id = ?", (name,))

    def add(self, run: Run, results: Sequence[CaseResult]) -> None:
        """Store further results, and what the run has spent so far, all or nothing."""
        passed, failed = (sum(each.verdict.passed for each in results), sum(each.verdict.failed for each in results))
        with self._using(write=True) as database:
            number = self._run or self._begin(database, run)
            for result in results:
                if result.verdict != Verdict.SKIP:
                    _add_result(database, number, run.started, result)
            update = """UPDATE runs SET complete = ?, passed = passed + ?, failed = failed + ?,
                tokens = ?, usd = ?, uncounted = ?, unpriced = ? WHERE run = ?"""
            database.execute(update, (run.complete, passed, failed, _stored(run.spent.tokens), *run.spent[1:], number))
        self._run = number

    def _begin(self, database: sqlite3.Connection, run: Run) -> int:
        old = (datetime.now(UTC) - timedelta(days=KEPT_DAYS)).strftime("%Y-%m-%d")
        if database.execute("DELETE FROM runs WHERE started < ?", (old,)).rowcount:
            database.execute("DELETE FROM results WHERE run NOT IN (SELECT run FROM runs)")
        agent = f"{run.agent['name']} {run.agent['version']}" if run.agent["name"] else None
        row = (run.started, run.layer, _shard(run), agent, run.agent["model"])
        insert = "INSERT INTO runs (started, layer, shard, agent, model) VALUES (?, ?, ?, ?, ?)"
        return database.execute(insert, row).lastrowid or 0

    def claim(self, case_id: str, step: str, failing_by: str) -> bool:
        """Whether this run is the one to take a step (`told` or `escalated`) for a case that failed by then."""
        update = f"UPDATE failing SET {step} = 1 WHERE id = ? AND {step} = 0 AND since <= ?"
        with self._using(write=True) as database:
            return database.execute(update, (case_id, failing_by)).rowcount == 1

    def release(self, case_id: str, step: str) -> None:
        with self._using(write=True) as database:
            database.execute(f"UPDATE failing SET {step} = 0 WHERE id = ?", (case_id,))


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _has_table(database: sqlite3.Connection, name: str) -> bool:
    return database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone() is not None


def _identities(cases: Sequence[Case]) -> dict[str, str]:
    return {case.id: case.identity for case in cases if case.identity}


def _spent(tokens: Any, usd: Any, uncounted: Any, unpriced: Any) -> Spent:
    """SQLite lets a column hold any type."""
    return Spent(int(tokens), float(usd), bool(uncounted), bool(unpriced))


def _tools(text: str | None) -> tuple[str, ...] | None:
    return None if text is None else tuple(map(str, json.loads(text)))


def _shard(run: Run) -> str | None:
    return f"{run.shard.number}/{run.shard.of}" if run.shard else None


def _stored(tokens: int | None) -> int | None:
    """An agent may claim any figure."""
    return tokens and min(tokens, _LARGEST)


def _add_result(database: sqlite3.Connection, run: int, started: str, result: CaseResult) -> None:
    _, verdict, tokens, turns, tools = result.as_past(started)
    row = (result.id, run, verdict, _stored(result.tokens), result.spent.known_usd, _stored(tokens), turns)
    database.execute(
        "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, None if tools is None else json.dumps(tools))
    )
    oldest = "SELECT run FROM results WHERE id = :id ORDER BY run DESC LIMIT 1 OFFSET :kept"
    database.execute(
        f"DELETE FROM results WHERE id = :id AND run <= ({oldest})", {"id": result.id, "kept": KEPT_RESULTS}
    )
    database.execute("DELETE FROM unjudged WHERE id = ?", (result.id,))
    if verdict.failed:
        # A wrong answer is news, also to those who were told of the outage before it.
        upsert = """INSERT INTO failing (id, since, worst) VALUES (?, ?, ?) ON CONFLICT (id)
            DO UPDATE SET worst = 'FAIL', told = 0 WHERE worst = 'ERROR' AND excluded.worst = 'FAIL'"""
        database.execute(upsert, (result.id, started, verdict))
    else:
        database.execute("DELETE FROM failing WHERE id = ?", (result.id,))
