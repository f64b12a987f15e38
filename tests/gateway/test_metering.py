"""Live cases through the gateway, against a provider that the test plays."""

import json
import threading
import time

import pytest
import trustme
from harness import completion, free_port, http_server, is_gone

from test_agent.core.settings import DUMMY_KEY

KEY = "sk-the-real-key"
LOOP = {"tool": "getUrl", "usage": {"input": 900, "output": 100}}


@pytest.fixture(autouse=True)
def row(suite):
    suite.write("cases/a.tsv", "Where?\tOslo\n")


def test_the_real_agent_in_an_endless_loop_is_called_four_times(suite):
    call = {"id": "c", "type": "function", "function": {"name": "getUrl", "arguments": "{}"}}

    def answer(request):
        request.reply(completion(None, 1000, tool_calls=[call]) if request.command == "POST" else {"data": []})

    with suite.provider(answer) as provider:
        ran = suite.run(env={"MAX_TOKENS": "3500"})
    ran.expect(1, "FAIL: qa/a/oslo used 4,000 tokens, over the ceiling of 3,500", "4,000 tokens in 4 calls")
    assert [request.command for request in provider.seen].count("POST") == 4
    assert suite.report["cases"][0]["tokens"] == 4000


def test_an_agent_that_ignores_the_stop_gets_no_further_call_through(suite):
    """It also asks again as soon as it has the last event, while the provider still holds each stream open."""
    suite.agent("""
        import signal
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        note("pid", os.getpid())
        held = []
        while True:
            held.append(post("/chat/completions", {"messages": [], "stream": True}))
            held[-1].readline()
    """)
    over = threading.Event()

    def answer(request):
        last = {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1000}}
        request.reply(f"data: {json.dumps(last)}\n\n".encode())
        over.wait(30)

    with suite.provider(answer) as provider:
        suite.run(env={"MAX_TOKENS": "3500"}).expect(1, "used 4,000 tokens")
        over.set()
    assert len(provider.seen) == 4
    assert is_gone(suite.notes("pid")[0])


def test_bytes_go_both_ways_unchanged_and_a_stream_is_not_held_back(suite):
    sent = b'{ "messages":[ ],\n"stream":true, "z": 1.50, "a": "\\u00f8"}'
    first = b': hello\r\n\r\ndata:{"choices":[{"delta":{"content":"Oslo"}}]}\r\n\r\n'
    last = b'data: {"choices": [], "usage": {"prompt_tokens": 12}}\r\n\r\n'
    suite.agent(f"""
        response = post("/chat/completions?x=%2F", {sent!r}, {{"X-Own": "1", "Authorization": "Bearer {DUMMY_KEY}"}})
        start = response.read({len(first)})
        note("got", "the start")
        note("whole", (start + response.read()).hex() + response.headers["X-Request-Id"])
        note("env", json.dumps(dict(os.environ)) + base)
        print("Oslo")
    """)

    def answer(request):
        request.reply(first, headers={"Content-Type": "text/event-stream", "X-Request-Id": "-7"})
        deadline = time.monotonic() + 20
        while not suite.notes("got") and time.monotonic() < deadline:
            time.sleep(0.01)
        request.wfile.write(last if suite.notes("got") else b"")

    with suite.provider(answer, path="/api/v1") as provider:
        suite.run(env={"OPENAI_API_KEY": KEY}).expect(0, "12 tokens")
    [request] = provider.seen
    assert (request.path, request.body) == ("/api/v1/chat/completions?x=%2F", sent)
    assert (request.headers["Authorization"], request.headers["X-Own"]) == (f"Bearer {KEY}", "1")
    assert suite.notes("whole") == [(first + last).hex() + "-7"]
    assert KEY not in suite.notes("env")[0]


@pytest.mark.parametrize(
    ("provider", "variable", "path", "header"),
    [
        ("gemini", "GEMINI_API_KEY", f"/v1beta/models/m:generateContent?key={DUMMY_KEY}", "x-goog-api-key"),
        ("anthropic", "ANTHROPIC_API_KEY", "/v1/messages", "x-api-key"),
    ],
)
def test_the_key_goes_in_the_providers_header_and_never_comes_back(suite, provider, variable, path, header):
    suite.agent(f'note("said", post({path!r}, {{}}).read()); print("Oslo")')
    with suite.provider(lambda request: request.reply({"error": {"message": f"bad key {KEY}"}}, 401), provider) as real:
        suite.run(env={variable: KEY}).expect(2, "ERROR: qa/a/oslo", "HTTP 401: bad key ***")
    assert (real.seen[0].headers[header], real.seen[0].path) == (KEY, path.partition("?")[0])
    assert KEY not in suite.notes("said")[0] + suite.everything_written()


def test_https_is_checked(suite):
    import ssl

    suite.agent("print(say(task))")
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    trusted = suite.write("ca.pem", authority.cert_pem.bytes())
    with http_server(lambda request: request.reply(completion()), context) as provider:
        env = {"LP_PROVIDER": "openai", "LP_BASE_URL": provider.url.replace("http", "https")}
        suite.run(env=env).expect(2, "certificate verify failed")
        suite.run(env=env | {"SSL_CERT_FILE": str(trusted)}).expect(0)


@pytest.mark.parametrize(("own", "counts"), [(40, 100), (250, 250)])
def test_the_larger_figure_counts(suite, own, counts):
    suite.agent(f'print(say(task)); print("$usage total={own}", file=sys.stderr)')
    with suite.provider(lambda request: request.reply(completion())):
        suite.run().expect(0, f"s, {counts} tokens)", "The gateway counted 100 tokens in 1 call.")
        suite.run(env={"MAX_TOKENS": str(counts - 1)}).expect(1, f"used {counts} tokens")


def test_a_reply_without_usage_is_no_pass_and_no_free_ride(suite):
    with suite.provider(
        lambda request: request.reply(completion(tokens=100 if len(provider.seen) == 1 else 0))
    ) as provider:
        suite.agent("say(task); print(say(task))")
        suite.run().expect(1, "the token ceiling can't be checked", "include_usage")
        suite.run(env={"MAX_TOKENS": "unmetered"}).expect(0, "This case ran unmetered")
        suite.agent('while True: say("x" * 4000)')
        provider.seen[1:] = []
        suite.run(env={"MAX_TOKENS": "3500"}).expect(1, "over the ceiling of 3,500", "estimates")
    assert len(provider.seen) == 1 + 4


def broken_off(request):
    request.reply(b'data: {"choices": [{"delta": {"content": "Oslo"}}]}\n\n', headers={"Content-Length": "999"})


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (lambda request: request.reply(b"<h1>Bad gateway</h1>", 503), "HTTP 503: <h1>Bad gateway</h1>"),
        (lambda request: request.reply(b"<h1>Log in</h1>"), "HTTP 200, and not in the wire format"),
        (lambda request: request.reply(b'data: {"error": {"message": "overloaded"}}\n\n'), "with an error: overloaded"),
        (lambda request: request.reply(b"", 307, {"Location": "/elsewhere"}), "redirects to /elsewhere"),
        (broken_off, "broke off"),
        (lambda request: request.reply(b'data: {"choices": [{"delta": {"content": "Oslo"}}]}\n\n'), "ended before"),
    ],
)
def test_a_providers_fault_is_an_error_whatever_the_agent_says(suite, answer, said):
    suite.agent('try: ask(task)\nfinally: print("Oslo"); print("$usage total=5", file=sys.stderr); os._exit(0)')
    with suite.provider(answer):
        suite.run().expect(2, "ERROR: qa/a/oslo could not be judged: the provider failed", said)


def test_a_provider_that_is_not_there_or_never_answers(suite):
    suite.agent("print(say(task))")
    suite.run(env={"LP_BASE_URL": f"http://127.0.0.1:{free_port()}"}).expect(2, "ERROR", "no answer from http://127")
    with suite.provider(lambda _: time.sleep(20)):
        suite.run("--timeout", 5).expect(1, "timed out after 5 s", "The model had not answered the last call")


def test_it_serves_only_its_own_attempts_and_only_a_models_paths(suite):
    suite.write("cases/a.tsv", "First?\tOslo\nSecond?\tOslo\n")
    suite.agent(f"""
        own, origin = base, base.rsplit("/", 2)[0]
        earlier = open({str(suite.outside / "base")!r}).read().split() if task == "Second?" else []
        note("base", own)
        for base in [origin + "/v1", origin + "/" + "0" * 32 + "/v1", own[:-3], *earlier]:
            note("statuses", ask(task)[0])
        base = own
        for path in ["/files", "/../admin/chat/completions", "/models/%2e%2e/%2e%2e/x:generateContent"]:
            note("statuses", post(path, {{}}).status)
        sys.exit(1)
    """)
    with suite.provider(lambda request: request.reply(completion()), path="/v1") as provider:
        suite.run("-j", 1).expect(1, "The gateway does not support POST /files; only --direct lets that through.")
    assert (suite.notes("statuses"), provider.seen) == (["404"] * 13, [])
    assert len(set(suite.notes("base"))) == 2


def test_a_request_past_the_limit_stops_the_agent(suite):
    suite.agent('ask("x" * 65 * 2**20); time.sleep(60)')
    with suite.provider(lambda request: request.reply(completion())) as provider:
        suite.run().expect(1, "FAIL: qa/a/oslo was stopped: the request is over the limit of 64 MB")
    assert provider.seen == []


def test_direct_hands_over_the_key_and_the_address(suite):
    suite.agent('note("got", base + os.environ["OPENAI_API_KEY"]); print(say(task))')
    with suite.provider(lambda request: request.reply(completion())) as provider:
        suite.run("--direct", env={"OPENAI_API_KEY": KEY}).expect(1, "the token ceiling can't be checked", ", direct")
    assert suite.notes("got") == [provider.url + KEY]


def test_a_provider_without_a_wire_format_runs_direct_with_a_warning(suite):
    suite.fake_agent('note("url", flag("--base-url")); print("Oslo"); usage()')
    env = {"LP_PROVIDER": "ollama", "LP_BASE_URL": "http://127.0.0.1:1"}
    suite.run(env=env).expect(0, "warning: the gateway has no wire format for ollama", "--direct", "openai_compatible")
    assert suite.notes("url") == ["http://127.0.0.1:1"]
    assert "warning" not in suite.run("--direct", env=env).expect(0).err
    suite.run("record", env=env).expect(2, "error: the gateway has no wire format for ollama")


def test_the_transcript_has_each_turn_once(suite):
    suite.write("fixtures/a.html", "<h1>Oslo hunter2-&quot;-x</h1>")
    visit = {"tool": "markdown", "args": {"url": f"{suite.url}/a.html"}}
    with suite.model([visit | {"usage": {"input": 7, "output": 3}}, {"text": {"$extract": "Os.."}}]):
        suite.run(env={"SITE_TOKEN": "unused", "OPENAI_API_KEY": "hunter2"}).expect(0)
    first, second = suite.attempt_file("qa/a/oslo", "transcript.json")["calls"]
    assert first["messages"] == [{"role": "user", "text": "Where?"}]
    assert (first["tool_calls"], first["tokens"]["input"], first["status"]) == ([visit], 7, 200)
    assert "goto" in first["tools"]
    assert "Lightpanda" in first["system"]
    assert second.keys().isdisjoint(["system", "tools"])
    assert [(each["role"], "Oslo ***" in each["text"]) for each in second["messages"]] == [("tool", True)]
    assert (second["turn"], second["text"]) == (1, "Oslo")


@pytest.mark.parametrize(
    ("rule", "code", "text"),
    [
        ("require_tools = ['getUrl']\nforbid_tools = ['click']\nmax_turns = 3", 0, "PASS"),
        ("require_tools = ['markdown']", 1, "never called the required tool 'markdown'"),
        ("forbid_tools = ['getUrl']", 1, "was stopped at a call of the forbidden tool 'getUrl'"),
        ("forbid_tools = ['evalute']", 0, "offers no tool 'evalute'; did you mean 'evaluate'?"),
        ("max_turns = 2", 1, "was stopped at its limit of 2 turns"),
    ],
)
def test_rules_on_tools_and_turns_hold_for_the_live_case_and_its_script(suite, rule, code, text):
    suite.settings(f"[case.'qa/a/oslo']\n{rule}")
    turns = [LOOP, LOOP, {"text": "Oslo"}]
    suite.turns("qa/a/oslo", turns)
    with suite.model(turns):
        assert suite.run().expect(code).out.count(text) == 2
        suite.run("--direct").expect(2, "qa/a/oslo has rules on tools or turns, which need the gateway")


def test_rules_are_not_met_by_an_agent_that_bypasses_the_gateway(suite):
    suite.settings("[case.'qa/a/oslo']\nforbid_tools = ['click']")
    suite.fake_agent('print("Oslo"); usage()')
    suite.run().expect(2, "ERROR: qa/a/oslo could not be judged: no call went through the gateway")


@pytest.mark.parametrize("form", ["tool_calls", "function_call"])
def test_a_forbidden_call_counts_in_a_stream_that_the_agent_leaves(suite, form):
    call = {"name": "rm", "arguments": "{}"}
    delta = {form: [{"index": 0, "function": call}] if form == "tool_calls" else call}

    def answer(request):
        if b"stream" not in request.body:
            return request.reply(completion())
        request.reply(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode())
        return time.sleep(5)

    agent = 'held = post("/chat/completions", {"messages": [], "stream": True}); held.readline(); print(say(task))'
    suite.agent(agent, "[case.'*']\nforbid_tools = ['rm']")
    with suite.provider(answer):
        suite.run().expect(1, "the forbidden tool 'rm'")


def test_a_reply_that_cannot_be_read_still_costs_its_tokens(suite):
    suite.agent("ask(task); print(say(task))")
    replies = [completion(), completion(tokens=900_000, tool_calls=[{"function": {}}])]
    with suite.provider(lambda request: request.reply(replies.pop())):
        suite.run(env={"MAX_TOKENS": "3500"}).expect(1, "used 900,000 tokens")


def test_a_key_in_the_base_urls_query_is_sent_and_not_shown(suite):
    suite.agent("print(say(task))")
    with suite.provider(lambda request: request.reply(completion()), path="/v1?api-key=SUPERSECRET1") as provider:
        ran = suite.run().expect(0, "api-key=***")
    assert provider.seen[0].path == "/v1/chat/completions?api-key=SUPERSECRET1"
    assert "SUPERSECRET1" not in str(ran) + suite.everything_written()


def test_a_blown_ceiling_gives_the_number_of_calls_also_when_the_agent_counted_the_same(suite):
    suite.agent("""
        print("$usage input=4000 cached=0 cache_creation=0 output=0", file=sys.stderr, flush=True)
        say(task)
    """)
    with suite.provider(lambda request: request.reply(completion("Oslo", 4000))):
        suite.run(env={"MAX_TOKENS": "3500"}).expect(1, "$usage input=4000", "4,000 tokens in 1 call.")
