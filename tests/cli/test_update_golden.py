import json
import os
import shutil
import sys

import pytest
from harness import REPOSITORY, PseudoTerminal, require_program, sh, skip_or_fail, step

STORIES = json.dumps([{"title": f"Story {n}", "rank": n} for n in range(5)])


def test_it_shows_the_diff_and_writes_as_jq_does(suite):
    suite.replay("a", 'return {b: [1, {}, []], a: "é"}', '{"a": "e", "b": [1, {}, []]}')
    suite.replay("new/b", "return [9007199254740992, 1e21]")
    suite.run("update-golden").expect(0, '.a   "e" → "é"', "UPDATED: replay/a", "SUMMARY: 2 updated")
    assert suite.read("golden/a.json") == '{\n  "a": "é",\n  "b": [\n    1,\n    {},\n    []\n  ]\n}\n'
    assert suite.read("golden/new/b.json") == "[\n  9007199254740992,\n  1e+21\n]\n"
    suite.run().expect(0)


def test_a_golden_that_is_still_equal_is_not_touched(suite):
    suite.settings('[case."*"]\nvolatile = [".at"]')
    suite.replay("a", "return {n: 1, at: Math.random()}", '{"n":1.0,"at":0}')
    before = os.stat(suite.root / "golden/a.json")
    suite.run("update-golden").expect(0, "UNCHANGED: replay/a")
    suite.run("update-golden", "--dry-run").expect(0)
    after = os.stat(suite.root / "golden/a.json")
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_dry_run_only_shows(suite):
    suite.replay("a", "return [2]", "[1]")
    suite.replay("b", "return [2]")
    suite.run("update-golden", "--dry-run", "--yes").expect(1, "1 → 2", "CHANGED: replay/a", "NEW: replay/b")
    assert os.listdir(suite.root / "golden") == ["a.json"]
    assert suite.read("golden/a.json") == "[1]"


def test_a_failed_script_leaves_its_golden_even_when_forced(suite):
    suite.replay("a", 'console.log("[2]"); throw new Error("boom")', "[1] ")
    suite.replay("b", "return [2]", "[1]")
    suite.run("update-golden", "--force").expect(1, "FAIL: replay/a", "boom", "UPDATED: replay/b")
    assert suite.read("golden/a.json") == "[1] "


@pytest.mark.parametrize(
    ("script", "golden", "reason"),
    [
        ("return []", STORIES, ". had 5 items and now has no data"),
        (f"return {STORIES}.map(s => ({{...s, title: null}}))", STORIES, ".[].title had 5 values"),
        (f"return {STORIES}.map(s => ({{...s, title: ''}}))", STORIES, ".[].title had 5 values"),
        (f"return {STORIES}.map(s => ({{...s, title: undefined}}))", STORIES, ".[].title had 5 values"),
        ("return {n: 1, rows: []}", '{"n": 1, "rows": [{"a": 1}]}', ".rows had 1 item"),
        ("return {n: 1, rows: undefined}", f'{{"n": 1, "rows": {STORIES}}}', ".rows had 5 items"),
        ("return {error: 'blocked'}", STORIES, ".[] had 5 values"),
        ("return {items: [], count: 0}", f'{{"rows": {STORIES}}}', ".rows had 5 items"),
        (f"return {STORIES}.map(s => ({{rank: s.rank, n: 1, name: null}}))", STORIES, ".[].title had 5 values"),
        ("return {rows: [], count: 0}", None, "the first golden would contain no data"),
        ("return [1]", json.dumps(list(range(100))), ".[] had 100 values and now has 1"),
        ("return {rows: [], title: null}", None, "the first golden would contain no data"),
        ("return {n: Math.random()}", '{"n": 1}', "two replays disagree"),
        ("VISIT return [1]", "[2]", "/gone.html was a 404"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_suspicious_update_needs_force(suite, script, golden, reason):
    suite.write("fixtures/here.html", "")
    suite.replay("a", script.replace("VISIT", suite.visit("gone.html")), golden)
    path = suite.root / "golden/a.json"
    suite.run("update-golden", "--yes").expect(1, "REFUSED: replay/a", reason, "--force")
    assert (path.read_text() if path.exists() else None) == golden
    suite.run("update-golden", "--force").expect(0, "UPDATED: replay/a")
    assert path.read_text() != golden


def test_ordinary_changes_need_no_force(suite):
    suite.write("fixtures/a.html", '<link rel="stylesheet" href="gone.css"><h1>New</h1>')
    suite.replay("missing-style", suite.visit("a.html") + 'return page.extract({h: "h1"})', '{"h": "Old"}')
    suite.replay("renamed", f"return {STORIES}.map(s => ({{rank: s.rank, name: s.title}}))", STORIES)
    suite.replay("shorter", f"return {STORIES}.slice(2)", STORIES)
    suite.replay("zero", "return {count: 0, open: false}")
    suite.replay("conflict", "return [1]", "<<<<<<< HEAD\n[2]")
    suite.run().expect(2, "golden/conflict.json:1: is not valid JSON")
    suite.run("update-golden").expect(0, "SUMMARY: 5 updated")


def test_at_a_terminal_it_asks_for_each_golden(suite):
    for name in "abc":
        suite.replay(name, "return [2]", "[1]")
    ran = PseudoTerminal(suite, "update-golden").answer("what\n", "a\n", "reject\n", "s\n").finish()
    ran.expect(1, "1 → 2", "1 rejected, 1 skipped, 1 updated")
    assert [json.loads(suite.read(f"golden/{name}.json")) for name in "abc"] == [[2], [1], [1]]
    PseudoTerminal(suite, "update-golden").answer("\x04").finish().expect(2, "the input ended")
    PseudoTerminal(suite, "update-golden", "--yes").finish().expect(0, "1 unchanged, 2 updated")


def test_from_takes_a_run_made_elsewhere_and_runs_nothing(suite):
    suite.replay("a", "return [2]", "[1]")
    suite.replay("passed", "return [3]", "[3]")
    suite.replay("collapsed", "return []", "[1]")
    suite.run("--out", "ci").expect(1)
    run = shutil.move(suite.root / "ci", suite.outside / "downloaded")
    suite.write("golden/passed.json", "[4]")
    suite.replay("later", "return [5]")
    ran = suite.run("update-golden", "--from", run, env={"LPD": "/no/such/file"})
    ran.expect(1, "REFUSED: replay/collapsed", "did not select 1", "1 refused, 2 updated")
    assert [json.loads(suite.read(f"golden/{name}.json")) for name in ("a", "passed", "collapsed")] == [[2], [3], [1]]
    suite.run("update-golden", "--from", run, "scripts/later.js").expect(1, "has no result in that run")


def test_from_trusts_the_folder_with_content_only(suite):
    suite.replay("a", "return [2]", "[1]")
    suite.run("--out", "ci").expect(1)
    report = suite.read("ci/report.json")
    suite.write("private.json", "[7]")
    for damaged, code, message in [
        (report.replace('"file": "result.json"', f'"file": "{suite.root}/private.json"'), 1, "outside the run"),
        (report.replace('"format": 1', '"format": 2'), 2, "has format 2"),
        (report[:200], 2, "is not valid JSON"),
        ("[]", 2, "is not a test-agent report"),
    ]:
        suite.write("ci/report.json", damaged)
        suite.run("update-golden", "--from", "ci").expect(code, message)
        assert suite.read("golden/a.json") == "[1]"
    suite.run("update-golden", "--from", "scripts").expect(2, "is not a run's folder")
    suite.write("ci/report.json", report.replace('"path": "golden/a.json"', '"path": "private.json"'))
    suite.run("update-golden", "--from", "ci").expect(0)
    assert (suite.read("private.json"), suite.read("golden/a.json")) == ("[7]", "[\n  2\n]\n")


@pytest.mark.parametrize("step", [0, 1, 2, 3])
def test_kill_9_leaves_each_golden_whole(suite, step):
    """The kill comes just as a file in golden/ has been opened for writing, or is about to be renamed."""
    for name in "ab":
        suite.replay(name, "return [2]", "[1]")
    killer = f"""
import builtins, io, os, sys
steps = iter(range({step}))
def step(path):
    if "/golden/" in str(path) and next(steps, None) is None: os.kill(os.getpid(), 9)
def opening(path, mode="r", *args, real=open, **options):
    file = real(path, mode, *args, **options)
    if "r" not in mode: step(path)
    return file
builtins.open = io.open = opening
sys.addaudithook(lambda event, args: event == "os.rename" and step(args[1]))
del sys.argv[0]
from test_agent.__main__ import main
main()
"""
    suite.run("update-golden", prefix=[sys.executable, "-c", killer]).expect(-9)
    assert [suite.read(f"golden/{name}.json") for name in "ab"] == ["[1]" if step < 2 else "[\n  2\n]\n", "[1]"]
    assert "warning" not in suite.run("update-golden").expect(0).err


def test_the_answer_to_a_post_is_no_page(suite):
    suite.write("fixtures/a.html", '<form method="post"><button id="go">Go</button></form>')
    suite.replay("a", suite.visit("a.html") + 'page.click("#go"); return page.extract({a: "body"})', '{"a": "Sent"}')
    suite.run("update-golden").expect(1, "/a.html was a 405")


def test_another_servers_404_is_no_page(suite):
    suite.write("fixtures/a.html", "")
    with suite.model([{"text": ""}]) as url:
        suite.replay("a", f'await new Page().goto("{url}/gone"); return [2]', "[1]")
        suite.run("update-golden").expect(1, "/gone was a 404")


@pytest.mark.parametrize("golden", [None, "", "{"])
def test_a_first_golden_is_replayed_twice_too(suite, golden):
    suite.replay("a", "return {drawn: Math.random()}", golden)
    suite.run("update-golden", "-y").expect(1, "REFUSED: replay/a", ".drawn")
    assert (suite.read("golden/a.json") if (suite.root / "golden/a.json").exists() else None) == golden


def test_a_result_that_ends_like_the_start_of_a_secret_is_kept_unchanged(suite):
    require_program("node")
    if not (modules := REPOSITORY / "examples/probes/node_modules").is_dir():
        skip_or_fail("run `npm install` in examples/probes")
    (suite.root / "node_modules").symlink_to(modules)
    suite.env["LP_DB_PASSWORD"] = "postgres"
    result = '{"title": "Read the post..."}'
    code = f'import {{ test }} from "@playwright/test";\ntest("it", () => console.log(JSON.stringify({result})));'
    suite.replay("replay", f"return {result}")
    suite.write("scripts/probe.spec.ts", code)
    suite.write("golden/probe.json", '{"title": "old"}')
    golden = {"type": "golden"}
    suite.drill(
        "d", sh(f"echo '{result}'", golden, name="sh"), step("run_playwright_code", golden, name="js", code=code)
    )
    suite.run("update-golden", "-y").expect(0, "4 updated")
    assert ["Read the post..." in path.read_text() for path in (suite.root / "golden").iterdir()] == [True] * 4
