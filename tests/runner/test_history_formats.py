"""The history's migration, and its parts for each target, provider and model."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest
from harness import SAMPLES

from bench.simulation import FAILED, PASSED, play, suite_of
from test_agent.core.errors import SetupError
from test_agent.core.results import LIVE
from test_agent.runner import history_schema
from test_agent.runner.history import History
from test_agent.runner.plan import Plan


def stored(root, sample):
    (root / ".test-agent").mkdir()
    return shutil.copy(SAMPLES / sample, root / ".test-agent/history.sqlite")


def tables_of(path, like=None):
    """Each with its columns and rows. With `like`, only the tables and columns of that."""
    with closing(sqlite3.connect(path)) as database:
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        selects = {name: ", ".join(like[name][0]) for name in like} if like else dict.fromkeys(names, "*")
        cursors = {name: database.execute(f"SELECT {columns} FROM {name}") for name, columns in selects.items()}
        return {
            name: ([each[0] for each in rows.description], sorted(rows, key=repr)) for name, rows in cursors.items()
        }


@pytest.mark.parametrize("sample", sorted(path.name for path in SAMPLES.glob("history-*.sqlite")))
def test_a_stored_history_keeps_every_row(tmp_path, sample):
    before = tables_of(path := stored(tmp_path, sample))
    with closing(History(tmp_path)) as history:
        history.verify()
    assert before["results"][1] and tables_of(path, before) == before
    assert "target" in tables_of(path)["results"][0]


def test_a_migration_that_fails_changes_nothing(tmp_path, monkeypatch):
    before = tables_of(path := stored(tmp_path, "history-1.sqlite"))
    first, second = history_schema._MIGRATIONS
    monkeypatch.setattr(history_schema, "_MIGRATIONS", (first, (*second, "SELECT * FROM nowhere")))
    with pytest.raises(SetupError, match="cannot be used"):
        History(tmp_path).verify()
    assert tables_of(path) == before


def test_a_read_only_history_of_format_1_still_answers(tmp_path, monkeypatch):
    path, connect = stored(tmp_path, "history-1.sqlite"), sqlite3.connect
    read_only = partial(connect, f"file:{path}?mode=ro", uri=True)  # file modes do not stop root
    monkeypatch.setattr(
        sqlite3, "connect", lambda name, **more: read_only(**more) if name == path else connect(name, **more)
    )
    with closing(History(tmp_path)) as history:
        assert history.past("replay/a")[0].verdict == "FAIL"
        with pytest.raises(SetupError, match="readonly"):
            history.set_failing("the run", "2026")


@pytest.fixture
def one(tmp_path):
    return suite_of(tmp_path, "a")


def history_for(suite, target="default", **model):
    (case,) = suite.with_target(target).cases
    case = replace(case, target=case.target._replace(model=case.target.model._replace(**model)))
    return closing(History(suite.settings.root, target, [case])), case


def add(suite, check, **scope):
    opened, case = history_for(suite, **scope)
    (run,) = play(suite.settings, [Plan(LIVE, [case], 1)], lambda _: check)
    with opened as history:
        history.add(replace(run, started="2999"), run.cases)


def seen(suite, **scope):
    """Its verdicts, and whether --failed takes it."""
    opened, case = history_for(suite, **scope)
    with opened as history:
        failing, _ = history.standing([case]) or ((), ())
        return [each.verdict for each in history.past(case.id)], bool(failing)


@pytest.mark.parametrize("other", [{"target": "other"}, {"provider": "openai"}, {"name": "pro"}])
def test_each_target_provider_and_model_has_its_own(one, other):
    add(one, FAILED)
    assert seen(one, **other) == ([], "target" not in other)
    for _ in range(101):
        add(one, PASSED, **other)
    assert (seen(one), seen(one, **other)) == ((["FAIL"], True), (["PASS"] * 100, False))


def test_results_of_format_1_belong_to_the_default_target_and_their_runs_model(one):
    with closing(sqlite3.connect(stored(one.settings.root, "history-1.sqlite"))) as database:
        database.executescript("""
            UPDATE runs SET model = 'old', started = '2999';
            UPDATE results SET id = 'qa/a/a' WHERE id = 'replay/a';
            UPDATE failing SET id = 'qa/a/a', told = 1 WHERE id = 'replay/a'""")
    assert (seen(one, name="old"), seen(one, target="other", name="old")) == ((["FAIL"], True), ([], False))
    add(one, PASSED, name="new")
    add(one, FAILED, name="old")
    assert (seen(one, name="old"), seen(one, name="new")) == ((["FAIL", "FAIL"], True), (["PASS"], False))
    with history_for(one, name="old")[0] as history:
        assert not history.claim("qa/a/a", "told", "3000")
