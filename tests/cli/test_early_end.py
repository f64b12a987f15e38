"""What a run that ends early leaves for `report`, `--failed` and `[on_failure]`."""

import json
import shutil
import signal

import pytest
from harness import SAMPLES, finish, sh, wait_for

NO_SERVICE = '[[services]]\ncommand = ["false"]\nready = { port = 9 }\n'
ON_FAILURE = """[on_failure]
command = ["sh", "-c", 'echo "$0 | $1" >> ../told; test -f "$2"']
escalate = ["sh", "-c", 'echo "$0" >> ../told']
"""


@pytest.fixture
def green(suite):
    suite.replay("a", "return 1", "1")
    suite.replay("b", "return 1", "1")
    return suite


@pytest.mark.parametrize(
    ("args", "broken", "why"),
    [
        (["-j", "0"], None, "Invalid value for '-j'"),
        (["--fail-fast=1", "deterministic"], None, "does not take a value"),
        (["determinstic"], None, "No such command"),
        (["record"], None, "matches no"),
        (["live"], None, "matches no"),
        ([], "test-agent.toml", "test-agent.toml:1"),
        ([], "golden/a.json", "golden/a.json:1"),
    ],
)
def test_report_never_shows_the_run_before_one_that_did_not_start(green, args, broken, why):
    flags = ["--out=out", "--junit", "j.xml", "-k", "replay"]
    green.run(*flags).expect(0)
    if broken:
        green.write(broken, "<<<<<<< HEAD")
    green.run(*args, *flags[: 1 if args == ["record"] else 3], "-k", "replay").expect(2)
    assert (green.root / "j.xml").exists() == (args == ["record"])
    for name in ([], ["out"]):
        assert not green.run("report", *name, "--html", "r.html").expect(2, "the run did not start", why).verdicts


def test_help_and_other_commands_leave_the_last_run_and_a_run_that_is_read_stays(green):
    green.run("--out", "out").expect(0)
    green.run("--out", "out", "--help").expect(0)
    for args in (["list", "-k", "none"], ["reprot"], ["report", "out"], ["report"], ["update-golden", "--from", "out"]):
        green.run(*args, "--out", "out").expect(2)
    green.run("report").expect(0, "2 passed")


def test_nothing_is_deleted_from_a_folder_that_holds_other_files(green):
    green.run("--out", "out").expect(0)
    notes, theirs = green.write("out/notes.txt", "mine"), green.write("theirs/report.json", "{}")
    before = sorted((green.root / "out").rglob("*"))
    green.run("--out", "out").expect(2, "contains something other than an earlier run")
    green.run("--out", "theirs", "--junit", notes, "-j", "0").expect(2)
    assert (sorted((green.root / "out").rglob("*")), notes.read_text(), theirs.read_text()) == (before, "mine", "{}")
    green.run("report", "out").expect(2, "this report is outdated")


@pytest.mark.parametrize("args", [[], ["--bogus"], ["report", "gone"]])
def test_a_run_that_is_outdated_keeps_its_files_and_serves_as_a_baseline(green, args):
    green.run("--out", "last", "--html", "last/r.html").expect(0)
    evidence = sorted((green.root / "last/attempts").rglob("*"))
    green.write("golden/a.json", "{")
    for _ in range(2):
        green.run(*args, "--out", "last", "--baseline", "last").expect(2)
    report = json.loads(green.read("last/report.json"))
    assert (report["complete"], report["outdated"], len(report["faults"]), len(report["cases"])) == (False, True, 1, 2)
    assert evidence and sorted((green.root / "last/attempts").rglob("*")) == evidence
    assert not (green.root / "last/r.html").exists()
    green.run("update-golden", "--from", "last", "--dry-run").expect(1, "a later run did not start")
    green.write("golden/a.json", "2")
    green.run("--out", "last", "--baseline", "last").expect(1, "Newly failing")


def test_a_mistyped_command_hides_no_run_that_is_under_way(suite):
    suite.drill("a", sh("echo > ../started; until test -f ../go; do sleep 0.1; done", ("exit_code", "0")))
    run = suite.start()
    wait_for((suite.outside / "started").exists)
    suite.run("--bogus").expect(2)
    (suite.outside / "go").touch()
    finish(run).expect(0)
    suite.run("report").expect(0, "1 passed")


def test_a_merge_names_the_shard_that_did_not_start_and_a_failed_merge_replaces_the_earlier_one(green):
    for number in (1, 2):
        green.run("--shard", f"{number}/2", "--out", number).expect(0)
    green.run("report", 1, 2, "--out", "merged").expect(0)
    green.run("--shard", "2/2", "--out", 2, env={"LPD": "/no/such"}).expect(2)
    green.run("report", 1, 2).expect(2, "the run did not start: LPD", "shard 2/2 is missing")
    green.run("report", 1, "gone", "--out", "merged").expect(2)
    green.run("report", "merged").expect(2, "gone is not a run's folder")


def test_failed_takes_what_fail_fast_cut_but_no_case_that_would_have_been_skipped(green):
    green.write("golden/a.json", "2")
    green.write("cases/q.tsv", "Where?\tOslo\n")
    green.run("-j", 1, "--fail-fast").expect(1, "SKIP: replay/b was stopped")
    green.write("golden/a.json", "1")
    green.run("replay/a").expect(0)
    assert green.run("--failed").expect(0).verdicts == {"replay/b": "PASS"}
    green.run("--failed").expect(0, "No selected case failed")


@pytest.mark.parametrize("ending", ["no service", "no binary", "bad file", signal.SIGINT, signal.SIGKILL])
def test_failed_takes_what_an_aborted_run_left_also_after_another_run(green, ending):
    green.run().expect(0)
    if ending == "no service":
        green.settings(NO_SERVICE)
        green.run().expect(2)
    elif ending == "no binary":
        green.run(env={"LPD": "/no/such"}).expect(2)
    elif ending == "bad file":
        green.write("golden/a.json", "{")
        green.run().expect(2)
        green.write("golden/a.json", "1")
    else:
        green.replay("b", "for (;;);")
        run = green.start("-j", 1)
        assert run.stdout.readline().startswith("PASS: replay/a")
        run.send_signal(ending)
        finish(run)
        green.replay("b", "return 1")
    green.settings("")
    green.run("replay/a").expect(0)
    assert green.run("--failed").expect(0).verdicts == {"replay/b": "PASS"}


@pytest.mark.parametrize(
    ("args", "broken", "due"),
    [
        ([], "drills/new.yaml", "ab+"),
        (["drills/new.yaml"], "drills/new.yaml", "+"),
        (["-k", "replay"], "test-agent.toml", "ab"),
        (["-k", "/b", "--junit", "drills/j.xml"], None, "b"),
        (["live"], "drills/new.yaml", ""),
        (["--faild"], None, ""),
    ],
)
def test_failed_takes_what_a_run_would_have_selected_had_it_read_the_suite(green, args, broken, due):
    green.run().expect(0)
    if broken:
        green.write(broken, "type: [")
    green.run(*args).expect(2)
    green.settings("")
    green.drill("new", sh("true", ("exit_code", "0")))
    ids = {"a": "replay/a", "b": "replay/b", "+": "drill/new"}
    assert green.run("--failed").expect(0).verdicts.keys() == {ids[each] for each in due}
    green.run("--failed").expect(0, "No selected case failed")


def test_failed_takes_a_live_case_that_was_cut_although_the_history_is_gone(suite):
    with suite.answering({"x": ["no", "Oslo"], "y": ["no"]}):
        suite.run("--fail-fast", "-j", 1).expect(1)
        (suite.root / ".test-agent/history.sqlite").unlink()
        assert suite.run("--failed").expect(1).verdicts == {"qa/a/x": "PASS", "qa/a/y": "FAIL"}


def test_a_run_that_did_not_start_is_no_earlier_run_for_failed(green):
    green.settings(ON_FAILURE)
    for _ in range(2):
        green.run("--failed").expect(2, "--failed needs an earlier run")
    assert ["--failed needs an earlier run" in line for line in green.notes("told")] == [True]


def test_a_service_that_never_starts_is_told_once_and_again_after_a_day_or_a_good_run(green):
    green.settings(ON_FAILURE + NO_SERVICE)
    for _ in range(2):
        assert "warning" not in green.run("--html", "r.html").expect(2).err
    news = "test-agent: the run is failing | ERROR: the service 1-false exited with code 1 before it was ready"
    assert green.notes("told") == [news]
    green.sql("UPDATE failing SET since = '2020-01-01T00:00:00Z'")
    green.run().expect(2)
    green.settings(ON_FAILURE)
    green.run().expect(0)
    green.settings(ON_FAILURE + NO_SERVICE)
    green.run().expect(2)
    assert green.notes("told") == [news, "test-agent: the run has been failing for 24 hours", news]


def test_a_run_that_cannot_start_is_told_once_and_a_mistyped_flag_is_not(green):
    green.write("cases/q.tsv", "Where?\tOslo\n")
    green.settings(ON_FAILURE)
    green.run("--jobs", "0").expect(2)
    green.run("record").expect(2)
    for _ in range(2):
        assert "warning" not in green.run("live", "--html", "r.html").expect(2).err
    green.write("golden/a.json", "{")
    green.run("deterministic").expect(2)
    no_key, bad_file = green.notes("told")
    assert no_key.startswith("test-agent: the live run is failing | ERROR: the run did not start: the live layer needs")
    assert "the deterministic run is failing" in bad_file and "golden/a.json:1" in bad_file


def test_no_secret_is_told_or_kept_with_the_reason(green):
    green.settings(ON_FAILURE)
    green.run("-k", "a-key-for-tests", env={"GEMINI_API_KEY": "a-key-for-tests"}).expect(2)
    assert "-k *** matches no case" in green.notes("told")[0]
    assert "a-key-for-tests" not in green.everything_written()


@pytest.mark.parametrize(("number", "told"), [(signal.SIGTERM, 1), (signal.SIGINT, 0)])
def test_a_time_limit_is_told_and_ctrl_c_is_not(green, number, told):
    green.settings(ON_FAILURE)
    green.fake_agent("time.sleep(300)")
    run = green.start()
    wait_for(lambda: green.notes("started"))
    run.send_signal(number)
    finish(run).expect(128 + number)
    assert green.notes("told") == ["test-agent: the run is failing | ERROR: it was stopped by SIGTERM"] * told


def test_a_budget_that_leaves_cases_out_is_told_once(suite):
    with suite.answering({name: ["Oslo"] for name in "xyz"}, f"{ON_FAILURE}[limits]\nrun_tokens = 1000"):
        suite.run("-j", 1).expect(2, "1 passed, 2 failed")
    assert ["the run is failing | ERROR: qa/a/y was not run" in line for line in suite.notes("told")] == [True]


def test_what_a_run_that_did_not_start_has_stored_still_opens(suite):
    """In the samples, both drills passed, and then a run of `-k drill/b` did not start."""
    for name in "ab":
        suite.drill(name, sh("true", ("exit_code", "0")), of=f"app-{name}")
    (suite.root / ".test-agent").mkdir()
    shutil.copy(SAMPLES / "history-1-unstarted.sqlite", suite.root / ".test-agent/history.sqlite")
    assert suite.run("--failed").expect(0).verdicts == {"drill/b": "PASS"}
    suite.run("report", SAMPLES / "report-1-outdated.json").expect(2, "this report is outdated")
