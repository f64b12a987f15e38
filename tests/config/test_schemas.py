"""The editors' schemas accept what the loaders accept, and no misspelt key."""

import json
import re
from functools import cache
from pathlib import Path

import pytest
from harness import REPOSITORY, editor, load
from jsonschema import Draft7Validator

from test_agent.config.discovery import load_settings
from test_agent.config.scaffold import AGENTS, SCHEMA_FOLDER, outdated_schemas, start_suite, starter_for
from test_agent.config.schemas.registry import SCHEMAS, schema_text
from test_agent.core.errors import Diagnostics
from test_agent.core.registry import REGISTERED
from test_agent.reporters.report_json import report_text
from test_agent.reporters.report_reader import parse_report
from test_agent.reporters.unstarted import unstarted_run

validator = cache(editor.validator)
REPORTS = sorted((REPOSITORY / "tests/samples").glob("report-*.json"))
# Where the user chooses the names. The `args` of a turn are those of the agent's own tools.
OWN_NAMES = re.compile(
    r"(case|prices|targets|env|environment|credentials|save|steps|tolerance"
    r"|(app|scenarios)/fixtures|parameters/#|talk/tools)/[^/#]+$"
    r"|(body|query|headers|(^|/)#/json|(^|turns/)#/(calls/#/)?args|talk/calls/#)/"
)


@pytest.fixture(scope="module", autouse=True)
def _without_the_plugins_of_earlier_tests():
    REGISTERED.set({})


def init(root, agent="lightpanda"):
    root.mkdir(exist_ok=True)
    outcomes = start_suite(load_settings(root, {}, Diagnostics()), starter_for(agent))
    return {str(path.relative_to(root)): outcome for outcome, path in outcomes}


def files_of(root):
    """Each with its schema's name and its data."""
    for pattern in ("test-agent.toml", "cases/**/*.yaml", "drills/**/*.yaml", "scripts/turns/**/*.json"):
        for path in sorted(root.glob(pattern)):
            data = editor.parse(path.read_text(), path.suffix)
            name = {".toml": "settings", ".json": "turns"}.get(path.suffix) or data.get("type", "task")
            yield path, name.replace("_", "-"), data


@pytest.fixture(scope="module")
def real_files(tmp_path_factory):
    roots = [REPOSITORY, *REPOSITORY.glob("examples/*"), REPOSITORY / "examples/opencode/round-trip"]
    roots += REPOSITORY.glob("tests/samples/*")
    for agent in AGENTS:
        roots.append(tmp_path_factory.mktemp(agent))
        init(roots[-1], agent)
    files = [each for root in roots for each in files_of(root)]
    return files + [(path, "report", json.loads(path.read_text())) for path in REPORTS]


def misspellings(data, path=""):
    """For each key, the data with that key misspelt and with it spelt right. Of a list, only the item with it stays."""
    if isinstance(data, list):
        for item in data:
            yield from ((at, [wrong], [right]) for at, wrong, right in misspellings(item, f"{path}#/"))
    elif isinstance(data, dict):
        short = {
            key: value[:1] if key in ("nodes", "cases") and isinstance(value, list) else value
            for key, value in data.items()
        }
        for key, value in data.items():
            at = path + key.replace("/", "_")
            yield at, {(f"{name}x" if name == key else name): each for name, each in short.items()}, short
            for inner, wrong, right in misspellings(value, f"{at}/"):
                yield inner, {**short, key: wrong}, {**short, key: right}


@pytest.mark.parametrize("name", SCHEMAS)
def test_every_example_sample_and_starter_file_is_valid(real_files, name):
    Draft7Validator.check_schema(validator(name).schema)
    files = [(path, data) for path, own, data in real_files if own == name]
    assert len(files) >= 4
    assert {path: marks for path, data in files if (marks := editor.marks(validator(name), data))} == {}


@pytest.mark.parametrize("name", SCHEMAS)
def test_no_key_of_those_can_be_misspelt(real_files, name):
    every = (each for _, own, data in real_files if own == name for each in misspellings(data))
    by_place = {at: (wrong, right) for at, wrong, right in every if not OWN_NAMES.search(at)}
    assert len(by_place) >= 5
    is_valid = validator(name).is_valid
    assert [at for at, (wrong, right) in by_place.items() if is_valid(wrong) or not is_valid(right)] == []


def test_what_the_writer_writes_today_is_valid():
    """The samples have runs of each sort, and writing them again adds every newer key."""
    runs = [unstarted_run("all", "why"), *(parse_report(path.read_text(), path) for path in REPORTS)]
    assert any(run.gate for run in runs) and any(run.variants for run in runs)
    assert [mark for run in runs for mark in editor.marks(validator("report"), json.loads(report_text(run)))] == []


TASK = "task: Do it\nassert:\n  - "
DRILL = "type: drill\nsuite: app\nparameters: [{n: 5, way: get}]\nnodes:\n  - assert: {contains: a}\n    "
SUITE = "type: drill_suite\n"
PLACES = {
    "task": "cases/t.yaml",
    "drill": "drills/d.yaml",
    "drill-suite": "drills/app.yaml",
    "settings": "test-agent.toml",
    "turns": "scripts/turns/task/t.json",
}


def verdicts(folder, name, text):
    """What the loader and an editor find wrong."""
    folder.write(PLACES["task"], f"{TASK}answer: a")
    folder.write(PLACES["drill"], f"{DRILL}action: browser_snapshot")
    folder.write(PLACES["drill-suite"], f"{SUITE}steps: {{look: [{{action: browser_snapshot}}]}}")
    path = folder.write(PLACES[name], text)
    return load(folder).errors, editor.marks(validator(name), editor.parse(text, path.suffix))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("task", "- {id: 1, task: 1.10, tags: a, judge_context: Polite}\n- {id: b, task: null, assert: {answer: no}}"),
        ("task", f"{TASK}answer: true\nmax_steps: '1_000'\nname:\ntags: ''"),
        ("task", f"{TASK}answer: {{all: [1987, {{not: {{any: [a, {{b}}]}}}}]}}"),
        ("task", f"{TASK}{{type: answer, expected: 1, match: number, tolerance: '.5', max_chars: 9, grounded: Yes}}"),
        ("task", f"{TASK}{{type: contains, expected: a, threshold: 1%, volatile: .a, source: '', on_fail: }}"),
        ("task", f"{TASK}{{request: POST /a, body: [1], query: {{a: 1}}, times: {{min: '1'}}, status: '200'}}"),
        ("task", f"{TASK}{{tool: goto, args: {{url: a}}, ok: off, times: 2}}\n  - tools: [a, b]"),
        ("task", f"{TASK}golden:\n  - {{type: golden, tolerance: {{.a: 1e-3}}, unordered: .b, expected: b}}"),
        ("drill", f"{DRILL}args: {{tool: browser_pause, ms: '{{{{n}}}}'}}"),
        ("drill", f"{DRILL}args: {{tool: browser_resize, width: '{{n}}00', height: '5e2'}}"),
        ("drill", f"{DRILL}action: browser_pause\n    args:\n      ms: {{{{n}}}}"),
        ("drill", f"{DRILL}args: {{tool: http_request, url: 'http://a', method: post, body: {{a: [1]}}, headers: }}"),
        ("drill", f"{DRILL}args: {{tool: http_request, url: 'http://a', method: '{{way}}', follow_redirects: no}}"),
        ("drill", f"{DRILL}args: {{tool: browser_select_option, ref: 1, values: 2}}"),
        ("drill", f"{DRILL}args: {{tool: browser_fill_form, fields: {{ref: a, value: ''}}}}"),
        ("drill", f"{DRILL}tools_selection: [read_file, other]\n    args: {{tool: , path: a}}\n    silent: on"),
        (
            "drill",
            f"{DRILL}use: look\nlayout: [1]\ntest_config:\n"
            "flow: [{from: START, edges: [{to: step 1, condition: true}]}]",
        ),
        (
            "drill",
            f"{DRILL}args: {{tool: agent_start, task: a, turns: [{{text: {{$extract: a}}}}]}}\n  - action: agent_wait",
        ),
        (
            "drill",
            f"{DRILL}action: browser_snapshot\n  - action: check_result\n    assert:\n"
            "      - json: {request: GET /a, jq: .a}\n      - {json: .a, request: GET /a}\n      - contains: {{n}}",
        ),
        (
            "drill-suite",
            "type: test_suite\nnodes: []\nflow: []\nsteps: []\nsuite_config: {setup: 'true', ready_check: ''}",
        ),
        ("drill-suite", f"{SUITE}suite_config: {{ready_check: {{type: port, port: '80', url: '', timeout: }}}}"),
        (
            "drill-suite",
            f"{SUITE}suite_config: {{credential_injection: {{files: [{{credential: a, path: b, mode: 0600}}]}}}}",
        ),
        ("drill-suite", f"{SUITE}steps: {{a: [{{action: browser_close}}], b: [{{use: a}}]}}\nlogin: b"),
        ("settings", "[[services]]\ncommand = ['a']\nenv = { A = 1 }\nready = { port = '80' }"),
        ("settings", "[scenarios]\nrestore_db = 'no'\nreset = 'true'\n[limits]\ncase_tokens = '3M'\nrun_usd = 1"),
        ("settings", "[agent]\nlogin_files = ['~/none']\n[targets.b]\nlogin_files = { a = 'none' }"),
        ("settings", "[case.'task/t']\nassert = { answer = 2026-01-31, match = 'date', max_chars = '9' }"),
        ("turns", '[{"calls": [{"tool": {"$extract": "a"}, "args": {"a": [{"$extract": "(b)", "group": 1}, null]}}]}]'),
    ],
)
def test_an_unusual_spelling_that_the_loader_accepts_is_valid(folder, name, text):
    assert verdicts(folder, name, text) == ([], [])


@pytest.mark.parametrize(
    ("name", "text", "word"),
    [
        ("task", "task: Do it", "any of"),
        ("task", "- {task: Do it, assert: {answer: a}}", "'id' is a required"),
        ("task", f"{TASK}anwser: a", "anwser"),
        ("task", f"{TASK}{{type: anwser, expected: a}}", "anwser"),
        ("task", f"{TASK}{{type: contains}}", "'expected' is a required"),
        ("task", f"{TASK}{{source: output}}", "'type' is a dependency"),
        ("task", f"{TASK}{{answer: a, match: exakt}}", "exakt"),
        ("task", f"{TASK}{{contains: a, match: exact}}", "match"),
        ("task", f"{TASK}{{contains: a, regex: b}}", "regex"),
        ("task", f"{TASK}contains: [a]", "string"),
        ("task", f"{TASK}answer: {{all: [{{nott: a}}]}}", "nott"),
        ("task", f"{TASK}{{request: GET /, times: {{mni: 1}}}}", "mni"),
        ("task", f"{TASK}answer: a\nmax_steps: many", "integer"),
        ("drill", f"{DRILL}name: a", "'args' is a required"),
        ("drill", f"{DRILL}args: {{tool: browser_clik}}", "browser_clik"),
        ("drill", f"{DRILL}action: browser_clik", "browser_clik"),
        ("drill", f"{DRILL}action: read_file\n    args: {{path: a, limt: 1}}", "limt"),
        ("drill", f"{DRILL}tools_selection: read_file\n    args: {{path: a, limt: 1}}", "limt"),
        ("drill", f"{DRILL}args: {{tool: read_file, path: a, url: b}}", "url"),
        ("drill", f"{DRILL}args: {{tool: read_file}}", "'path' is a required"),
        ("drill", f"{DRILL}args: {{tool: browser_click, ref: a, selector: b}}", "should not be valid"),
        ("drill", f"{DRILL}args: {{tool: browser_pause, ms: soon}}", "integer"),
        ("drill", f"{DRILL}use: look\n    poll: 1", "poll"),
        (
            "drill",
            f"{DRILL}action: browser_snapshot\n"
            "  - {action: check_result, assert: {json: {request: GET /, qj: .a}}}",
            "qj",
        ),
        ("drill-suite", f"{SUITE}nodes: [a]", "[]"),
        ("settings", "[fixtures]\nport = '80'", "integer"),
        ("settings", "[targets.b]\nmodle = 'a'", "modle"),
        ("settings", "[case.'task/t']\nassert = [{ max_char = 9 }]", "max_char"),
        ("turns", '[{"tool": "a", "args": {"a": [{"$extract": "(b)", "grop": 1}]}}]', "grop"),
        ("turns", "[]", "[]"),
    ],
)
def test_a_mistake_that_the_loader_refuses_is_marked(folder, name, text, word):
    errors, marks = verdicts(folder, name, text)
    assert errors and word in " ".join(marks)


def test_help_defaults_and_choices_are_there_to_be_shown():
    provider = validator("settings").schema["properties"]["agent"]["properties"]["provider"]
    assert (provider["default"], "openai" in provider["enum"]) == ("gemini", True)
    assert provider["description"] == "The provider of the model. LP_PROVIDER overrides it."


PLUGIN = """
from test_agent.plugin import hookimpl

@hookimpl
def register_assertions(register):
    register("max_words", lambda check: None)

@hookimpl
def register_tools(register):
    register("send_mail", lambda call, to, copies=1: "sent")
"""


def test_what_a_plugin_adds_is_in_the_schemas_of_its_suite_only(folder):
    def marks():
        load(folder).expect_no_errors()
        texts = {
            "task": f"{TASK}max_words: 5\n  - {{type: max_words, expected: 5}}",
            "drill": f"{DRILL}args: {{tool: send_mail, to: a, copies: 2}}",
            "settings": "[app]\nallow = ['send_mail']",
        }
        parsed = {name: editor.parse(text, Path(PLACES[name]).suffix) for name, text in texts.items()}
        return [name for name, data in parsed.items() if editor.marks(editor.validator(name), data)]

    folder.write(PLACES["task"], f"{TASK}answer: a")
    folder.write("checks.py", PLUGIN)
    folder.settings("plugins = ['checks.py']")
    assert marks() == []
    folder.settings("")
    assert marks() == ["task", "drill", "settings"]


def test_the_comments_of_init_name_schemas_that_it_wrote(folder):
    (folder.root / "test-agent.toml").unlink()
    init(folder.root)
    for file, name, comment in [
        ("test-agent.toml", "settings", r"#:schema (\S+)\n\n"),
        ("cases/book-seats.yaml", "task", r"# yaml-language-server: \$schema=(\S+)\n"),
    ]:
        named = (folder.root / file).parent / re.match(comment, folder.read(file))[1]
        assert named.read_text() == schema_text(name)
    assert not load(folder).expect_no_errors().warnings
    assert set(init(folder.root).values()) == {"KEPT"} and not outdated_schemas(folder.root)


def test_init_knows_the_files_of_an_earlier_release_for_its_own(folder):
    (folder.root / "test-agent.toml").unlink()
    init(folder.root)
    folder.write("test-agent.toml", folder.read("test-agent.toml").split("\n", 2)[2])
    folder.write("cases/book-seats.yaml", folder.read("cases/book-seats.yaml").split("\n", 1)[1])
    stale = folder.write(f"{SCHEMA_FOLDER}/task.json", "{}")
    gone = ["fixtures/booked.html", f"{SCHEMA_FOLDER}/drill.json"]
    for name in gone:
        (folder.root / name).unlink()
    assert {name: outcome for name, outcome in init(folder.root).items() if outcome != "KEPT"} == dict.fromkeys(
        gone, "WROTE"
    )
    assert outdated_schemas(folder.root) == [stale]
