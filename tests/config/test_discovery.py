import pytest
from harness import lint, load, sh

from test_agent.config.discovery import load_suite
from test_agent.core import errors


def test_an_empty_suite_is_not_green(suite):
    suite.run().expect(2, "there is no case in")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("golden/gone.json", "golden/gone.json:1: this golden has no script"),
        ("schemas/gone.jq", "schemas/gone.jq:1: this invariant has no task"),
        ("schemas/gone.json", "schemas/gone.json:1: this invariant has no task"),
        ("cases/gone.jq", "cases/gone.jq:1: this invariant has no task"),
        ("scripts/turns/qa/gone/x.json", "this turn script has no live case qa/gone/x"),
        ("golden/recordings/scrape/gone.json", "this recording has no live case scrape/gone"),
    ],
)
def test_a_file_whose_case_has_vanished(folder, name, message):
    folder.replay("a", "return 1", "1")
    folder.write(name, "true")
    load(folder, paths=["scripts/a.js"]).expect_errors(message)


def test_a_vanished_case_stops_a_run_that_does_not_select_it(suite):
    suite.replay("a", "return 1", "1")
    suite.write("schemas/gone.jq", "true")
    suite.run("deterministic", "scripts/a.js").expect(2, "schemas/gone.jq:1: this invariant has no task")


def test_thousands_of_orphans_are_all_named_and_only_a_few_searched_for(tmp_path, monkeypatch):
    names, searches, nearest = [f"row-{number}" for number in range(1500)], [], errors.nearest
    monkeypatch.setattr(errors, "nearest", lambda word, *more: searches.append(word) or nearest(word, *more))
    (tmp_path / "scripts/turns/qa/old").mkdir(parents=True)
    for name in names:
        (tmp_path / f"scripts/turns/qa/old/{name}.json").write_text('[{"text": "a"}]')
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases/older.tsv").write_text("id\ttask\texpected\n" + "".join(f"{n}\t{n}?\tOslo\n" for n in names))
    load_suite(tmp_path, {}, diagnostics := errors.Diagnostics())
    assert (len(diagnostics.errors), len(searches)) == (1500, 5)
    assert "did you mean qa/older/row-0?" in diagnostics.errors[0].what


def test_other_files_get_a_warning_or_are_never_cases(suite):
    suite.replay("readme", "return 1", "1")
    for name in ("scripts/README.md", "scripts/.old.js", "scripts/node_modules/x/a.js", "scripts/a.mjs"):
        suite.write(name, "")
    (suite.root / "scripts/loop").symlink_to(suite.root / "scripts")
    ran = suite.run().expect(0)
    assert ran.verdicts == {"replay/readme": "PASS"}
    assert [line for line in ran.err.splitlines() if "warning" in line] == [
        "warning: scripts/a.mjs:1: no case uses this file"
    ]


def test_all_errors_are_listed_at_once(suite):
    suite.settings("[agent]\nmodle = 'x'")
    suite.replay("a", "return 1", '{"a": 1,\n "a": 2}')
    suite.replay("b", "return 1", "[\n\nNaN]")
    suite.replay("c", "return 1", "[" * 100_000)
    (suite.root / "scripts/d.js").symlink_to("gone")
    suite.write("cases/q.tsv", "one\ntwo\n")
    ran = suite.run().expect(2, "duplicate key 'a'", "NaN is not JSON", "nested deeper")
    assert [line.split(": ")[0] for line in ran.err.splitlines()] == [
        *("cases/q.tsv:1", "cases/q.tsv:2", "golden/a.json:2", "golden/b.json:3", "golden/c.json:1"),
        *("scripts/d.js:1", "test-agent.toml:2"),
    ]


def test_a_file_past_the_limit_is_refused(folder):
    folder.replay("a", "return 1", "1")
    with open(folder.root / "golden/a.json", "ab") as golden:
        golden.truncate(2**30)
    load(folder).expect_errors("golden/a.json:1: is larger than the limit of 64 MB")


def write_shop(folder):
    for name in ("shop/cart", "shop/pay", "shopping"):
        folder.replay(name, "return 1", "1")
    folder.write("cases/q.tsv", "Where?\tOslo\nWho?\tMira\n")
    folder.settings('[case."replay/shop/*"]\ntags = ["shop"]\n[case."*pay"]\ntags = ["money"]')


def test_selection(folder):
    def ids(**filters):
        return [name.rpartition("/")[2] for name in load(folder, **filters).expect_no_errors().ids]

    write_shop(folder)
    assert ids(paths=["scripts/shop"]) == ids(tags=["shop"]) == ["cart", "pay"]
    assert ids(paths=["golden/shopping.json", "qa/q/mira"]) == ["shopping", "mira"]
    assert ids(texts=["OSLO", "cart"]) == ["cart", "oslo"]
    assert ids(paths=["scripts"], texts=["shop/"], tags=["money"]) == ["pay"]
    load(folder, texts=["nothing"]).expect_errors("-k nothing matches no case")
    load(folder, paths=["scripts/shop", "scripts/gone.js"]).expect_errors("scripts/gone.js matches no case")
    load(folder, texts=["cart"], tags=["money"]).expect_errors("no case matches all the filters")


def test_selection_on_the_command_line(suite):
    write_shop(suite)
    assert suite.listed("-k", "pay", "-k", "oslo", "--tag", "money") == [
        {"id": "replay/shop/pay", "kind": "replay", "layer": "deterministic", "line": 1}
        | {"tags": ["money", "shop"], "source": "scripts/shop/pay.js"}
    ]
    for path in ("scripts/shopping.js", "suite/scripts/shopping.js"):
        suite.run("--suite", "suite", "deterministic", path, cwd=suite.outside).expect(0, "1 passed")
    suite.run("-j", 1, "--fail-fast", "deterministic", "-k", "cart").expect(0, "1 passed")
    suite.run("--tag", "shop", "--tag", "mony").expect(2, "--tag mony matches no case")
    suite.run("deterministic", "scripts", "cases").expect(2, "cases matches no deterministic case")


def test_a_folder_that_is_a_broken_link(folder):
    folder.replay("a", "return 1", "1")
    (folder.root / "cases").symlink_to("gone")
    load(folder).expect_errors("cases:1: cannot be read")


def test_the_harness_loads_and_lints_as_the_command_does(suite):
    def printed(result):
        return [*(f"warning: {warning}" for warning in result.warnings), *result.errors]

    suite.replay("no-golden", "return 1")
    suite.write("scripts/unused.mjs", "")
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.turns("qa/a/oslo", [{"text": "Oslo"}])
    suite.drill("a", sh("true", ("exit_code", "0")))
    assert load(suite).ids == [case["id"] for case in suite.listed()]
    suite.write("cases/b.tsv", "no tab\n")
    suite.write("cases/c.task", "Go.")
    suite.write("schemas/c.jq", "(")  # found only when the case is verified
    loaded, linted = load(suite), lint(suite)
    assert (len(loaded.errors), len(loaded.warnings)) == (2, 1) and len(linted.warnings) > 1
    assert printed(loaded) == suite.run().expect(2).err.splitlines()
    assert printed(linted) == suite.run("lint").expect(2).err.splitlines()
