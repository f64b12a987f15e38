"""Chromium's own requests, and what a command's browser is given."""

import json

import pytest
from aiohttp.test_utils import make_mocked_request
from harness import require_program
from harness.hars import entry, har

from test_agent.web.background import is_background
from test_agent.web.request_log import LogPlan


def fetched(site, mode, destination):
    return {"Sec-Fetch-Site": site, "Sec-Fetch-Mode": mode, "Sec-Fetch-Dest": destination}


OWN, PAGE, IMAGE = (
    fetched("none", "no-cors", "empty"),
    fetched("none", "navigate", "document"),
    {"Accept": "image/avif"},
)


@pytest.mark.parametrize(
    ("url", "headers", "names", "expected"),
    [
        ("http://clients2.google.com/time/1/current?cup2key=1", {}, "", True),
        ("http://update.googleapis.com/service/update2/json", {}, "", True),
        ("http://connectivitycheck.gstatic.com/generate_204", {}, "", True),
        ("https://content-autofill.googleapis.com/v1/pages/a", OWN, "", True),
        ("https://start.duckduckgo.com/", PAGE, "", True),
        ("https://shop.example/favicon.ico", IMAGE, "open shop.example", True),
        ("https://start.duckduckgo.com/", PAGE, "open start.duckduckgo.com", False),
        ("https://start.duckduckgo.com/?q=ferries", PAGE, "", False),
        ("https://shop.example/favicon.ico", IMAGE, "get /favicon.ico", False),
        ("https://shop.example/favicon.ico", PAGE, "", False),
        ("https://shop.example/logo.png", IMAGE, "", False),
        ("https://www.google.com/", PAGE, "", False),
        ("https://tracker.example/beacon", fetched("cross-site", "no-cors", "empty"), "", False),
        ("http://update.googleapis.com.evil.example/", {}, "", False),
        ("http://127.0.0.1:8000/orders", OWN, "", False),
        ("http://update.googleapis.com/service/update2/json", {}, None, False),
    ],
)
def test_what_is_background(url, headers, names, expected):
    assert is_background(make_mocked_request("GET", url, headers), url, LogPlan(names=names)) == expected


def test_a_commands_chromium_gets_the_proxy_and_trusts_the_frozen_site(suite):
    chromium = require_program("chromium")
    require_program("certutil")
    script = f'{chromium} --headless --no-sandbox --proxy-server="$1" --dump-dom "$0"'
    suite.settings(f"[agent]\ncommand = {json.dumps(['sh', '-c', script, '{task}', '{proxy}'])}")
    suite.write("test-agent.toml", suite.read("test-agent.toml") + '\n[limits]\ncase_tokens = "unmetered"')
    suite.write("fixtures/shop.har", har(entry("https://shop.example/", "<p>Oslo</p>")))
    suite.write("cases/a.yaml", "task: https://shop.example/\nassert:\n  - answer: Oslo\n  - request: GET /")
    suite.turns("task/a", [{"when": ".", "text": "unused"}])
    suite.run("deterministic", "--sealed").expect(1, "the agent never called the model")
    assert "Oslo" in (suite.attempt_folder("task/a@scripted") / "agent-stdout.txt").read_text()
    logged = suite.attempt_file("task/a@scripted", "requests.har")["log"]["entries"]
    assert [each["request"]["url"] for each in logged] == ["https://shop.example/"]


def test_a_preset_beside_a_command_adds_its_variables_and_warns_without_certutil(suite):
    suite.agent(
        'say(task); print(os.environ["ANONYMIZED_TELEMETRY"], os.environ["BROWSER_USE_HEADLESS"])',
        'preset = "browser-use"\nenv = { BROWSER_USE_HEADLESS = "no" }',
    )
    suite.write("fixtures/shop.har", har(entry("https://shop.example/")))
    suite.write("cases/a.tsv", "id\ttask\texpected\nb\thttps://shop.example/\tfalse no\n")
    suite.turns("qa/a/b", [{"json": {}}])
    suite.run("deterministic", env={"PATH": str(suite.outside)}).expect(
        0, "will refuse the HTTPS pages", "libnss3-tools"
    )


def test_a_rule_on_tools_is_an_error_for_an_agent_that_offers_none(suite):
    suite.agent("print(say(task))", '[case."qa/*"]\nforbid_tools = ["evaluate"]')
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.turns("qa/a/oslo", [{"json": {"action": [{"evaluate": "Oslo"}]}}])
    suite.run("deterministic").expect(2, "ERROR: qa/a/oslo@scripted could not be judged: the agent offers its model no")
