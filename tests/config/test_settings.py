import pytest

from test_agent.assertions.registry import ASSERTIONS
from test_agent.config import app_settings, settings
from test_agent.config.discovery import load_settings
from test_agent.core.errors import Diagnostics
from test_agent.core.keys import ANY_TYPE
from test_agent.formats.drill.drill_file import DRILL_KEYS
from test_agent.formats.drill.suite_file import SUITE_KEYS
from test_agent.formats.qa.table import COLUMNS
from test_agent.formats.scenario.loader import SCENARIO_KEYS
from test_agent.formats.task import TASK_KEYS
from test_agent.gateway import turns

JSON_TYPES = {
    "string": [str],
    "integer": [int],
    "number": [int, float],
    "boolean": [bool],
    "array": [list, tuple],
    "object": [dict],
}


@pytest.mark.parametrize("value", ["lots", "0", "-1", "1.5", "1,5M", "3,00", "1e6"])
def test_a_ceiling_that_is_no_count_stops_the_run(suite, value):
    suite.replay("a", "return 1", "1")
    suite.run(env={"MAX_TOKENS": value}).expect(2, "MAX_TOKENS must be a number of tokens")


@pytest.mark.parametrize(
    ("value", "meant"),
    [("3_000_000", "3,000,000"), ("3,000,000", "3,000,000"), ("500k", "500,000"), ("3M", "3,000,000"), ("", "7")],
)
def test_a_ceiling_is_read_as_meant_and_beats_the_file(suite, value, meant):
    suite.settings("[limits]\ncase_tokens = 7")
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.fake_agent('print("Oslo"); usage("$usage total=3000001")')
    suite.run(env={"MAX_TOKENS": value}).expect(1, f"over the ceiling of {meant} (")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[limit]\ncase_tokens = 1", "1: unknown key 'limit'; did you mean 'limits'?"),
        ("[agent]\nargs = [\n'a',\n]\nmodle = [\n1]", "5: unknown key 'modle'; did you mean 'model'?"),
        ("[agent]\nprovider = 'gemni'", "2: provider names an unknown provider 'gemni'; did you mean 'gemini'?"),
        ("[agent]\nargs = '--x'", "2: args must be a list"),
        ("[agent]\nmodel = gemini", "2: is not valid TOML"),
        ("[agent]\nmodel =\u00a0'x'", "2: is not valid TOML: Invalid value; this line contains a no-break space"),
        ("[fixtures]\nport = true", "2: port must be a whole number"),
        ("[fixtures]\ndir = 'gone'", "2: dir names 'gone', which is not a folder"),
        ("\n[case.'replay/b']\ntimeout = 1", "2: [case.\"replay/b\"] matches no case; did you mean 'replay/a'?"),
        ("[case.'replay/a']\nvolatile = ['age']", "2: volatile contains 'age', which is not a path"),
        ("[case.'replay/a']\ncalls = ['x']", "2: calls is for scrape cases"),
        ("[case.'replay/a']\ntimeout = 0", "2: timeout must be a number of seconds"),
        ("[case.'replay/a']\ntimeout = '300'", "2: timeout must be a number of seconds above 0, without quotes"),
        ("[services]\ncommand = ['a']", "1: write each service under [[services]]"),
        ("[[services]]\ncommand = ['a']\n[[services]]\ncommand = 'a b'", "4: command must be a list"),
        ("[[services]]\ncommand = ['a']\nready = { contains = 'x' }", "3: ready needs either a url"),
    ],
)
def test_a_bad_setting_names_its_line(suite, text, message):
    suite.replay("a", "return 1", "1")
    suite.write("test-agent.toml", text.replace("\n", "\r\n").encode("utf-8-sig"))
    suite.run().expect(2, f"test-agent.toml:{message}")


def test_the_settings_of_a_case_that_cannot_be_read_are_not_blamed(suite):
    suite.write("scenarios/a.md", "No front matter")
    suite.settings('[case."scenario/a"]\ntimeout = 1')
    assert "matches no case" not in str(suite.run("list").expect(2, "scenarios/a.md:1:"))


def within(path, key):
    """The key and all that it holds, by path."""
    yield path, key
    for name, field in (key.fields or {}).items():
        yield from within(f"{path}.{name}", field)
    if key.items:
        yield from within(f"{path}[]", key.items)


DECLARATIONS = {
    "settings": settings.KEYS,
    "variables": app_settings.VARIABLES,
    "turn": turns.TURN_KEYS,
    "file": turns.FILE_KEYS,
    "extract": turns.EXTRACT_KEYS,
    "columns": COLUMNS,
    "task": TASK_KEYS,
    "drill": DRILL_KEYS,
    "drill suite": SUITE_KEYS,
    "scenario": SCENARIO_KEYS,
    **{name: each.options for name, each in ASSERTIONS.items() if each.options},
}


@pytest.mark.parametrize(
    "declared",
    DECLARATIONS.values(),
    ids=DECLARATIONS,
)
def test_every_key_has_a_type_a_help_text_and_a_default_of_that_type(declared):
    for path, key in (each for name, top in declared.items() for each in within(name, top)):
        types = [key.type] if isinstance(key.type, str) else key.type
        if key.type != ANY_TYPE:
            assert types and set(types) <= set(JSON_TYPES), path
            assert key.items or "array" not in types, path
        assert path.endswith("[]") or (key.help[:1].isupper() and key.help.endswith(".")), path
        if key.default is not None:
            assert any(type(key.default) in JSON_TYPES[name] for name in types), path
            assert not key.choices or key.default in key.choices, path


def test_every_declared_variable_beats_the_file(tmp_path):
    samples = {
        "agent.provider": ("openai", "anthropic"),
        "agent.model": ("a", "b"),
        "agent.base_url": ("http://a", "http://b"),
        "limits.case_tokens": ("1k", "2k"),
        "browser.chromium": ("/a", "/b"),
        "app.base_url": ("http://a", "http://b"),
        "app.db": ("/a", "/b"),
        "scenarios.base_url": ("http://a", "http://b"),
        "scenarios.db": ("/a", "/b"),
    }

    def load(path, value, environ):
        (tmp_path / "test-agent.toml").write_text(f"{path} = '{value}'")
        loaded = load_settings(tmp_path, environ, diagnostics := Diagnostics())
        assert not diagnostics.errors
        chromium = loaded.browser.chromium
        return loaded.model, loaded.case_tokens, chromium and chromium[1], loaded.app

    keys = {path: key for name, top in settings.KEYS.items() for path, key in within(name, top) if key.variables}
    assert set(keys) == set(samples)
    for path, (loser, winner) in samples.items():
        variables = keys[path].variables
        for at, name in enumerate(variables):
            environ = {name: winner} | dict.fromkeys(variables[at + 1 :], loser)
            assert load(path, loser, environ) == load(path, winner, {}) != load(path, loser, {}), name
