"""JUnit, the page in real Chromium, and GitHub's annotations and summary."""

import json
import re
import sys
from xml.etree import ElementTree

import pytest
from harness import completion, free_port, http_server
from markdown_it import MarkdownIt
from playwright.sync_api import expect

SETTINGS = "[case.'*']\nretry_pause = 0\n[prices.m]\ninput = 100\noutput = 100\n[limits]\ncase_tokens = 4000"


@pytest.fixture
def page(browser):
    page = browser.new_page()
    page.requests, page.faults = [], []
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("console", lambda message: page.faults.append(message.text))
    page.on("pageerror", lambda error: page.faults.append(error.message))
    yield page
    page.close()


@pytest.fixture
def night(suite):
    """The second of two runs, with every verdict but SKIP."""
    suite.replay("fine", "return 1", "1")
    suite.replay("shop", 'return {title: "Tide tables (2019)", more: 1}', '{"title": "Tide tables"}')
    rows = {"worse": ["Oslo", "Bergen"], "down": [503], "shaky": ["Oslo", "Bergen", "Oslo"]}
    with suite.answering(rows, SETTINGS):
        suite.run().expect(1)
        suite.run("--retries", 1, "--junit", "out/j.xml", "--html", "out/r.html").expect(1)
    return suite


def test_junit_has_the_diff_and_surefires_form_for_further_attempts(night):
    root = ElementTree.parse(night.root / "out/j.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["5", "2", "1", "0"]
    cases = {case.get("name"): case for case in root.iter("testcase")}
    assert {name: [child.tag for child in case] for name, case in cases.items()} == {
        "replay/fine": [],
        "replay/shop": ["failure", "rerunFailure"],
        "qa/a/worse": ["failure", "rerunFailure"],
        "qa/a/down": ["error", "rerunError"],
        "qa/a/shaky": ["flakyFailure", "system-out"],
    }
    assert '.title   "Tide tables" → "Tide tables (2019)"' in cases["replay/shop"].findtext("failure")
    assert "| Bergen" in cases["qa/a/shaky"].findtext("flakyFailure/stackTrace")
    assert (cases["qa/a/down"].get("file"), cases["qa/a/down"].get("line")) == ("cases/a.tsv", "3")


def test_every_report_can_be_made_again_from_report_json_alone(night):
    night.write("alone.json", (night.last_run / "report.json").read_text())
    night.run("report", "alone.json", "--junit", "j.xml", "--html", "r.html").expect(1)
    assert (night.read("j.xml"), night.read("r.html")) == (night.read("out/j.xml"), night.read("out/r.html"))


def test_the_page(night, page):
    page.goto((night.root / "out/r.html").as_uri())
    shown = page.locator(".case:visible > summary b")
    expect(page.locator("h1")).to_have_text("2 passed, 3 failed")
    expect(shown).to_have_text(["qa/a/worse", "replay/shop", "qa/a/down", "qa/a/shaky", "replay/fine"])
    expect(page.locator(".tile strong")).to_have_text(["1 failed", "1 failed", "1 failed", "No failure", "$0.40"])
    expect(page.locator(".bars").first.locator("div")).to_have_count(2)
    row = page.locator(".diff").last.locator("tr", has_text=".title")
    expect(row.locator("td")).to_have_text([".title", '"Tide tables"', '"Tide tables (2019)"'])
    expect(row.locator("ins")).to_have_text("(2019)")
    old, new = (row.locator("td").nth(at).bounding_box() for at in (1, 2))
    assert (old["y"], old["x"] < new["x"]) == (new["y"], True)
    worse = page.locator(".case").first
    expect(worse).to_contain_text("newly failing")
    expect(worse.locator("h3").first).to_contain_text("ceiling 4,000")
    assert worse.locator(".meter i").first.get_attribute("style") == "width:25.0%"
    worse.get_by_text("Transcript: 1 turn").last.click()
    expect(worse.locator("dd.model").last).to_have_text("Bergen", use_inner_text=True)
    for name, cases in (("The provider", ["qa/a/down"]), ("FLAKY", ["qa/a/shaky"]), ("Changed", ["qa/a/worse"])):
        page.get_by_role("button", name=name).click()
        expect(shown).to_have_text(cases)
        page.get_by_role("button", name=name).click()
    page.get_by_role("searchbox").fill("REPLAY/")
    expect(shown).to_have_text(["replay/shop", "replay/fine"])
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert (page.requests, page.faults) == ([page.url], [])


def test_a_hostile_answer_stays_text_everywhere(suite, page):
    with http_server(lambda request: request.reply(b"")) as elsewhere:
        html = f'</pre></script>"><img src="{elsewhere.url}/x" onerror="window.ran=1"><script>window.ran=1</script>'
        commands = "\n::error::one\r::warning::two\n##[error]three %0A"
        answer = f"{html} ]]> \0 \uffff \ud800 \x1b[31mred\x1b[0m{commands}\n````\n# Big"
        opinion = {"category": "bug", "confidence": 1, "root_cause": answer}
        suite.write("cases/a.tsv", f"Where?\t{html}x,y\n")
        suite.replay("<b>a,b", f"return {{[{json.dumps(answer)}]: {json.dumps(answer)}}}", "{}")
        suite.agent('sys.stdout.buffer.write(say(task).encode(errors="surrogatepass"))')
        call = {"function": {"name": html, "arguments": answer}}
        (suite.outside / ".git").mkdir()
        env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(suite.write("summary.md", "Earlier\n"))}

        def reply(request):
            request.reply(completion(json.dumps(opinion) if b"triage" in request.body else answer, tool_calls=[call]))

        with suite.provider(reply):
            ran = suite.run("--triage", "--junit", "j.xml", "--html", "r.html", env=env).expect(1, "the opinion of m")
        failures = [each.text for each in ElementTree.parse(suite.root / "j.xml").iter("failure")]
        assert ["]]>" in text and html in text for text in failures] == [True, True]
        page.goto((suite.root / "r.html").as_uri())
        expect(page.locator(".case").last).to_contain_text(html)
        assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [None, 0, 1]
        assert (page.requests, page.faults, elsewhere.seen) == ([page.url], [], [])
    lines = re.split("[\r\n]", ran.out + ran.err)
    assert sorted(line.partition(",title")[0] for line in lines if line.lstrip().startswith("::")) == [
        "::error file=suite/cases/a.tsv,line=1",
        "::error file=suite/scripts/<b>a%2Cb.js,line=1",
    ]
    assert not re.search("##\\[|\x1b|\0", ran.out + ran.err)
    assert ran.out.splitlines()[-1].startswith("SUMMARY")
    summary = MarkdownIt().render(suite.read("summary.md"))
    assert summary.startswith("<p>Earlier</p>\n<h2>❌ test-agent: 0 passed, 2 failed</h2>")
    assert set(re.findall(r"<(\w+)", summary)) == {"p", "h2", "pre", "code"}


def test_a_report_that_cannot_be_written_is_no_green(suite):
    suite.replay("a", "return 1", "1")
    suite.run("--junit", "test-agent.toml/j.xml").expect(2, "cannot write", "SUMMARY: 1 passed")


def test_a_report_replaces_no_file_of_the_suite_and_never_outlives_its_run(suite):
    suite.replay("a", "return 1", "1")
    for flags in (["--html", "golden/a.json"], ["--html", "run/report.json"], ["--html", "x", "--junit", "x"]):
        assert suite.run(*flags).expect(2).out == ""
    suite.run("--junit", "/dev/stdout").expect(0, "<testsuites")
    for _ in range(2):
        suite.run("--out", "run", "--junit", "run/j.xml", "--html", "run/r.html").expect(0)
    suite.run("--out", "run", "--junit", "j.xml").expect(0)
    assert not (suite.root / "run/r.html").exists()
    suite.write("golden/a.json", "{")
    suite.run("--junit", "j.xml").expect(2)
    assert not (suite.root / "j.xml").exists()


def test_the_last_run_may_be_one_with_out(suite):
    suite.replay("a", "return 1", "1")
    suite.run().expect(0)
    suite.write("golden/a.json", "2")
    suite.run("--out", suite.outside / "elsewhere").expect(1)
    suite.run("report").expect(1, "FAIL: replay/a")


def test_a_service_that_never_started_is_on_the_page(suite):
    suite.replay("a", "return 1", "1")
    suite.settings(f"[[services]]\ncommand = ['false']\nready = {{ port = {free_port()} }}")
    suite.run("--html", "r.html").expect(2)
    assert "the service 1-false exited with code 1 before it was ready" in suite.read("r.html")
    assert "No failure" not in suite.read("r.html")


@pytest.mark.parametrize(
    "damage", [{"cases": [{"id": 1}]}, {"agent": {"replays": "x"}}, {"seconds": "long"}, {"shard": {"of": 2}}]
)
def test_a_damaged_report(suite, damage):
    suite.run("report").expect(2, "there is no run in")
    suite.replay("a", "return 1", "1")
    suite.run().expect(0)
    suite.write("r.json", json.dumps(suite.report | damage))
    suite.run("report", "r.json").expect(2, "is not a test-agent report, or is damaged")
    suite.write("r.json", json.dumps(suite.report | {"cases": []}))
    suite.run("report", "r.json").expect(2, "1 case got no verdict")


def test_a_fault_after_the_last_case_is_no_green_in_the_report_either(suite):
    suite.replay("a", "return 1", "1")
    blocker = [sys.executable, "-c", "import time; open('run/services', 'w'); time.sleep(60)"]
    suite.replay("b", "const until = Date.now() + 1500; while (Date.now() < until); return 1", "1")
    suite.settings(f"[[services]]\ncommand = {json.dumps(blocker)}")
    suite.run("--out", "run").expect(2, "cannot write")
    suite.run("report", "run").expect(2, "Incomplete: cannot write", "2 passed")
