import json
import socket
import sys

import pytest
from harness import free_port, is_gone

APP = """
import os, sys, time
from http.server import *
open("pid", "w").write(str(os.getpid()))
print("x" * 99 + "\\n", end="", flush=True) if "--quiet" in sys.argv else print(("x" * 99 + "\\n") * 400_000)
print("key:", os.environ.get("GEMINI_API_KEY"), "token:", os.environ.get("APP_TOKEN"), flush=True)
started = time.time()
class App(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/crash":
            print("out of luck", flush=True); os._exit(3)
        state = b"<h1>ready</h1>" if time.time() > started + 0.5 else b"<h1>starting</h1>"
        status = b"404" if self.path == "/gone" else b"200"
        self.wfile.write(b"HTTP/1.0 " + status + b" X\\r\\nContent-Type: text/html\\r\\n\\r\\n" + state)
HTTPServer(("127.0.0.1", int(sys.argv[1])), App).serve_forever()
"""


@pytest.fixture
def app(suite):
    port = free_port()
    suite.write("app.py", APP)
    suite.write("fixtures/a.html", "")

    def declare(page="", ready='contains = "ready"', flags=("--quiet",)):
        suite.settings(f"""
            [[services]]
            name = "shop"
            command = {json.dumps([sys.executable, "app.py", str(port), *flags])}
            env = {{ APP_TOKEN = "t0ps3cret" }}
            ready = {{ url = "http://127.0.0.1:{port}/status", {ready} }}
        """)
        visit = f'const page = new Page(); await page.goto("http://127.0.0.1:{port}/{page}");'
        suite.replay("a", visit + 'return page.extract({h: "h1"})', '{"h": "ready"}')
        return port

    return declare


def test_a_service_is_ready_before_the_cases_and_stopped_after(suite, app):
    app(flags=())
    suite.run(env={"GEMINI_API_KEY": "some-key", "http_proxy": "http://127.0.0.1:1"}).expect(0, "PASS: replay/a")
    assert is_gone(suite.read("pid"))
    log = (suite.last_run / "services/shop.log").read_text()
    assert "key: None token: ***" in log
    assert len(log) <= 2**20


def test_a_service_that_never_gets_ready(suite, app):
    app(ready='contains = "never", timeout = 8')
    ran = suite.run().expect(2, "the service shop was not ready after 8 s", "    | key: None token: ***")
    assert ran.verdicts == {}
    assert is_gone(suite.read("pid"))
    assert not suite.report["complete"]


@pytest.mark.parametrize(
    ("command", "message"),
    [(["sh", "-c", "echo no database; exit 4"], "| no database"), (["./gone"], "cannot start ./gone")],
)
def test_a_service_that_does_not_start(suite, command, message):
    suite.replay("a", "return 1", "1")
    suite.settings(f"[[services]]\ncommand = {json.dumps(command)}\nready = {{ port = {free_port()} }}")
    suite.run().expect(2, message)


def test_a_service_that_dies_makes_errors_and_not_failures(suite, app):
    app("crash")
    suite.run().expect(2, "ERROR: replay/a", "the service shop exited with code 3", "| out of luck")


def test_a_service_that_answers_before_we_start_it(suite, app):
    with socket.create_server(("127.0.0.1", port := app())):
        suite.run().expect(2, f"port {port} already answers")
    assert not (suite.root / "pid").exists()


def test_a_services_404_does_not_become_a_golden(suite, app):
    app("gone")
    suite.write("golden/a.json", '{"h": "Shop"}')
    suite.run("update-golden").expect(1, "/gone was a 404")


def test_a_dead_service_is_never_green_and_leaks_no_inherited_secret(suite):
    suite.replay("a", "const end = Date.now() + 1000; while (Date.now() < end); return 1", "1")
    suite.settings('[[services]]\ncommand = ["sh", "-c", "echo $DB_PASSWORD"]')
    suite.run(env={"DB_PASSWORD": "topsecret1"}).expect(2, "ERROR: replay/a", "exited with code 0", "| ***")
    assert "topsecret1" not in suite.everything_written()
