"""Putting a database back while the app has it open."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from harness import load

from test_agent.app import database_copy
from test_agent.core.errors import SetupError


def around(path, change):
    async def work():
        async with database_copy.copy_of(path) as copy:
            change()
            await copy.restore()

    asyncio.run(work())


@pytest.mark.parametrize("mode", ["delete", "wal"])
def test_an_open_connection_sees_the_old_rows_again(tmp_path, mode):
    with closing(sqlite3.connect(path := tmp_path / "a?b.db", isolation_level=None)) as app:
        app.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
        around(path, lambda: app.executescript("UPDATE t SET n = 2; CREATE TABLE more (n)"))
        assert app.execute("SELECT n, (SELECT count(*) FROM sqlite_master) FROM t").fetchall() == [(1, 1)]


def test_a_file_that_was_not_there_goes_and_one_that_is_no_database_stays(tmp_path):
    around(path := tmp_path / "a.db", path.touch)
    assert not path.exists()
    path.write_text("my notes, " * 50)
    with pytest.raises(SetupError, match="restore_db cannot copy"):
        around(path, path.unlink)
    assert path.exists()


def test_a_lock_is_not_waited_for_forever(tmp_path, monkeypatch):
    monkeypatch.setattr(database_copy, "_LOCKED_SECONDS", 0)
    with closing(sqlite3.connect(path := tmp_path / "a.db", isolation_level=None)) as app:
        app.execute("CREATE TABLE t (n)")
        with pytest.raises(SetupError, match="kept it locked"):
            around(path, lambda: app.execute("BEGIN EXCLUSIVE"))


def test_the_setting_needs_a_database(folder):
    folder.settings("[app]\nrestore_db = true")
    load(folder).expect_errors("test-agent.toml:2: restore_db needs the app's SQLite file")
