"""The browser's tools, in the real Chromium."""

import json
import signal
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from harness import do, finish, is_gone, page_has, sh, step, wait_for
from PIL import Image

FORM = """<!DOCTYPE html><meta charset=utf-8><title>Form</title><h1>Say "hi": UnSaved 42</h1><p hidden>Secret room</p>
<div>Error: <strong>payment</strong> of 4.50 failed</div>
<form action=done.html><input name=q aria-label=Search
  onkeydown="this.dataset.keys = (this.dataset.keys ?? '') + event.key">
<select id=rig multiple><option value=s>Sail<option value=m>Motor</select><input type=checkbox id=box></form>
<button hidden>Twin</button><button onclick="out.innerText += 'click'" ondblclick="out.innerText += ' double'"
  oncontextmenu="out.innerText += 'menu'" onmouseenter="this.title = 'hovered'">Twin</button>
<a href=done.html target=_blank>Elsewhere</a><i onclick="out.innerText = confirm('Sure?')">Ask</i><p id=out></p>
<iframe srcdoc="<p>Framed words"></iframe>
<script>console.warn("low tide"); fetch("gone.json");
function later() { setTimeout(() => out.innerHTML = "<b>Late news</b>", 700) }</script>"""
OPEN = step("browser_navigate", url="/form.html")


@pytest.fixture(autouse=True)
def site(suite):
    suite.with_chromium()
    suite.write("fixtures/form.html", FORM)
    suite.write("fixtures/done.html", "<h1>Done</h1><script>document.write(location.search)</script>")
    suite.drill_suite(base_url=f"http://localhost:{suite.port}")


def test_every_tool_does_its_work(suite):
    def value(expression, expected):
        return do("evaluate", ("jq", f". == {json.dumps(expected)}"), expression=expression)

    suite.drill(
        "all",
        {**OPEN, "assert": [{"type": "contains", "expected": f"127.0.0.1:{suite.port}"}]},
        do(
            "snapshot", ("contains", 'Say "hi": UnSaved'), ("contains", "Framed words"), ("not_contains", "Secret room")
        ),
        do("snapshot", ("not_contains", "Twin"), ("not_contains", "Twin", "snapshot"), selector="h1"),
        do(
            "snapshot",
            ("element_exists", "Search"),
            save={"ref": '$step.refs | capture("Search. .ref=(?<r>\\\\w+)").r'},
        ),
        do("type", ref="{{ref}}", text="ab", slowly=True),
        value("document.forms[0].q.dataset.keys.slice(-2)", "ab"),
        do("hover", selector="button"),
        value("document.querySelector('button[title]').title", "hovered"),
        do("click", page_has("clickclick double"), selector="button", doubleClick=True),
        do("click", page_has("menu"), selector='text="{{twin}}"', button="right", animate_cursor=True),
        do("click", page_has("paragraph: true"), selector="i"),
        do("select_option", selector="#rig", values=["Sail", "m"]),
        value("rig.selectedOptions.length", 2),
        do("fill_form", fields=[{"selector": "#box", "value": "yes"}, {"selector": "[name=q]", "value": "{{odd}}"}]),
        do(
            "run_code",
            ("jq", '. == [true, true, "nan"]'),
            code="return [box.checked, document.forms[0].q.value === '{{odd}}', NaN]",
        ),
        do("highlight", ("not_contains", "Look here", "snapshot"), selector="h1", label="Look here"),
        do("evaluate", expression="later()"),
        do(
            "wait_for",
            text="Late news",
            textGone="true",
            selector="b",
            expression="document.querySelector('b')",
            state="load",
        ),
        do(
            "console_messages",
            ("contains", "warning: low tide"),
            ("contains", "confirm: Sure?"),
            ("not_contains", "favicon"),
        ),
        do("network_requests", ("jq", 'any(.[]; (.url | endswith("gone.json")) and .status == 404)')),
        do("fullscreen", enabled=True),
        value("innerWidth", 1920),
        do("take_screenshot", selector="h1", name="picture"),
        do("type", selector="[name=q]", text="tide"),
        do("press_key", page_has("?q=tide"), ("exit_code", "200"), key="enter"),
        OPEN,
        do("pause", ms=10),
        do("click", ("element_exists", "Done"), selector="a"),
        do("run_code", code="localStorage.seen = 'yes'"),
        parameters=[{"twin": "Twin", "odd": "'\"`${x}\\"}],
    )
    suite.drill("fresh", OPEN, value("localStorage.length", 0))
    suite.drill("patient", OPEN, do("evaluate", ("element_exists", "Late news"), expression="later()"), auto_wait=True)
    suite.run().expect(0, "3 passed")
    assert Image.open(suite.attempt_folder("drill/all/1") / "steps/23-picture.png").height < 100
    assert not list(suite.last_run.rglob("trace.zip"))


def test_each_way_to_fail(suite):
    absent = ("not_contains", "Bergen", "snapshot")
    table = {
        "part": (do("snapshot", ("element_exists", "Saved")), "no element has the name or text 'Saved'"),
        "sentence": (do("snapshot", ("not_contains", "Error: payment of")), "the page contains"),
        "number": (do("snapshot", ("element_exists", "50")), "no element has"),
        "no-status": (do("click", ("jq", "$step.status_code < 400"), selector="h1"), "has no exit code or status"),
        "role": (do("snapshot", ("element_exists", "button")), "no element has"),
        "hidden": (do("click", absent, selector="p[hidden]"), "no visible element matched p[hidden] within 0.2 s"),
        "ref": (do("click", absent, ref="e999"), "the page has no ref e999"),
        "foreign": (do("click", absent, ref="ref5"), "another program's snapshot"),
        "selector": (do("click", absent, selector="a[["), "a[["),
        "status": (do("navigate", absent, url="/gone.html"), "/gone.html answered 404"),
        "wait": (do("wait_for", absent, text="Never", timeout=200), "waiting for the text 'Never'"),
        "stays": (do("wait_for", absent, textGone="Twin", timeout=200), "the text 'Twin' to go"),
        "throws": (do("evaluate", absent, expression="nope()"), "nope is not defined"),
        "cut": (do("snapshot", ("not_contains", "Twin"), maxChars=9), "ERROR could not be judged"),
    }
    for name, (node, _) in table.items():
        suite.drill(name, OPEN, node, auto_wait=True, auto_wait_timeout=200)
    suite.drill("blank", sh("true", absent))
    suite.run().expect(1)
    suite.expect_cases({f"drill/{name}": row[1] for name, row in table.items()} | {"drill/blank": "no page is open"})


def test_an_element_that_is_there_is_found_though_the_look_outlasts_the_wait(suite):
    suite.drill("a", OPEN, do("click", page_has("Twin"), selector="h1"), auto_wait=True, auto_wait_timeout=1)
    suite.run().expect(0)


def test_a_failure_keeps_its_evidence_and_the_report_shows_it_as_text(suite, browser):
    nodes = (
        do("evaluate", expression="'<img src=x onerror=alert(1)>'"),
        do("snapshot", page_has("Bergen"), name="<b>look"),
    )
    suite.drill("a", OPEN, *nodes, sh("true", name="never"))
    suite.run().expect(1, "gone.json", "steps/03-b_look.png, console.log, trace.zip")
    folder = suite.attempt_folder("drill/a")
    assert "low tide" in (folder / "console.log").read_text()
    assert "trace.trace" in zipfile.ZipFile(folder / "trace.zip").namelist()
    suite.run("report", suite.last_run / "report.json", "--html", suite.outside / "r.html").expect(1)
    page = browser.new_page()
    page.goto((suite.outside / "r.html").as_uri())
    assert page.locator(".step .badge").all_text_contents() == ["PASS", "PASS", "FAIL", "SKIP"]
    assert page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)") == [1000]
    assert "<img src=x" in page.locator(".step").nth(1).text_content()


def test_a_secret_is_in_no_picture_and_no_trace(suite):
    secret = "hunter2-hunter2"
    wrong = ("element_exists", "Bergen")
    suite.write("fixtures/login.html", "<input type=password>")
    typed = do("type", wrong, selector="input", text="{{CREDENTIAL:login:password}}")
    suite.drill("dots", do("navigate", url="/login.html"), typed)
    suite.drill("shown", OPEN, typed)
    suite.drill("served", do("navigate", wrong, url="/leak.html"))
    suite.drill("unreadable", OPEN, do("run_code", wrong, code="document.querySelectorAll = null"))
    suite.write("fixtures/leak.html", f"<p>Hello<!-- {secret} -->")
    ran = suite.run(env={"TEST_AGENT_CREDENTIAL_LOGIN": json.dumps({"username": "ada", "password": secret})})
    ran.expect(1, "4 failed", "No screenshot is kept", "No trace is kept")
    assert secret not in ran.out + suite.everything_written()
    kept = [path for path in suite.last_run.rglob("*") if path.suffix in (".png", ".zip")]
    named = sorted((path.relative_to(suite.last_run).parts[2], path.suffix) for path in kept)
    assert named == [("dots", ".png"), ("served", ".png"), ("unreadable", ".zip")]


def test_a_baseline_is_written_by_update_golden_and_then_held(suite):
    def paint(colour, side):
        box = f"<div style='width: {side}px; height: {side}px; background: {colour}'></div>"
        suite.write("fixtures/box.html", f"<body style='background: #808080'>Box{box}")

    paint("#808080", 300)
    match = {"type": "visual_match", "expected": "box"}
    suite.drill("a", do("navigate", url="/box.html"), do("take_screenshot", match))
    suite.run().expect(1, "the baseline baselines/box.png is missing")
    assert not (suite.root / "baselines").exists()
    suite.run("update-golden", "--from", suite.last_run).expect(0, "wrote baselines/box.png", "The new file:")
    suite.drill("lenient", do("navigate", {**match, "threshold": "20%"}, url="/box.html"))
    paint("#8b8080", 300)
    assert suite.run().expect(1, "9.77% of its pixels differ").verdicts == {"drill/a": "FAIL", "drill/lenient": "PASS"}
    assert Image.open(suite.attempt_folder("drill/a") / "diff/baselines/box.png").getpixel((100, 100)) == (255, 0, 0)
    paint("#8a8080", 300)
    suite.run("update-golden").expect(0, "2 unchanged")
    suite.write("baselines/old.png", b"")
    suite.run().expect(2, "baselines/old.png:1: no drill has this baseline")


def test_frozen_sites_serve_the_browser_and_requests(suite):
    response = {"status": 200, "headers": [], "content": {"mimeType": "text/html", "text": "<h1>Frozen</h1>"}}
    entry = {"request": {"method": "GET", "url": "https://harbour.test/"}, "response": response}
    suite.write("fixtures/site.har", json.dumps({"log": {"entries": [entry]}}))
    nodes = (
        step(tool, claim, url="https://harbour.test/")
        for tool, claim in (("browser_navigate", page_has("Frozen")), ("http_request", ("contains", "Frozen")))
    )
    suite.drill("a", *nodes, OPEN)
    suite.run().expect(0)


def test_without_the_extra_or_chromium_only_browser_drills_are_errors(suite):
    suite.drill("browser", do("navigate", page_has("Twin"), url="/form.html"))
    suite.drill("plain", sh("true", ("exit_code", "0")))
    (suite.outside / "sitecustomize.py").write_text("import sys; sys.modules.update(playwright=None, PIL=None)")
    for env, advice in (
        ({"PYTHONPATH": str(suite.outside)}, f"{sys.executable} -m pip install"),
        ({"TEST_AGENT_CHROMIUM": "/gone/chrome"}, "TEST_AGENT_CHROMIUM names /gone/chrome"),
        ({"TEST_AGENT_CHROMIUM": "false"}, "did not start"),
        ({"PATH": "/gone", "PLAYWRIGHT_BROWSERS_PATH": "/gone"}, "-m playwright install chromium"),
    ):
        assert suite.run(env=env).expect(2, advice).verdicts == {"drill/browser": "ERROR", "drill/plain": "PASS"}


def family(process):
    """Each descendant with its facts. Some end while they are being listed."""
    found = {}
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found[child] = child.as_dict(["name", "cmdline", "environ"], ad_value={})
    return found


def test_a_crash_of_chromium_is_an_error_and_the_next_drill_gets_a_new_one(suite):
    suite.drill("a", OPEN, sh("touch up; while test -e up; do sleep 0.05; done"), do("snapshot", page_has("Twin")))
    suite.drill("b", OPEN, do("snapshot", page_has("Twin")))
    process = suite.start()
    wait_for((suite.root / "up").exists)
    commands = {child: " ".join(its["cmdline"]) for child, its in family(process).items()}
    for child, command in commands.items():  # the browser, and any script that started it
        if "--remote-debugging-pipe" in command and "--type=" not in command:
            with suppress(psutil.NoSuchProcess):
                child.kill()
    (suite.root / "up").unlink()
    assert finish(process).expect(2, "Chromium has crashed").verdicts == {"drill/a": "ERROR", "drill/b": "PASS"}


def test_an_interrupt_leaves_nothing_even_with_a_page_in_an_endless_loop(suite):
    suite.drill("a", OPEN, sh("touch up"), do("evaluate", page_has("Twin"), expression="while (true);"))
    process = suite.start()
    wait_for((suite.root / "up").exists)
    children = family(process)
    homes = {its["environ"].get("TMPDIR") for its in children.values() if "chrom" in its["name"]} - {None}
    process.send_signal(signal.SIGINT)
    finish(process).expect(130)
    assert homes and all(is_gone(child.pid) for child in children)
    assert not [*filter(Path.exists, map(Path, homes)), *(suite.outside / "tmp").iterdir()]


def test_a_killed_playwright_leaves_no_files(suite):
    suite.drill("a", OPEN, sh("touch up; while test -e up; do sleep 0.05; done", ("exit_code", "0")))
    process = suite.start()
    wait_for((suite.root / "up").exists)
    children = family(process)
    [driver] = [child for child, its in children.items() if "run-driver" in its["cmdline"]]
    driver.kill()
    wait_for(lambda: all(is_gone(child.pid) for child, its in children.items() if "chrom" in its["name"]))
    (suite.root / "up").unlink()
    finish(process)
    assert list((suite.outside / "tmp").iterdir()) == []


def test_a_pages_json_is_judged_up_to_a_stated_limit_and_so_is_all_of_its_text(suite):
    for name, size in (("big.json", 1_400_000), ("huge.json", 17_000_000), ("plain.txt", 1)):
        suite.write(f"fixtures/{name}", json.dumps({"to": "Tromsø", "pad": "x" * size}, ensure_ascii=False))
    load = "fetch(location.search.slice(1)).then((it) => it.json()).then(() => document.body.append('loaded'))"
    suite.write("fixtures/a.html", f"<body><script>{load}</script>")
    for name in ("big.json", "huge.json", "plain.txt"):
        claim = {"type": "json", "request": f"GET /{name}", "expected": '.to == "Tromsø"'}
        claims = [{**claim, "expected": ".pad | length > 0"}, claim]
        suite.drill(name, do("navigate", url=f"/a.html?{name}"), do("wait_for", *claims, text="loaded"))
    suite.write("fixtures/misread.html", b"<meta charset=utf-8><p>ung\xfcltig")
    absent = [("not_contains", text, "snapshot") for text in ("Oops", "ungültig")]
    suite.drill("misread", do("navigate", *absent, url="/misread.html"))
    suite.write("fixtures/shadow.html", "<div><template shadowrootmode=open><p>Saving</p></template></div>")
    suite.drill(
        "shadow", do("navigate", url="/shadow.html"), do("wait_for", ("jq", "true"), textGone="Saving", timeout=2000)
    )
    suite.run()
    expected = {
        "big.json": None,
        "plain.txt": "ERROR could not be judged at step 2: the response to GET /plain.txt names neither JSON nor a",
        "huge.json": "ERROR could not be judged at step 2: the response to GET /huge.json is over the limit of 16 MB",
        "misread": "ERROR could not be judged at step 1: the page has bytes that could not be decoded",
        "shadow": "FAIL fails at step 2",
    }
    suite.expect_cases({f"drill/{name}": message for name, message in expected.items()})
