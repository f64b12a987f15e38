"""Reading task files, `assert` under `[case."…"]`, routes, `[app]` and `[judge]`."""

import json

import pytest
from harness import lint, load, sh

from test_agent.config.discovery import load_settings, load_suite
from test_agent.core.errors import Diagnostics
from test_agent.runner.log_plan import log_plan
from test_agent.runner.plan import Plan, checked

TASK = "task: Buy a mug.\nassert:\n  - answer: mug\n"


def cases_of(folder, environ=()):
    suite = load_suite(folder.root, dict(environ), diagnostics := Diagnostics())
    assert not diagnostics.errors
    return suite.settings, {case.id: case for case in suite.cases}


def read(case):
    return [(spec.type, spec.value, dict(spec.options)) for spec in case.assertions]


def test_every_form_of_file_gives_the_same_task(folder):
    checks = [{"answer": 19.5, "match": "number"}, {"request": "POST /a", "body": {"n": 2, "id": "07"}, "times": 1}]
    in_yaml = "[{answer: 19.5, match: number}, {request: POST /a, body: {n: 2, id: 07}, times: 1}]"
    folder.write("cases/shop/one.yml", f"task: Buy it.\ntags: [shop]\nassert: {in_yaml}")
    folder.write("cases/list.yaml", "".join(f"- id: {n}\n  task: Buy it.\n  assert: {in_yaml}\n" for n in "ab"))
    lines = [json.dumps({"id": n, "task": "Buy it.", "assert": checks, "tags": None}) for n in (1, "b")]
    folder.write("cases/lines.jsonl", "\ufeff" + "\r\n\r\n".join(lines))
    folder.turns("task/list/a", [{"text": "19.5"}])
    _, cases = cases_of(folder)
    assert {name: case.line for name, case in cases.items()} == {
        "task/lines/1": 1,
        "task/lines/b": 3,
        "task/list/a": 1,
        "task/list/b": 4,
        "task/shop/one": 1,
        "task/list/a@scripted": 1,
    }
    assert all(read(case) == read(cases["task/shop/one"]) for case in cases.values())
    assert (cases["task/shop/one"].layer, cases["task/shop/one"].tags) == ("live", ("shop",))
    assert load(folder).warnings == []


def test_a_task_file_of_browser_use(folder):
    text = (
        "name: Find a boat\ntask: Go to example.com\njudge_context:\n  - It names one\n  - It is short \nmax_steps: 7\n"
    )
    folder.write("cases/boat.yaml", text)
    case = cases_of(folder)[1]["task/boat"]
    assert [(spec.type, spec.value, spec.line) for spec in case.assertions] == [
        ("judge", "It names one", 4),
        ("judge", "It is short", 5),
    ]
    assert (case.action.max_steps, case.facts) == (7, {"title": "Find a boat"})


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.jsonl", '{"row": 1}\n{"task": "x"}'), ("a.jsonl", "not JSON"), ("a.jsonl", "\0"), ("a.yaml", "- a\n- b: 1")],
)
def test_other_data_stays_an_unused_file(folder, name, text):
    folder.replay("a", "return 1", "1")
    folder.write(f"cases/{name}", text)
    load(folder).expect_warnings(f"cases/{name}:1: no case uses this file")


LINE = '{"id": "a", "task": "t", "assert": [{"answer": "x"}]}\n'


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("tags: [a]\ntask: Buy it.\n", "2: a task needs an assertion"),
        ("task: Buy it.\nassert: []\n", "1: a task needs an assertion"),
        ("task: Buy it.\nasserts:\n  - answer: a\n", "2: unknown key 'asserts'; did you mean 'assert'?"),
        ("taks: Buy it.\nassert:\n  - answer: a\n", "1: unknown key 'taks'; did you mean 'task'?"),
        ("task: ' '\nassert:\n  - answer: a\n", "1: the task is empty"),
        (TASK + "type: task", "4: a task has no `type`"),
        (TASK + "max_steps: many", "4: max_steps must be a whole number"),
        (TASK + "  - reqest: POST /a", "4: unknown assertion 'reqest'; did you mean 'request'?"),
        (TASK + "  - {answer: 2021-02-30, match: date}", "4: expected"),
        (TASK + "  - request: /orders", "4: request must be a method and a URL"),
        (TASK + "  - request: GET /a\n    times: -1", "5: times must be a whole number"),
        (TASK + "  - request: GET /a\n    times: {min: 2, max: 1}", "5: times has a min above its max"),
        (TASK + "  - request: GET /a\n    times: {min: 0}", "5: times allows any number"),
        (TASK + "  - request: GET /a\n    times: {mx: 1}", "5: times has an unknown key 'mx'"),
        (TASK + "  - request: GET /a\n    body: a=1", "5: body must be names with their values"),
        (TASK + "  - request: GET /a\n    body:", "5: body has no value"),
        (TASK + "  - request: GET /a\n    times:", "5: times has no value"),
        (TASK + "  - tools: goto", "4: tools must be a list"),
        (TASK + "  - grounded: false", "4: grounded must be true"),
        (TASK + "  - db: DELETE FROM a", "4: db must be one SELECT"),
        (TASK + "  - db: SELECT 1", "4: a db assertion needs a database: set db under [app]"),
        (TASK + "  - url_contains: /a", "4: task/a cannot have a url_contains assertion, which needs the steps"),
        (TASK + "  - schema: gone", "4: the schema schemas/gone.json does not exist"),
        ("- task: a\n  assert: [{answer: a}]", "1: a task in a file of several needs an id"),
        ("- {id: a, task: a, assert: [{answer: a}]}\n- 7", "2: expected keys with values"),
        ("- {id: a, task: a, assert: [{answer: a}]}\n" * 2, "2: task/a/a is also the id of cases/a.yaml:1"),
        (LINE + '{"id": "b", "task": ', "2: is not valid JSON"),
        ('{"id": "a",\n "task": "t"}', "1: is not valid JSON"),
        (LINE + '{"id": "b", "assert": [{"answer": "x"}]}', "2: task is missing"),
        (LINE.replace('"t"', r'"t\u0000"'), "1: contains a NUL"),
        (LINE.replace('"x"', r'"\ud83d"'), "1: contains a NUL or half of a surrogate pair"),
        (LINE.replace('"x"', "null"), "1: type is missing"),
        (LINE + LINE.replace('"a"', '"../b"'), "2: id must be up to 80 letters"),
    ],
)
def test_bad_input_names_its_line(folder, text, error):
    name = "cases/a.jsonl" if text.startswith("{") else "cases/a.yaml"
    folder.write(name, text)
    load(folder).expect_errors(f"{name}:{error}")


def test_lint_warns_of_a_task_that_its_own_words_pass(folder):
    folder.write("cases/a.yaml", TASK)
    lint(folder).expect_warnings("cases/a.yaml:1: an answer that only repeats the task passes")
    folder.write("cases/a.yaml", TASK + "  - grounded: true")
    assert lint(folder).warnings == []


def test_assert_adds_up_for_every_case_that_a_table_matches(folder):
    folder.write("cases/a.tsv", "Where?\tOslo\nWhen?\t1987\n")
    folder.turns("qa/a/oslo", [{"text": "Oslo"}])
    folder.settings("""
        [case."qa/*"]
        assert = [{ max_chars = 80 }]
        [case."qa/a/oslo"]
        assert = [{ type = "semantic", expected = "Polite" }, { answer = 2021-03-04, match = "date" }]
    """)
    types = {name: [spec.type for spec in case.assertions] for name, case in cases_of(folder)[1].items()}
    both = ["answer", "max_chars", "judge", "answer"]
    assert types == {"qa/a/oslo": both, "qa/a/1987": both[:2], "qa/a/oslo@scripted": both}


def test_a_case_that_gains_a_judge_is_live_and_can_have_a_turn_script(folder):
    folder.replay("a", "return 1", "1")
    folder.turns("replay/a", [{"text": '{"holds": true}'}])
    folder.settings('[case."replay/a"]\nassert = [{ judge = "It is odd" }]')
    layers = {name: (case.layer, len(case.assertions)) for name, case in cases_of(folder)[1].items()}
    assert layers == {"replay/a": ("live", 2), "replay/a@scripted": ("deterministic", 2)}


ROUTE = '[[fixtures.routes]]\nrequest = "POST /orders"\n'


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (ROUTE + 'file = "gone.html"', "3: file names 'gone.html', which is not a file in fixtures/"),
        (ROUTE + 'file = "../test-agent.toml"', "3: file names '../test-agent.toml', which is not a file"),
        (ROUTE, "1: a route needs either a file or a redirect"),
        (ROUTE + 'file = "a.html"\nredirect = "/"', "1: a route needs either a file or a redirect"),
        (ROUTE + 'redirect = "/"\nstatus = 200', "4: the status of a redirect must be"),
        (ROUTE + 'redirect = "/\\r\\nX: y"', "3: redirect must be a path or a URL, on one line"),
        ('[[fixtures.routes]]\nfile = "a.html"', "1: a route needs a request"),
        ('[[fixtures.routes]]\nrequest = "POST http://a/b"', "2: request must have a path, and no host"),
        ('[fixtures.routes]\nrequest = "POST /a"', "1: write each route under [[fixtures.routes]]"),
        ('[app]\ndb = "a"\n[scenarios]\ndb = "b"', "2: db is also set under [scenarios]"),
        ("[app.fixtures.a]\nready = { port = 1 }", "1: a fixture needs a command"),
        ('[judge]\nprovider = "gemni"', "2: provider names an unknown provider"),
        ('[case."replay/a"]\n\nassert = [{ tool = "goto" }]', "3: replay/a cannot have a tool assertion"),
        ('[case."drill/d"]\nassert = [{ grounded = true }]', "2: drill/d cannot have a grounded assertion"),
        ('[case."replay/a"]\nassert = [{ nope = 1 }]', "2: unknown assertion 'nope'"),
        ('[case."replay/a"]\nassert = []', "2: this assert is empty"),
    ],
)
def test_bad_settings_name_their_line(folder, text, error):
    folder.replay("a", "return 1", "1")
    folder.drill("d", sh("true", ("exit_code", "0")))
    folder.write("fixtures/a.html", "")
    folder.write("test-agent.toml", text)
    load(folder).expect_errors(f"test-agent.toml:{error}")


def test_app_and_scenarios_are_one_table(folder):
    folder.settings('[app]\ndb = "a.db"\n[scenarios]\nreset = "true"')
    app = load_settings(folder.root, {}, Diagnostics()).app
    assert (app.db.name, app.reset[-1]) == ("a.db", "true")


@pytest.mark.parametrize(
    ("assertion", "settings", "flags", "error"),
    [
        ("tool: goto", "", {"direct": True}, "the tool assertion of task/a needs the gateway; --direct bypasses it"),
        ("grounded: true", "", {"direct": True}, "the grounded assertion of task/a needs the gateway"),
        ("judge: Good", '[judge]\nprovider = "openai"', {}, "the judge of task/a needs a model: set OPENAI_API_KEY"),
        ("judge: Good", '[judge]\nmodel = "x"\n[limits]\nrun_usd = 1', {}, "the price of x is unknown"),
    ],
)
def test_what_could_not_be_judged_stops_the_run_before_it_pays(folder, assertion, settings, flags, error):
    folder.write("cases/a.yaml", f"{TASK}  - {assertion}")
    folder.settings(settings)
    settings, cases = cases_of(folder, {"GEMINI_API_KEY": "a-key-for-tests"})
    checked(Plan("live", list(cases.values()), 1, **flags), settings, diagnostics := Diagnostics(), needs_model=True)
    assert error in diagnostics.errors[0].what


COMMAND, SERVICE = '[agent]\ncommand = ["a", "{task}"]\n', '[[services]]\ncommand = ["app"]\n'
FIXTURES = "http://127.0.0.1:8081/"


@pytest.mark.parametrize(
    ("task", "assertion", "settings", "proxy", "https", "watched"),
    [
        (FIXTURES, "answer: a", COMMAND, False, False, None),
        ("Go to example.com", "judge: a", COMMAND, False, False, None),
        ("Go to example.com", "answer: a", COMMAND + SERVICE, True, False, None),
        (FIXTURES, "{answer: a, grounded: true}", "", False, False, None),
        (FIXTURES, "grounded: true", "", True, False, None),
        (FIXTURES, "request: GET /", COMMAND, True, False, None),
        (FIXTURES, "request: GET /", SERVICE, True, False, None),
        (FIXTURES, "request: GET /", COMMAND + SERVICE, True, False, set()),
        (FIXTURES, f"request: GET {FIXTURES}", COMMAND + SERVICE, True, False, None),
        ("Open localhost:3000, as a@b.org", "request: GET /", COMMAND, True, False, {3000}),
        ("Do it", "request: GET http://localhost:3000/", COMMAND, True, False, {3000}),
        ("Do it", "request: GET /", COMMAND + '[app]\nbase_url = "https://localhost:8443"', True, True, {8443}),
        (f"Send a.pdf to {FIXTURES}", "request: GET /", COMMAND, True, False, None),
        ("Open http://shop.localhost:3000", "request: GET /", COMMAND, True, False, {3000}),
        ("Go to example.com.", "request: GET /", COMMAND, True, True, None),
        (FIXTURES, "request: GET https://example.com/", COMMAND, True, True, None),
        (FIXTURES, "request: GET *://example.com/", COMMAND, True, True, None),
    ],
)
def test_how_much_of_its_traffic_a_task_needs(folder, task, assertion, settings, proxy, https, watched):
    folder.write("fixtures/a.html", "")
    folder.write("cases/a.yaml", f"task: {task}\nassert:\n  - {assertion}")
    folder.settings(settings)
    settings, cases = cases_of(folder)
    plan = log_plan(cases["task/a"], settings)
    assert (plan.through_proxy, plan.opens_https, plan.watched_ports) == (proxy, https, watched)
