"""`--shard`, and `report` as the merge."""

import json
import re
import shutil

import pytest
from harness import SAMPLES, finish, sealed


def shards(suite, of, *flags):
    runs = [suite.start("--shard", f"{n}/{of}", "--out", suite.outside / str(n), *flags) for n in range(1, of + 1)]
    return [finish(run) for run in runs], [suite.outside / str(n) for n in range(1, of + 1)]


def test_three_sealed_shards_at_once_merge_to_the_verdicts_of_one_run(suite):
    sealed()
    suite.copy_repository()
    suite.write("fixtures/facts/company.html", suite.read("fixtures/facts/company.html").replace("1987", "1988"))
    whole = suite.run("--sealed").expect(1)
    runs, folders = shards(suite, 3, "--sealed")
    assert sorted(name for ran in runs for name in ran.verdicts) == sorted(whole.verdicts)
    assert all(ran.verdicts for ran in runs)
    merged = suite.run("report", *folders, "--out", "merged", "--html", "merged/r.html").expect(1)
    assert merged.verdicts == whole.verdicts
    assert merged.out.splitlines()[-1] == whole.out.splitlines()[-1] == "SUMMARY: 8 passed, 1 failed, 7 skipped"
    assert suite.run("report", "merged").expect(1).out == merged.out
    suite.run("report", *folders, "--out", "merged", "--html", "merged/r.html").expect(1)


@pytest.fixture
def green(suite):
    for name in "abcdefgh":
        suite.replay(name, "return 1", "1")
    runs, folders = shards(suite, 3)
    assert [ran.code for ran in runs] == [0, 0, 0]
    suite.run("report", *folders).expect(0, "SUMMARY: 8 passed, 0 failed")
    return folders


def test_a_missing_doubled_or_incomplete_shard_is_never_green(suite, green):
    one, two, three = green
    suite.run("report", one, three).expect(2, "Incomplete: shard 2/3 is missing")
    suite.run("report", one).expect(2, "shard 3/3 is missing")
    suite.run("report", one, two, two, three).expect(2, "shard 2/3 was given 2 times", "8 passed")
    suite.run("report", one, two, two, "--out", "merged").expect(2)
    suite.run("report", "merged").expect(2, "shard 3/3 is missing")
    suite.run("report", one, two, three, suite.outside / "none").expect(2, "is not a run's folder")
    suite.run("report", one, two, three, "--out", one).expect(2, "would replace a run")
    (two / "report.json").unlink()
    (two / "events.jsonl").write_text("".join((two / "events.jsonl").read_text().splitlines(True)[:-1]))
    suite.run("report", *green).expect(2, "shard 2/3 is incomplete", "1 case got no verdict")


def test_shards_of_different_runs_do_not_merge(suite, green):
    report = json.loads((green[0] / "report.json").read_text())
    (green[0] / "report.json").write_text(json.dumps(report | {"agent": report["agent"] | {"version": "0.1"}}))
    suite.run("report", *green).expect(2, "the shards tested more than one version")
    suite.run("--shard", "1/3", "--out", green[0], *(f"replay/{name}" for name in "abcdefg")).expect(0)
    suite.run("report", *green).expect(2, "these shards are not from the same run")
    suite.run("--out", green[0]).expect(0)
    suite.run("report", *green).expect(2, "was made without --shard")


def test_the_split_is_stable_and_keeps_a_group_together(suite, green):
    def split():
        return [set(ran.verdicts) for ran in shards(suite, 3)[0]]

    before = split()
    suite.replay("0-first", "return 1", "1")
    assert [cases - {"replay/0-first"} for cases in split()] == before
    suite.settings("[case.'*']\ngroup = 'all'")
    assert sorted(map(len, split())) == [0, 0, 9]
    suite.run("report", *green).expect(0, "9 passed")


def test_shards_in_which_nothing_ran_merge_to_exit_2(suite):
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    runs, folders = shards(suite, 2)
    assert sorted(ran.code for ran in runs) == [0, 2]
    suite.run("report", *folders).expect(2, "nothing was tested")


def test_a_budget_is_divided_among_the_shards(suite):
    with suite.answering({f"r{n}": ["Oslo"] for n in range(12)}, "[limits]\nrun_tokens = 4000") as provider:
        _, folders = shards(suite, 2, "-j", 1)
    assert len(provider.seen) == 4
    suite.run("report", *folders, "--out", "merged").expect(2, "4 passed, 8 failed", "Spent: 4,000 tokens")
    assert json.loads(suite.read("merged/report.json"))["budgets"]["run_tokens"] == 4000


@pytest.mark.parametrize("shard", ["0/3", "4/3", "1", "a/b"])
def test_a_bad_shard(suite, shard):
    suite.run("--shard", shard).expect(2, "must be I/N")


@pytest.mark.parametrize("sample", ["report-1-first.json", "report-1.json"])
def test_a_stored_report_still_renders(suite, sample):
    shutil.copy(SAMPLES / sample, suite.root / "old.json")
    ran = suite.run("report", "old.json", "--html", "r.html", "--junit", "j.xml").expect(1, "Cost: unknown", "1 → 2")
    assert ran.verdicts == {"replay/a": "FAIL", "qa/a/oslo": "PASS"}
    assert "replay/a" in suite.read("r.html")


@pytest.mark.parametrize("sample", ["report-1-steps.json", "run-1-killed"])
def test_a_stored_drill_still_shows_its_steps(suite, sample):
    """The folder has only its events, as after a kill."""
    ran = suite.run("report", SAMPLES / sample, "--html", "r.html").expect(1)
    assert ran.verdicts == {"drill/page": "FAIL"}
    page = suite.read("r.html")
    assert re.findall(r'class="step (\w+)"', page) == ["PASS", "PASS", "FAIL", "SKIP"]
    assert "echo Bergen" in page
    assert "data:image/jpeg;base64,/9j/" in page


def test_a_shard_without_the_model_or_of_another_week_does_not_merge(suite):
    with suite.answering({f"r{n}": ["Oslo"] for n in range(6)}):
        _, folders = shards(suite, 2)
    report = json.loads((folders[0] / "report.json").read_text())
    suite.write("old.json", json.dumps(report | {"started": "2020-01-01T00:00:00Z"}))
    suite.run("report", "old.json", folders[1]).expect(2, "more than a week apart")
    suite.run("--shard", "2/2", "--out", folders[1], env={"LP_BASE_URL": ""})
    suite.run("report", *folders).expect(2, "more than one model: m (openai_compatible), none")


def test_merged_shards_update_the_goldens_and_their_reruns_merge(suite):
    for name in "abcdef":
        suite.replay(name, "return 1", "2" if name < "e" else "1")
    _, folders = shards(suite, 2)
    suite.run("report", *folders, "--out", "merged").expect(1)
    suite.run("update-golden", "--from", "merged", "-y").expect(0, "2 unchanged, 4 updated")
    for number, folder in enumerate(folders, 1):
        suite.run("--failed", "--shard", f"{number}/2", "--out", folder).expect(0)
    suite.run("report", *folders).expect(0, "SUMMARY: 4 passed, 0 failed")
