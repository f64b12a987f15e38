"""A drill suite's set-up and teardown."""

import json
import os
import signal
import socket
import sys

import pytest
from harness import finish, free_port, processes_in, sh, step, wait_for

OK = ("exit_code", "0")
APP = """
import json, os, sys
from http.server import *
print("listening with", os.environ.get("TOKEN"), flush=True)
asked = 0
class App(BaseHTTPRequestHandler):
    def do_GET(self):
        global asked
        asked += 1
        if self.path == "/crash":
            print("out of luck", flush=True); os._exit(3)
        body = json.dumps({"done": asked in (2, 4, 5, 6), "asked": asked})
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + body.encode())
HTTPServer(("127.0.0.1", int(sys.argv[1])), App).serve_forever()
"""


@pytest.fixture
def port(suite):
    suite.write("app.py", APP)
    return free_port()


def serve(port):
    return f"{sys.executable} -S app.py {port}"


def on_port(port, **more):
    return {"type": "port", "port": port, "stable_count": 1, **more}


def note(word):
    return f"echo {word} >> ../order"


def test_everything_happens_in_order_and_a_ready_check_waits_for_a_stable_answer(suite, port):
    ready = {
        "type": "http",
        "url": f"http://{{{{CONTAINER_IP}}}}:{port}/",
        "pattern": '"done": *true',
        "interval": 0.01,
    }
    worker = {
        "name": "worker",
        "setup": f"sleep 0.3; {note('$WHO')}; echo up; sleep 100",
        "environment": {"WHO": "worker"},
    }
    worker |= {"ready_check": {"type": "output_contains", "pattern": "up"}, "teardown": note("worker-down")}
    suite.drill_suite(
        environment={"WHO": "suite"},
        configure=[note("configure")],
        setup=[f"sleep 0.4; {note('build')}", serve(free_port())],
        services=[worker, {"name": "web", "setup": f"{note('web')}; {serve(port)}", "teardown": note("web-down")}],
        ready_check=ready,
        teardown=["exit 7", note("teardown")],
    )
    suite.drill("a", sh(note("a-$WHO")), step("http_request", ("jq", ".asked == 7"), url=f"http://localhost:{port}/"))
    suite.drill("b", sh(note("b"), ("exit_code", "1")))
    suite.run("-j", "4").expect(1, "PASS: drill/a", "`exit 7`, of the teardown of app, exited with code 7")
    order = ["configure", "build", "worker", "web", "a-suite", "b", "web-down", "worker-down", "teardown"]
    assert suite.notes("order") == order
    assert "listening" in (suite.last_run / "services/app/web.log").read_text()
    assert not processes_in(suite.root)


def test_a_daemon_is_the_teardowns_to_stop_and_two_suites_take_turns(suite, port):
    options = "start_new_session=True, stdout=s.DEVNULL, stderr=s.DEVNULL"
    suite.write("detach.py", f"import subprocess as s, sys; print(s.Popen(sys.argv[1:], {options}).pid)")
    detach = f"{sys.executable} -S detach.py {serve(port)} >pid"
    stop = f"kill $(cat pid); while kill -0 $(cat pid); do sleep 0.1; done; {note('stopped')}"
    for name in ("one", "two"):
        suite.drill_suite(name, setup=[detach], ready_check=on_port(port), teardown=[stop])
        suite.drill(f"of-{name}", step("http_request", ("exit_code", "200"), url=f"http://127.0.0.1:{port}/"), of=name)
    suite.drill(
        "then-crash", step("http_request", ("exit_code", "200"), url=f"http://127.0.0.1:{port}/crash"), of="two"
    )
    suite.run("-j", "4").expect(
        2,
        "2 passed",
        f"ERROR: drill/then-crash could not be judged: the service setup-1 no longer answers on port {port}",
    )
    assert suite.notes("order") == ["stopped"] * 2


def test_a_set_up_that_fails_makes_errors_with_its_log_and_is_torn_down(suite, port):
    stacks = {
        "configure": {"configure": ["echo no config; exit 4"]},
        "early": {"setup": ["echo no database; exit 5"], "ready_check": on_port(port)},
        "never": {"setup": ["echo still thinking; sleep 100"], "ready_check": on_port(port, timeout=3)},
        "dies": {"services": [{"name": "web", "setup": f"exec {serve(port)}", "ready_check": on_port(port)}]},
    }
    for name, config in stacks.items():
        suite.drill_suite(name, **config, teardown=[note(name)])
        suite.drill(
            f"z-{name}",
            step("http_request", ("exit_code", "200"), url=f"http://127.0.0.1:{port}/crash"),
            of=name,
            max_retries=2,
        )
    suite.replay("a", "return 1", "1")
    suite.run().expect(2, "| no config", "| no database", "| still thinking", "| out of luck")
    suite.expect_cases(
        {
            "replay/a": None,
            "drill/z-configure": "ERROR could not be run: `echo no config; exit 4`, of configure, exited with code 4",
            "drill/z-early": "ERROR could not be run: the service setup-1 exited with code 5 before it was ready",
            "drill/z-never": f"the suite never was not ready after 3 s: port {port} is closed",
            "drill/z-dies": "ERROR could not be judged: the service web exited with code 3",
        }
    )
    assert sorted(suite.notes("order")) == sorted(stacks)
    assert not processes_in(suite.root)


LOGIN = {"username": "ada", "password": "corr3ct horse"}
CREDENTIALS = {"TEST_AGENT_CREDENTIAL_SHOP_LOGIN": json.dumps(LOGIN), "TEST_AGENT_CREDENTIAL_API": "plain-t0ken"}
INJECTION = {
    "credentials": {"login": "shop-login"},
    "credential_injection": {
        "env": [{"credential": "api", "var": "TOKEN", "field": "value"}],
        "files": [
            {"credential": "login", "path": "conf/new/pass", "field": "password"},
            {"credential": "login", "path": "app.env", "format": "dotenv", "mode": "0640"},
        ],
    },
}


def left_of_injection(suite):
    return sorted(
        path.name for path in suite.root.iterdir() if "conf" in path.name or "app.env" in path.name
    ), suite.read("app.env")


def test_credentials_come_first_are_redacted_and_go_again(suite, port):
    suite.write("app.env", "mine")
    suite.drill_suite(
        **INJECTION, configure=["ls -l conf/new/pass app.env >../modes"], setup=[serve(port)], ready_check=on_port(port)
    )
    suite.drill("a", sh('. ./app.env; echo "$username $password $(cat conf/new/pass) $TOKEN"', ("contains", "x" * 9)))
    ran = suite.run(env=CREDENTIALS).expect(1, "| ada *** *** ***")
    assert [line[:10] for line in suite.notes("modes")] == ["-rw-r-----", "-rw-------"]
    assert "listening with ***" in (suite.last_run / "services/app/setup-1.log").read_text()
    assert not [each for each in ("corr3ct", "plain-t0ken") if each in ran.out + suite.everything_written()]
    assert left_of_injection(suite) == (["app.env"], "mine")
    suite.run().expect(2, "ERROR: drill/a", "the credential api is missing; set TEST_AGENT_CREDENTIAL_API")


@pytest.mark.parametrize("ending", ["interrupt", "interrupted-teardown", "fail-fast", "kill"])
def test_teardown_and_injected_files_however_the_run_ends(suite, port, ending):
    suite.write("app.env", "mine")
    teardown = [f"touch leaving; sleep 0.5; {note('down')}"]
    suite.drill_suite(
        **INJECTION,
        **({} if ending == "kill" else {"setup": [serve(port)], "ready_check": on_port(port)}),
        teardown=teardown,
    )
    suite.drill(
        "a",
        sh(
            "touch up; " + ("sleep 100" if ending == "interrupt" else "kill -9 $PPID" if ending == "kill" else "false"),
            OK,
        ),
    )
    process = suite.start("--fail-fast", env=CREDENTIALS) if ending == "fail-fast" else suite.start(env=CREDENTIALS)
    if ending.startswith("interrupt"):
        wait_for((suite.root / ("up" if ending == "interrupt" else "leaving")).exists)
        process.send_signal(signal.SIGINT)
    finish(process).expect({"fail-fast": 1, "kill": -9}.get(ending, 130))
    if ending == "kill":  # the next run finds what was put aside
        suite.drill("a", sh("true", OK))
        suite.run(env=CREDENTIALS).expect(0)
        os.removedirs(suite.root / "conf/new")
    assert suite.notes("order") == ["down"]
    assert left_of_injection(suite) == (["app.env"], "mine")
    assert not processes_in(suite.root)


def test_no_setup_only_injects(suite, port):
    suite.drill_suite(
        **INJECTION, configure=[note("c")], setup=[note("s")], ready_check=on_port(port), teardown=[note("t")]
    )
    suite.drill("a", sh('test -s conf/new/pass && test "$TOKEN"', OK))
    with socket.create_server(("127.0.0.1", port)):
        suite.run(env=CREDENTIALS).expect(2, f"port {port} already answers", "or pass --no-setup")
        suite.run("--no-setup", env=CREDENTIALS).expect(0)
    assert suite.notes("order") == []


def test_instructions(suite):
    ready = on_port(3000)
    suite.drill_suite(
        **INJECTION, template="@shop", workspace="/srv/a b", setup=["./start"], ready_check=ready, teardown=["./stop"]
    )
    suite.drill("a", sh("true", OK))
    out = suite.run("instructions", "app", env=CREDENTIALS).expect(0).out
    texts = [
        "@shop",
        "git -C '/srv/a b' checkout main",
        "TEST_AGENT_CREDENTIAL_SHOP_LOGIN",
        "conf/new/pass",
        "./start",
        "port 3000",
        "--no-setup",
        "./stop",
    ]
    assert sorted(texts, key=out.index) == texts
    assert "***" not in out
    suite.drill_suite(run_instructions="Ask Ada.\nThen run.\n")
    assert suite.run("instructions", "drills/app.yaml").expect(0).out == "Ask Ada.\nThen run.\n"
    suite.run("instructions", "ap").expect(2, "did you mean 'app'?")


def test_the_last_setup_command_is_awaited_when_another_has_opened_the_port(suite, port):
    suite.drill_suite(setup=[serve(port), "sleep 1; echo no seed; exit 1"], ready_check=on_port(port))
    suite.drill("a", sh("true", OK))
    suite.run().expect(2, "setup-2 exited with code 1", "| no seed")


def test_a_file_that_was_written_after_a_killed_run_is_the_users(suite):
    suite.drill_suite(**INJECTION)
    suite.drill("a", sh("kill -9 $PPID", OK))
    suite.run(env=CREDENTIALS).expect(-9)
    suite.write("app.env", "mine")
    suite.drill("a", sh("true", OK))
    suite.run(env=CREDENTIALS).expect(0)
    assert suite.read("app.env") == "mine"


def test_a_password_in_a_suites_address_is_masked(suite):
    suite.drill_suite(base_url=f"http://ada:plain-t0ken@127.0.0.1:{free_port()}")
    suite.drill("a", step("http_request", ("contains", "x"), url="/"))
    ran = suite.run()
    assert (
        ran.code
        and "127.0.0.1" in ran.out
        and "t0ken" not in str(ran)
        and "t0ken" not in str(suite.everything_written())
    )


def test_a_service_whose_port_closes_before_it_exits_is_dead_all_the_same(suite, port):
    script = f"""import os, socket, time
server = socket.create_server(("127.0.0.1", {port}))
while not (client := server.accept()[0]).recv(100):
    pass
server.close(), client.close(), time.sleep(0.3), os._exit(3)"""
    suite.write("dying.py", script)
    suite.drill_suite(
        services=[{"name": "web", "setup": f"exec {sys.executable} dying.py", "ready_check": on_port(port)}]
    )
    suite.drill("a", step("http_request", ("exit_code", "200"), url=f"http://127.0.0.1:{port}/"))
    suite.run().expect(2, "ERROR: drill/a could not be judged: the service web exited with code 3")
