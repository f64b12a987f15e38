"""The assertions on an output, in a drill and in a scenario."""

import json

import yaml
from harness import call, passes, step

SCHEMA = json.dumps({"type": "object", "required": ["session"]})
LOGIN = {"url": "/login", "method": "POST"}


def test_an_output_is_judged_alike_in_a_drill_and_a_scenario(suite, app):
    suite.write("schemas/login.json", SCHEMA)
    suite.write("schemas/list.json", '{"type": "array"}')
    suite.drill_suite(base_url=app())
    assertions = {
        "right": [{"schema": "login"}, {"contains": "token"}, {"not_answer": "error"}, {"exit_code": "200"}],
        "schema": [{"schema": "list"}],
        "text": [{"type": "not_contains", "expected": "token"}],
    }
    for name, listed in assertions.items():
        suite.drill(name, step("http_request", *listed, **LOGIN))
        suite.scenario(name, [call("http_request", **LOGIN)], [passes(1)], assertions=listed)
    suite.run("deterministic", "--retries", "0").expect(1, "is not of type 'array'")
    suite.expect_cases(
        {
            "drill/right": None,
            "drill/schema": "FAIL fails at step 1: the output breaks schemas/list.json",
            "drill/text": "FAIL fails at step 1: the output",
            "scenario/right@scripted": None,
            "scenario/schema@scripted": "FAIL fails its schema assertion: the output breaks schemas/list.json",
            "scenario/text@scripted": "FAIL fails its not_contains assertion: the output",
        }
    )


def test_after_an_action_in_the_browser_a_scenarios_output_is_the_page(suite, app):
    suite.write("pages/a.html", "<h1>Error 5</h1>")
    for name, assertion in {"has": {"contains": "Error 5"}, "lacks": {"not_contains": "Error"}}.items():
        suite.scenario(name, [call("browser_navigate", url="/a.html")], [passes(1)], assertions=[assertion])
    suite.run("deterministic", "--retries", "0").expect(1)
    suite.expect_cases({"scenario/has@scripted": None, "scenario/lacks@scripted": "not_contains assertion: the page"})


def test_update_golden_writes_a_scenarios_golden(suite, app):
    assertions = [{"golden": "", "volatile": ".session.token"}]
    suite.scenario("a", [call("http_request", **LOGIN)], [passes(1)], assertions=assertions)
    suite.run("deterministic", "--retries", "0").expect(1, "has no golden, golden/a.json")
    suite.run("update-golden", "--yes").expect(0, "UPDATED: scenario/a@scripted wrote golden/a.json")
    suite.run("deterministic").expect(0, "PASS: scenario/a@scripted")


def test_a_saved_drill_keeps_each_assertion_on_what_it_was_about(suite, app):
    suite.write("schemas/login.json", SCHEMA)
    suite.write("pages/a.html", "<h1>Welcome</h1>")
    cases = {
        "api": (call("http_request", **LOGIN), {"schema": "login"}),
        "page": (call("browser_navigate", url="/a.html"), {"contains": "Welcome"}),
    }
    for name, (last_call, assertion) in cases.items():
        suite.scenario(name, assertions=[assertion])
        with suite.model([{"calls": [last_call]}, {"calls": [passes(1)]}]):
            suite.run("record", f"scenario/{name}").expect(0)
    last_nodes = [yaml.safe_load(suite.read(f"drills/{name}.yaml"))["nodes"][-1] for name in cases]
    assert [(node["args"]["tool"], node["assert"][-1]) for node in last_nodes] == [
        ("http_request", {"type": "schema", "expected": "login"}),
        ("browser_snapshot", {"type": "contains", "expected": "Welcome", "source": "snapshot"}),
    ]
    suite.write("pages/a.html", "<h1>Gone</h1>")
    assert suite.run("deterministic").expect(1).verdicts == {"drill/api": "PASS", "drill/page": "FAIL"}


def test_a_scenario_reads_the_whole_page_whatever_part_its_model_looked_at(suite, app):
    suite.write("pages/a.html", "<h1>Hello</h1><p>Error: down</p><button>Go</button>")
    calls = [call("browser_navigate", url="/a.html"), call("browser_snapshot", selector="h1")]
    assertions = {
        "button": {"element_exists": "Go"},
        "output": {"not_contains": "Error"},
        "page": {"not_contains": "Error", "source": "snapshot"},
    }
    for name, assertion in assertions.items():
        suite.scenario(name, calls, [passes(1)], assertions=[assertion])
    verdicts = suite.run("deterministic", "--retries", "0").expect(1).verdicts
    assert [verdicts[f"scenario/{name}@scripted"] for name in assertions] == ["PASS", "FAIL", "FAIL"]


def test_any_step_does_not_accept_an_earlier_absence(suite, app):
    turns = [call("http_request", url="/notes")], [passes(1)], [call("http_request", **LOGIN)], [passes(2)]
    assertions = {
        "answer": {"answer": "^(?!.*token)", "match": "regex"},
        "jq": {"jq": 'tojson | contains("token") | not'},
        "not-answer": {"not_answer": "token"},
        "not-contains": {"not_contains": "token"},
        "regex": {"regex": "^(?!.*token)"},
    }
    for name, assertion in assertions.items():
        suite.scenario(name, *turns, steps=2, assertions=[assertion], assertions_at="any_step")
    ran = suite.run("deterministic", "--retries", "0").expect(1, "0 passed, 5 failed")
    assert ran.out.count(" assertion: the output ") == 5


def test_update_golden_judges_the_assertions_after_a_golden_that_would_stop_them(suite, app):
    assertions = [{"golden": "", "on_fail": "stop"}, {"status_code": "POST /login 418"}]
    suite.scenario("a", [call("http_request", **LOGIN)], [passes(1)], assertions=assertions)
    suite.run("update-golden", "--yes").expect(1, "status_code")
    assert not (suite.root / "golden/a.json").exists()


def record(suite, front_matter, *calls):
    suite.write("scenarios/a.md", f"---\nassertions:\n{front_matter}\n---\n1. Do it.\n")
    with suite.model([{"calls": list(calls)}, {"calls": [passes(1)]}]):
        return suite.run("record", "--retries", "0")


def test_a_saved_drill_keeps_an_assertions_own_words(suite, app):
    """They look generated, and an earlier call gave them, but it was not the model that copied them."""
    suite.write("pages/a.html", "build release-2.4.1\ntotal: 1\nend")
    get = call("http_request", url="/a.html")
    assertions = "- contains: release-2.4.1\n- regex: |\n    total: 1\n- not_contains: |\n    Error"
    record(suite, assertions, get, get).expect(0)
    for changed, fault in [
        ("build release-9.9.9\ntotal: 1\nend", "release-2.4.1"),
        ("build release-2.4.1\ntotal: 100\nend", "does not match"),
        ("build release-2.4.1\ntotal: 1\nan Error here", "'Error'"),
    ]:
        suite.write("pages/a.html", changed)
        suite.run("drills/a.yaml", "--retries", "0").expect(1, fault)


def test_a_saved_drill_checks_the_status_on_the_call_that_got_it(suite, app):
    suite.write("pages/a.html", "<h1>Welcome</h1>")
    record(suite, "- jq: $step.status_code == 200", call("browser_navigate", url="/a.html")).expect(0)


def test_record_says_why_an_assertion_cannot_use_what_its_own_call_saves(suite, app):
    login = call("http_request", **LOGIN, save={"token": ".session.token"})
    record(suite, '- contains: "{token}"', login).expect(2, "line 3 uses token, which the same call saves")


def test_a_value_is_text_in_the_regex_of_an_answer(suite):
    for name, printed in {"same": "1.5", "other": "1x5"}.items():
        assertion = {"answer": "^{{v}}$", "match": "regex"}
        suite.drill(name, step("shell_command", assertion, command=f"echo {printed}"), parameters=[{"v": "1.5"}])
    suite.drill_suite()
    assert suite.run("--retries", "0").expect(1).verdicts == {"drill/other/1": "FAIL", "drill/same/1": "PASS"}
