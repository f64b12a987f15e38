"""What is left after `kill -9` of a run."""

import json
import os
import signal
import sys
from contextlib import suppress

import psutil
import pytest
from harness import REPOSITORY, finish, http_server, is_gone, require_program, sh, skip_or_fail, step, wait_for

OK = ("exit_code", "0")
STRAYS = """
import os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
def stay(name):
    with open("../pids", "a") as file: print(os.getpid(), file=file)
    time.sleep(300)
if not os.fork():
    os.setsid()
    if not os.fork(): stay("a daemon")
    os._exit(0)
if not os.fork():
    os.setpgid(0, 0)
    os.execve("/bin/sh", ["sh", "-c", "echo $$ >> ../pids; exec /bin/sleep 300"], {})
stay("itself")
"""


def kill_and_wait(run, pids, kill=os.kill):
    """It fails if one of them stays, and then ends that."""
    try:
        kill(run.pid, signal.SIGKILL)
        finish(run)
        wait_for(lambda: all(map(is_gone, pids)), seconds=30)
    finally:
        for pid in (pid for pid in pids if not is_gone(pid)):
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)


def descendants(run):
    return [each.pid for each in psutil.Process(run.pid).children(recursive=True)]


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_services_steps_and_their_daemons_end_although_they_ignore_term(suite, kill):
    suite.write("strays.py", STRAYS)
    suite.settings(f"[[services]]\ncommand = {json.dumps([sys.executable, '-S', 'strays.py'])}")
    suite.drill("a", sh(f"{sys.executable} -S strays.py", OK))
    run = suite.start(start_new_session=True)
    wait_for(lambda: len(suite.notes("pids")) == 6)
    kill_and_wait(run, [*suite.notes("pids"), *descendants(run)], kill)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets us adopt a daemon")
def test_a_daemon_without_variables_ends_and_a_job_of_the_calling_shell_stays(suite):
    daemon = (
        f"({require_program('setsid')} env -i /bin/sh -c 'echo $$ > ../daemon; exec /bin/sleep 300' >/dev/null 2>&1 &)"
    )
    suite.drill_suite(configure=[daemon])
    suite.drill("a", sh("sleep 2; echo $$ > ../step; sleep 300", OK), step_timeout=300)
    run = suite.start(prefix=["sh", "-c", 'sleep 300 >/dev/null 2>&1 & echo $! > ../job; exec "$@"', "sh"])
    wait_for(lambda: suite.notes("step"))
    (job,) = suite.notes("job")
    kill_and_wait(run, [pid for pid in (*suite.notes("daemon"), *descendants(run)) if str(pid) != job])
    assert not is_gone(job)
    os.kill(int(job), signal.SIGKILL)


def test_lightpanda_chromium_and_a_probe_end(suite):
    require_program("node")
    if not (modules := REPOSITORY / "examples/probes/node_modules").is_dir():
        skip_or_fail("run `npm install` in examples/probes")
    (suite.root / "node_modules").symlink_to(modules)
    suite.with_chromium()
    with http_server(lambda request: request.reply(b"<p>Hello", headers={"Content-Type": "text/html"})) as server:
        suite.replay("a", f'await new Page().goto("{server.url}/replay"); for (;;);', "1")
        code = f'async ({{ page }}) => {{ await page.goto("{server.url}/probe"); for (;;); }}'
        suite.write("scripts/b.spec.ts", f'import {{ test }} from "@playwright/test";\ntest("it", {code});')
        suite.drill("c", step("browser_navigate", url=f"{server.url}/drill"), sh("sleep 300", OK))
        run = suite.start("-j", 3, "--timeout", 300, start_new_session=True)
        wait_for(lambda: {request.path for request in server.seen} >= {"/replay", "/probe", "/drill"})
        kill_and_wait(run, descendants(run), os.killpg)


def test_the_variable_has_one_name_and_keeps_the_mark_of_an_outer_run(suite):
    suite.drill("a", sh("env | grep ^TEST_AGENT_RUN > ../seen", OK))
    suite.run(env={"TEST_AGENT_RUN": "outer"}).expect(0)
    (seen,) = suite.notes("seen")
    assert seen.split()[:-1] == ["TEST_AGENT_RUN=outer"]
