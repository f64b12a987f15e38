"""The time zone and `LPD_ARGS` reach every browser that they are meant for."""

import json
import tomllib
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from harness import completion, http_server, step

from test_agent.config.discovery import load_settings
from test_agent.config.scaffold import Starter, start_suite
from test_agent.core.errors import Diagnostics

ELSEWHERE = {"TZ": "America/Los_Angeles"}
PINNED = 'timezone = "Asia/Tokyo"'
CLOCK = '<h1></h1><script>document.querySelector("h1").append("At " + new Date(0).getHours() + ".")</script>'


def settings_of(root, text, env):
    (root / "test-agent.toml").write_text(text)
    settings = load_settings(root, env, diagnostics := Diagnostics())
    return settings, [error.shown(root) for error in diagnostics.errors]


def test_the_zone_holds_in_replays_drills_probes_and_for_the_agent(suite):
    suite.link_packages("probes")
    suite.with_chromium()
    suite.write("test-agent.toml", suite.read("test-agent.toml").replace("[browser]", f"[browser]\n{PINNED}"))
    suite.write("fixtures/a.html", CLOCK)
    url = f"{suite.url}/a.html"
    suite.replay("a", suite.visit("a.html") + 'return page.extract({h: "h1"})', '{"h": "At 9."}')
    read = step("browser_evaluate", ("contains", "At 9."), expression="document.body.innerText")
    suite.drill("a", step("browser_navigate", url=url), read)
    suite.write(
        "scripts/b.spec.ts",
        f"""import {{ test }} from "@playwright/test";
        test("b", async ({{ page }}) => {{
            await page.goto("{url}"); console.log(JSON.stringify([await page.innerText("h1")]));
        }});""",
    )
    suite.write("golden/b.json", '["At 9."]')
    suite.write("cases/a.tsv", "When?\tOslo\n")
    suite.turns("qa/a/oslo", [{"tool": "markdown", "args": {"url": url}}, {"text": "Oslo"}])
    suite.run("deterministic", env=ELSEWHERE).expect(0, "4 passed")
    assert "At 9" in json.dumps(suite.attempt_file("qa/a/oslo@scripted", "transcript.json"))


def test_freeze_gets_the_zone_and_lpd_args(suite):
    page = b"<script>fetch('/at-' + new Date(0).getHours())</script>"
    suite.settings(f"[browser]\n{PINNED}")
    with http_server(lambda request: request.reply(page, headers={"Content-Type": "text/html"})) as app:
        suite.run("freeze", app.url, env=ELSEWHERE | {"LPD_ARGS": "--user-agent 'A b'"}).expect(0)
    assert [(each.path, each.headers["User-Agent"]) for each in app.seen] == [("/", "A b"), ("/at-9", "A b")]


def test_a_recording_masks_the_date_of_the_pinned_zone(suite):
    # At any moment, one of these has another date than UTC.
    zones = [ZoneInfo("Pacific/Kiritimati"), ZoneInfo("Etc/GMT+12")]
    zone = max(zones, key=lambda each: datetime.now(each).hour if each is zones[1] else 25 - datetime.now(each).hour)
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.agent('print(say(time.strftime("Due %Y-%m-%d")))', f'[browser]\ntimezone = "{zone.key}"')
    with suite.provider(lambda request: request.reply(completion())):
        suite.run("record", env={"TZ": "UTC"}).expect(0)
    recording = json.loads(suite.read(name := "golden/recordings/qa/a/oslo.json"))
    then = datetime.fromisoformat(recording["recorded"])
    earlier = then.replace(year=then.year - 4)
    text = json.dumps(recording | {"recorded": earlier.isoformat()})
    suite.write(name, text.replace(f"Due {then.astimezone(zone).date()}", f"Due {earlier.astimezone(zone).date()}"))
    suite.run("deterministic", env={"TZ": "UTC"}).expect(0, "PASS: qa/a/oslo@recorded")


@pytest.mark.parametrize(
    ("text", "zone"),
    [("", ELSEWHERE["TZ"]), (f"[browser]\n{PINNED}", "Asia/Tokyo"), (f"agent.env.TZ = 'UTC'\nbrowser.{PINNED}", "UTC")],
)
def test_which_zone_the_agent_gets(tmp_path, text, zone):
    settings, errors = settings_of(tmp_path, text, ELSEWHERE)
    assert (settings.agent.env["TZ"], settings.environ["TZ"], errors) == (zone, ELSEWHERE["TZ"], [])


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("utc", "did you mean 'UTC'?"),
        ("New York", "did you mean 'America/New_York'?"),
        ("Europe/Olso", "did you mean 'Europe/Oslo'?"),
        *((name, 'use a name such as "UTC" or "Europe/Oslo"') for name in ("+02:00", "localtime", "../a")),
    ],
)
def test_an_unknown_zone_is_refused_with_its_line(tmp_path, name, advice):
    _, errors = settings_of(tmp_path, f'[browser]\ntimezone = "{name}"', {})
    assert errors == [f"test-agent.toml:2: timezone names an unknown time zone {name!r}; {advice}"]


def test_a_new_suite_is_in_utc(tmp_path):
    list(start_suite(load_settings(tmp_path, {}, Diagnostics()), Starter()))
    assert tomllib.loads((tmp_path / "test-agent.toml").read_text())["browser"] == {"timezone": "UTC"}


def test_lpd_args_follow_the_suites_own_in_replays_and_tasks(suite):
    suite.settings('[agent]\nargs = ["--a"]')
    suite.replay("a", "return 1", "1")
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.fake_agent('print("Oslo" if flag("--task") else 1); usage()')
    suite.run(env={"LPD_ARGS": " --b\n'c d' $e * "}).expect(0, "2 passed")
    assert [json.loads(line)[-5:] for line in suite.notes("started")] == [["--a", "--b", "c d", "$e", "*"]] * 2


def test_lpd_args_are_for_lightpanda_alone_and_may_hold_a_password(tmp_path):
    proxy = ("--http-proxy", "http://ada:hunter2@proxy.invalid")
    settings, _ = settings_of(tmp_path, '[agent]\npreset = "opencode"\nargs = ["--a"]', {"LPD_ARGS": " ".join(proxy)})
    assert (settings.agent.args, settings.agent.lightpanda_args) == (("--a",), proxy)
    assert "hunter2" in settings.secrets
    assert settings_of(tmp_path, "", {"LPD_ARGS": "--a 'b"})[1] == [
        "LPD_ARGS cannot be split into arguments: no closing quotation"
    ]
