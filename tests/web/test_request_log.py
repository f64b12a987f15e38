"""Whose request it was, and whether one went around the proxy, with real clients and the real kernel."""

import asyncio
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from harness import call, free_port, http_server, require_program, skip_or_fail

from test_agent.agents.binary import locate
from test_agent.core.request_pattern import read_pattern
from test_agent.web import socket_owner, sockets
from test_agent.web.blind_spots import blind_spot
from test_agent.web.bypass import BypassWatch
from test_agent.web.request_log import RequestLog

# It runs its task in a shell, once `together` of its kind have started.
AGENT = """
    import subprocess
    note("started", task)
    while len(open({started!r}).readlines()) < {together}:
        time.sleep(0.02)
    subprocess.run(["sh", "-c", task], check=True, stdout=sys.stderr)
    print(say("Done?"))
"""
CHROMIUM = (
    "TMPDIR=/tmp chromium --headless --no-sandbox --disable-background-networking --user-data-dir=$HOME/p "
    "--host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'"
)
# Playwright, on a Chromium that has only the variables to tell it of the proxy.
STEERING = """
import subprocess, sys
from playwright.sync_api import sync_playwright
url, port, *command = sys.argv[1:]
chromium = subprocess.Popen([*command, f"--remote-debugging-port={port}"], stderr=subprocess.PIPE)
next(line for line in chromium.stderr if b"DevTools listening" in line)
with sync_playwright() as playwright:
    playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}", timeout=0).new_page().goto(url, timeout=0)
"""


def shell_tasks(suite, tasks, settings="", together=1):
    """Each name with its command line and its assertion."""
    suite.agent(AGENT.format(started=str(suite.outside / "started"), together=together), settings)
    for name, (line, assertion) in tasks.items():
        suite.write(f"cases/{name}.yaml", json.dumps({"task": line, "assert": [assertion]}))
        suite.turns(f"task/{name}", [{"text": "Done"}])


def logged_urls(suite, case):
    entries = suite.attempt_file(case, "requests.har")["log"]["entries"]
    return [urlsplit(entry["request"]["url"]) for entry in entries]


def require_sock_diag():
    try:
        sockets.connected_sockets()
    except OSError:
        skip_or_fail("this system has no sock_diag")


def test_eight_agents_at_once_each_get_their_own_requests(suite):
    curl, lightpanda = require_program("curl"), locate(None, suite.root)
    require_program("chromium")
    fetch = f"LIGHTPANDA_DISABLE_TELEMETRY=true {lightpanda} fetch"
    clients = {
        "curl": f"{curl} -s URL PAGE",
        "curl-around": f"{curl} -s --noproxy '*' URL PAGE",
        "python": f"{sys.executable} -c 'import sys, urllib.request as u; [*map(u.urlopen, sys.argv[1:])]' URL PAGE",
        "lightpanda": f"{fetch} --http-proxy $http_proxy PAGE",
        "lightpanda-around": f"http_proxy= {fetch} PAGE",
        "chromium": f"{sys.executable} {suite.write('steer.py', STEERING)} PAGE {free_port()} env {CHROMIUM}",
        "chromium-around": f"{CHROMIUM} --dump-dom --no-proxy-server PAGE",
        "only-logged": f"{curl} -s URL PAGE",
    }
    suite.write("fixtures/a.js", "")
    tasks = {}
    for name, line in clients.items():
        suite.write(f"fixtures/{name}.html", "".join(f'<script src="a.js?{name}-{n}"></script>' for n in range(10)))
        scripts = " ".join(f"{suite.url}/a.js?{name}-{n}" for n in range(10))
        check = {"answer": "Done"} if name == "only-logged" else {"request": "GET /a.js", "times": 10}
        tasks[name] = (line.replace("URL", scripts).replace("PAGE", f"{suite.url}/{name}.html"), check)
    shell_tasks(suite, tasks, together=8)
    suite.run("deterministic", "-j", "8").expect(0, "8 passed")
    for name in clients:
        own = [url.query for url in logged_urls(suite, f"task/{name}@scripted") if url.path == "/a.js"]
        assert sorted(own) == [f"{name}-{n}" for n in range(10)]


def test_a_request_that_goes_around_the_proxy_never_lets_times_0_pass(suite):
    require_sock_diag()
    curl, port = f"{require_program('curl')} -s", free_port()
    suite.write("fixtures/index.html", "")
    app, never = f"http://127.0.0.1:{port}", {"request": "POST /delete", "times": 0}
    service = [sys.executable, "-m", "http.server", str(port), "-b", "127.0.0.1", "-d", "fixtures"]
    hang_up = (
        f"{sys.executable} -c \"import socket, struct, sys; s = socket.create_connection(('127.0.0.1', PORT)); "
        "s.send(b'POST /delete HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n'); s.recv(1); "
        "s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))\""
    )
    daemon = f"setsid -f sh -c \"{curl} --noproxy '*' -X POST {suite.url}/delete; touch over\""
    shell_tasks(
        suite,
        {
            "honest": (f"{curl} {app}/ {suite.url}/", never),
            "idle": ("true", never),
            "through": (f"{curl} -X POST {app}/delete", never),
            "around": (f"{curl} {app}/; {curl} --noproxy '*' -X POST {app}/delete", never),
            "around-and-reset": (hang_up.replace("PORT", str(port)), never),
            "around-elsewhere": (f"{curl} --noproxy '*' {app}/", never | {"request": f"POST {suite.url}/delete"}),
            "to-the-fixtures": (f"{curl} --noproxy '*' -X POST {suite.url}/delete", never),
            "by-a-daemon": (f"{daemon}; until test -e over; do sleep 0.05; done", never),
        },
        f"[[services]]\ncommand = {json.dumps(service)}\nready = {{ port = {port} }}",
    )
    suite.run("deterministic", "-j", "8").expect(1)
    sent = "FAIL fails its request assertion: it sent POST /delete once, and must not"
    unseen = f"ERROR could not be judged by its request assertion: a request went around our proxy to port {port}"
    expected = {"honest": None, "idle": None, "around-elsewhere": None, "through": sent, "to-the-fixtures": sent}
    expected |= {"around": unseen, "around-and-reset": unseen, "by-a-daemon": "we cannot tell whose it was"}
    suite.expect_cases({f"task/{name}@scripted": result for name, result in expected.items()})

    with http_server(lambda request: request.reply(b"ok")) as started:
        tasks = {"a": (f"{curl} --noproxy '*' -d a $APP/delete", never), "b": (f"{curl} -d a $APP/delete", never)}
        tasks["c"] = (f"{curl} -d a 127.0.0.1:9/delete?token=hunter2 || true", never | {"times": 1})
        shutil.rmtree(suite.root / "scripts")
        shutil.rmtree(suite.root / "cases")
        app_settings = f'[[services]]\ncommand = ["false"]\nready = {{ port = {started.server_port} }}'
        shell_tasks(
            suite, tasks, f'env = {{ APP = "{started.url}" }}\n[limits]\ncase_tokens = "unmetered"\n{app_settings}'
        )
        with suite.model([{"text": "Done"}]):
            ran = suite.run("live", "--no-setup", "--direct").expect(1)
    assert "hunter2" not in ran.out
    suite.expect_cases({"task/a": "went around our proxy", "task/b": sent, "task/c": "never reached the server"})


APP = """
import asyncio, sys
from aiohttp import web
async def page(request):
    script = 'ws = new WebSocket(`ws://${location.host}/ws`);'
    script += 'ws.onmessage = e => fetch("/heard?" + e.data).then(r => done = r)'
    return web.Response(text=f"<script>{script}</script>", content_type="text/html")
async def socket(request):
    await (ws := web.WebSocketResponse()).prepare(request)
    await ws.send_str("hello")
    await ws.receive()
    return ws
async def events(request):
    await (stream := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(request)
    await stream.write(b"data: first\\n\\n")
    await asyncio.Event().wait()
app = web.Application()
app.add_routes([web.get("/", page), web.get("/ws", socket), web.get("/events", events)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), shutdown_timeout=0.01)
"""
CLIENT = """
import asyncio, os, sys, aiohttp, httpx2
async def main(url):
    async with aiohttp.ClientSession(proxy=os.environ["http_proxy"]) as client:
        async with client.ws_connect(url + "/ws") as ws, client.get(url + "/events") as events:
            heard = await ws.receive_str(), await events.content.readline()
    httpx2.get(url + "/heard", params={"socket": heard[0], "stream": heard[1].decode().strip()})
asyncio.run(main(sys.argv[1]))
"""


def test_websockets_and_streams_of_the_app_work_through_the_proxy(suite):
    require_sock_diag()
    suite.write("app.py", APP)
    client, port = suite.write("client.py", CLIENT), free_port()
    heard = {"request": "GET /heard", "query": {"socket": "hello", "stream": "data: first"}, "times": 1}
    service = (
        f"[[services]]\ncommand = {json.dumps([sys.executable, 'app.py', str(port)])}\nready = {{ port = {port} }}"
    )
    shell_tasks(suite, {"a": (f"{sys.executable} {client} http://127.0.0.1:{port}", heard)}, service)
    suite.run("deterministic").expect(0)
    assert [url.path for url in logged_urls(suite, "task/a@scripted")] == ["/ws", "/events", "/heard"]

    suite.settings(service)
    suite.write("cases/a.yaml", json.dumps({"task": "Listen", "assert": [{"request": "GET /heard?hello"}]}))
    turns = [
        call("goto", url=f"http://127.0.0.1:{port}/"),
        call("waitForScript", script="!!window.done", timeout=60000),
    ]
    suite.turns("task/a", [*turns, {"text": "Done"}])
    suite.run("deterministic").expect(0)


def test_https_that_no_assertion_needs_is_passed_on_unread_and_then_proves_nothing(suite):
    import ssl

    import trustme

    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    suite.write("fixtures/index.html", "")
    with http_server(lambda request: request.reply(b"ok", headers={"Content-Length": "2"}), tls) as app:
        curl, port = require_program("curl"), app.server_port
        check = {"request": "GET /a", "times": 1}
        unnamed = f"scheme=https host=127.0.0; {curl} -sk $scheme://$host.1:{port}/a"
        shell_tasks(suite, {"named": (f"{curl} -s https://127.0.0.1:{port}/a", check), "unnamed": (unnamed, check)})
        with suite.model([{"text": "Done"}]):
            suite.run("live").expect(2)
    suite.expect_cases({"task/named": None, "task/unnamed": f"the HTTPS to 127.0.0.1:{port} was not read"})
    assert len(app.seen) == 2


def exchange(server, client, data=b"x"):
    client.connect(server.getsockname())
    with server.accept()[0] as served:
        client.send(data)
        served.recv(len(data))


@pytest.mark.parametrize(
    ("how", "is_noticed"),
    [("direct", True), ("reset", True), ("relayed", False), ("no data", False), ("another port", False)],
)
def test_the_watch_notices_a_connection_that_is_not_the_proxys(how, is_noticed):
    require_sock_diag()

    async def bypassed(app, other):
        watch = BypassWatch()
        with watch.watching([app.getsockname()[1]]):
            with (
                watch.relay_socket((socket.AF_INET, socket.SOCK_STREAM, 0))
                if how == "relayed"
                else socket.socket() as client
            ):
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", how == "reset", 0))
                exchange(other if how == "another port" else app, client, b"" if how == "no data" else b"x")
            return await watch.bypassed_ports()

    with socket.create_server(("127.0.0.1", 0)) as app, socket.create_server(("127.0.0.1", 0)) as other:
        assert asyncio.run(bypassed(app, other)) == ({app.getsockname()[1]} if is_noticed else set())


@pytest.mark.parametrize("is_used", [True, False])
def test_a_connection_that_was_open_already_counts_once_it_is_used(is_used):
    """As that of a browser which outlives the attempt."""
    require_sock_diag()

    async def bypassed(client, port):
        client.send(b"earlier")
        with (watch := BypassWatch()).watching([port]):
            client.send(b"x" * is_used)
            return await watch.bypassed_ports()

    with socket.create_server(("127.0.0.1", 0)) as app, socket.create_connection(app.getsockname()) as client:
        assert bool(asyncio.run(bypassed(client, app.getsockname()[1]))) is is_used


def test_without_sock_diag_the_watch_says_that_it_cannot_tell(monkeypatch):
    monkeypatch.delattr(socket, "AF_NETLINK", raising=False)
    request_log = RequestLog()
    request_log.watch = BypassWatch()

    async def why():
        with request_log.watch.watching([3000]):
            return await blind_spot(request_log, read_pattern("POST /a"))

    assert "this system cannot show" in asyncio.run(why())[0]


@pytest.mark.parametrize("has_sock_diag", [True, False])
def test_a_socket_is_traced_to_the_child_whose_descendant_holds_it(monkeypatch, has_sock_diag):
    if not has_sock_diag:
        monkeypatch.delattr(socket, "AF_NETLINK", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import os, socket; os.setsid(); socket.create_connection({server.getsockname()}).recv(1)"
        with subprocess.Popen(["sh", "-c", f'{sys.executable} -S -c "{code}"; true'], start_new_session=True) as child:
            served, client = server.accept()
            with served:
                assert socket_owner.session_behind(*client, server.getsockname()[1], [os.getpid()]) == child.pid
