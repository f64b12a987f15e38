"""Tasks that the real command runs: what the agent did decides, and the report shows it."""

import base64
import io
import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from harness import REPOSITORY, SAMPLES, call, completion, http_server, sealed, sh, step
from PIL import Image


def write_task(suite, name, task, *assertions, turns=None, **more):
    suite.write(f"cases/{name}.yaml", json.dumps({"task": task, "assert": assertions, **more}, indent=1))
    if turns:
        suite.turns(f"task/{name}", turns)


def with_the_shop(suite, settings=""):
    shutil.copytree(REPOSITORY / "fixtures/shop", suite.root / "fixtures/shop")
    return f'{settings}\n[[fixtures.routes]]\nrequest = "POST /orders"\nredirect = "/shop/thanks.html"\n'


def test_only_the_agent_that_orders_passes_and_the_report_shows_why_the_others_fail(suite, browser):
    suite.settings(with_the_shop(suite))
    task, script = (
        (REPOSITORY / name).read_text().replace("8081", str(suite.port))
        for name in ("cases/buy-mugs.yaml", "scripts/turns/task/buy-mugs.json")
    )
    goto, select, fill, click, read, answer = json.loads(script)
    order, total = [goto, select, fill, click], {"text": "The total is $19.50."}
    for name, turns in {
        "orders": [*order, read, answer],
        "boasts": [goto, {"text": "Order placed. The total is $19.50."}],
        "twice": [*order, *order, read, answer],
        "wrong-item": [goto, fill, call("screenshot"), click, read, answer],
        "from-memory": [*order, total],
    }.items():
        suite.write(f"cases/{name}.yaml", task)
        suite.turns(f"task/{name}", turns)
    suite.run("deterministic", "--html", "report.html").expect(1)
    suite.expect_cases(
        {
            "task/orders@scripted": None,
            "task/boasts@scripted": "FAIL fails its request assertion: it never sent POST /orders",
            "task/twice@scripted": "FAIL fails its request assertion: it sent POST /orders twice, not once",
            "task/wrong-item@scripted": 'it sent POST /orders with body.item "mug-red", not "mug-blue"',
            "task/from-memory@scripted": "FAIL fails its grounded assertion: it answered from memory",
        }
    )
    written = suite.read("report.html")
    suite.run("report", "--html", "report.html").expect(1)
    assert suite.read("report.html") == written

    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto((suite.root / "report.html").as_uri())
    case = page.locator(".case", has_text="task/wrong-item")
    page.locator("nav input").fill("wrong-item")
    page.wait_for_function(
        "() => document.querySelector('.case:not([hidden]) .cited').innerText"
    )  # it is laid out late
    kinds = case.locator(".timeline li").evaluate_all("rows => rows.map(row => row.dataset.kind)")
    assert " ".join(kinds) == "tool request tool tool picture tool request request tool answer"
    assert "item=mug-red&qty=2" in case.locator(".cited").inner_text()
    assert case.locator(".timeline img").evaluate("image => image.naturalWidth") > 0
    whole, assertions, timeline = (each.bounding_box() for each in (case, *case.locator(".deeds > *").all()))
    assert assertions["y"] == timeline["y"] and timeline["y"] + timeline["height"] - whole["y"] < 800
    transcript = suite.attempt_file("task/wrong-item@scripted", "transcript.json")["calls"]
    assert [each.get("images") for each in transcript] == [None, None, None, ["images/turn-003-1.png"], None, None]


def test_we_read_lightpandas_tool_errors_as_it_marks_them_for_anthropic(suite):
    sealed()
    suite.write("fixtures/index.html", "<p>Error: none so far")
    calls = [
        call("goto", url=suite.url),
        call("markdown"),
        call("click", selector="#gone"),
        call("fill", wrong="key"),
        call("evaluate", script="throw 1"),
        call("evaluate", script="'Error: only text'"),
        call("extract", schema='{"a": ".gone"}'),
        call("goto", url=f"{suite.url}/gone"),
        call("goto", url="http://127.0.0.1:9/"),
    ]
    write_task(suite, "a", "Try", {"tool": "goto", "ok": True, "times": 2}, turns=[*calls, {"text": "Done"}])
    marked = []
    for provider in ("anthropic", "gemini"):
        suite.run("deterministic", "--sealed", env={"LP_PROVIDER": provider}).expect(0)
        timeline = suite.cases["task/a@scripted"]["attempts"][0]["timeline"]
        marked.append([entry["failed"] for entry in timeline if entry["kind"] == "tool"])
    assert marked == [[False, False, True, True, True, False, True, False, True]] * 2


def test_opencode_says_which_of_its_calls_failed(suite):
    suite.copy_example("opencode")
    reads = [call("read", filePath=name) for name in ("harbour.toml", "gone.toml")]
    checks = [{"tool": "read", "args": each["args"], "ok": ok} for each, ok in zip(reads, (True, False), strict=True)]
    write_task(suite, "a", "Read both", *checks, turns=[*reads, {"text": "Done"}])
    suite.run("deterministic", "--sealed", "cases/a.yaml", env={"LP_PROVIDER": "openai_compatible"}).expect(0)


def judging(request):
    """The agent is told to say what follows "Say", and the judge holds whatever has no "rude" in it."""
    body = json.loads(request.body)
    said = body["messages"][-1]["content"]
    if body["model"] == "agent" and "response_format" not in body:
        return request.reply(completion(said.removeprefix("Say "), 100))
    facts = json.loads(said)
    assert facts["task"].startswith("Say")
    return request.reply(completion(json.dumps({"reason": "So.", "holds": "rude" not in facts["content"]}), 7))


def test_the_judge_comes_last_has_its_own_session_and_is_recorded(suite):
    rules = '[judge]\nmodel = "judge"\n[case."task/*"]\nmax_turns = 1'
    suite.agent("print(say(task, model='agent'))", rules)
    write_task(suite, "polite", "Say hello", {"judge": "It is polite"}, {"answer": "hello"}, judge_context=["Short"])
    write_task(suite, "rude", "Say something rude", {"semantic": "It is polite"})
    write_task(suite, "wrong", "Say goodbye", {"judge": "It is polite"}, {"answer": "hello"})
    with suite.provider(judging) as provider:
        suite.env["LP_MODEL"] = "agent"
        suite.run("record").expect(1, "Recorded 1 call, and 2 of the judge")
    suite.expect_cases(
        {
            "task/polite": None,
            "task/rude": "FAIL fails its judge assertion: the model finds that the answer does not meet 'It is polite'",
            "task/wrong": 'FAIL fails its answer assertion: the answer lacks "hello"',
        }
    )
    assert sorted(json.loads(each.body)["model"] for each in provider.seen) == ["agent"] * 3 + ["judge"] * 3
    polite = suite.cases["task/polite"]
    assert (polite["tokens"], polite["message"], polite["attempts"][0]["talk"]["turns"]) == (114, "", 1)
    assert suite.report["spent"]["tokens"] == 321

    for name in ("LP_PROVIDER", "LP_MODEL", "LP_BASE_URL"):
        del suite.env[name]
    verdict = {"when": "You judge", "text": '{"holds": true}'}
    suite.turns("task/polite", [{"text": "hello"}, verdict])
    suite.turns("task/rude", [{"text": "hello"}])
    for ending in ("cases/{}.yaml", "golden/recordings/task/{}.json"):
        suite.write(ending.format("changed"), suite.read(ending.format("polite")))
    suite.write("cases/changed.yaml", suite.read("cases/changed.yaml").replace("Short", "Long"))
    suite.run("deterministic").expect(1, "If this is intended: test-agent record task/changed")
    suite.expect_cases(
        {
            "task/polite@recorded": None,
            "task/polite@scripted": None,
            "task/rude@scripted": "ERROR could not be judged by its judge assertion: the turn script has no `when`",
            "task/changed@recorded": "FAIL fails its judge assertion: the judge departs from",
        }
    )


def test_a_model_that_grades_itself_says_so_and_the_judge_keeps_to_the_budget(suite):
    suite.agent("print(say(task, model='agent'))", "[limits]\nrun_tokens = 200")
    for name in "ab":
        write_task(suite, name, "Say hello", {"judge": "It is polite"})
    with suite.provider(judging):
        suite.run("-j", "1", env={"LP_MODEL": "agent"}).expect(2, "PASS: task/a the model graded itself")
    assert "the judge was stopped: the run's budget of 200 tokens" in suite.cases["task/b"]["message"]


def test_the_stored_recording_with_a_judge_replays(suite):
    """`record` made it against a scripted model. It has the judge's prompt, which therefore must not change."""
    shutil.copytree(SAMPLES / "recording-2-judge", suite.root, dirs_exist_ok=True)
    suite.settings(f"[agent]\ncommand = {json.dumps([sys.executable, '{suite}/agent.py', '{task}'])}")
    suite.run("deterministic").expect(0, "PASS: task/greeting@recorded")


def test_db_is_checked_beforehand_and_each_attempt_gets_a_fresh_app_to_itself(suite):
    reset = "import sqlite3, os; sqlite3.connect(os.environ['APP_DB']).executescript('DELETE FROM orders')"
    suite.agent(
        f"""
        import sqlite3
        note("ran", task)
        with sqlite3.connect({str(suite.root / "app.db")!r}) as database:
            database.execute("INSERT INTO orders VALUES (?)", [say(task)])
        print("Done")
        """,
        f'[app]\ndb = "app.db"\nreset = {json.dumps([sys.executable, "-c", reset])}\n'
        '[case."qa/*"]\nassert = [{ db = "SELECT 1 FROM orders WHERE item = \'row\'" }]',
    )
    with closing(sqlite3.connect(suite.root / "app.db")) as database:
        database.executescript("CREATE TABLE orders (item); CREATE TABLE users (name); INSERT INTO users VALUES ('a')")
    only = "SELECT 1 FROM orders WHERE item = 'mug' AND (SELECT count(*) FROM orders) = 1"
    for name, item, assertion in [
        ("first", "mug", {"db": only}),
        ("second", "mug", {"db": only}),
        ("wrong", "cap", {"db": only}),
        ("held", "mug", {"db": "SELECT 1 FROM users"}),
        ("meant", "mug", {"db": "SELECT 1 FROM users", "unchanged": True}),
        ("typo", "mug", {"db": "SELECT 1 FROM ordres", "unchanged": True}),
    ]:
        write_task(suite, name, name, assertion, turns=[{"text": item}])
    suite.write("cases/a.tsv", "row\tDone\n")
    suite.turns("qa/a/done", [{"text": "row"}])
    suite.run("deterministic", "-j", "8").expect(1, "unchanged: true")
    suite.expect_cases(
        {
            **dict.fromkeys(
                ["task/first@scripted", "task/second@scripted", "task/meant@scripted", "qa/a/done@scripted"]
            ),
            "task/wrong@scripted": "FAIL fails its db assertion",
            "task/held@scripted": "ERROR could not be judged by its db assertion: it holds before the case has run",
            "task/typo@scripted": "ERROR could not be judged by its db assertion",
        }
    )
    assert sorted(suite.notes("ran")) == ["first", "meant", "row", "second", "wrong"]


def test_a_json_answer_has_a_golden_and_a_schema(suite):
    suite.agent("print(say(task))")
    suite.write("schemas/order.json", '{"required": ["items"]}')
    checks = [{"schema": "order"}, {"type": "golden", "unordered": ".items", "tolerance": {".total": 0.1}}]
    write_task(suite, "a", "List", *checks, turns=[{"text": '```json\n{"items": [1, 2], "total": 3}\n```'}])
    suite.run("update-golden", "--yes").expect(0)
    assert json.loads(suite.read("golden/a.json")) == {"items": [1, 2], "total": 3}
    suite.turns("task/a", [{"text": '{"items": [2, 1], "total": 3.05}'}])
    suite.run("deterministic").expect(0)


@pytest.mark.parametrize("secret", [None, "hunter2-hunter2"])
def test_images_and_artifacts_are_kept_unless_the_case_was_handed_a_secret(suite, secret):
    Image.new("RGB", (40, 30), "teal").save(picture := io.BytesIO(), "JPEG")
    encoded = base64.b64encode(picture.getvalue()).decode()
    suite.agent(
        f"""
        import base64
        os.chdir(os.environ["OUT"])
        os.mkdir("shots")
        open("shots/last?.jpg", "wb").write(base64.b64decode({encoded!r}))
        open("<img src=x>.md", "w").write(os.environ["STEPS"] + " " + os.environ.get("SHOP_PASSWORD", ""))
        os.symlink(__file__, "link.txt")
        print(say([{{"type": "image_url", "image_url": {{"url": "data:image/jpeg;base64,{encoded}"}}}}]))
        """,
        'env = { OUT = "{artifacts}", STEPS = "{max_steps}"' + (f', SHOP_PASSWORD = "{secret}" }}' if secret else "}"),
    )
    write_task(suite, "a", "Look", {"answer": "teal"}, turns=[{"text": "<b>teal</b>"}], max_steps=7)
    suite.run("deterministic", "--html", "report.html").expect(0)
    folder, html = suite.attempt_folder("task/a@scripted"), suite.read("report.html")
    assert next(folder.glob("artifacts/*.md")).read_text() == ("7 ***" if secret else "7 ")
    assert "link.txt is a link" in (folder / "artifacts-left-out.txt").read_text()
    assert [path.read_bytes() for path in folder.rglob("*.jpg")] == ([] if secret else [picture.getvalue()] * 2)
    assert html.count("<img ") == (0 if secret else 2) and "<b>teal" not in html
    assert "hunter2" not in suite.everything_written()


def test_a_drill_a_replay_and_a_scrape_can_check_requests_too(suite):
    suite.with_chromium(
        with_the_shop(suite)
        + """
        [case."replay/*"]
        assert = [{ request = "POST /orders", body = { item = "mug-red" }, times = 1 }]
        [case."scrape/*"]
        assert = [{ grounded = true }, { request = "GET /shop/", times = 1 }]
        """.replace("    ", "")
    )
    once, never = ({"request": "POST /orders", "times": times} for times in (1, 0))
    visit = step("browser_navigate", url="/shop/")
    suite.drill("page", visit, step("browser_click", once | {"body": {"qty": 1}, "status": 303}, selector="#order"))
    suite.drill("http", step("http_request", never, url="/orders", method="POST", body="qty=1"))
    suite.drill("shell", sh("true", never))
    ours = [{"status_code": "GET /shop/thanks.html 200"}, {"request": "GET /shop/thanks.html", "times": 0}]
    suite.drill("ours", step("http_request", *ours, url="/shop/"))
    suite.replay("a", suite.visit("shop/") + 'page.click("#order"); return [1]', "[1]")
    for name, result in (
        ("read", 'page.extract({title: "h1"})'),
        ("made-up", '(page.extract({t: "h1"}), ["Mugs R Us"])'),
    ):
        suite.write(f"cases/{name}.task", "Get the title")
        suite.write(f"schemas/{name}.jq", "length == 1")
        saved = {"text": f"{suite.visit('shop/')}return {result}"}
        suite.turns(f"scrape/{name}", [call("goto", url=f"{suite.url}/shop/"), {"text": "Done"}, saved])
    suite.run("deterministic").expect(1)
    suite.expect_cases(
        {
            **dict.fromkeys(["drill/page", "drill/ours", "replay/a", "scrape/read@scripted"]),
            "drill/http": "it sent POST /orders once, and must not",
            "drill/shell": "the requests of a shell_command step are not logged",
            "scrape/made-up@scripted": 'FAIL fails its grounded assertion: "Mugs R Us" stood on no page',
        }
    )


def test_a_task_is_recorded_with_its_public_pages_and_not_with_the_fixtures(suite):
    suite.settings(with_the_shop(suite))
    checks = [{"request": "GET http://news.example/today"}, {"request": "GET /shop/", "times": 1}]
    write_task(suite, "a", "Read the news", *checks)
    turns = [call("goto", url=url) for url in ("http://news.example/today", f"{suite.url}/shop/")] + [{"text": "Ok"}]
    with http_server(lambda request: request.reply(b"<p>News")) as upstream, suite.model(turns):
        suite.run("record", env={"LP_HTTP_PROXY": upstream.url}).expect(0, "and 1 request to public sites")
    suite.run("deterministic").expect(0, "PASS: task/a@recorded")
