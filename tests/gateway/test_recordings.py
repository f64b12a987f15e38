"""`record` and `ID@recorded`."""

import json
import shutil
import sys
from datetime import UTC, datetime, timedelta

import pytest
from harness import COMMAND, SAMPLES, completion, free_port, http_server, load, sealed
from hypothesis import given
from hypothesis import strategies as st

from test_agent.gateway.recordings.packer import Packer, Unpacker

FILE = "golden/recordings/qa/a/oslo.json"
KEY = "sk-the-real-key"
ANSWER = {"text": {"$extract": r"Town: (\w+)", "group": 1}}
PAGE = "<h1>Town: Oslo</h1><p>Its harbour is deep, and it is open all through the year.</p>"


def forget_the_model(suite):
    suite.env = {name: value for name, value in suite.env.items() if not name.startswith("LP_")}


@pytest.fixture
def turns(suite):
    suite.write("fixtures/a.html", PAGE)
    suite.write("cases/a.tsv", "Where is it, please?\tOslo\n")
    return [{"tool": "markdown", "args": {"url": f"{suite.url}/a.html"}}, ANSWER]


@pytest.fixture
def recorded(suite, turns):
    with suite.model(turns):
        suite.run("record").expect(0, "PASS: qa/a/oslo", f"Recorded 2 calls in {FILE}")
    forget_the_model(suite)
    return suite


@pytest.mark.parametrize(
    ("provider", "variable"),
    [
        ("gemini", "GEMINI_API_KEY"),
        ("anthropic", "ANTHROPIC_API_KEY"),
        ("openai", "OPENAI_API_KEY"),
        ("openai_compatible", "OPENAI_API_KEY"),
    ],
)
def test_record_then_replay_on_another_date_from_another_folder(suite, turns, provider, variable):
    sealed()
    suite.write("turns.json", json.dumps(turns))
    service = json.dumps([COMMAND, "model", "--turns", "turns.json", "--port", "9000"])
    suite.settings(f"[[services]]\ncommand = {service}\nready = {{ port = 9000 }}")
    env = {"LP_PROVIDER": provider, "LP_MODEL": "m-1", "LP_BASE_URL": "http://127.0.0.1:9000", variable: KEY}
    suite.run("record", "--sealed", env=env | {"TZ": "Etc/GMT+12"}).expect(0)
    text = suite.read(FILE)
    data = json.loads(text)
    assert (data["format"], data["provider"], data["model"], data["agent"]["name"]) == (
        2,
        provider,
        "m-1",
        "Lightpanda",
    )
    assert KEY not in text
    for once in ("You are driving Lightpanda", "Navigate the current page", "Where is it", "Its harbour is deep"):
        assert text.count(once) == 1, once
    suite.settings("")
    suite.root = shutil.move(suite.root, suite.outside / "moved")
    replay = ("deterministic", "--sealed")
    suite.run(*replay, env={"TZ": "Pacific/Kiritimati", "LANG": "nb_NO.UTF-8"}).expect(0, "PASS: qa/a/oslo@recorded")
    suite.write("fixtures/a.html", PAGE.replace("deep", "shallow"))
    ran = suite.run(*replay).expect(1, f"FAIL: qa/a/oslo@recorded departs from {FILE} at turn 1: the request differs")
    ran.expect(1, "harbour is deep", "harbour is shallow", "If this is intended: test-agent record qa/a/oslo")


@pytest.mark.parametrize("sample", ["recording-1", "recording-2"])
def test_a_stored_recording_still_replays(suite, sample):
    """Each was made by `record`, of the release that had its format, against a scripted model."""
    shutil.copytree(SAMPLES / sample, suite.root, dirs_exist_ok=True)
    command = json.dumps([sys.executable, "{suite}/agent.py", "{task}"])
    suite.settings(f"[agent]\ncommand = {command}")
    suite.run("deterministic").expect(0, "PASS: qa/harbour/skarvik@recorded")


def test_a_failed_record_leaves_the_old_file_and_a_replay_never_asks_the_model(recorded):
    before = recorded.read(FILE)
    with recorded.provider(lambda request: request.reply(completion("Bergen") | {"data": []})) as provider:
        recorded.run("record").expect(1, "FAIL: qa/a/oslo")
        provider.seen.clear()
        recorded.write("cases/a.tsv", "Where else?\tOslo\n")
        recorded.run("deterministic").expect(
            1, "at turn 0", '.messages[1].content   "Where is it, please?" → "Where else?"'
        )
    assert (recorded.read(FILE), provider.seen) == (before, [])
    forget_the_model(recorded)
    recorded.run("record").expect(2, "the live layer needs a model")


def test_a_damaged_or_newer_file(suite, turns):
    table = [
        (lambda text: text[: len(text) // 2], "is not valid JSON", True),
        (lambda text: "", "record the case again", True),
        (lambda text: text.replace('"format": 2', '"format": 3'), "oslo.json:2: has format 3", False),
        (lambda text: text.replace('"reply"', '"answer"'), "is damaged at calls/0 (it lacks 'reply')", True),
        (lambda text: text.replace('"calls/0/request/tools"', '"calls/9"'), "it refers to calls/9", True),
        (lambda text: text.replace('"pages": false', '"pages": true'), "its pages are missing", True),
        (lambda text: text.replace('"recorded": "20', '"recorded": "99'), "is damaged at recorded", True),
        (lambda text: text.replace('"secrets": []', '"secrets": ["A=B_KEY"]'), "is damaged at secrets", True),
    ]
    with suite.model(turns):
        with_the_model = suite.env
        suite.run("record").expect(0, "PASS: qa/a/oslo", f"Recorded 2 calls in {FILE}")
        forget_the_model(suite)
        whole = suite.read(FILE)
        for damage, message, replaced in table:
            damaged = damage(whole)
            suite.write(FILE, damaged)
            suite.run().expect(2, FILE, message)
            assert suite.read(FILE) == damaged, message
            suite.run("record", env=with_the_model).expect(0 if replaced else 2)
            assert (suite.read(FILE) != damaged) == replaced, message


def test_references_cannot_expand_without_limit(folder):
    shutil.copytree(SAMPLES / "recording-2", folder.root, dirs_exist_ok=True)
    file = "golden/recordings/qa/harbour/skarvik.json"
    data = json.loads(folder.read(file))
    for level in range(1, 60):
        data["calls"][0]["request"][f"k{level}"] = (
            [{"$same": f"calls/0/request/k{level - 1}"}] * 2 if level > 1 else "x"
        )
    folder.write(file, json.dumps(data))
    load(folder).expect_errors("expands to more than the limit for a request")


def test_ignoring_the_prompt_keeps_checking_the_pages(recorded):
    prompt = "[agent]\nargs = ['--system-prompt', 'Be brief.']\n"
    recorded.settings(prompt)
    recorded.run("deterministic").expect(1, "at turn 0", ".messages[0].content")
    recorded.settings(prompt + "[recordings]\nignore = ['system', 'tools']")
    ran = recorded.run("deterministic").expect(0, f"note: The system prompt differs from {FILE}, which is ignored.")
    assert "list of tools" not in ran.out
    recorded.write("fixtures/a.html", PAGE.replace("deep", "calm"))
    recorded.run("deterministic").expect(1, "at turn 1")
    recorded.settings(prompt + "[recordings]\nignore = ['system']\nmask = ['harbour is \\w+']")
    recorded.run("deterministic").expect(0)


def record_agent(suite, body, answer=lambda request: request.reply(completion()), **options):
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.agent(body)
    with suite.provider(answer):
        suite.run("record", **options).expect(0)
    forget_the_model(suite)


def test_each_recorded_call_is_made_and_no_other(suite):
    record_agent(suite, 'say("A title, please"); print(say(task))')
    suite.agent('print(say(task)); say("A title, please")')  # side by side, they may come in either order
    suite.run("deterministic").expect(0)
    suite.agent("print(say(task))")
    suite.run("deterministic").expect(1, "at turn 0: the agent never made this call")
    suite.agent('say("A title, please"); print(say(task)); say(task)')
    suite.run("deterministic").expect(1, "at turn 2: the agent made a call that was not recorded")
    suite.agent('say("A title, please"); print(say(task, temperature=1))')
    suite.run("deterministic").expect(1, "at turn 1", ".temperature   added: 1")


VARYING = """
    import base64, datetime, random, socket
    now, call = datetime.datetime.now(), str(random.random())
    port = socket.create_server(("127.0.0.1", 0)).getsockname()[1]
    image = base64.b64encode(os.urandom(30)).decode()
    facts = f"{os.getcwd()}/a 127.0.0.1:{port} {os.environ['LP_PASSWORD']}"
    said = say(messages=[
        {"role": "system", "content": f"It is {now}, {now:%a %b %d %Y}. Work in {os.getcwd()} for {__file__}."},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64," + image}}]},
        {"role": "assistant", "tool_calls": [{"id": call}]},
        {"role": "tool", "tool_call_id": call, "content": facts},
    ])
    assert said == facts, said
    print("Oslo")
"""


def test_what_varies_by_itself_is_masked_and_comes_back_as_it_is_now(suite):
    def echo(request):
        request.reply(completion(json.loads(request.body)["messages"][-1]["content"]))

    record_agent(suite, VARYING, echo, env={"LP_PASSWORD": 'hunter"2', "TZ": "Etc/GMT+12"})
    assert "hunter" not in suite.read(FILE)
    assert "{{env:LP_PASSWORD}}" in suite.read(FILE)
    suite.root = shutil.move(suite.root, suite.outside / "moved")
    suite.run("deterministic", env={"TZ": "Pacific/Kiritimati", "LP_PASSWORD": "another"}).expect(0)
    suite.run("deterministic").expect(0)  # as on a pull request, which has no secrets
    suite.agent(VARYING.replace('"tool_call_id": call', '"tool_call_id": "other"'))
    suite.run("deterministic").expect(1, ".messages[3].tool_call_id")


def test_a_date_on_a_page_is_not_masked(suite):
    record_agent(suite, 'print(say("Today is Monday, the sale ends 2019-03-04"))')
    suite.agent('print(say("Today is Monday, the sale ends 2019-03-05"))')
    suite.run("deterministic").expect(1, "2019-03-05")


def test_a_stream_is_kept_whole_and_a_retried_error_is_not_kept(suite):
    seen = []

    def answer(request):
        seen.append(request)
        pieces = [{"choices": [{"delta": {"content": text}}]} for text in ("Oslo hunt", "er2")]
        events = "".join(f"data: {json.dumps(each)}\n\n" for each in [*pieces, {"usage": {"prompt_tokens": 5}}])
        request.reply(*((b"busy", 429) if len(seen) == 1 else (events.encode(),)))

    agent = 'while (reply := ask(task, stream=True))[0] != 200: note("errors", 1)\nprint(reply[1])'
    record_agent(suite, agent, answer, env={"LP_PASSWORD": "hunter2"})
    assert "Oslo {{env:LP_PASSWORD}}" in suite.read(FILE)
    suite.run("deterministic").expect(0, "5 tokens")
    assert suite.notes("errors") == ["1"]


def test_nothing_is_recorded_of_an_agent_that_asked_nothing(suite):
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.fake_agent('print("Oslo"); usage()')
    suite.run("record").expect(2, "could not be recorded: no call went through the gateway")
    assert not (suite.root / "golden").exists()


def test_a_scrape_replays_against_its_own_copy_of_the_public_pages(suite):
    def shop(request):
        page = b'<form method="post" action="/in"><input name="p"><button>Go</button></form>'
        page = b"<h1>Welcome</h1>" if request.body == b"p=hunter%262" else page
        request.reply(page, headers={"Content-Type": "text/html", "Set-Cookie": "session=abcdef"})

    url = "http://shop.invalid/"
    script = f"""const page = new Page(); await page.goto("{url}");
        page.fill({{selector: "input", value: "$LP_PASSWORD"}}); page.click({{selector: "button"}});
        await page.waitForSelector("h1"); return page.extract({{h: "h1"}})"""
    suite.write("cases/a.task", "Log in")
    suite.write("cases/a.jq", '.h == "Welcome"')
    with (
        http_server(shop) as proxy,
        suite.model([{"tool": "markdown", "args": {"url": url}}, {"text": "ok"}, {"text": script}]),
    ):
        env = {"LP_HTTP_PROXY": proxy.url.replace("//", "//ada:proxy-pass@"), "LP_PASSWORD": "hunter&2"}
        suite.run("record", env=env).expect(0, "and 2 requests to public sites in a.har")
    kept = "".join(path.read_text() for path in (suite.root / "golden").rglob("*") if path.is_file())
    assert not [secret for secret in ("hunter", "abcdef", "proxy-pass") if secret in kept]
    forget_the_model(suite)
    ran = suite.run("deterministic", env={"LP_HTTP_PROXY": f"http://127.0.0.1:{free_port()}"})
    assert "warning" not in ran.expect(0, "PASS: scrape/a@recorded").err
    (suite.root / "golden/recordings/scrape/a.json").unlink()
    load(suite).expect_errors("a.har:1: this recording's HAR file has no recording")


words = st.sampled_from(["$same", "$$lines", "$lines", "to", "a/b", "a", "b"])
texts = st.sampled_from(["", "a\nb", "\n", "long " * 12, "long\n" * 12, "long\n" * 300, "a\n" + "long\n" * 301 + "b"])
values = st.recursive(
    texts | st.integers() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=8
)


@given(st.lists(values, min_size=1, max_size=4), st.data())
def test_packing_loses_nothing(pool, data):
    packer, unpacker, drawn = Packer(), Unpacker(), st.sampled_from(pool)
    for number in range(4):
        body = data.draw(st.fixed_dictionaries({"messages": st.lists(drawn), "tools": drawn, "$same": drawn}))
        packed = json.loads(json.dumps(packer.request(body, "messages", f"calls/{number}")))
        assert unpacker.value(packed, f"calls/{number}") == body


def test_a_secret_that_markdown_escaped_reaches_no_file(suite, turns):
    suite.write("fixtures/a.html", PAGE + "<p>sk-live_AbC!123xyz</p>")
    with suite.model(turns):
        ran = suite.run("record", env={"LP_SHOP_KEY": "sk-live_AbC!123xyz"}).expect(0, "stores the name of LP_SHOP_KEY")
    assert "123xyz" not in suite.read(FILE) + suite.everything_written() + str(ran)


def test_a_key_or_password_that_is_a_common_word_does_not_break_a_replay(suite, turns):
    with suite.model(turns):
        suite.run("record", env={"OPENAI_API_KEY": "none"}).expect(0)
    assert "{{env:" not in suite.read(FILE)
    for env in ({}, {"OPENAI_API_KEY": "none"}, {"LP_PASSWORD": "date"}):
        suite.run("deterministic", env=env).expect(0)


def test_only_the_two_days_own_dates_are_masked_on_a_page(suite, turns):
    def page(days_ago):
        suite.write("fixtures/a.html", f"{PAGE}<p>As of {datetime.now(UTC).date() - timedelta(days_ago)}</p>")

    page(30)
    with suite.model(turns):
        suite.run("record", env={"TZ": "UTC"}).expect(0)
    data = json.loads(suite.read(FILE))
    suite.write(FILE, json.dumps(data | {"recorded": (datetime.now(UTC) - timedelta(30)).isoformat()}))
    for days_ago, code in ((0, 0), (1, 1)):
        page(days_ago)
        suite.run("deterministic", env={"TZ": "UTC"}).expect(code)


def test_independent_calls_in_any_order_and_nothing_that_is_not_json(suite):
    record_agent(suite, 'print([say(word) for word in "abcdefg"])')
    suite.agent('print([say(word) for word in "gfedcba"]); post("/files", {})')
    suite.run("deterministic").expect(0, "The gateway does not support POST /files")
    suite.agent('post("/chat/completions", b"?"); print([say(word) for word in "abcdefg"])')
    suite.run("deterministic").expect(1, "the request is not JSON")


def test_record_writes_nothing_that_cannot_be_read_back(suite):
    record_agent(suite, "print(say(task))", lambda request: request.reply(completion(logprob=float("-inf"))))
    suite.run("deterministic").expect(0)
    suite.agent("print(say(task, temperature=float('nan')))")
    with suite.provider(lambda request: request.reply(completion())):
        suite.run("record").expect(2, "could not be recorded: the file is not valid JSON")


def test_a_recording_that_cannot_be_written_keeps_its_old_pages(suite):
    def kept():
        return {path: path.read_bytes() for path in (suite.root / "golden").rglob("*") if path.is_file()}

    agent = 'urllib.request.urlopen("http://shop.invalid/").read(); print(say(task))'
    with http_server(lambda request: request.reply(b"Visit %d" % len(proxy.seen))) as proxy:
        record_agent(suite, agent, env={"LP_HTTP_PROXY": proxy.url})
        (suite.root / FILE).unlink()
        (suite.root / FILE).symlink_to(suite.root / "agent.py/below-a-file.json")
        before = kept()
        with suite.provider(lambda request: request.reply(completion())):
            suite.run("record", env={"LP_HTTP_PROXY": proxy.url}).expect(2, "cannot write")
    assert (kept(), len(before), len(proxy.seen)) == (before, 3, 2)
