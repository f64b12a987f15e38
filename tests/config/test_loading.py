import pytest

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
def test_a_file_whose_case_has_vanished(suite, name, message):
    suite.replay("a", "return 1", "1")
    suite.write(name, "true")
    suite.run("deterministic", "scripts/a.js").expect(2, message)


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
    ran = suite.run().expect(2, "the key 'a' stands twice", "NaN is not JSON", "nested deeper")
    assert [line.split(": ")[0] for line in ran.err.splitlines()] == [
        *("cases/q.tsv:1", "cases/q.tsv:2", "golden/a.json:2", "golden/b.json:3", "golden/c.json:1"),
        *("scripts/d.js:1", "test-agent.toml:2"),
    ]


def test_a_file_past_the_limit_is_refused(suite):
    suite.replay("a", "return 1", "1")
    with open(suite.root / "golden/a.json", "ab") as golden:
        golden.truncate(2**30)
    suite.run().expect(2, "golden/a.json:1: is larger than the limit of 64 MB")


def test_selection(suite):
    for name in ("shop/cart", "shop/pay", "shopping"):
        suite.replay(name, "return 1", "1")
    suite.write("cases/q.tsv", "Where?\tOslo\nWho?\tMira\n")
    suite.settings('[case."replay/shop/*"]\ntags = ["shop"]\n[case."*pay"]\ntags = ["money"]')

    def ids(*args):
        return [case["id"].rpartition("/")[2] for case in suite.listed(*args)]

    assert ids("scripts/shop") == ids("--tag", "shop") == ["cart", "pay"]
    assert ids("golden/shopping.json", "qa/q/mira") == ["shopping", "mira"]
    assert ids("-k", "OSLO", "-k", "cart") == ["cart", "oslo"]
    assert ids("scripts", "-k", "shop/", "--tag", "money") == ["pay"]
    assert suite.listed("-k", "pay") == [
        {"id": "replay/shop/pay", "kind": "replay", "layer": "deterministic", "line": 1}
        | {"tags": ["money", "shop"], "source": "scripts/shop/pay.js"}
    ]
    for path in ("scripts/shopping.js", "suite/scripts/shopping.js"):
        suite.run("--suite", "suite", "deterministic", path, cwd=suite.outside).expect(0, "1 passed")
    suite.run("-j", 1, "--fail-fast", "deterministic", "-k", "cart").expect(0, "1 passed")
    suite.run("-k", "nothing").expect(2, "-k nothing matches no case")
    suite.run("--tag", "shop", "--tag", "mony").expect(2, "--tag mony matches no case")
    suite.run("scripts/shop", "scripts/gone.js").expect(2, "scripts/gone.js matches no case")
    suite.run("deterministic", "scripts", "cases").expect(2, "cases matches no deterministic case")
    suite.run("-k", "cart", "--tag", "money").expect(2, "no case meets all the filters")


def test_a_folder_that_is_a_broken_link(suite):
    suite.replay("a", "return 1", "1")
    (suite.root / "cases").symlink_to("gone")
    suite.run().expect(2, "cases:1: cannot be read")
