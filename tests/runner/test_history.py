"""The history, baselines, and notifications."""

import json
import os
import shutil
import signal
import sys

import pytest
from harness import SAMPLES, finish, wait_for

HISTORY = ".test-agent/history.sqlite"


def test_what_is_newly_failing_or_fixed_since_the_last_run_with_that_case(suite):
    suite.replay("a", "return 1", "1")
    suite.replay("b", "return 1", "2")
    assert "it was" not in suite.run("--out", suite.outside / "first").expect(1).out
    suite.write("golden/a.json", "2")
    suite.run("replay/a").expect(1, "    Newly failing: it was PASS on 20")
    suite.write("golden/b.json", "1")
    ran = suite.run().expect(1, "    Fixed: it was FAIL on 20")
    assert "Newly failing" not in ran.out
    assert [verdict for verdict, _ in suite.cases["replay/a"]["trend"]] == ["PASS", "FAIL"]
    assert [(each["passed"], each["failed"]) for each in suite.report["trend"]] == [(1, 1), (0, 1)]
    last = suite.last_run.name
    suite.run("--baseline", suite.outside / "first").expect(1, "Newly failing", "Fixed")
    assert "it was" not in suite.run("--baseline", last).expect(1).out
    suite.run("report", "--baseline", suite.outside / "first/report.json").expect(1, "Newly failing", "Fixed")
    suite.run("--baseline", "nowhere").expect(2, "nowhere is not a run's folder")


def test_large_changes_in_tokens_turns_and_tools(suite):
    suite.write("cases/a.tsv", "Where?\tOslo\n")

    def run(*tools, tokens=1000):
        turns = [*({"tool": tool} for tool in tools), {"text": "Oslo"}]
        suite.turns("qa/a/oslo", [turn | {"usage": {"input": tokens, "output": 0}} for turn in turns])
        return suite.run("deterministic").expect(0)

    run("getUrl")
    assert "→" not in run("getUrl", tokens=1200).out
    ran = run(*["getCookies"] * 5, tokens=1200)
    ran.expect(
        0, "Tokens: 2,400 → 7,200 (+200%).", "Turns: 2 → 6", "Tools: now calls getCookies; no longer calls getUrl."
    )


def test_runs_at_the_same_time_all_get_into_it(suite):
    suite.replay("a", "return 1", "2")
    for run in [suite.start() for _ in range(4)]:
        assert "warning" not in finish(run).expect(1).err
    assert suite.sql("SELECT count(*), sum(complete) FROM results JOIN runs USING (run)") == [(4, 4)]


def test_after_kill_9_it_opens_and_report_shows_what_had_finished(suite):
    suite.write("cases/a.tsv", "quick\tquick\nslow\tslow\n")
    suite.fake_agent("""
        if flag("--task") == "slow": note("slow", os.getpid()); time.sleep(20)
        print("quick"); usage()
    """)
    run = suite.start("-j", 1)
    [agent] = wait_for(lambda: suite.notes("slow"))
    run.send_signal(signal.SIGKILL)
    os.kill(int(agent), signal.SIGKILL)
    finish(run)
    assert suite.sql("SELECT id, verdict, results.tokens, complete FROM results JOIN runs USING (run)") == [
        ("qa/a/quick", "PASS", 100, 0)
    ]
    ran = suite.run("report", "--junit", "j.xml").expect(2, "Incomplete: 1 case got no verdict", "1 passed, 0 failed")
    assert ran.verdicts == {"qa/a/quick": "PASS"}
    assert "got no verdict" in suite.read("j.xml")
    assert "warning" not in suite.run("-k", "quick").expect(0).err


@pytest.mark.parametrize("newer", [False, True])
def test_a_damaged_or_newer_history_costs_a_warning_and_stays_as_it_is(suite, newer):
    suite.replay("a", "return 1", "1")
    suite.run().expect(0)
    if newer:
        suite.sql("PRAGMA user_version = 3")
    else:
        suite.write(HISTORY, "not a database, and long enough to be taken for one " * 9)
    before, message = (suite.root / HISTORY).read_bytes(), "has format 3" if newer else "move it away"
    suite.run().expect(0, f"warning: {HISTORY} ", message)
    suite.run("--failed").expect(2, message)
    suite.run("doctor").expect(2, "PROBLEM: history", message)
    assert (suite.root / HISTORY).read_bytes() == before


def test_old_results_are_dropped(suite):
    suite.replay("a", "return 1", "1")
    suite.run().expect(0)
    suite.sql("UPDATE runs SET started = '2020-01-01T00:00:00Z'")
    suite.run().expect(0)
    assert suite.sql("SELECT run FROM results") == suite.sql("SELECT run FROM runs") == [(2,)]
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 150)"
    suite.sql(f"{numbers} INSERT INTO results (id, run, verdict) SELECT 'replay/a', -i, 'PASS' FROM n")
    suite.run().expect(0)
    assert suite.sql("SELECT count(*), max(run) FROM results") == [(100, 3)]


def test_a_stored_history_still_opens(suite):
    (suite.root / ".test-agent").mkdir()
    shutil.copy(SAMPLES / "history-1.sqlite", suite.root / HISTORY)
    suite.replay("a", "return 1", "1")
    suite.run("--failed").expect(0, "PASS: replay/a", "Fixed: it was FAIL on 2026-12-25")


def notify_command(suite, *more):
    log = str(suite.outside / "notifications")
    code = f"import json, os, sys; print(json.dumps(sys.argv[1:]), file=open({log!r}, 'a'));"
    code += "print(os.environ.get('GEMINI_API_KEY'), os.environ['GH_TOKEN']); sys.exit(os.path.exists('refuse'))"
    suite.env |= {"GH_TOKEN": "ghp_abcdefgh", "GEMINI_API_KEY": "a-key-for-tests"}
    return json.dumps([sys.executable, "-c", code, *more])


def notifications(suite):
    return [json.loads(line) for line in suite.notes("notifications")]


def test_a_notification_is_sent_once_when_a_case_starts_failing_and_once_after_a_day(suite):
    suite.replay("a", "return 1", "2")
    suite.settings(
        f"[on_failure]\ncommand = {notify_command(suite)}\nescalate = {notify_command(suite, '--title={title}')}"
    )
    suite.run("--html", "r.html").expect(1)
    suite.run().expect(1)
    suite.sql("UPDATE failing SET since = strftime('%Y-%m-%dT%H:%M:%SZ', 'now', '-23 hours')")
    suite.run().expect(1)
    reason = "FAIL: replay/a differs from golden/a.json"
    assert notifications(suite) == [["test-agent: replay/a is failing", reason, str(suite.root / "r.html")]]
    suite.sql("UPDATE failing SET since = strftime('%Y-%m-%dT%H:%M:%SZ', 'now', '-25 hours')")
    for _ in range(2):
        suite.run().expect(1)
    assert notifications(suite)[1:] == [["--title=test-agent: replay/a has been failing for 24 hours"]]
    for golden, code in (("1", 0), ("2", 1)):
        suite.write("golden/a.json", golden)
        suite.run().expect(code)
    assert [each[2] for each in notifications(suite)[2:]] == [str(suite.last_run / "report.json")]


def test_a_command_that_fails_changes_no_exit_code_and_is_tried_again(suite):
    suite.write("cases/a.tsv", "Where?\t$(touch made); `touch made`\n")
    suite.fake_agent('print("no"); usage()')
    suite.settings(f"[on_failure]\ncommand = {notify_command(suite)}")
    suite.write("refuse", "")
    suite.run().expect(
        1, "warning: could not send the notification that qa/a/touch-made-touch-made is failing", "    | None ***"
    )
    (suite.root / "refuse").unlink()
    for _ in range(2):
        suite.run().expect(1)
    assert ["$(touch made)" in reason for _, reason, _ in notifications(suite)] == [True, True]
    assert not (suite.root / "made").exists()


def test_a_wrong_answer_after_an_outage_gets_one_notification_of_its_own(suite):
    with suite.answering({"x": [503, "no", 503, "no"]}, f"[on_failure]\ncommand = {notify_command(suite)}"):
        assert [suite.run().code for _ in range(4)] == [2, 1, 2, 1]
    assert [reason.partition(":")[0] for _, reason, _ in notifications(suite)] == ["ERROR", "FAIL"]


def test_a_case_that_is_killed_between_attempts_leaves_its_cost_and_counts_for_failed(suite):
    with suite.answering({"x": ["Oslo", "no", "Oslo"]}, "[case.'*']\nretry_pause = 60"):
        suite.run().expect(0)
        run = suite.start("--retries", 1)
        wait_for(lambda: suite.sql("SELECT sum(tokens) FROM runs") == [(2000,)])
        run.kill()
        finish(run)
        suite.run("--failed").expect(0, "PASS: qa/a/x")


@pytest.mark.parametrize(
    "damage", ["UPDATE results SET tools = '5'", "UPDATE runs SET usd = 'x'", "DROP TABLE failing"]
)
def test_a_history_that_was_tampered_with(suite, damage):
    suite.replay("a", "return 1", "1")
    suite.run().expect(0)
    suite.sql(damage)
    suite.run().expect(0, f"warning: {HISTORY} cannot be used", "move it away")
