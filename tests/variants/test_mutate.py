"""`mutate`, through the real command."""

import json
import re
import signal
import sqlite3
import tomllib
from contextlib import closing

import pytest
from harness import completion, do, finish, load, page_has, processes_in, sh, step, wait_for
from harness.hars import entry, har

FACTS = "<h1>Larkspur</h1><p>Founded: 1987</p><p>Boats: Petrel, Limpet</p>" + "<p>We build tide gauges.</p>" * 20
STORIES = [{"title": "Tide tables", "user": "ada"}, {"title": "Knots", "user": "bo"}, {"title": "Fog", "user": "cy"}]
LIST = "".join(f"<li><b>{each['title']}</b> <i>{each['user']}</i></li>" for each in STORIES)
EXTRACT = 'return page.extract({ all: [{ selector: "li", fields: { title: "b", user: "i" } }] }).all;'


def advice_of(ran):
    """By `ID NAME`, the table and the line under it."""
    found = re.findall(r'(?m)^SURVIVED: (\S+ [\w-]+): .+\n    Add under \[case\."(.+?)"\]: (.+)', ran.out)
    return {cell: (table, line) for cell, table, line in found}


def paste_each_line(suite, ran):
    """As a user would, into the lists of their tables. Then nothing survives, and so all controls pass."""
    tables = {}
    for table, line in advice_of(ran).values():
        assert tomllib.loads(line).keys() == {"assert"}
        tables.setdefault(table, []).append(line.removeprefix("assert = [").removesuffix("]"))
    added = "".join(f'[case."{name}"]\nassert = [{", ".join(dict.fromkeys(own))}]\n' for name, own in tables.items())
    suite.write("test-agent.toml", suite.read("test-agent.toml") + added)
    suite.run("mutate").expect(0, " killed, 0 survived\n")
    assert {suite.cases[cell]["variant"]["label"] for cell in advice_of(ran)} == {"KILLED"}


def task(suite, name, words, *assertions, turns=None):
    suite.write(f"cases/{name}.yaml", json.dumps({"task": words, "assert": assertions}))
    if turns:
        suite.turns(f"task/{name}", turns)


def goto(suite, page):
    return {"tool": "goto", "args": {"url": f"{suite.url}/{page}"}}


def post(name, *asserts, key="name"):
    return step(
        "http_request", ("exit_code", "201"), *asserts, method="POST", url="/items", body=json.dumps({key: name})
    )


def get(url, *asserts):
    return step("http_request", *asserts, url=url)


def names_in(database):
    with closing(sqlite3.connect(database)) as connection:
        return [name for (name,) in connection.execute("SELECT name FROM items")]


def test_a_plain_row_lets_paste_and_memory_survive_and_the_advice_kills_both(suite):
    suite.write("fixtures/facts.html", FACTS)
    suite.write("cases/facts.tsv", f"Open {suite.url}/facts.html. When was it founded?\t1987\n")
    before = {path: path.read_bytes() for path in suite.root.rglob("*") if path.is_file()}
    ran = suite.run("mutate").expect(1)
    assert ran.out == (
        "SURVIVED: qa/facts/1987 paste: an answer that holds the whole page passes\n"
        '    Add under [case."qa/facts/*"]: assert = [{ max_chars = 300 }]\n'
        "SURVIVED: qa/facts/1987 memory: the right answer passes though no page was opened\n"
        '    Add under [case."qa/facts/*"]: assert = [{ grounded = true }]\n'
        "MUTANTS: 2 killed, 2 survived\n"
    )
    assert '    [case."qa/facts/*"]\n    assert = [{ grounded = true }, { max_chars = 300 }]\n' in ran.err
    assert before == {path: path.read_bytes() for path in before}
    assert sorted(path.name for path in (suite.root / ".test-agent").iterdir()) == [".gitignore", "runs"]
    assert sorted(suite.run("report", suite.last_run).expect(1).out.split("\n")) == sorted(ran.out.split("\n"))
    paste_each_line(suite, ran)


def test_each_advice_for_a_decoy_kills_it(suite):
    page = f"{suite.url}/facts.html"
    suite.settings('[[fixtures.routes]]\nrequest = "POST /orders/*"\nredirect = "/facts.html"')
    suite.write("fixtures/facts.html", FACTS)
    suite.write("fixtures/form.html", '<form method="post" action="/orders/17"><button>Order</button></form>')
    suite.write("cases/rows.tsv", f"How many boats are on {page}?\t2\nWho is on ({page})?\tLarkspur\n")
    task(suite, "in-the-task", f"Is Petrel or Dunlin on {page}?", {"answer": "Petrel"}, {"max_chars": 200})
    task(suite, "no-address", "Look around.", {"not_answer": "error"})
    click = {"tool": "click", "args": {"selector": "button"}}
    order = [goto(suite, "form.html"), click, {"text": "Ordered."}]
    task(suite, "order", f"Order at {suite.url}/form.html", {"not_answer": "error"}, turns=order)
    task(suite, "no-web", "Look around.", {"not_answer": "error"}, turns=[{"tool": "markdown"}, {"text": "Nothing."}])
    task(suite, "no-tool", "What is six times seven?", {"not_answer": "error"}, turns=[{"text": "42"}])
    unread = [goto(suite, "facts.html"), {"text": "1987"}]
    task(suite, "unread", f"When, by {page}?", {"answer": "1987"}, {"max_chars": 200}, turns=unread)
    ran = suite.run("mutate", "-j", "8").expect(1)
    visit, ordering = '{ request = "GET /facts.html" }', '{ request = "POST /orders/*" }'
    expected = {
        "qa/rows/2 memory": visit,  # no page says 2, so `grounded` would fail the right answer
        "qa/rows/larkspur paste": "{ max_chars = 300 }",
        "qa/rows/larkspur memory": "{ grounded = true }",
        "task/unread memory": visit,  # its turn script would fail `grounded`
        "task/in-the-task echo": visit,
        "task/in-the-task memory": "{ grounded = true }",
        **{f"task/no-address {name}": '{ request = "GET *" }' for name in ("boast", "echo")},
        **{f"task/order {name}": ordering for name in ("boast", "echo", "paste")},
        **{f"task/no-web {name}": '{ tool = "markdown" }' for name in ("boast", "echo")},
        **{f"task/no-tool {name}": '{ answer = "42" }' for name in ("boast", "echo")},
    }
    assert advice_of(ran) == {cell: (cell.split()[0], f"assert = [{line}]") for cell, line in expected.items()}
    paste_each_line(suite, ran)


def test_a_decoy_is_judged_by_every_assertion_and_what_cannot_be_judged_is_no_kill(suite):
    page = f"{suite.url}/facts.html"
    suite.settings('[agent]\npreset = "playwright-mcp"\n[case."task/allowed"]\nallow_mutants = ["paste", "memory"]')
    suite.write("fixtures/facts.html", f'<p id="p"></p><script>p.textContent = "In " + (1986 + 1)</script>{"x " * 99}')
    suite.write("fixtures/site.har", har(entry("https://frozen.test/", FACTS)))
    opened = {"tool": "browser_navigate", "args": {"url": page}, "ok": True}
    task(suite, "tools", f"Read {page}", {"answer": "1987"}, opened, {"request": "GET /facts.html"}, {"grounded": True})
    task(suite, "allowed", f"Read {page}", {"answer": "1987"})
    task(suite, "frozen", "Read https://frozen.test/.", {"answer": "1987"}, {"grounded": True})
    task(suite, "public", "Read https://public.test/.", {"answer": "1987"}, {"grounded": True})
    task(suite, "regex", "When?", {"answer": "^19[0-9]{2}$", "match": "regex"})
    task(suite, "judged", "When?", {"judge": "It says when."})
    task(suite, "unjudged", "When?", {"grounded": True})
    task(suite, "half-judged", "When?", {"grounded": True}, {"request": "GET /facts.html"})
    ran = suite.run("mutate").expect(1, "Not counted: 2 allowed, 4 not tried, 2 could not be judged.")
    labels = {name: case["variant"]["label"] for name, case in suite.cases.items()}
    assert {name: label for name, label in labels.items() if label != "KILLED"} == {
        "task/tools paste": "SURVIVED",
        "task/frozen paste": "SURVIVED",
        **dict.fromkeys(["task/allowed paste", "task/allowed memory"], "ALLOWED"),
        **dict.fromkeys(["task/public paste", "task/regex memory", "task/judged boast", "task/judged echo"], "SKIP"),
        **dict.fromkeys(["task/unjudged boast", "task/unjudged echo"], "ERROR"),
    }
    ran.expect(
        1, "SKIP: task/judged boast: not tried: only a judge could catch it", "https://public.test/ gave no text"
    )
    assert "task/judged memory" not in labels  # it expects no answer
    suite.run("mutate", "-k", "allowed").expect(0, "MUTANTS: 2 killed, 0 survived\n")
    suite.run("mutate", "-k", "unjudged").expect(2, "ERROR: task/unjudged boast: ", "MUTANTS: 0 killed, 0 survived\n")
    suite.run("mutate", "cases/judged.yaml").expect(2, "error: there was nothing to try")


def test_with_a_key_the_judge_is_asked_about_what_passes_the_rest(suite):
    task(suite, "judged", "When was it?", {"judge": "It says when."}, {"not_answer": "successfully"})
    with suite.provider(lambda request: request.reply(completion('{"holds": false, "reason": "No year."}'))) as judge:
        suite.run("mutate").expect(0, "The judge has a key", "MUTANTS: 2 killed, 0 survived\n", "Spent: ")
    assert [b"When was it?" in request.body for request in judge.seen] == [True]


def test_each_advice_for_a_damaged_result_kills_it(suite):
    suite.write("fixtures/list.html", LIST)
    script = suite.visit("list.html") + EXTRACT
    suite.write("cases/top.task", f"Collect the stories on {suite.url}/list.html")
    suite.write("schemas/top.jq", 'type == "array"')
    suite.turns("scrape/top", [goto(suite, "list.html"), {"text": "Done."}, {"text": script}])
    ran = suite.run("mutate").expect(1, "a result with a blank .[].title passes; a result with a blank .[].user passes")
    filled = '{{ jq = \'all(.[].{}; type == "string" and test("\\\\S"))\' }}'
    assert {cell: line for cell, (_, line) in advice_of(ran).items()} == {
        "scrape/top empty": 'assert = [{ jq = "length > 0" }]',
        "scrape/top blank-field": f"assert = [{filled.format('title')}, {filled.format('user')}]",
        "scrape/top drop-item": 'assert = [{ jq = "length >= 3" }]',
        "scrape/top duplicate-item": 'assert = [{ jq = "length == (unique | length)" }]',
        "scrape/top invented": "assert = [{ grounded = true }]",
    }
    paste_each_line(suite, ran)


def test_a_result_may_come_from_an_earlier_run_and_the_seed_chooses_its_damage(suite):
    answer = f"Here they are:\n```json\n{json.dumps({'stories': STORIES})}\n```"
    suite.agent("print(say(task))")
    task(suite, "top", "List them.", {"jq": ".stories | length == 3"}, {"contains": "Here they are"})
    suite.run("mutate").expect(0, "SKIP: task/top empty: not tried: it has no good result to damage")
    with suite.provider(lambda request: request.reply(completion(answer))):
        suite.run("live").expect(0)
    history = (suite.root / ".test-agent/history.sqlite").read_bytes()

    def invented(*flags):
        ran = suite.run("mutate", *flags).expect(1)
        assert [cell.split()[1] for cell in advice_of(ran)] == ["blank-field", "duplicate-item", "invented"]
        return (suite.attempt_folder("task/top~invented") / "given.txt").read_text()

    assert invented() == invented("--seed", "0") != invented("--seed", "1")
    assert (suite.root / ".test-agent/history.sqlite").read_bytes() == history
    suite.run("report").expect(0, "PASS: task/top")  # the last run is still the live one
    task(suite, "top", "List them.", {"jq": ".stories | length == 4"})
    suite.run("mutate").expect(0, "SKIP: task/top empty: not tried")


def test_a_probe_notices_an_empty_result_by_itself_and_gets_advice_that_it_can_have(suite):
    suite.link_packages("probes")
    suite.write("fixtures/list.json", json.dumps(STORIES))
    fetched = f'console.log(await (await request.get("{suite.url}/list.json")).text());'
    suite.write(
        "scripts/top.spec.ts",
        f'import {{ test }} from "@playwright/test";\ntest("it", async ({{ request }}) => {{ {fetched} }});',
    )
    suite.write("schemas/top.jq", 'length % 3 == 0, length == (unique | length), all(.[][]; . != "")')
    ran = suite.run("mutate").expect(1, "MUTANTS: 5 killed, 2 survived\n")
    lines = {cell: line for cell, (_, line) in advice_of(ran).items()}
    assert lines.pop("probe/top invented") == """assert = [{ jq = 'any(.[].title; . == "Tide tables")' }]"""
    assert re.fullmatch(r'assert = \[\{ contains = "(Tide tables|Knots|Fog|ada)" \}\]', lines["probe/top changed-text"])
    assert "empty_collection_detected" in suite.cases["probe/top empty"]["message"]
    paste_each_line(suite, ran)


def test_each_advice_for_a_changed_page_kills_it(suite):
    suite.with_chromium()
    suite.write("fixtures/facts.html", FACTS)
    suite.write("fixtures/list.html", LIST)
    suite.replay("constant", suite.visit("facts.html") + 'return { name: "Larkspur" };', '{"name": "Larkspur"}')
    suite.replay("right", suite.visit("facts.html") + suite.visit("list.html")[25:] + EXTRACT, json.dumps(STORIES))
    suite.drill("status", get("/facts.html", ("exit_code", "200")))
    suite.drill("opens", do("navigate", {"url_contains": "facts"}, url="/facts.html"))
    looks = do("navigate", page_has("Larkspur"), url="/facts.html")  # the login must not meet the drill's mutants
    with_login = {
        "type": "drill_suite",
        "suite_config": {"base_url": suite.url},
        "login": "in",
        "steps": {"in": [looks]},
    }
    suite.write("drills/members.yaml", json.dumps(with_login))
    suite.drill("member", looks, of="members")
    ran = suite.run("mutate").expect(1, "MUTANTS: 4 killed, 4 survived")
    assert {cell: line for cell, (_, line) in advice_of(ran).items()} == {
        "replay/constant blank-page": "assert = [{ grounded = true }]",
        "replay/constant changed-text": "assert = [{ grounded = true }]",
        "drill/status blank-page": 'assert = [{ contains = "Larkspur" }]',
        "drill/opens blank-page": 'assert = [{ element_exists = "We build tide gauges." }]',
    }
    ran.expect(1, f"SURVIVED: drill/status blank-page: it passes though {suite.url}/facts.html is empty")
    paste_each_line(suite, ran)


def test_each_advice_that_looks_at_the_browsers_last_page_kills_its_mutant(suite, stock_app):
    url, service = stock_app
    suite.with_chromium(service())
    suite.write("fixtures/pier.html", "<p>Pier 17</p>")
    suite.write("fixtures/link.html", '<a href="/Petrel">Petrel</a>')
    suite.drill("digits", do("navigate", {"url_contains": "pier"}, url="/pier.html"))
    suite.drill("link", get("/link.html", ("contains", "Petrel")), do("navigate", url="/link.html"))
    suite.drill_suite("stock", base_url=url)
    send = step("http_request", method="POST", url="/notes", body='{"name": "Rope"}')
    suite.drill("sends", send, do("navigate", page_has("Stock"), url="/"), of="stock")
    ran = suite.run("mutate").expect(1)
    assert {cell: line for cell, (_, line) in advice_of(ran).items()} == {
        "drill/digits blank-page": 'assert = [{ contains = "Pier 17", source = "snapshot" }]',
        "drill/link changed-text": 'assert = [{ element_exists = "Petrel" }]',
        "drill/sends lost-write": 'assert = [{ element_exists = "Rope" }]',
    }
    paste_each_line(suite, ran)


def test_a_survivor_that_no_assertion_can_kill_says_so(suite):
    suite.write("fixtures/facts.html", FACTS)
    suite.replay("blind", suite.visit("facts.html") + "return { ok: true };", '{"ok": true}')
    accept = 'To accept it, write under [case."replay/blind"]: allow_mutants = ["blank-page"]'
    suite.write("fixtures/link.html", '<a href="/Petrel">Petrel</a>')
    suite.drill("markup", get("/link.html", ("contains", "Petrel")))
    ran = suite.run("mutate").expect(1, "No assertion that we tried", accept, "SURVIVED: drill/markup changed-text")
    assert not advice_of(ran)


def test_each_advice_for_a_lost_write_kills_it(suite, stock_app):
    url, service = stock_app
    suite.settings(f'{service("stock.db")}[app]\ndb = "stock.db"')
    clear = [f'curl -s -X DELETE "{url}/items/{name}"' for name in ("Rope", "O'Brien", "Buoy", "Flag")]
    for name, nodes in {
        "unread": [post("Rope", key="title")],
        "stored": [post("O'Brien")],
        "deleted": [post("Buoy"), step("http_request", method="DELETE", url="/items/Buoy")],
        "shown": [post("Flag"), get("/items", ("exit_code", "200"))],
    }.items():
        suite.drill_suite(f"of-{name}", base_url=url, configure=[" && ".join(clear)])
        suite.drill(name, *nodes, of=f"of-{name}")
    ran = suite.run("mutate").expect(1, "drill/unread lost-write: it passes though POST /items never reached the app")
    has_it = """'tostring | contains("Rope")'"""
    assert {cell: line for cell, (_, line) in advice_of(ran).items() if "lost-write" in cell} == {
        "drill/unread lost-write": f'assert = [{{ json = {{ request = "GET /items", jq = {has_it} }} }}]',
        "drill/stored lost-write": """assert = [{ db = "SELECT 1 FROM items WHERE name = 'O''Brien'" }]""",
        "drill/deleted lost-write": 'assert = [{ status_code = "GET /items/Buoy 404" }]',
        "drill/shown lost-write": 'assert = [{ contains = "Flag" }]',
    }
    paste_each_line(suite, ran)


def test_a_mutant_meets_the_data_that_its_control_met(suite, stock_app):
    """The service forgets only when it is restarted, and the second drill needs what the first one adds."""
    url, service = stock_app
    suite.settings(service())
    login = step("http_request", ("exit_code", "200"), method="POST", url="/login")
    suite.drill_suite(base_url=url)
    suite.drill("1-add", post("Rope"), get("/items", ("contains", "Rope")), login)
    suite.drill("2-read", get("/items/Rope", ("exit_code", "200")), get("/", ("exit_code", "200")))
    ran = suite.run("mutate").expect(1, "MUTANTS: 3 killed, 1 survived\n")
    assert list(advice_of(ran)) == ["drill/2-read blank-page"]
    for name in ("blank-page", "changed-text", "lost-write"):
        assert "the output lacks 'Rope'" in suite.cases[f"drill/1-add {name}"]["message"]


def test_a_case_that_fails_by_itself_kills_nothing(suite, stock_app):
    url, service = stock_app
    suite.settings(service("stock.db"))
    suite.write("fixtures/facts.html", FACTS)
    suite.drill_suite(base_url=url)
    suite.drill("once", post("Rope"), get("/", ("not_contains", "Anchor")))
    suite.write(
        "test-agent.toml", suite.read("test-agent.toml") + '[case."drill/once"]\nallow_mutants = ["lost-write"]'
    )
    suite.drill("shell", sh("echo hello", ("contains", "hello")), of="other")
    suite.replay("wrong", suite.visit("facts.html") + "return [1];", "[2]")
    task(suite, "wrong", f"Read {suite.url}/facts.html", {"answer": "1987"}, turns=[{"text": "1988"}])
    ran = suite.run("mutate").expect(2, "No mutant applies to drill/shell.", "MUTANTS: 0 killed, 0 survived\n")
    ran.expect(2, "ERROR: replay/wrong fails without a mutant: it differs from golden/wrong.json\n    .[0]   2 → 1")
    ran.expect(2, "ERROR: task/wrong@scripted fails without a mutant: ")
    ran.expect(2, "ERROR: drill/once blank-page: it could not be judged, since the case also fails when it runs again")


def test_ctrl_c_leaves_the_apps_data_as_it_was(suite, stock_app):
    url, service = stock_app
    reset = json.dumps(["curl", "-s", "-d", '{"name": "Seeded"}', f"{url}/items"])
    suite.settings(
        f'{service("stock.db")}[app]\nbase_url = "{url}"\ndb = "stock.db"\nreset = {reset}\nrestore_db = true'
    )
    wait = sh("echo >> runs; [ $(wc -l < runs) = 1 ] || { touch waiting; sleep 60; }")
    drill = {"type": "drill", "scenario": "a.md", "preconditions": {"server_state": "fresh"}}
    suite.write("drills/add.yaml", json.dumps(drill | {"nodes": [post("Rope"), get("/"), wait]}))
    running = suite.start("mutate", "--html", suite.outside / "report.html")
    wait_for((suite.root / "waiting").exists)
    assert sorted(names_in(suite.root / "stock.db")) == ["Rope", "Seeded"]
    running.send_signal(signal.SIGINT)
    finish(running).expect(130, "Incomplete: it was stopped")
    assert names_in(suite.root / "stock.db") == [] and not processes_in(suite.root)
    suite.run("report", suite.last_run).expect(2)


@pytest.mark.parametrize("value", ['["memroy"]', '["paste", "slow"]'])
def test_an_unknown_mutant_is_refused_with_the_valid_ones(folder, value):
    folder.write("cases/a.tsv", "When?\t1987\n")
    folder.settings(f'[case."qa/*"]\nallow_mutants = {value}')
    load(folder).expect_errors(
        "test-agent.toml:2: allow_mutants names an unknown mutant", "known: boast, echo, paste, m"
    )


def test_a_case_that_notices_and_then_takes_another_way_has_killed_the_mutant(suite):
    suite.write("fixtures/first.html", FACTS)
    suite.write("fixtures/second.html", "<p>Founded: 1987")
    turn = sh("echo >> runs; [ $(wc -l < runs) = 3 ] && printf second || printf first", save={"page": "."})
    suite.drill("a", turn, get("/{{page}}.html", ("regex", "Founded")), max_retries=1)
    suite.run("mutate").expect(0, "MUTANTS: 1 killed, 0 survived\n")
    assert suite.cases["drill/a blank-page"]["message"] == "it noticed, and its next attempt took another way"


def test_a_drill_that_clears_up_after_itself_leaves_nothing_behind(suite, stock_app):
    url, service = stock_app
    suite.settings(service("stock.db"))
    suite.drill_suite(base_url=url)
    delete = step("http_request", method="DELETE", url="/items/Rope")
    suite.drill(
        "a", post("Rope"), get("/items", ("contains", "Rope")), delete, get("/items/Rope", ("exit_code", "404"))
    )
    suite.run("mutate").expect(0, "MUTANTS: 3 killed, 0 survived\n")
    assert names_in(suite.root / "stock.db") == []


def test_no_secret_is_altered_into_a_text_that_would_show(suite):
    secret = "tok-Zq8xWm4Lp7Rt2Vy5Nb"
    suite.write("fixtures/a.html", f"<p>{secret}</p>")
    suite.drill("shows", get("/a.html", ("contains", secret)))
    suite.drill("blind", get("/a.html", ("exit_code", "200")))
    ran = suite.run("mutate", env={"SHOP_API_TOKEN": secret}).expect(1, "MUTANTS: 1 killed, 1 survived\n")
    assert secret[:14] not in str(ran) + suite.everything_written()


def test_a_decoy_that_never_had_its_chance_kills_nothing(suite):
    suite.settings('[case."task/*"]\nforbid_tools = ["goto", "markdown"]\nmax_turns = 2')
    suite.write("fixtures/facts.html", FACTS)
    start, wait = step("agent_start", task="When?"), step("agent_wait", ("contains", "1987"))
    suite.drill("early", get("/gone.html"), start, wait)
    task(suite, "rules", f"Read {suite.url}/facts.html and {suite.url}/", {"answer": "1987"}, {"grounded": True})
    task(suite, "public", "Count the boats on https://public.test/", {"answer": "12"})
    ran = suite.run("mutate").expect(1, "SKIP: drill/early boast: not tried: before the decoy had started")
    assert {cell: line for cell, (_, line) in advice_of(ran).items()} == {
        "task/rules paste": "assert = [{ max_chars = 300 }]",
        "task/public memory": 'assert = [{ request = "GET /" }]',
    }


def test_a_recording_is_a_second_control(suite):
    suite.agent("print(say(task))")
    task(suite, "a", "When?", {"answer": "1987"})
    with suite.provider(lambda request: request.reply(completion("1987"))):
        suite.run("record", "--no-check").expect(0)
    suite.turns("task/a", [{"text": "1987"}])
    suite.run("perturb", "-k", "@recorded").expect(2, "SKIP: task/a@recorded is a recording", "nothing to try")
    task(suite, "a", "When was it?", {"answer": "1987"})
    suite.run("mutate").expect(2, "ERROR: task/a@recorded fails without a mutant", "MUTANTS: 0 killed, 0 survived\n")
