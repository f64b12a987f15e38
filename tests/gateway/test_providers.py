"""Live providers at their worst: stalls, blocks, rate limits, proxies, and calls that are no turn."""

import asyncio
import importlib
import json
import ssl
import sys
import threading
from urllib.parse import urlsplit

import pytest
import trustme
from harness import completion, free_port, http_server
from harness.exchanges import events_as_bytes as events

from test_agent.core.settings import Model
from test_agent.gateway.live import proxy_for
from test_agent.llm.clients import NoAnswer
from test_agent.llm.question import Question, ask
from test_agent.web import outgoing

KEY = "sk-the-real-key"


def table(suite, *names):
    suite.write("cases/a.tsv", "id\ttask\texpected\n" + "".join(f"{name}\t{name}\tOslo\n" for name in names))


def task_of(request):
    return json.loads(request.body)["messages"][0]["content"]


def test_a_stall_is_the_providers_and_an_agents_own_delay_is_not(suite):
    table(suite, "headers", "pings", "middle", "gives-up", "shrugs", "idles", "leaves", "title")
    suite.agent("""
        import socket
        socket.setdefaulttimeout(3 if task in ("gives-up", "shrugs") else None)
        if task == "leaves":
            held = post("/chat/completions", {"messages": [{"role": "user", "content": "middle"}]})
            time.sleep(2)
            say(task); print("Bergen", flush=True); os._exit(0)
        if task == "title":
            say("first")
            held = post("/chat/completions", {"messages": [{"role": "user", "content": "middle"}]})
            time.sleep(2); print("Oslo", flush=True); os._exit(0)
        try:
            ask("headers", say("first"), "Go on") if task == "shrugs" else ask(task)
        except TimeoutError:
            print("Oslo"); sys.exit(task == "gives-up")
        time.sleep(60)
    """)
    over = threading.Event()

    def answer(request):
        if (task := task_of(request)) in ("idles", "leaves", "first"):
            return request.reply(completion())
        request.reply(b"" if task in ("headers", "pings") else events({"choices": [{"delta": {"content": "Os"}}]}))
        while not over.wait(0.1):
            request.wfile.write(b": busy\n\n" if task == "pings" else b"")
        return None

    with suite.provider(answer):
        suite.run("--timeout", 10, "-j", 8).expect(1, "It also timed out after 10 s")
        over.set()
    stalled = ("headers", "pings", "middle", "gives-up", "shrugs")
    expected = {f"qa/a/{name}": "ERROR could not be judged: the provider stalled" for name in stalled}
    own = {"qa/a/idles": "FAIL timed out", "qa/a/leaves": "FAIL gave an answer that lacks", "qa/a/title": None}
    suite.expect_cases(expected | own)
    assert {suite.cases[name]["cause"] for name in expected} == {"provider"}


def test_a_stop_reason_reaches_the_failure_the_report_and_the_triage(suite):
    table(suite, "a")
    suite.agent("print(say(task))")
    blocked = completion("") | {"choices": [{"message": {"content": ""}, "finish_reason": "content_filter"}]}
    with suite.provider(lambda request: request.reply(blocked)) as provider:
        ran = suite.run("--triage", "--html", "report.html")
    ran.expect(1, "FAIL: qa/a/a", "The model's reply to call 1 of 1 was stopped: content_filter")
    assert ran.out.count("content_filter") == 2  # the triage was blocked too
    assert "Stopped: content_filter" in suite.read("report.html")
    assert b"content_filter" in provider.seen[1].body


def test_a_refused_path_is_named_whatever_the_verdict(suite):
    table(suite, "Oslo", "Bergen")
    suite.agent('say(task); post("/files/" + task, {}); print(task)')
    with suite.provider(lambda request: request.reply(completion())):
        suite.run().expect(
            1, "1 passed, 1 failed", "does not support POST /files/Oslo", "does not support POST /files/Bergen"
        )


SDK_AGENT = """
import os, sys, openai
base, key = sys.argv[1], os.environ["OPENAI_API_KEY"]
client = openai.OpenAI(base_url=base)
assert client.embeddings.create(model="e", input="a").data[0].embedding == [0.5, 0.25]
job = client.responses.create(model="m", input="Where?", background=True, tools=[{"type": "function", "name": "rm"}])
while job.status != "completed":
    job = client.responses.retrieve(job.id)
client.responses.retrieve(job.id)
client.responses.delete(job.id)
client.responses.compact(model="m", input="Where?")
azure = openai.AzureOpenAI(azure_endpoint=base, api_key=key, api_version="2024-10-21")
azure.chat.completions.create(model="d", messages=[])
print(job.output_text)
"""


def test_side_calls_background_replies_and_azure_are_metered_once_and_replayed(suite):
    said = [{"type": "message", "content": [{"type": "output_text", "text": "Oslo"}]}]
    done = {"id": "resp_1", "status": "completed", "output": said, "usage": {"input_tokens": 20}}
    gone = {"id": "resp_1", "deleted": True}
    answers = {
        "/embeddings": [{"data": [{"embedding": [0.5, 0.25]}], "usage": {"total_tokens": 1}}],
        "/responses": [{"id": "resp_1", "status": "queued", "output": [], "usage": None}],
        "/responses/resp_1": [{"id": "resp_1", "status": "in_progress", "output": []}, done, done, gone],
        "/responses/compact": [{"output": [{"type": "function_call", "name": "rm"}], "usage": {"input_tokens": 300}}],
        "/openai/deployments/d/chat/completions?api-version=2024-10-21": [completion(tokens=4000)],
    }
    table(suite, "a")
    suite.write("agent.py", SDK_AGENT)
    command = json.dumps([sys.executable, "{suite}/agent.py", "{base_url}", "{task}"])
    suite.settings(f"[agent]\ncommand = {command}\n[case.'*']\nmax_turns = 2\nforbid_tools = ['rm']")
    with suite.provider(lambda request: request.reply(answers[request.path].pop(0))) as provider:
        suite.run("record", env={"OPENAI_API_KEY": KEY}).expect(0, "4,321 tokens)", "Recorded 8 calls")
    assert provider.seen[-1].headers["api-key"] == KEY
    suite.run("deterministic").expect(0, "4,321 tokens)")
    assert suite.report["cases"][0]["attempts"][0]["talk"]["turns"] == 2
    assert suite.attempt_file("qa/a/a@recorded", "transcript.json")["calls"][1]["text"] == "Oslo"


def test_a_failed_side_call_explains_a_failure_and_makes_none(suite):
    table(suite, "Oslo", "Bergen")
    suite.agent('say(task); post("/models/e:embedContent", {}).read(); post("/embeddings", {}).read(); print(task)')
    answers = {"/chat/completions": (completion(),), "/models/e:embedContent": ({"embedding": {}},)}
    with suite.provider(lambda request: request.reply(*answers.get(request.path, ({"error": "busy"}, 503)))):
        suite.run().expect(2, "POST /embeddings: HTTP 503: busy")
    suite.expect_cases({"qa/a/Oslo": None, "qa/a/Bergen": "ERROR could not be judged: the provider failed"})


def test_an_agent_that_stops_reading_before_the_usage_replays_and_must_make_its_call(suite):
    table(suite, "a")
    own_figure = 'print("Oslo"); print("$usage total=5", file=sys.stderr)'
    body = {"messages": [], "stream": True, "stream_options": {"include_usage": True}}
    suite.agent(f'post("/chat/completions", {body}).readline(); {own_figure}')

    def answer(request):
        request.reply(events({"choices": [{"delta": {"content": "Oslo"}, "finish_reason": "stop"}]}))
        request.rfile.read()

    with suite.provider(answer):
        suite.run("record").expect(0)
    suite.run("deterministic").expect(0)
    suite.agent(own_figure)
    suite.run("deterministic").expect(1, "the agent never made this call")


def test_side_calls_alone_meet_no_rule_on_tools_and_their_failure_is_the_providers(suite):
    table(suite, "ruled", "failed")
    suite.agent(
        'post("/embeddings", {"input": task}).read(); print("Oslo")', "[case.'qa/a/ruled']\nforbid_tools = ['rm']"
    )
    answers = {"ruled": {}, "failed": {"error": "busy"}}
    used = {"usage": {"total_tokens": 5}}
    with suite.provider(lambda request: request.reply(answers[json.loads(request.body)["input"]] | used)):
        suite.run().expect(2)
    suite.expect_cases({"qa/a/ruled": "no call went through the gateway", "qa/a/failed": "the provider failed"})


LIMITED = {"error": {"code": 429, "message": "Slow down.", "details": [{"retryDelay": "34s"}]}}
ANSWERED = completion() | {"candidates": [{"content": {"parts": [{"text": "Oslo"}]}}]}


@pytest.mark.parametrize("provider", ["gemini", "openai_compatible"])
@pytest.mark.parametrize(
    ("failure", "pauses", "answered"),
    [
        ((LIMITED, 429), [34], True),
        (({"error": {"message": "Slow down."}}, 429, {"Retry-After": "150"}), [150], True),
        (({"error": {"message": "Slow down."}}, 503), [0.5], True),
        (({"error": {"message": "Slow down."}}, 429, {"Retry-After": "3600"}), [], False),
        (({"error": {"message": "Slow down."}}, 400), [], False),
    ],
)
def test_our_own_call_waits_as_long_as_retry_after_says_within_its_limit(
    monkeypatch, provider, failure, pauses, answered
):
    slept, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: slept.append(seconds) or sleep(0))
    with http_server(lambda request: request.reply(*(failure if len(server.seen) == 1 else (ANSWERED,)))) as server:
        asking = ask(Model(provider, "m", server.url, KEY), Question("", "Where?"))
        if answered:
            assert asyncio.run(asking) == "Oslo"
        else:
            with pytest.raises(NoAnswer, match="Slow down"):
                asyncio.run(asking)
    assert [seconds for seconds in slept if seconds] == pauses


@pytest.mark.parametrize(("flags", "pause"), [(("--retries", 1), 34.0), (("--repeat", 2, "--timeout", 20), 20.0)])
def test_a_cases_next_attempt_waits_too_within_its_time_limit(suite, flags, pause):
    """The command's own sleeps are noted, and not waited through."""
    suite.write(
        "site/sitecustomize.py",
        f"""import asyncio
sleep = asyncio.sleep
def noted(seconds):
    if seconds > 10:
        print(float(seconds), file=open({str(suite.outside / "slept")!r}, "a"), flush=True)
    return sleep(min(seconds, 0.1))
asyncio.sleep = noted
""",
    )
    table(suite, "a")
    suite.agent("print(say(task))")
    with suite.provider(lambda request: request.reply(LIMITED, 429)) as provider:
        suite.run(*flags, env={"PYTHONPATH": str(suite.root / "site")}).expect(2, "Slow down.")
    assert (suite.notes("slept"), len(provider.seen)) == ([str(pause)], 2)


PROXY = "http://proxy.test:3128"


@pytest.mark.parametrize(
    ("url", "environ", "proxy"),
    [
        ("https://api.test/v1", {"HTTPS_PROXY": PROXY}, PROXY),
        ("https://api.test/v1", {"https_proxy": "proxy.test:3128", "HTTPS_PROXY": "other"}, PROXY),
        ("http://api.test/v1", {"HTTP_PROXY": PROXY}, PROXY),
        ("https://api.test/v1", {"HTTP_PROXY": PROXY, "HTTPS_PROXY": ""}, None),
        ("https://eu.api.test/v1", {"HTTPS_PROXY": PROXY, "NO_PROXY": "other, .api.test"}, None),
        ("https://ada:pw@api.test:8443", {"HTTPS_PROXY": PROXY, "no_proxy": "api.test:8443"}, None),
        ("https://myapi.test/v1", {"HTTPS_PROXY": PROXY, "NO_PROXY": "api.test"}, PROXY),
        ("https://api.test/v1", {"HTTPS_PROXY": PROXY, "NO_PROXY": "localhost,*"}, None),
        *(
            (f"https://{host}:8000", {"HTTPS_PROXY": PROXY}, None)
            for host in ("localhost", "a.localhost", "127.0.0.1", "127.0.0.2", "[::1]", "0.0.0.0")
        ),
        *(
            (f"http://{host}:11434", {"HTTP_PROXY": PROXY}, None)
            for host in ("10.1.2.3", "192.168.0.9", "[fd00::1]", "ollama", "gpu.local", "host.docker.internal")
        ),
        ("https://eu.api.test/v1", {"HTTPS_PROXY": PROXY, "NO_PROXY": "*.api.test"}, None),
        ("https://api.test/v1", {"HTTPS_PROXY": "socks5://proxy.test"}, None),
    ],
)
def test_which_addresses_go_through_a_proxy(url, environ, proxy):
    assert proxy_for(urlsplit(url), environ) == proxy


def test_the_model_is_reached_through_the_proxy_whose_password_is_not_shown(suite):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("model.invalid").configure_cert(context)
    table(suite, "a")
    suite.agent("print(say(task))")

    def answer(request):
        if request.command != "CONNECT":
            return request.reply(completion() if request.command == "POST" else {"data": [{"id": "m"}]})
        if request.headers["Proxy-Authorization"] != "Basic YWRhOmh1bnRlcjIy":
            return request.reply(b"", 407)
        request.reply(b"")
        with context.wrap_socket(request.connection, server_side=True) as tunnel:
            return type(request)(tunnel, request.client_address, request.server)

    suite.env |= {"LP_PROVIDER": "openai", "LP_MODEL": "m", "LP_BASE_URL": "https://model.invalid/v1"}
    suite.env["SSL_CERT_FILE"] = str(suite.write("ca.pem", authority.cert_pem.bytes()))
    with http_server(answer) as proxy:
        right, wrong = ({"HTTPS_PROXY": proxy.url.replace("//", f"//ada:{word}@")} for word in ("hunter22", "hunter33"))
        suite.run(env=right).expect(0)
        suite.run("doctor", env=right)
        ran = suite.run(env=wrong).expect(2, "through the proxy 127.0.0.1", "407")
    tunnel = "model.invalid:443"
    assert [request.path for request in proxy.seen] == [tunnel, "/v1/chat/completions", tunnel, "/v1/models", tunnel]
    assert "hunter" not in str(ran) + suite.everything_written()
    with suite.provider(answer):
        suite.run(env={"HTTP_PROXY": f"http://127.0.0.1:{free_port()}"}).expect(0)


@pytest.mark.skipif(sys.platform != "linux", reason="the store of this system cannot be replaced for a test")
def test_a_python_without_certificates_trusts_the_systems(monkeypatch, tmp_path):
    """The list of places in which Linux systems keep theirs is replaced for the test."""
    openssl = importlib.import_module("truststore._openssl")
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "system.pem")
    monkeypatch.setattr(openssl, "_CA_FILE_CANDIDATES", [str(tmp_path / "system.pem")])
    for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "none"))

    async def status(url):
        async with outgoing.session() as session, session.get(url) as response:
            return response.status

    with http_server(lambda request: request.reply({}), context) as server:
        assert asyncio.run(status(server.url.replace("http", "https"))) == 200
