"""The results of earlier runs, in a SQLite file. docs/reference/history.md describes it."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core.errors import SetupError
from test_agent.core.results import CaseResult, PastResult, Verdict
from test_agent.core.runs import PastRun, Run
from test_agent.core.settings import DEFAULT_TARGET
from test_agent.core.spending import Spent, total
from test_agent.reporters.run_folder import OWN_FOLDER, make_own_folder
from test_agent.runner.case import Case
from test_agent.runner.history_ids import follow
from test_agent.runner.history_schema import FORMAT, SCOPE, format_of, migrate, migrated_copy

KEPT_RESULTS = 100  # of each case, for each target and model
KEPT_DAYS = 400
_NAME = f"{OWN_FOLDER}/history.sqlite"
_WAIT_SECONDS = 20  # for another run's write, which takes milliseconds

_LARGEST = 2**63 - 1
# An empty model stands for any: the case asks none. So does an empty provider, which format 1 did not keep.
_OWN = """id = :id AND target = :target AND
    (:model = '' OR (model IN ('', :model) AND provider IN ('', :provider)))"""
_SCOPE_VALUES = ":id, :target, :provider, :model"


class Unstarted(NamedTuple):
    """What a run that did not start was to select."""

    layer: str
    filters: tuple[Sequence[str], Sequence[str], Sequence[str]]  # paths, texts and tags
    judged_since: set[str]


class History:
    """The part of it that belongs to one target, and for each of `cases` to its live model, if it asks one.

    Every method raises `SetupError` if the file cannot be used. It is then left as it is.
    """

    def __init__(self, root: Path, target: str = DEFAULT_TARGET, cases: Sequence[Case] = ()) -> None:
        self.path = root / _NAME
        self._root, self._target = root, target
        self._models = {case.id: case.target.model for case in cases if case.uses_live_model}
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
                yield database
        except (sqlite3.Error, OSError, ValueError, TypeError) as error:
            damaged = type(error) in (sqlite3.DatabaseError, ValueError, TypeError) or "no such" in str(error)
            advice = "; move it away to start a new one" if damaged else ""
            raise SetupError(f"{_NAME} cannot be used: {error}{advice}") from None

    def _open(self) -> sqlite3.Connection:
        make_own_folder(self._root)
        database = sqlite3.connect(self.path, timeout=_WAIT_SECONDS, isolation_level=None)
        try:
            try:
                migrate(database)
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_READONLY"):
                    raise
                with closing(database) as file:
                    database = migrated_copy(file)
            if (version := format_of(database)) != FORMAT:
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

    def _scope(self, case_id: str) -> dict[str, str]:
        """The values for `_OWN`."""
        provider, name = model[:2] if (model := self._models.get(case_id)) else ("", "")
        return {"id": case_id, "target": self._target, "provider": provider, "model": name}

    def past(self, case_id: str, most: int = KEPT_RESULTS) -> list[PastResult]:
        """Newest first."""
        query = f"""SELECT started, verdict, attempt_tokens, turns, tools, passes, fingerprint
            FROM results JOIN (SELECT run, started FROM runs) USING (run) WHERE {_OWN} ORDER BY run DESC LIMIT :most"""
        with self._using() as database:
            return [_past_result(*row) for row in database.execute(query, {**self._scope(case_id), "most": most})]

    def past_runs(self, run: Run, most: int) -> list[PastRun]:
        """Those of the same layer, shard and model, oldest first."""
        query = """SELECT started, passed, failed, tokens, usd, uncounted, unpriced FROM runs
            WHERE layer = ? AND shard IS ? AND target = ? AND model IS ? AND (provider IS NULL OR provider = ?)
            AND run IS NOT ? ORDER BY run DESC LIMIT ?"""
        values = (run.layer, _shard(run), self._target, run.agent["model"], run.agent["provider"], self._run, most)
        with self._using() as database:
            rows = database.execute(query, values).fetchall()
            return [
                PastRun(str(at), int(passed), int(failed), _spent(*rest)) for at, passed, failed, *rest in rows[::-1]
            ]

    def spent_in(self, month: str) -> Spent:
        """On all targets."""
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
            failing, unjudged = (self._listed(database, table, cases) for table in ("failing", "unjudged"))
            has_run = database.execute("SELECT 1 FROM runs WHERE target = ?", (self._target,)).fetchone()
            return (failing, unjudged) if unjudged or has_run else None

    def _listed(self, database: sqlite3.Connection, table: str, cases: Sequence[Case]) -> set[str]:
        """A case that its model has never been tried on stands as it does with any other."""
        query = f"""SELECT 1 FROM {table} WHERE ({_OWN})
            OR (id = :id AND target = :target AND NOT EXISTS (SELECT 1 FROM results WHERE {_OWN}))"""
        return {case.id for case in cases if database.execute(query, self._scope(case.id)).fetchone()}

    def add_unstarted(self, layer: str, filters: Sequence[Sequence[str]]) -> None:
        """Such a run may not have read its cases, so what it was asked to select stands for them."""
        insert = "INSERT OR REPLACE INTO unstarted SELECT ?, coalesce(max(run), 0), ? FROM runs"
        with self._using(write=True) as database:
            database.execute(insert, (json.dumps([layer, *filters]), self._target))

    def unstarted(self) -> list[Unstarted]:
        if not self.path.exists():
            return []
        found = []
        with self._using() as database:
            rows = database.execute("SELECT selection, after_run FROM unstarted WHERE target = ?", (self._target,))
            for selection, after_run in rows.fetchall():
                layer, paths, texts, tags = json.loads(selection)
                query = "SELECT DISTINCT id FROM results WHERE run > ? AND target = ?"
                since = database.execute(query, (after_run, self._target))
                found.append(Unstarted(layer, (paths, texts, tags), {case_id for (case_id,) in since}))
        return found

    def expect(self, cases: Sequence[Case]) -> None:
        """They count as unjudged until their results are added, however the run ends."""
        with self._using(write=True) as database:
            follow(database, _identities(cases))
            insert = f"INSERT OR IGNORE INTO unjudged ({SCOPE}) VALUES ({_SCOPE_VALUES})"
            database.executemany(insert, [self._scope(case.id) for case in cases])

    def set_failing(self, name: str, since: str | None) -> None:
        """For what is no case, such as a run as a whole. None says that it is well again."""
        with self._using(write=True) as database:
            _set_failing(database, self._scope(name), since, Verdict.ERROR)

    def add(self, run: Run, results: Sequence[CaseResult]) -> None:
        """Store further results, and what the run has spent so far, all or nothing."""
        passed, failed = (sum(each.verdict.passed for each in results), sum(each.verdict.failed for each in results))
        with self._using(write=True) as database:
            number = self._run or self._begin(database, run)
            for result in results:
                if result.verdict != Verdict.SKIP:
                    _add_result(database, self._scope(result.id), number, run, result)
            update = """UPDATE runs SET complete = ?, passed = passed + ?, failed = failed + ?,
                tokens = ?, usd = ?, uncounted = ?, unpriced = ? WHERE run = ?"""
            database.execute(update, (run.complete, passed, failed, _stored(run.spent.tokens), *run.spent[1:], number))
        self._run = number

    def _begin(self, database: sqlite3.Connection, run: Run) -> int:
        old = (datetime.now(UTC) - timedelta(days=KEPT_DAYS)).strftime("%Y-%m-%d")
        if database.execute("DELETE FROM runs WHERE started < ?", (old,)).rowcount:
            database.execute("DELETE FROM results WHERE run NOT IN (SELECT run FROM runs)")
        agent = f"{run.agent['name']} {run.agent['version']}" if run.agent["name"] else None
        row = (run.started, run.layer, _shard(run), agent, self._target, run.agent["provider"], run.agent["model"])
        insert = "INSERT INTO runs (started, layer, shard, agent, target, provider, model) VALUES (?, ?, ?, ?, ?, ?, ?)"
        return database.execute(insert, row).lastrowid or 0

    def claim(self, case_id: str, step: str, failing_by: str) -> bool:
        """Whether this run is the one to take a step (`told` or `escalated`) for a case that failed by then."""
        update = f"UPDATE failing SET {step} = 1 WHERE {_OWN} AND {step} = 0 AND since <= :by"
        with self._using(write=True) as database:
            return database.execute(update, {**self._scope(case_id), "by": failing_by}).rowcount > 0

    def release(self, case_id: str, step: str) -> None:
        with self._using(write=True) as database:
            database.execute(f"UPDATE failing SET {step} = 0 WHERE {_OWN}", self._scope(case_id))


def _identities(cases: Sequence[Case]) -> dict[str, str]:
    return {case.id: case.identity for case in cases if case.identity}


def _spent(tokens: Any, usd: Any, uncounted: Any, unpriced: Any) -> Spent:
    """SQLite lets a column hold any type."""
    return Spent(int(tokens), float(usd), bool(uncounted), bool(unpriced))


def _past_result(
    started: Any, verdict: Any, tokens: Any, turns: Any, tools: Any, passes: Any, fingerprint: Any
) -> PastResult:
    return PastResult(
        started=str(started),
        verdict=Verdict(verdict),
        tokens=tokens and int(tokens),
        turns=turns and int(turns),
        tools=None if tools is None else tuple(map(str, json.loads(tools))),
        passes=tuple(bool(int(digit)) for digit in passes or ""),
        fingerprint=fingerprint,
    )


def _shard(run: Run) -> str | None:
    return f"{run.shard.number}/{run.shard.of}" if run.shard else None


def _stored(tokens: int | None) -> int | None:
    """An agent may claim any figure."""
    return tokens and min(tokens, _LARGEST)


def _add_result(
    database: sqlite3.Connection, scope: Mapping[str, str], number: int, run: Run, result: CaseResult
) -> None:
    past = result.as_past(run.started)
    row = {
        **scope,
        "run": number,
        "verdict": past.verdict,
        "tokens": _stored(result.tokens),
        "usd": result.spent.known_usd,
        "attempt_tokens": _stored(past.tokens),
        "turns": past.turns,
        "tools": None if past.tools is None else json.dumps(past.tools),
        "passes": "".join(str(int(passed)) for passed in past.passes) if run.measures_pass_rates else "",
        "fingerprint": past.fingerprint,
    }
    database.execute(f"INSERT INTO results ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
    oldest = f"SELECT run FROM results WHERE {_OWN} ORDER BY run DESC LIMIT 1 OFFSET {KEPT_RESULTS}"
    database.execute(f"DELETE FROM results WHERE {_OWN} AND run <= ({oldest})", scope)
    database.execute(f"DELETE FROM unjudged WHERE {_OWN}", scope)
    _set_failing(database, scope, run.started if past.verdict.failed else None, past.verdict)


def _set_failing(database: sqlite3.Connection, scope: Mapping[str, str], since: str | None, verdict: Verdict) -> None:
    if since is None:
        database.execute(f"DELETE FROM failing WHERE {_OWN}", scope)
        return
    if verdict == Verdict.FAIL:  # a wrong answer is news, also to those who were told of the outage before it
        database.execute(f"UPDATE failing SET worst = 'FAIL', told = 0 WHERE {_OWN} AND worst = 'ERROR'", scope)
    insert = f"""INSERT INTO failing ({SCOPE}, since, worst) SELECT {_SCOPE_VALUES}, :since, :worst
        WHERE NOT EXISTS (SELECT 1 FROM failing WHERE {_OWN})"""
    database.execute(insert, {**scope, "since": since, "worst": verdict})
