import json
import subprocess

from harness import finish, require_program, wait_for


def test_the_report(suite):
    suite.replay("a", "return 1", "2")
    suite.write("cases/q.tsv", "Where?\tOslo\n")
    suite.run().expect(1, "Run folder: .test-agent/runs/")
    report = suite.report
    assert (report["format"], report["complete"], report["shard"]) == (1, True, None)
    assert report["selected"] == ["replay/a", "qa/q/oslo"]
    assert report["agent"]["version"][0].isdigit()
    facts = [[case[key] for key in ("id", "kind", "layer", "verdict", "tokens")] for case in report["cases"]]
    assert facts == [["replay/a", "replay", "deterministic", "FAIL", 0], ["qa/q/oslo", "qa", "live", "SKIP", 0]]
    [attempt] = report["cases"][0]["attempts"]
    assert [(suite.last_run / attempt["folder"] / name).read_text() for name in attempt["files"]] == ["1\n", "1\n"]


def test_runs_ignore_themselves_and_the_last_20_of_each_layer_stay(suite):
    suite.replay("a", "return 1", "1")
    old = [f"20200101-0000{n:02}-000000-{layer}" for n in range(25) for layer in ("all", "live")]
    for name in old:
        suite.write(f".test-agent/runs/{name}/events.jsonl", "")
    suite.run().expect(0)
    left = {path.name for path in suite.last_run.parent.iterdir()}
    assert set(old) - left == set(old[:12:2])
    subprocess.run([require_program("git"), "init", "-q"], cwd=suite.root, check=True)
    assert b".test-agent" not in subprocess.check_output(["git", "status", "--porcelain"], cwd=suite.root)


def test_out_replaces_an_earlier_run_and_nothing_else(suite):
    suite.replay("a", "return 1", "1")
    suite.replay("b", "return 1", "1")
    suite.run("--out", "deep/out").expect(0)
    suite.run("--out", "deep/out", "scripts/b.js").expect(0)
    assert [path.name for path in (suite.root / "deep/out/attempts/replay").iterdir()] == ["b"]
    assert not (suite.root / ".test-agent/runs").exists()
    for name in ("deep/out/notes.txt", "theirs/report.json", "logs/events.jsonl"):
        kept = suite.write(name, "{}")
        suite.run("--out", kept.parent).expect(2, "contains something other than an earlier run")
        assert kept.read_text() == "{}"
    suite.run("--out", "scripts/a.js/out").expect(2, "cannot write the run")


def test_out_takes_the_folder_of_a_run_that_a_full_disk_stopped_at_its_start(suite):
    suite.replay("a", "return 1", "1")
    suite.write("out/events.jsonl", "")
    suite.run("--out", "out").expect(0)
    suite.write("theirs/events.jsonl", "")
    suite.write("theirs/report.json", "{}")
    suite.run("--out", "theirs").expect(2, "contains something other than an earlier run")


def test_two_runs_never_share_a_folder(suite):
    suite.replay("a", "", "1")
    suite.fake_agent("time.sleep(60)")
    first = suite.start("--out", "out")
    wait_for(lambda: suite.notes("started"))
    suite.run("--out", "out").expect(2, "another run is writing")
    first.terminate()
    finish(first).expect(143)
    assert json.loads(suite.read("out/report.json"))["selected"] == ["replay/a"]
