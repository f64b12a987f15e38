"""Steps and assertions wait for what a page is still doing, and for nothing else."""

from harness import do, page_has

PAGE = """<h1>Start</h1><p id=out></p>
<script>const post = (query) => fetch("/save?" + query, { method: "POST" });
const say = (text) => out.innerText = text, flash = () => (say('Polling'), setTimeout(say, 8000, ''))</script>
<button id=chain onclick="post('wait=0.4').then(() => setTimeout(() => location = '/hop', 200))">a</button>
<button id=later onclick="setInterval(() => window.sent ??= post('wait=1&status=201'), 300)">b</button>
<button id=polls onclick="(async () => { for (;;) await fetch('/poll?wait=0.2') })(); flash()">c</button>
<button id=slow onclick="post('wait=0.5').then(() => say('Oops'))">d</button>
<button id=off disabled>e</button>
<div style="position: relative"><button id=under>f</button>
<div class=veil style="position: absolute; inset: 0"></div></div>"""
OPEN = do("navigate", url="/")


def test_a_step_ends_when_the_page_has_settled(suite, served):
    served.pages["/"], served.pages["/end"] = PAGE, "<title>End</title><h1>Arrived</h1>"
    served.pages["/hop"] = "<script>fetch('/me?wait=0.4').then(() => location.replace('/end?wait=0.3'))</script>"
    sent = do("wait_for", expression="window.sent !== undefined")
    table = {
        "chain": ([do("click", ("contains", '"title": "End"'), page_has("Arrived"), selector="#chain")], None),
        "late-error": ([do("click", ("not_contains", "Oops", "snapshot"), selector="#slow")], "the page contains"),
        "status": ([do("click", selector="#later"), {**sent, "assert": {"status_code": "POST /save 201"}}], None),
        "none-so-far": (
            [do("click", selector="#later"), {**sent, "assert": {"request": "POST /save", "status": 201, "times": 0}}],
            "FAIL fails at step 3",
        ),
        "own-get": ([do("snapshot", {"status_code": "GET /own 200"}, {"request": "GET /own", "times": 0})], None),
    }
    for name, (nodes, _) in table.items():
        suite.drill(name, OPEN, *nodes)
    polls = do("click", ("not_contains", "Polling", "snapshot"), selector="#polls")
    suite.drill("polls", OPEN, polls, step_timeout=7)
    suite.run()
    suite.expect_cases({f"drill/{name}": row[1] for name, row in table.items()} | {"drill/polls": "the page contains"})
    notes = {name: str(suite.cases[f"drill/{name}"]["attempts"][0]["steps"]) for name in ("own-get", "polls", "chain")}
    assert "No step made the request GET /own, so the assertion sent it" in notes["own-get"]
    assert "had not settled" in notes["polls"] and "had not settled" not in notes["chain"]
    assert [request.path for request in served.seen].count("/own") == 1


def test_an_element_that_cannot_be_reached_fails_soon_and_says_why(suite, served):
    served.pages["/"] = PAGE
    for name in ("off", "under"):
        suite.drill(name, OPEN, do("click", page_has("Start"), selector=f"#{name}"), step_timeout=100)
    ran = suite.run().expect(1, "#off could not be reached within", "it is not enabled", "covers it")
    assert 'class="veil"' in ran.out and "timed out" not in ran.out
