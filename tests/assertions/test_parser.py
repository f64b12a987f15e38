"""Both spellings of every assertion, in a drill and in a scenario."""

import json

import pytest
from harness import lint, load
from harness.judging import judge_text

from test_agent.assertions.registry import ASSERTIONS, is_negative
from test_agent.config.discovery import load_suite
from test_agent.core.errors import Diagnostics
from test_agent.core.lazy import Lazy
from test_agent.core.output import Unread
from test_agent.formats.registry import FORMATS

# What each expects, and its further keys.
SAMPLES = {
    "contains": ("Oslo", {"source": "snapshot"}),
    "not_contains": ("Error", {"on_fail": "continue"}),
    "regex": ("a{2}", {}),
    "exit_code": ("0", {}),
    "answer": ("Oslo", {"match": "exact"}),
    "not_answer": ("Bergen", {"match": "substring"}),
    "max_chars": ("80", {}),
    "calls": ("goto", {"also": ["extract"]}),
    "jq": ("{a} == {a: 1}", {}),
    "schema": ("order", {}),
    "golden": ("order", {"volatile": [".id"], "unordered": [".tags"], "tolerance": {".total": 0.5}}),
    "status_code": ("GET /notes/{id} 200", {}),
    "json": (".ok", {"request": "GET /a"}),
    "db": ("SELECT 1", {}),
    "url_contains": ("/home", {}),
    "selector_visible": ("h1", {}),
    "element_exists": ("Welcome", {}),
    "visual_match": ("home", {"threshold": "2%"}),
    "semantic": ("It is polite", {}),
    "judge": ("It is polite", {}),
    "request": ("POST /orders/*", {"body": {"qty": 2}, "times": {"max": 1}}),
}
OF_AN_AGENT = {"grounded": "true", "tool": "goto", "tools": ["goto", "click"]}


def write_both(folder, *assertions):
    node = {"args": {"tool": "shell_command", "command": "true"}, "assert": assertions}
    folder.drill("d", node)
    folder.scenario("s", assertions=assertions)


def test_every_lazy_entry_exists_and_every_assertion_has_a_sample():
    entries = [*ASSERTIONS.values(), *(each.file for each in ASSERTIONS.values() if each.file), *FORMATS]
    parts = [part for entry in entries for part in entry] + [ASSERTIONS["json"].options["request"].reader]
    lazy = [part for part in parts if isinstance(part, Lazy)]
    assert len(lazy) > len(ASSERTIONS) and all(callable(each.load()) for each in lazy)
    assert {*SAMPLES, *OF_AN_AGENT, "probe"} == set(ASSERTIONS)


@pytest.mark.parametrize("name", SAMPLES)
def test_both_spellings_mean_the_same_in_a_drill_and_a_scenario(folder, name):
    expected, more = SAMPLES[name]
    if name == "schema":
        folder.write("schemas/order.json", "{}")
    write_both(folder, {"type": name, "expected": expected, **more}, {name: expected, **more})
    assert load(folder).expect_no_errors().warnings == []
    cases = load_suite(folder.root, {}, Diagnostics()).cases
    specs = [spec for case in cases for spec in case.all_assertions]
    read = [(spec.type, spec.expected, spec.source, spec.options, spec.on_fail, spec.path) for spec in specs]
    assert read == [read[0]] * 4 and read[0][:2] == (name, expected)
    assert specs[0].options.keys() == more.keys() - {"source", "on_fail"}


@pytest.mark.parametrize("name", OF_AN_AGENT)
def test_both_spellings_mean_the_same_in_a_task(folder, name):
    both = [{"type": name, "expected": OF_AN_AGENT[name]}, {name: OF_AN_AGENT[name]}]
    folder.write("cases/t.yaml", json.dumps({"task": "Do it", "assert": both}))
    assert load(folder).expect_no_errors().warnings == []
    one, other = load_suite(folder.root, {}, Diagnostics()).cases[0].assertions
    assert (one.type, one.value, one.source) == (name, other.value, other.source)


@pytest.mark.parametrize(
    ("assertion", "error"),
    [
        ("contains", "an assertion is one key with its value"),
        ({"contain": "a"}, "unknown assertion 'contain'; did you mean 'contains'?"),
        ({"contains": "a", "db": "SELECT 1"}, "contains and db are two assertions"),
        ({"contains": "a", "expected": "b"}, "type is missing"),
        ({"expected": "a"}, "type is missing"),
        ({"contains": ""}, "expected is missing or empty"),
        ({"contains": ["a"]}, "must be text"),
        ({"contains": "a", "match": "exact"}, "unknown key 'match'"),
        ({"type": "db", "expected": "SELECT 1", "request": "GET /"}, "unknown key 'request'"),
        ({"json": ".a"}, "request is missing"),
        ({"json": {"request": "/a", "jq": ".a"}}, 'request must be like "GET /path"'),
        ({"json": {"request": "GET /a", "jq": ".a", "type": "contains"}}, "unknown key 'type'"),
        ({"jq": ".a =="}, "does not compile"),
        ({"answer": "(", "match": "regex"}, "bad regex"),
        ({"answer": {"any": ["a", "("]}, "match": "regex"}, "bad regex"),
        ({"answer": ["a", "b"]}, "write {any: [...]} or {all: [...]}"),
        ({"answer": {"anny": ["a"]}}, "did you mean 'any'?"),
        ({"answer": {"any": []}}, "needs a list of one or more texts under any"),
        ({"answer": {"all": ["a", {"not": " "}]}}, "has an empty text"),
        ({"answer": {"any": ["a"], "not": "b"}}, "have one key"),
        ({"answer": "1", "tolerance": 1}, "tolerance needs `match: number`"),
        ({"answer": "1", "match": "number", "tolerance": -1}, "tolerance must be a number of 0 or more"),
        ({"answer": "a", "max_chars": "few"}, "max_chars must be a whole number"),
        ({"contains": "a", "max_chars": 5}, "are two assertions"),
        ({"golden": "a", "tolerance": 1}, "must give a number for each path"),
        ({"golden": "a", "tolerance": {".a": "5%"}}, "must give .a a number"),
        ({"golden": "a", "unordered": "a"}, "is not a path"),
        ({"not_answer": "a", "match": "regex"}, "unknown match 'regex'"),
        ({"schema": "gone"}, "the schema schemas/gone.json does not exist"),
        ({"schema": "../a"}, "must name a file under schemas/"),
        ({"probe": "ok"}, "needs a probe case"),
    ],
    ids=json.dumps,
)
def test_a_mistake_is_one_error_with_its_file_in_either_format(folder, assertion, error):
    write_both(folder, {"exit_code": "0"}, assertion)
    errors = load(folder).errors
    assert [each.partition(":")[0] for each in errors] == ["drills/d.yaml", "scenarios/s.md"], errors
    assert all(error in each for each in errors), errors


@pytest.mark.parametrize("spelling", [{"answer": "Oslo"}, {"type": "answer", "expected": "Oslo"}], ids=json.dumps)
def test_a_key_beside_answer_is_a_second_assertion(folder, spelling):
    write_both(folder, {**spelling, "match": "exact", "max_chars": 80, "source": "snapshot", "on_fail": "continue"})
    load(folder).expect_no_errors()
    for case in load_suite(folder.root, {}, Diagnostics()).cases:
        read = [(spec.type, spec.value, spec.source, spec.on_fail) for spec in case.all_assertions]
        assert read == [("answer", "Oslo", "snapshot", "continue"), ("max_chars", "80", "snapshot", "continue")]
        assert "max_chars" not in case.all_assertions[0].written


def test_a_structured_value_is_plain_data_with_one_spelling_of_its_placeholders(folder):
    value = {"all": [{"any": ["Tromsø", "{city}"]}, {"not": "no"}]}
    folder.scenario("s", assertions=[{"answer": value}, {"type": "answer", "expected": value}])
    (case,) = load_suite(folder.root, {}, Diagnostics()).cases
    assert len(case.assertions) == 2
    for spec in case.assertions:
        assert spec.expected == '{"all": [{"any": ["Tromsø", "{{city}}"]}, {"not": "no"}]}'
        assert spec.value == json.loads(spec.expected) and is_negative(spec)
        assert spec.sample["all"][0] == {"any": ["Tromsø", "0"]}


def test_an_unknown_placeholder_within_a_structured_value_is_an_error(folder):
    folder.drill("d", {"args": {"tool": "shell_command", "command": "true"}, "assert": {"answer": {"not": "{{a}}"}}})
    assert "unknown placeholder 'a'" in load(folder).errors[0]


@pytest.mark.parametrize("name", ["order", "order.json", "schemas/order.json"])
def test_a_schema_is_checked_with_those_that_it_refers_to_and_selects_its_cases(folder, name):
    folder.write("schemas/order.json", '{"$ref": "item.json"}')
    folder.write("schemas/item.json", '{"type": "object"}')
    write_both(folder, {"schema": name})
    assert load(folder, paths=["schemas/item.json"]).expect_no_errors().ids == ["drill/d", "scenario/s"]
    folder.write("schemas/item.json", '{\n"type": "thing"}')
    load(folder).expect_errors("schemas/item.json:2: ")


def test_lint_warns_of_a_scenarios_missing_golden(folder):
    folder.scenario("s", assertions=[{"golden": ""}])
    lint(folder).expect_warnings("scenarios/s.md:2: golden/s.json is missing")


@pytest.mark.parametrize(
    ("name", "expected", "options"),
    [
        ("not_answer", "error", {}),
        ("answer", "^(?!.*error)", {"match": "regex"}),
        ("answer", "fine", {"match": "exact"}),
    ],
)
def test_an_answer_that_was_not_fully_read_proves_no_absence(name, expected, options):
    assert judge_text("fine", name, expected, **options).verdict == "PASS"
    assert judge_text("fine", name, expected, unread=Unread("is not complete"), **options).verdict == "ERROR"


@pytest.mark.parametrize(("name", "verdict"), [("answer", "PASS"), ("not_answer", "FAIL")])
def test_an_answer_is_found_within_a_json_string(name, verdict):
    assert judge_text(json.dumps({"e": 'user "bob" denied'}), name, 'user "bob" denied', written={}).verdict == verdict


@pytest.mark.parametrize("url", ["{BASE_URL}", "$BASE_URL", "${{BASE_URL}}", "{BASE_URL:-x}", "{{PLAYER_URL:-x}}"])
def test_a_scenarios_path_may_start_with_any_spelling_of_the_apps_address(folder, url):
    folder.scenario("s", assertions=[{"url_contains": f"{url}/page"}])
    (case,) = load_suite(folder.root, {}, Diagnostics()).cases
    assert case.assertions[0].expected == "/page"


@pytest.mark.parametrize(
    ("expected", "options", "cut", "verdict"),
    [
        ("goto", {}, False, "PASS"),
        ("^(?!.*eval)", {}, False, "ERROR"),
        ("goto", {"also": ["^(?!.*eval)"]}, False, "ERROR"),
        ("extract", {}, True, "ERROR"),
    ],
)
def test_a_script_that_was_not_fully_read_proves_no_absence(expected, options, cut, verdict):
    unread = Unread("is not complete", cut=cut)
    assert judge_text("goto(1)", "calls", expected, unread=unread, **options).verdict == verdict
