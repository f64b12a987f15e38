"""Cases that depend on those before them, or whose id is a position."""

import shutil
import sys

import pytest
from harness import SAMPLES, free_port, sh

OK, GOLDEN = ("exit_code", "0"), {"type": "golden"}


def note(word):
    return f"echo {word} >> ../order"


def test_a_group_repeats_as_a_whole(suite):
    for name in "abc":
        suite.replay(name, name, "1")
    suite.settings("[case.'replay/[ab]']\ngroup = 'cart'")
    suite.fake_agent('note("order", open(sys.argv[2]).read()); print(1)')
    suite.run("--repeat", 3, "-j", 1).expect(0, "PASS: replay/b passed 3 of 3")
    assert "".join(suite.notes("order")) == "abababccc"


def test_a_drill_suite_repeats_with_its_set_up_although_that_leaves_a_daemon(suite):
    port = free_port()
    daemon = f"import os, socket, time; s = socket.create_server(('127.0.0.1', {port}))"
    daemon += "; os.fork() and os._exit(0); os.setsid(); time.sleep(300)"
    suite.drill_suite(
        configure=[f"rm -rf item; {note('up')}"],
        setup=[f'{sys.executable} -S -c "{daemon}" >/dev/null 2>&1'],
        ready_check={"type": "port", "port": port, "stable_count": 1},
        teardown=[note("down")],
    )
    suite.drill("a", sh(f"mkdir item && {note('a')}", OK))
    suite.drill("b", sh(f"test -d item && {note('b')}", OK))
    if sys.platform != "linux":
        pytest.skip("only Linux lets us adopt a daemon")
    suite.run("--repeat", 2).expect(0, "PASS: drill/a passed 2 of 2", "PASS: drill/b passed 2 of 2")
    assert suite.notes("order") == ["up", "a", "b", "down"] * 2
    assert (suite.last_run / "services/app/configure-1.2.log").exists()


def test_update_golden_runs_the_drills_ahead_and_writes_only_the_chosen(suite):
    suite.drill_suite(configure=["rm -f ../order"])
    suite.drill("a", sh(note("a"), OK))
    suite.drill("b", sh(f"{note('b')}; echo 1", GOLDEN, name="x"), sh(note("b2"), OK))
    suite.drill("c", sh("cat ../order", GOLDEN, name="x"))
    suite.drill("d", sh(note("d"), OK))
    suite.run("update-golden", "drills/c.yaml").expect(0, "SUMMARY: 1 updated")
    assert {path.name: path.read_text() for path in (suite.root / "golden").iterdir()} == {"c-x.json": '"a\\nb\\nb2"\n'}
    assert "d" not in suite.notes("order")
    suite.run("update-golden", "drills/a.yaml").expect(2, "no selected case has a golden")
    suite.drill("a", sh("false", OK))
    suite.run("update-golden", "-k", "drill/c").expect(1, "REFUSED: drill/c", "it may depend on drill/a")
    suite.run("update-golden", "-k", "drill/c", "--force").expect(0, "UPDATED: drill/c")


def test_update_golden_confirms_a_change_in_a_group_by_a_second_round_of_all_of_it(suite):
    for name in "abc":
        suite.replay(name, name, "0")
    suite.settings("[case.'*']\ngroup = 'cart'")
    suite.fake_agent('note("order", open(sys.argv[2]).read()); print(1)')
    suite.run("update-golden", "scripts/b.js").expect(0, "SUMMARY: 1 updated")
    assert ("".join(suite.notes("order")), suite.read("golden/a.json")) == ("abcabc", "0")
    for name in "ac":
        suite.write(f"golden/{name}.json", "1")
    suite.run("update-golden").expect(0, "SUMMARY: 3 unchanged")
    assert "".join(suite.notes("order")) == "abc" * 3


def test_update_golden_refuses_an_unstable_result_in_a_group(suite):
    suite.settings("[case.'*']\ngroup = 'cart'")
    suite.replay("a", "return {n: Math.random()}")
    suite.run("update-golden").expect(1, "REFUSED: replay/a", "two replays disagree")


def rows(suite, *words):
    suite.drill("p", sh("echo {{word}}", ("contains", "good")), parameters=[{"word": word} for word in words])


def changes(suite):
    return [
        case["baseline"] and (case["baseline"]["verdict"], case["baseline"]["change"]) for case in suite.cases.values()
    ]


def test_the_history_follows_an_entry_of_parameters_to_its_new_id(suite):
    suite.settings("[on_failure]\ncommand = ['sh', '-c', 'echo $0 >> ../notifications']")
    rows(suite, "bad", "good")
    suite.run().expect(1)
    first = suite.last_run
    rows(suite, "good too", "bad", "good")
    for flags in (["drill/p/1"], [], ["--baseline", first]):
        assert "Fixed" not in suite.run(*flags).out
    assert changes(suite) == [None, ("FAIL", None), ("PASS", None)]
    rows(suite, "good", "bad")
    suite.run().expect(1)
    assert list(suite.cases) == ["drill/p/1", "drill/p/2"]
    assert [case["trend"] for case in suite.cases.values()] == [[["PASS", 0]] * 3, [["FAIL", 0]] * 3]
    assert len(suite.notes("notifications")) == 1


@pytest.mark.parametrize(("words", "code"), [(["bad"], 1), (["good", "good at last"], 0)])
def test_failed_finds_an_entry_that_has_moved_or_was_mended(suite, words, code):
    rows(suite, "good", "bad")
    suite.run().expect(1)
    rows(suite, *words)
    assert len(suite.run("--failed").expect(code).verdicts) == len(words)


def test_a_history_without_identities_is_matched_by_id(suite):
    rows(suite, "good")
    (suite.root / ".test-agent").mkdir()
    shutil.copy(SAMPLES / "history-1.sqlite", suite.root / ".test-agent/history.sqlite")
    for table in ("results", "failing"):
        suite.sql(f"UPDATE {table} SET id = 'drill/p/1' WHERE id = 'replay/a'")
    suite.run("--failed").expect(0, "Fixed: it was FAIL")


def test_a_stored_history_with_identities_and_unjudged_cases_still_opens(suite):
    """In the sample, the second of the entries `good` and `bad` failed, and --fail-fast cut `replay/a`."""
    rows(suite, "bad")
    suite.replay("a", "return 1", "1")
    (suite.root / ".test-agent").mkdir()
    sample = SAMPLES / "history-1-identities.sqlite"
    shutil.copy(sample, suite.root / ".test-agent/history.sqlite")
    assert suite.run("--failed").expect(1).verdicts == {"drill/p/1": "FAIL", "replay/a": "PASS"}
    assert suite.cases["drill/p/1"]["baseline"]["verdict"] == "FAIL"
