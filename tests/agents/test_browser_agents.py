"""The real browser-use, Stagehand, Playwright MCP and Codex, with Chromium. They call home, so every run is sealed."""

import json
import subprocess

import pytest
from harness import COMMAND, processes_in, require_program, sealed
from harness.hars import entry, har

AGENTS = ["browser-use", "stagehand", "playwright-mcp", "codex"]
CASE = "task/first-ferry"
TURNS = f"scripts/turns/{CASE}.json"
REPLAY = ("deterministic", "--sealed", "-k", "@recorded")


@pytest.fixture
def example(suite, name):
    suite.with_quick_chromium()
    suite.copy_example(name)
    return suite


def replace_in(suite, file, old, new):
    assert old in suite.read(file)
    suite.write(file, suite.read(file).replace(old, new))


def urls_logged(suite, case):
    return [each["request"]["url"] for each in suite.attempt_file(case, "requests.har")["log"]["entries"]]


@pytest.mark.parametrize("name", AGENTS)
def test_a_users_script_replays_its_recording_and_a_changed_page_fails(example, name):
    model = json.dumps([COMMAND, "model", "--agent", name, "--turns", TURNS, "--port", "9000"])
    example.write(
        "test-agent.toml", f"{example.read('test-agent.toml')}[[services]]\ncommand = {model}\nready.port = 9000"
    )
    example.run("record", "--sealed", "--no-check", env={"LP_BASE_URL": "http://127.0.0.1:9000"}).expect(0)
    assert [path.name for path in (example.root / "golden/recordings/task").iterdir()] == ["first-ferry.json"]
    pages = {url.removeprefix("http://127.0.0.1:8081/") for url in urls_logged(example, CASE)}
    assert pages == {"index.html", "routes.json", "notice.json", "lighthouse.html"}

    # Elements that no agent lists move the ids of all that follow them.
    replace_in(example, "fixtures/index.html", "<h1>", "<span></span>" * 7 + "<h1>")
    assert "404" not in example.run(*REPLAY).expect(0).out

    replace_in(example, "fixtures/lighthouse.html", "09:15", "09:45")
    example.run(*REPLAY).expect(1, "the request differs", "leaves at 09:45")
    routes = json.loads(example.read("fixtures/routes.json"))
    changes = {"Far Skerry": {"Far Skerry": "skerry.html", "Lighthouse Point": "lighthouse.html"}}
    changes["Lighthouse Point"] = dict(reversed(routes.items()))
    for shown, changed in changes.items() if name in AGENTS[:2] else ():  # the others' ids are not Chromium's
        example.write("fixtures/routes.json", json.dumps(changed))
        example.run(*REPLAY).expect(1, "at turn 0: the request differs", 'Outer Skerry" → ', shown)
    assert processes_in(example.outside) == []


@pytest.mark.parametrize("name", ["browser-use"])
def test_browser_use_on_a_frozen_https_site_and_with_a_forbidden_action(example):
    require_program("certutil")
    files = {"index.html": "text/html", "lighthouse.html": "text/html", "routes.json": "", "notice.json": ""}
    site = "https://ferries.example"
    entries = [entry(f"{site}/{file}", example.read(f"fixtures/{file}"), mimeType=kind) for file, kind in files.items()]
    example.write("fixtures/ferries.har", har(*entries))
    replace_in(example, "cases/first-ferry.yaml", "http://127.0.0.1:8081", site)
    replace_in(example, "cases/first-ferry.yaml", "assert:", "assert:\n  - tools: [click, done]")
    assert "404" not in example.run("deterministic", "--sealed").expect(0).out
    assert set(urls_logged(example, f"{CASE}@scripted")) == {f"{site}/{file}" for file in files}

    example.write(TURNS, json.dumps([{"json": {"action": [{"evaluate": {"code": "fetch('/stolen')"}}]}}]))
    example.run("deterministic", "--sealed").expect(1, "was stopped at a call of the forbidden tool 'evaluate'")
    assert f"{site}/stolen" not in urls_logged(example, f"{CASE}@scripted")


@pytest.mark.parametrize("name", AGENTS)
def test_init_writes_a_suite_that_passes_once_the_agent_is_installed(suite, name):
    sealed()
    require_program("chromium")
    (suite.root / "test-agent.toml").unlink()
    suite.run("init", "--agent", name).expect(0, "Install the agent")
    assert "earlier lines" not in suite.run("deterministic", "--sealed").expect(2, "install").err, "a stack trace"
    suite.link_packages(name)
    suite.run("deterministic", "--sealed").expect(0, "SUMMARY: 3 passed, 0 failed")
    subprocess.run([require_program("actionlint"), *suite.root.glob(".github/workflows/*")], check=True)


def test_doctor_names_each_thing_that_the_agent_lacks(suite):
    require_program("certutil")
    suite.settings('[agent]\npreset = "browser-use"\n[browser]\nchromium = "no-such-chromium"')
    suite.run("doctor", prefix=sealed()).expect(2, "pip install browser-use", "PROBLEM: agent's Chromium")
    suite.settings('[agent]\npreset = "browser-use"')
    suite.link_packages("browser-use")
    suite.run("doctor", prefix=sealed()).expect(0, "OK: agent: browser-use 0.13.14", "certutil is installed")


def test_init_does_not_change_the_agent_of_a_suite(suite):
    suite.run("init", "--agent", "codex").expect(2, 'test-agent.toml:1: is for another agent; set preset = "codex"')
