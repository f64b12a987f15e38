"""`record` saves a scenario as a drill."""

import re
import sqlite3
import sys
from contextlib import closing

import pytest
import yaml
from harness import as_turns, call, calling, copied, passes, step


def test_a_saved_drill_passes_on_fresh_databases_and_fails_when_the_app_breaks(suite, app):
    url = app()
    suite.write("pages/start", "<p>Notes</p><iframe src=/frame></iframe>")
    suite.write("pages/frame", "<button id=b83412 onclick=\"this.innerText = 'Pressed'\">Press</button>")
    front = {"assertions": [{"db": "SELECT id FROM notes"}, {"status_code": "GET /notes/{id} 200"}], "tags": ["notes"]}
    suite.scenario("add", steps=2, preconditions={"server_state": "fresh"}, **front)

    def found(pattern, request):
        return re.findall(pattern, request.body.decode())[-1]

    def note(request):
        return f"{url}/notes/" + found(r'id\\": (\d+)', request)

    # This model copies each generated value, as real ones do whatever they are told.
    turns = [
        lambda _: [call("http_request", url="/login", method="POST")],
        lambda _: [call("http_request", url="/typo"), call("browser_navigate", url="/{{typo}}")],
        lambda r: [
            call(
                "http_request",
                url="/notes",
                method="POST",
                body={"text": "Tide-4711x"},
                headers={"Authorization": "Bearer " + found(r"t1\w{24}", r)},
            )
        ],
        lambda r: [passes(1), call("http_request", ("contains", "Tide-4711x"), url=note(r))],
        lambda r: [
            call("http_request", url="/confirm?nonce=" + found(r"value=(t1\w+)", r)),
            call("browser_navigate", url="/start"),
        ],
        lambda r: [
            call("browser_click", ("element_exists", "Pressed"), ref=found(r"Press.. .ref=(\w+)", r)),
            passes(2),
        ],
    ]
    with suite.provider(lambda request: request.reply(calling(turns.pop(0)(request)))):
        suite.run("record").expect(0, "Saved 7 calls as drills/add.yaml, which has passed 3 times.")
    text = suite.read("drills/add.yaml")
    assert not re.search(rf"t1\w{{24}}|notes/\d|typo|ref:|83412|{url}", text), text
    assert [name for node in yaml.safe_load(text)["nodes"] for name in node.get("save", ())] == [
        "token_1",
        "notes_1",
        "token_2",
    ]
    assert text.count("Tide-4711x") == 2
    suite.run("lint", "--strict").expect(0)
    suite.run("deterministic", "--tag", "notes", "--repeat", "2").expect(0, "PASS: drill/add passed 2 of 2")
    suite.write("broken", "")
    suite.run("deterministic").expect(1, "FAIL: drill/add fails at step_2_http_request: the status is 404, not 200")
    suite.scenario("add", steps=3, **front)
    suite.run("lint", "--strict").expect(1, "drills/add.yaml:3: scenarios/add.md has changed since")


def test_nothing_is_written_unless_the_drill_passes_by_itself_or_over_another_drill(suite, app):
    app('allow = ["shell"]')
    suite.scenario("once", assertions=[{"status_code": "GET /notes 200"}])
    with suite.model(as_turns([[call("shell_command", ("exit_code", 0), command="mkdir made"), passes(1)]])):
        suite.run("record", "--retries", "0").expect(
            2, "could not be recorded: its drill fails at step_1_shell_command"
        )
        assert not (suite.root / "drills").exists()
        (suite.root / "made").rmdir()
        suite.drill(
            "once",
            {"args": {"tool": "shell_command", "command": "true"}, "assert": {"type": "exit_code", "expected": 0}},
        )
        before = suite.read("drills/once.yaml")
        suite.run("record").expect(2, "drills/once.yaml is another drill")
    assert suite.read("drills/once.yaml") == before


def test_an_assertion_that_held_midway_is_kept_there(suite, app):
    app('allow = ["sql_write"]')
    suite.scenario("a", steps=2, assertions=[{"db": "SELECT id FROM notes"}], assertions_at="any_step")
    queries = ("INSERT INTO notes VALUES (1, 'x')", "DELETE FROM notes")
    turns = [
        [call("sql_query", ("jq", "$step.changes == 1"), query=query), passes(at)]
        for at, query in enumerate(queries, 1)
    ]
    with suite.model(as_turns(turns)):
        suite.run("record").expect(0)
    names = [node["name"] for node in yaml.safe_load(suite.read("drills/a.yaml"))["nodes"]]
    assert names == ["step_1_sql_query", "assertions_after_step_1", "step_2_sql_query"]


def test_a_confirmation_that_the_model_only_looked_at_is_named(suite, app):
    suite.scenario("a", steps="1. Confirm that the list is empty.")
    with suite.model(as_turns([[call("http_request", url="/notes")], [passes(1)]])):
        suite.run("record").expect(0, "PASS: scenario/a has a drill that does not check what step 1 confirms")


def test_a_reset_that_fails_before_the_trial_is_not_the_models_fault(suite, app):
    app('reset = "mkdir reset-once"')
    suite.scenario("a", preconditions={"server_state": "fresh"})
    with suite.model([{"calls": [call("http_request", url="/notes")]}, {"calls": [passes(1)]}]):
        suite.run("record").expect(2, "scenario/a could not be run: the reset command exited with code 1")
    case = suite.cases["scenario/a"]
    assert (case["cause"], len(case["attempts"])) == ("setup", 1)


def test_a_suites_drill_keeps_its_database_after_a_fresh_restart(suite, app):
    app('[case."drill/*"]\ngroup = "g"')
    with closing(sqlite3.connect(suite.root / "own.db")) as database:
        database.executescript("CREATE TABLE mine (id); INSERT INTO mine VALUES (1)")
    nodes = [step("shell_command", {"db": "SELECT 1"}, command="true")]
    saved = {"type": "drill", "scenario": "scenarios/a.md", "preconditions": {"server_state": "fresh"}, "nodes": nodes}
    suite.write("drills/a.yaml", yaml.safe_dump(saved))
    suite.drill("b", step("shell_command", {"db": "SELECT id FROM mine"}, command="true"))
    suite.run().expect(0, "2 passed")


INSERT = call("sql_query", ("jq", "$step.changes == 1"), query="INSERT INTO notes VALUES (1, 'x')")


def notes_in(suite):
    with closing(sqlite3.connect(suite.root / "own.db")) as database:
        return [text for (text,) in database.execute("SELECT text FROM notes")]


def test_each_of_three_replays_starts_from_the_data_before_the_scenario(suite, app):
    more = 'allow = ["sql_write"]\n{}\n[scenarios.fixtures.count]\ncommand = "echo >> ../runs"'
    suite.scenario("a", assertions=[{"db": "SELECT count(*) = 1 FROM notes"}], preconditions={"fixtures": ["count"]})
    with suite.model(as_turns([[INSERT, passes(1)]])):
        app(more.format("restore_db = true"))
        suite.run("record").expect(0)
        assert notes_in(suite) == ["x"] and len(suite.notes("runs")) == 4
        suite.run("record", "--retries", "0").expect(1, "fails its db assertion")
        assert notes_in(suite) == ["x"]
        (suite.root / "own.db").unlink()
        app(more.format(""))
        suite.run("record", "--retries", "0").expect(2, "That was replay 1 of 3", "`restore_db = true` under [app]")
    assert notes_in(suite) == ["x", "x"]


@pytest.mark.parametrize("way", ["", "restore_db = true\nreset = 'echo DELETE FROM notes | sh sql.sh'"])
def test_a_fresh_scenarios_data_does_not_reach_the_next_case(suite, app, way):
    app(f'allow = ["sql_write"]\n{way}')
    suite.write("sql.sh", f"{sys.executable} -c \"import sqlite3; sqlite3.connect('own.db').executescript(input())\"")
    with closing(sqlite3.connect(suite.root / "own.db")) as database:
        database.executescript("CREATE TABLE notes (id, text); INSERT INTO notes VALUES (7, 'Mine')")
    for name, state, texts in (("a", "fresh", '["x"]'), ("b", "running", '["Mine", "x"]')):
        look = call("http_request", ("jq", f". == {texts}"), url="/notes")
        suite.scenario(name, [INSERT, look, passes(1)], preconditions={"server_state": state})
    suite.run("deterministic", "--retries", "0").expect(0, "2 passed")


def test_a_draft_has_no_detour_no_generated_id_and_no_idle_check(suite, app):
    row = "<tr id=row-${id}><td>${name}<td><button title=Open onclick=\"location.hash = '/notes/${id}'\">Go</button>"
    suite.write(
        "pages/list",
        f"""<details><summary>Help</summary>None</details><table></table><p id=out></p><script>
        const rows = ["Ebb", "Tide"].map((name, at) => [name, 1000 * (at + 1) + Math.floor(Math.random() * 999)]);
        document.querySelector("table").innerHTML = rows.map(([name, id]) => `{row}`).join("");
        onhashchange = () => confirm("Sure?") && (out.innerText = "Note " + location.hash.split("/")[2] + " is open");
        </script>""",
    )
    suite.scenario("a")
    rows = call("browser_evaluate", expression="'#' + document.querySelectorAll('tr')[1].id + ' button'")
    opened = ("element_exists", copied(r"(Note \d+ is open)")), ("url_contains", copied(r"(#/notes/\d+)"))
    turns = [
        [
            call("browser_navigate", ("contains", "success"), url="/list"),
            *[call("browser_click", selector="summary")] * 2,
            rows,
        ],
        [call("browser_click", selector=copied(r"(#row-\d+ button)")), call("browser_snapshot")],
        [call("check_result", *opened, ("regex", ".*")), passes(1)],
    ]
    with suite.model(as_turns(turns)):
        suite.run("record", "--retries", "0").expect(0)
    nodes = yaml.safe_load(suite.read("drills/a.yaml"))["nodes"]
    assert [node["name"][7:] for node in nodes] == ["navigate", "evaluate", "click", "handle_dialog", "snapshot"]
    assert nodes[2]["args"]["selector"] == 'tr:has-text("Tide") button:text-is("Go")'
    assert [each["expected"] for node in nodes for each in node.get("assert", ())] == [
        "Note {{id_1}} is open",
        "#/notes/",
    ]


def test_a_step_whose_only_check_is_left_out_is_named(suite, app):
    suite.scenario("a", steps="1. Log in.\n2. Confirm the token.")
    login = call("http_request", ("exit_code", 200), url="/login", method="POST", save={"token": ".session.token"})
    with suite.model(as_turns([[login, passes(1)], [call("check_result", ("contains", "{{token}}")), passes(2)]])):
        suite.run("record").expect(0, "PASS: scenario/a has a drill that does not check what step 2 confirms")
