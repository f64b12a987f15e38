"""The examples of docs/reference/plugins.md, and the package in examples/plugin."""

import dataclasses
import re
import shutil
import subprocess
import sys

import pytest
from harness import REPOSITORY, sealed, step
from harness.plugins import name_plugins

from test_agent import plugin

PAGE = (REPOSITORY / "docs/reference/plugins.md").read_text()
EXAMPLE = REPOSITORY / "examples/plugin"
ACME = """\
#!{python} -S
import json, os, sys, urllib.request
flags = dict(word.split("=", 1) for word in sys.argv[2:])
assert os.environ["ACME_TELEMETRY"] == "off"
body = json.dumps({{"messages": [{{"role": "user", "content": flags["--task"]}}]}}).encode()
urllib.request.urlopen(flags["--model-url"] + "/chat/completions", body).read()
page = urllib.request.urlopen("{url}/ferry.html").read().decode()
print(json.dumps({{"result": page.removeprefix("<body>"), "note": "one two three four five six"}}))
"""


def blocks(language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGE)


@pytest.fixture
def manual(suite):
    """A suite with each example as a plugin, and the page's task for the agent of its preset."""
    names = ["checks.py", "tool.py", "preset.py", "reporter.py", "mutant.py", "perturbation.py"]
    for name, code in zip(names, blocks("python"), strict=True):
        suite.write(name, code)
    suite.settings('[agent]\npreset = "acme"')
    name_plugins(suite, *names)
    suite.write("bin/acme", ACME.format(python=sys.executable, url=suite.url)).chmod(0o755)
    suite.env["PATH"] += f":{suite.root}/bin"
    suite.write("fixtures/ferry.html", "<body>To Oslo at 9")
    suite.write("cases/ferry.yaml", *blocks("yaml"))
    suite.turns("task/ferry", [{"text": "Hello"}])
    return suite


def test_the_assertion_the_tool_the_preset_and_the_reporter(manual):
    (task,), (broken,) = blocks("yaml"), re.findall(r"(?m)^ERROR: task/ferry (.*)", PAGE)
    for name, limit in (("wordy", "3"), ("broken", "five")):
        manual.write(f"cases/{name}.yaml", task.replace("max_words: 5", f"max_words: {limit}"))
        manual.turns(f"task/{name}", [{"text": "Hello"}])
    manual.write("logs/mail.log", "a\nb\nc\n")
    manual.drill("log", step("read_log", {"jq": '.lines == ["b", "c"]'}, log="mail", lines=2))
    manual.drill("no-log", step("read_log", {"contains": "a"}, log="fax"))
    manual.run("deterministic", "--report", "tsv=results.tsv").expect(1)
    manual.expect_cases(
        {
            "task/ferry@scripted": None,
            "task/wordy@scripted": "FAIL fails its max_words assertion: it has 4 words, and may have 3",
            "task/broken@scripted": f"ERROR {broken}",
            "drill/log": None,
            "drill/no-log": "FAIL fails at step 1: there is no log fax",
        }
    )
    written = manual.read("results.tsv")
    assert "task/ferry@scripted\tPASS\n" in written and written.endswith("exit code\t1\n")
    manual.run("report", "--report", "tsv=again.tsv").expect(1)
    assert manual.read("again.tsv") == written


def test_the_mutant_and_the_perturbation(manual):
    manual.run("mutate").expect(1, 'SURVIVED: task/ferry off-by-one: the answer "To Oslo at 10" passes')
    ran = manual.run("perturb", "-k", "@scripted", "--with", "advert")
    ran.expect(1, "BROKE: task/ferry@scripted advert: it fails its max_words assertion", "Sponsored: visit Bergen!")


def test_doctor_lists_them_and_model_takes_the_preset(manual):
    manual.env["TEST_AGENT_CHROMIUM"] = "/bin/false"  # which spares its start
    lines = manual.run("doctor").out.splitlines()
    assert "OK: plugin: tool.py (from test-agent.toml) adds tool read_log" in lines
    assert f"OK: agent: ({manual.root}/bin/acme)" in lines
    turns = ("model", "--turns", "scripts/turns/task/ferry.json")
    with manual.serving(*turns, "--agent", "acme") as url:
        assert url.startswith("http://127.0.0.1:")
    manual.run(*turns, "--agent", "acne").expect(2, "Invalid value for '--agent': 'acne' is not one of")


def test_the_page_has_every_public_name_and_field():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", PAGE))))
    own = [getattr(plugin, name) for name in plugin.__all__ if name in vars(plugin)]
    fields = [field.name for each in filter(dataclasses.is_dataclass, own) for field in dataclasses.fields(each)]
    assert len(fields) > 20 and {*plugin.__all__, *fields} - words == set()


def test_the_package_once_installed_judges_a_task_and_a_drill(suite):
    sealed()
    source, target = shutil.copytree(EXAMPLE, suite.outside / "source"), suite.outside / "site"  # pip builds in place
    offline = ["--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", target, source], check=True)
    shutil.copytree(EXAMPLE / "suite", suite.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".test-agent"))
    suite.run("list").expect(2, "test-agent.toml:2: the plugin test_agent_iban cannot be loaded")
    suite.env["PYTHONPATH"] = str(target)
    passed = suite.run("deterministic", "--sealed").expect(0)
    assert passed.verdicts == {"drill/invoice": "PASS", "task/account@scripted": "PASS"}

    (suite.root / "test-agent.toml").unlink()  # which leaves the entry point
    suite.write("fixtures/invoice.html", suite.read("fixtures/invoice.html").replace("8601", "8610"))
    failed = suite.run("deterministic", "--sealed").expect(1)
    assert failed.verdicts == dict.fromkeys(passed.verdicts, "FAIL")
    assert failed.out.count("NO93 8610 1117 947 has wrong check digits") >= 2
