"""Finding and loading plugins, and keeping those of two suites apart."""

import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import SuiteFolder, load, sh, step
from harness.plugins import IMPORTS, name_plugins, plugin_source, with_a_plugin

import test_agent
from test_agent.actions.model_steps.toolbox import LOOK, READ
from test_agent.agents.registry import PRESETS
from test_agent.api.suite import read_settings
from test_agent.assertions.registry import ASSERTIONS
from test_agent.config import settings
from test_agent.config.installed_plugins import installed_plugins
from test_agent.core.errors import Interrupted, SetupError
from test_agent.reporters.console import Console

FINE = "lambda check: Passed()"
HOOK = "@hookimpl\ndef register_assertions(register):\n    "


def one(kind, code, name="x"):
    return plugin_source(**{kind: {name: code}})


def preset(fields):
    return one("presets", f"CommandPreset({fields})")


def tool(parameters):
    return plugin_source(f"def x({parameters}): ...", tools={"x": "x"})


BROKEN = [
    (IMPORTS + "def (", "2: the plugin checks.py cannot be loaded: SyntaxError: invalid syntax"),
    (IMPORTS + "import nowhere", "2: the plugin checks.py cannot be loaded: ModuleNotFoundError: No module named"),
    (IMPORTS + "sys.exit(0)", "2: the plugin checks.py cannot be loaded: SystemExit: 0"),
    (IMPORTS + HOOK + "sys.exit()", "4: the plugin checks.py cannot be loaded: SystemExit"),
    (IMPORTS + "import json\njson.loads('')", "3: the plugin checks.py cannot be loaded: JSONDecodeError"),
    (IMPORTS + "class Odd(Exception): __str__ = None\nraise Odd", "3: the plugin checks.py cannot be loaded: Odd"),
    (
        one("assertion", FINE),
        "3: the plugin checks.py has an unknown hook 'register_assertion'; did you mean 'register_assertions'?",
    ),
    (one("tools", FINE).replace("@hookimpl", ""), "4: the plugin checks.py has no @hookimpl above register_tools"),
    (one("tools", FINE).replace("(register)", "(add)"), "has a hook that is declared wrongly"),
    (one("tools", FINE).replace("def ", "async def "), "3: the plugin checks.py must define register_tools as a plain"),
    (IMPORTS + HOOK + "yield 'x'", "2: the plugin checks.py must define register_assertions as a plain function"),
    (IMPORTS + HOOK + "return {'x': len}", "2: the plugin checks.py returns something from register_assertions"),
    (IMPORTS, "test-agent.toml:1: the plugin checks.py registers nothing"),
    (IMPORTS + HOOK + "pass", "the plugin checks.py registers nothing"),
    (IMPORTS + HOOK + "register(len)", "4: the plugin checks.py must call register(NAME, …)"),
    (one("mutants", FINE, "../x"), "5: the plugin checks.py must call register(NAME, …) with a name of"),
    (one("assertions", FINE, "jq"), "5: the plugin checks.py registers the assertion jq, but that name is taken by a"),
    (one("tools", FINE, "sql_query"), "registers the tool sql_query, but that name is taken"),
    (one("presets", FINE, "codex"), "registers the preset codex, but that name is taken"),
    (one("reporters", FINE, "junit"), "registers the reporter junit, but that name is taken"),
    (one("mutants", FINE, "boast"), "registers the mutant boast, but that name is taken"),
    (one("perturbations", FINE, "slow"), "registers the perturbation slow, but that name is taken"),
    (IMPORTS + HOOK + "register('x', len); register('x', len)", "that name is taken by the plugin checks.py"),
    (
        IMPORTS + HOOK + "register('x', len)\n    try: register('jq', len)\n    except Exception: pass",
        "5: the plugin checks.py registers the assertion jq, but",
    ),
    (one("assertions", FINE, "source"), "registers the assertion source, which has a name that is reserved"),
    (one("assertions", FINE, "ceiling"), "has a name that is reserved"),
    (one("tools", FINE, "browser_x"), "has a name that is reserved"),
    *((one("tools", FINE, name), "has a name that is reserved") for name in ("shell", LOOK, READ)),
    (one("assertions", "'text'"), "which must be a function, not a value of the type str"),
    (one("reporters", "Passed"), "which must be a function, not the class Passed"),
    (one("perturbations", "lambda page, more: page"), "which must be a function that takes one argument"),
    (tool(""), "which must take a ToolInput first"),
    (tool("step, rows: list"), "has a parameter rows, whose type must be str, int, float or bool"),
    (tool("step, **more"), "has a parameter more, which cannot be given by name"),
    (tool("step, poll"), "has a parameter poll, which is a reserved name"),
    (one("presets", FINE), "which must be a CommandPreset, not a value of the type function"),
    (preset("command='a {task}'"), "its command must be a list of a program and its arguments"),
    (preset("command=['a']"), "never gets the task"),
    (preset("command=['a', '{task}'], env={'A': '{modle}'}"), "its env has an unknown placeholder 'modle'"),
    (preset("command=['sh', '-c', 'a {task}']"), "its command puts {task} into code"),
    (preset("command=['a', '{task}'], answer='result'"), "its answer must be a function"),
]


@pytest.mark.parametrize(("source", "message"), BROKEN, ids=range(len(BROKEN)))
def test_a_broken_plugin_is_one_error_with_its_name_and_line(folder, source, message):
    folder.write("checks.py", source)
    name_plugins(folder, "checks.py")
    folder.drill("d", sh("true", {"x": "1"}))
    (error,) = load(folder).expect_errors(message).errors
    assert "the plugin checks.py " in error


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ('["gone.py"]', "the plugin gone.py cannot be read: No such file or directory"),
        ('["no.such"]', "the plugin no.such cannot be loaded: ModuleNotFoundError: No module named 'no'"),
        ('["checks"]', "No module named 'checks'; for the file, write \"checks.py\""),
        ('["a b"]', "the plugin a b cannot be loaded"),
        ('"checks.py"', "plugins must be a list"),
    ],
)
def test_one_that_is_not_found_is_blamed_on_the_settings(folder, value, message):
    folder.write("checks.py", one("assertions", FINE))
    folder.settings(f"\nplugins = {value}")
    (error,) = load(folder).expect_errors(message).errors
    assert error.startswith("test-agent.toml:")


def test_nothing_else_is_blamed_for_what_a_broken_one_would_have_added(folder):
    folder.write("zz.py", "import nowhere")
    folder.settings('plugins = ["zz.py"]\n[agent]\npreset = "p"\n[app]\nallow = ["t"]')
    folder.drill("d", step("t", {"x": "1"}))
    (error,) = load(folder, paths=["drills/d.yaml"], texts=["d"]).errors
    assert error.startswith("zz.py:1: the plugin zz.py cannot be loaded")
    with pytest.raises(SetupError) as raised:
        read_settings(Console({}), folder.root)
    assert [each.path.name for each in raised.value.problems] == ["zz.py"]


@pytest.mark.parametrize(
    ("encoding", "first_line"), [("utf-8-sig", ""), ("utf-16", ""), ("koi8-r", "# coding: koi8-r")]
)
def test_a_file_may_be_saved_as_windows_does_or_as_it_declares(folder, encoding, first_line):
    source = f"{first_line}\nassert '\u044f' == chr(0x44F)\n{one('assertions', FINE)}"
    (folder.root / "checks.py").write_text(source, encoding, newline="\r\n")
    name_plugins(folder, "checks.py")
    folder.drill("d", sh("true", {"x": "1"}))
    load(folder).expect_no_errors()


def test_the_setting_is_told_from_that_of_opencode(folder):
    folder.settings('[agent]\nplugins = ["checks.py"]')
    load(folder).expect_errors("to load a plugin of test-agent, move this line above the first table")


def test_two_plugins_cannot_share_a_name_and_one_may_be_named_twice(folder):
    folder.drill("d", sh("true", {"x": "1"}))
    for name in ("a.py", "b.py"):
        folder.write(name, one("assertions", FINE))
    folder.settings('plugins = ["a.py", "./a.py"]')
    load(folder).expect_no_errors()
    folder.settings('plugins = ["a.py", "b.py"]')
    load(folder).expect_errors(
        "b.py:5: the plugin b.py registers the assertion x, but that name is taken by the plugin a"
    )


def test_a_signal_during_the_import_is_not_the_fault_of_the_plugin(folder):
    with_a_plugin(folder, "from test_agent.core.errors import Interrupted\nraise Interrupted(2)")
    with pytest.raises(Interrupted):
        load(folder)


def test_the_settings_take_the_names_that_plugins_add_and_only_for_that_suite(folder):
    uses = '[agent]\npreset = "p"\n[app]\nallow = ["t"]\n[case."drill/d"]\nallow_mutants = ["m"]'
    folder.drill("d", step("t", {"x": "1"}))
    folder.settings(uses)
    kinds = {"assertions": {"x": FINE}, "tools": {"t": FINE}, "mutants": {"m": FINE}}
    with_a_plugin(folder, presets={"p": "CommandPreset(command=('a', '{task}'))"}, **kinds)
    choices = settings.KEYS["agent"].fields["preset"].choices
    load(folder).expect_no_errors()
    assert list(ASSERTIONS)[-1] == "x" and "p" in choices
    folder.settings(uses)
    load(folder).expect_errors("unknown agent 'p'", "unknown permission 't'", "unknown tool 't'", "unknown mutant 'm'")
    assert list(ASSERTIONS) == list(ASSERTIONS.built_in) and list(choices) == list(PRESETS.built_in)


def test_an_edited_file_is_read_anew_and_leaves_no_trace(folder, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    body = "@dataclasses.dataclass\nclass Limit:\n    most: 'int'"  # which looks for its module
    with_a_plugin(folder, body, assertions={"a": FINE})
    folder.drill("d", sh("true", {"b": "1"}))
    before = list(sys.path), dict(os.environ), sorted(folder.root.rglob("*"))
    load(folder).expect_errors("unknown assertion 'b'")
    stamp = (path := folder.root / "checks.py").stat()
    path.write_text(path.read_text().replace("'a'", "'b'"))
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    load(folder).expect_no_errors()
    assert (sys.path, os.environ, sorted(folder.root.rglob("*"))) == before


def test_suites_that_run_at_once_keep_their_own_plugins(tmp_path):
    """Each tool waits for the other suite's, so both are loaded before either assertion is looked up."""
    body = """
        def meet(step):
            (step.root.parent / "here").touch()
            while len(list(step.root.parents[1].glob("*/here"))) < 2:
                time.sleep(0.01)
            return ""
    """
    roots = []
    for name in "ab":
        (tmp_path / name).mkdir()
        roots.append((folder := SuiteFolder(tmp_path / name)).root)
        with_a_plugin(folder, body, tools={"meet": "meet"}, assertions={"x": f"lambda check: Failed('of {name}')"})
        folder.drill("d", step("meet", {"x": "1"}))
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(test_agent.run, roots))
    assert [run.cases[0].message for run in runs] == ["fails at step 1: of a", "fails at step 1: of b"]
    assert "x" not in ASSERTIONS


@pytest.fixture
def install(tmp_path, monkeypatch):
    """What pip leaves of a package, in a folder or a zip on Python's path."""

    def install(source, points="[test_agent]\nacme = acme_checks.hooks\n", zipped=False):
        files = {
            "acme_checks/__init__.py": "",
            "acme_checks/hooks.py": source,
            "acme-2.0.dist-info/METADATA": "Name: acme\nVersion: 2.0\n",
            "acme-2.0.dist-info/entry_points.txt": points,
        }
        with zipfile.ZipFile(archive := tmp_path / "site.zip", "w") as packed:
            for name, text in files.items():
                packed.writestr(name, text)
            packed.extractall(tmp_path / "site")
        monkeypatch.syspath_prepend(archive if zipped else tmp_path / "site")

    yield install
    for name in ("acme_checks", "acme_checks.hooks"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("zipped", [False, True])
def test_an_installed_plugin_needs_no_setting_and_may_have_one(folder, install, zipped):
    install(one("assertions", FINE), zipped=zipped)
    assert installed_plugins() == [("acme", "acme_checks.hooks", "acme 2.0")]
    folder.drill("d", sh("true", {"x": "1"}))
    load(folder).expect_no_errors()
    name_plugins(folder, "acme_checks.hooks")
    load(folder).expect_no_errors()


def test_a_broken_installed_plugin_says_how_to_switch_it_off(folder, install):
    install("\nraise OSError('no licence')")
    folder.drill("d", sh("true", {"exit_code": "0"}))
    load(folder).expect_errors(
        "hooks.py:2: the plugin acme cannot be loaded: OSError: no licence", 'put disabled_plugins = ["acme"]'
    )
    name_plugins(folder, "acme", "absent", key="disabled_plugins")
    load(folder).expect_no_errors()


@pytest.mark.parametrize(
    ("line", "message"), [("acme", "the package acme has a plugin, and broken"), ("a = ?", "the plugin a cannot be")]
)
def test_entry_points_that_cannot_be_parsed_are_an_error(folder, install, line, message):
    install("", f"[test_agent]\n{line}\n")
    load(folder).expect_errors(message)


def test_the_public_module_is_cheap_and_so_is_finding_no_plugin():
    code = """
import sys, test_agent.plugin
assert not {"asyncio", "click", "test_agent.core.results"} & set(sys.modules)
from test_agent.config.installed_plugins import installed_plugins
assert installed_plugins() == [] and "importlib.metadata" not in sys.modules
"""
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
