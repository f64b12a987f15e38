"""Paths that are made from names."""

import re
from pathlib import PureWindowsPath

import pytest
from harness import completion, lint, load, sh
from hypothesis import example, given
from hypothesis import strategies as st

from test_agent.core.file_names import UniqueNames, folded, portable
from test_agent.recorder.draft import drills_named
from test_agent.reporters.run_folder import RunFolder
from test_agent.tools.probe.code import base_name

GOLDEN = {"type": "golden"}
NAMES = st.lists(st.sampled_from([*'aA<>:"|?*\\. _é\n%', "e\u0301", "con", "NUL", "港" * 50]), min_size=1).map("".join)


def is_legal(path):
    return all(
        not re.search(r'[\x00-\x1f"*:<>?\\|]|^\.|[. ]$', part)
        and not PureWindowsPath(part).is_reserved()
        and len(part.encode()) <= 255
        for part in str(path).split("/")
    )


@pytest.mark.parametrize("path", ["replay/a", "qa/häfen/東京@recorded", "a b/100%", "console/com10.log"])
def test_a_legal_path_stays_as_it_is(path):
    assert portable(path) == path


@given(NAMES, NAMES)
@example("price > 10", "price < 10")
@example("a.", "a")
@example("港" * 90 + "a", "港" * 90 + "b")
def test_any_name_gets_a_legal_path_of_its_own(one, other):
    assert is_legal(portable(one)) and is_legal(portable(f"{one}.json", ".json"))
    assert folded(portable(one)) != folded(portable(other)) or folded(one) == folded(other)


@given(st.lists(NAMES | st.sampled_from(["app", "App", "app.2"])))
def test_no_name_is_handed_out_twice(wanted):
    names = UniqueNames()
    paths = [names.claim(name, ".log") for name in wanted]
    assert len(set(map(folded, paths))) == len(wanted) and all(map(is_legal, paths))


def test_no_case_has_its_folder_within_an_attempt_of_another():
    assert not RunFolder.place_of("replay/a/attempt-1", 1).startswith(RunFolder.place_of("replay/a", 1) + "/")


def test_a_new_drill_clashes_with_one_whose_name_differs_only_in_case_or_form(tmp_path):
    (tmp_path / "cases/Shop").mkdir(parents=True)
    (tmp_path / "cases/Shop/cafe\u0301.yml").touch()
    assert list(map(folded, drills_named(tmp_path, "shop/CAFÉ"))) == ["cases/shop/cafe\u0301.yml"]
    assert list(drills_named(tmp_path, "shop/cafe")) == []


def test_a_run_and_new_goldens_have_legal_paths_and_each_log_is_kept(suite):
    suite.drill_suite(
        "a:b", services=[{"name": name, "setup": f"echo '{name}'"} for name in ("x > 1", "x < 1", "X 1", "nul")]
    )
    suite.drill("why?", sh("echo 1", GOLDEN | {"expected": "aux"}), of="a:b")
    suite.drill("港" * 50, sh("echo 2", GOLDEN, name="湾" * 50), of="a:b")
    suite.run("update-golden", "-y").expect(0, "2 updated")
    suite.run().expect(0, "2 passed")
    made = [*suite.last_run.rglob("*"), *(suite.root / "golden").iterdir()]
    assert [path for path in made if not is_legal(path.relative_to(suite.root).as_posix().removeprefix("."))] == []
    logs = {path.read_text().strip() for path in made if path.suffix == ".log"}
    assert logs == {"x > 1", "x < 1", "X 1", "nul"}
    next((suite.root / "golden").glob("aux-*")).rename(suite.root / "golden/aux.json")
    suite.run().expect(0, "2 passed")


def test_goldens_that_are_one_file_by_accident_are_an_error_that_names_both(folder):
    folder.drill("a", sh("true", GOLDEN, name="price > 10"), sh("true", GOLDEN, name="price < 10"))
    folder.drill("b", sh("true", GOLDEN, name="Total"), sh("true", GOLDEN | {"expected": "b-total"}))
    folder.drill("c", sh("true", GOLDEN, name="x"))
    folder.replay("c-x", "return 1")
    folder.drill("d", sh("true", {"type": "visual_match"}, name="x-y"))
    folder.drill("d-x", sh("true", {"type": "visual_match"}, name="y"))
    folder.drill("e" * 50, sh("true", GOLDEN), parameters=[{"n": "1"}, {"n": "2"}])
    folder.drill("shared", sh("true", GOLDEN, name="x"), sh("true", GOLDEN | {"expected": "shared-x"}))
    lines = load(folder, updating=True).errors
    pairs = [
        ("'price > 10'", "'price < 10'"),
        ("golden/b-Total.json", "golden/b-total.json"),
        ("replay/c-x", "drill/c"),
        ("'x-y' in drill/d", "'y' in drill/d-x"),
        ("eee/1", "eee/2"),
    ]
    assert [all(name in line for name in pair) for pair, line in zip(pairs, lines, strict=True)] == [True] * 5


def test_a_recording_of_a_row_that_windows_cannot_name(suite):
    suite.write("cases/a.tsv", "Pro or what?\tcon\n")
    suite.agent("print(say(task))")
    with suite.provider(lambda request: request.reply(completion("con"))):
        suite.run("record").expect(0)
    (path,) = (suite.root / "golden/recordings/qa/a").iterdir()
    assert is_legal(path.name)
    suite.run("deterministic").expect(0, "PASS: qa/a/con@recorded")
    path.rename(path.with_name("con.json"))
    suite.run("deterministic").expect(0, "PASS: qa/a/con@recorded")


def test_a_baseline_without_a_drill_is_an_error_also_when_no_drill_is_left(folder):
    folder.replay("a", "return 1", "1")
    runs = ("run/report.json", "run/attempts/a/01.png", "killed/events.jsonl", "killed/attempts/a/01.png")
    for name in ("notes.txt", ".cache/a.png", *runs):
        folder.write(f"baselines/{name}", "")
    assert lint(folder).expect_no_errors().warnings == []
    folder.write("baselines/shop/Gone.PNG", "")
    load(folder).expect_errors("baselines/shop/Gone.PNG:1: no drill has this baseline")


@pytest.mark.parametrize("name", ["con", "NUL.spec.ts", "com1.old", "港" * 80])
def test_a_probe_is_not_saved_under_a_name_that_windows_refuses(name):
    with pytest.raises(ValueError, match="Windows"):
        base_name(name)
    assert base_name("console.spec.ts") == "console"


def test_a_site_is_not_frozen_under_a_name_that_windows_refuses(suite):
    suite.run("freeze", "--name", "con", suite.url).expect(2, "cannot be 'con', which Windows reserves")
