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
        ("shell_command", {"type": "contains", "expected": "Welcome", "source": "snapshot"}),
    ]
    suite.write("pages/a.html", "<h1>Gone</h1>")
    assert suite.run("deterministic").expect(1).verdicts == {"drill/api": "PASS", "drill/page": "FAIL"}
