import json
import socket

import pytest
from harness import load

DRAFT_7 = '{"$schema": "http://json-schema.org/draft-07/schema#", '


@pytest.fixture
def scrape(suite):
    """A task on a fixture, and the script that solves it."""
    suite.write("fixtures/list.html", "<li>one<li>two")
    suite.write("cases/list.task", f"List the items on {suite.url}/list.html")
    return suite.visit("list.html") + 'return page.extract({items: ["li"]});'


def saving(suite, script):
    return suite.model([{"tool": "goto", "args": {"url": f"{suite.url}/list.html"}}, {"text": "Done"}, script])


def test_a_saved_script_is_replayed_judged_and_kept(suite, scrape):
    suite.write("cases/list.jq", '.items == ["one", "two"]')
    suite.write("schemas/list.json", '{"properties": {"items": {"$ref": "parts/pair.json"}}, "required": ["items"]}')
    suite.write("schemas/parts/pair.json", '{"type": "array", "maxItems": 2}')
    with saving(suite, {"text": scrape}):
        suite.run().expect(0, "PASS: scrape/list")
        assert (suite.last_run / "attempts/scrape/list/attempt-1/saved.js").read_text().strip() == scrape
        suite.write("fixtures/list.html", "<li>one<li>two<li>three")
        suite.run().expect(1, "breaks schemas/list.json", "is too long", "It also breaks cases/list.jq", '"three"')


@pytest.mark.parametrize(
    ("script", "evidence"),
    [
        ("I went to the page and it had two items.", "never calls goto( or extract("),
        ("First goto(the page), then extract(the items).", "SyntaxError"),
        ("", "FAIL: scrape/list saved"),
    ],
)
def test_a_script_that_does_not_scrape_fails(suite, scrape, script, evidence):
    suite.write("schemas/list.jq", "true")
    with saving(suite, {"text": script}):
        suite.run().expect(1, "FAIL: scrape/list", evidence)


def test_calls_replaces_the_default(suite, scrape):
    suite.write("schemas/list.jq", "true")
    suite.settings("[case.'scrape/l*']\ncalls = ['fill\\(', 'click\\(|goto\\(']")
    with saving(suite, {"text": scrape}):
        suite.run().expect(1, "never calls fill\\( (")


def test_a_provider_error_while_saving_is_an_error(suite, scrape):
    suite.write("schemas/list.jq", "true")
    with saving(suite, {"status": 401}):
        suite.run().expect(2, "ERROR: scrape/list", "scripted error 401 at turn 2")


def test_only_true_passes_an_invariant(suite, scrape):
    good = ["true", "true, true", "# a comment\n.items | length == 2", "$ENV == {} and env == {}"]
    bad = ["false, true", "true, false", '"nope"', "0", "1", "null", "[true]", 'error("x")', "empty", "true, .items.a"]
    bad += ["halt", "true, halt, false", "true, halt_error", "$ENV.LP_SHOP != null"]
    (suite.root / "cases/list.task").unlink()
    for number, program in enumerate(good + bad):
        suite.write(f"cases/{number}.task", "List them")
        suite.write(f"schemas/{number}.jq", program)
    with saving(suite, {"text": scrape}):
        verdicts = suite.run(env={"LP_SHOP": "visible to the agent"}).expect(1).verdicts
    assert verdicts == {f"scrape/{n}": "PASS" if n < len(good) else "FAIL" for n in range(len(good + bad))}


def test_an_endless_filter_fails_at_the_time_limit(suite, scrape):
    suite.write("schemas/list.jq", "until(false; .)")
    with saving(suite, {"text": scrape}):
        suite.run("--timeout", 5).expect(1, "FAIL: scrape/list has an invariant, schemas/list.jq, that timed out")


def test_formats_are_checked(suite, scrape):
    suite.write("schemas/list.json", '{"properties": {"items": {"items": {"format": "uri"}}}}')
    with saving(suite, {"text": scrape}):
        suite.run().expect(1, ".items[0]   'one' is not a 'uri'")


bad_invariants = pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cases/README.md", "", "cases/list.task:1: this task has no invariant"),
        ("schemas/list.jq", "# fine\n.items |\n lenght > 0", "schemas/list.jq:3: does not compile: lenght/0"),
        ("schemas/list.jq", "# only a comment\n", "schemas/list.jq:1: contains no jq filter"),
        ("schemas/list.json", '{"items":\n{"minitems": 1}}', "json:2: unknown keyword 'minitems'; did you mean"),
        ("schemas/list.json", '{"anyOf": [true,\n\n{"tpye": "x"}]}', "json:3: unknown keyword 'tpye'"),
        ("schemas/list.json", '{"title": "x",\n"type": "strng"}', "json:2: is not a valid JSON Schema"),
        ("schemas/list.json", '{"then": false}', "'then' checks nothing without 'if'"),
        (
            "schemas/list.json",
            DRAFT_7 + '"$ref": "#/definitions/a", "minItems": 5, "definitions": {"a": {}}}',
            "beside",
        ),
        ("schemas/list.json", DRAFT_7 + '"dependencies": {"a": ["b"], "c": {"requird": []}}}', "keyword 'requird'"),
        ("schemas/list.json", '{"$ref": "#/$defs", "$defs": {"a": {}}}', "unknown keyword 'a'"),
        ("schemas/list.json", '{"$ref": "#/x-a", "x-a": {"minitems": 3}}', "unknown keyword 'minitems'"),
        ("schemas/list.json", '{"$ref": "#/title", "title": "x"}', "does not point at a schema"),
        ("schemas/list.json", '{"$ref": "#/minItems/x", "minItems": 1}', "is not among"),
        ("schemas/list.json", '{"$ref": "#"}', "is a circular reference"),
        ("schemas/list.json", '{"$id": "http://[x"}', "$id is not a URL"),
        ("schemas/list.json", '{"$schema": "mine"}', "unknown $schema"),
        ("schemas/list.json", '{"$ref": "#/$defs/gone"}', "is not among the suite's schemas"),
        ("schemas/list.json", '{"type": "array",\nnope}', "json:2: is not valid JSON"),
    ],
)


@bad_invariants
def test_a_bad_invariant_is_refused(folder, name, content, message):
    folder.write("cases/list.task", "List the items")
    folder.write(name, content)
    load(folder).expect_errors(message)


@bad_invariants
def test_a_bad_invariant_costs_no_tokens(suite, scrape, name, content, message):
    suite.write(name, content)
    suite.fake_agent("usage()")
    suite.run().expect(2, message)
    assert suite.notes("started") == []


def test_a_format_that_cannot_be_checked_is_a_warning_in_a_run_and_in_lint(suite, scrape):
    schema = {"properties": {"items": {"items": {"format": "url", "not": {"pattern": "\\p{Lu}"}}}}}
    suite.write("schemas/list.json", "\n" + json.dumps(schema))
    warning = "warning: schemas/list.json:2: the format 'url' cannot be checked, and is ignored; did you mean 'uri'?"
    with saving(suite, {"text": scrape}):
        suite.run().expect(0, warning, "PASS: scrape/list")
    suite.run("lint", "--strict").expect(1, warning)


def test_a_reference_fetches_nothing(suite, scrape):
    (suite.outside / "other.json").write_text("{}")
    suite.fake_agent("usage()")
    with socket.create_server(("127.0.0.1", 0)) as server:
        for url in (f"http://127.0.0.1:{server.getsockname()[1]}/s.json", (suite.outside / "other.json").as_uri()):
            suite.write("schemas/list.json", json.dumps({"$ref": url}))
            suite.run().expect(2, "nothing is fetched")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_only_selected_invariants_are_compiled(suite, scrape):
    suite.write("schemas/list.jq", "(")
    suite.replay("a", "return 1", "1")
    suite.run("deterministic").expect(0)
    suite.run("list").expect(0, "scrape/list")


def test_a_copied_schema_that_kept_its_id_judges_only_its_own_case(suite, scrape):
    head = '{"$id": "https://shop.example/s", "$ref": "#/$defs/it", "$defs": {"it": '
    suite.write("cases/other.task", "The same")
    suite.write("schemas/list.json", head + '{"type": "array"}}}')
    suite.write("schemas/other.json", head + '{"type": "object"}}}')
    with saving(suite, {"text": scrape}):
        assert suite.run().expect(1).verdicts == {"scrape/list": "FAIL", "scrape/other": "PASS"}
        suite.write("cases/third.task", "The same")
        suite.write("schemas/third.json", '{"$ref": "https://shop.example/s"}')
        suite.run().expect(2, "has the same $id as list.json")


def test_an_invariants_message_holds_no_part_of_a_secret(suite, scrape):
    password = "it's\"hunter2-abcdefghijklmnopqrstuvwxyz"
    suite.write("schemas/list.jq", ".p + 1 == 2")
    suite.write("schemas/list.json", '{"properties": {"p": {"type": "number"}}}')
    with saving(suite, {"text": scrape.replace("return", "") + f"return {{p: {json.dumps(password)}}}"}):
        ran = suite.run(env={"LP_PASSWORD": password}).expect(1, "cannot be added", "is not of type")
    assert "hunter" not in ran.out + suite.everything_written()


def test_an_endless_calls_regex_fails_at_the_time_limit(suite, scrape):
    suite.write("schemas/list.jq", "true")
    suite.settings("[case.'*']\ncalls = ['(a+)+!']")
    with saving(suite, {"text": f"const {'a' * 60} = 1"}):
        suite.run("--timeout", 4).expect(1, "has a `calls` regex that timed out")


@pytest.mark.parametrize("reads", [True, False], ids=["shown-to-the-agent", "met-by-the-replay"])
def test_a_failure_on_a_bot_wall_says_so(suite, scrape, reads):
    suite.write("schemas/list.jq", ".items | length == 2")
    suite.write("fixtures/list.html", "<title>Shop</title><h1>Verify you are human</h1>")
    turns = [{"tool": "goto", "args": {"url": f"{suite.url}/list.html"}}, *[{"tool": "markdown", "args": {}}] * reads]
    with suite.model([*turns, {"text": "Done"}, {"text": scrape}]):
        who = "The agent was shown" if reads else f"{suite.url}/list.html is"
        suite.run().expect(1, "breaks schemas/list.jq", f"{who} a CAPTCHA or a bot wall.", "set LP_HTTP_PROXY")
        suite.write("fixtures/list.html", "<li>An article on CAPTCHAs")
        assert "LP_HTTP_PROXY" not in suite.run().expect(1).out
