import json
import os
import socket
import sys

import pytest
from harness import completion, finish, require_program, sealed


@pytest.fixture(autouse=True)
def namespaces():
    sealed()


def test_only_loopback_is_there_and_it_is_not_the_machines(suite):
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.agent('import socket; note("interfaces", socket.if_nameindex()); print(say(task))')
    with suite.provider(lambda request: request.reply(completion())) as provider:
        suite.run("--sealed").expect(2, "ERROR: qa/a/oslo", "a sealed run reaches only a model that is one of its")
    assert provider.seen == []
    assert suite.report["agent"]["sealed"]
    assert "'lo')" in suite.notes("interfaces")[0]
    assert "eth" not in suite.notes("interfaces")[0]


def test_runs_do_not_compete_for_the_port(suite):
    suite.write("fixtures/a.html", "<h1>Oslo</h1>")
    suite.replay("a", suite.visit("a.html") + 'return page.extract({h: "h1"})', '{"h": "Oslo"}')
    with socket.create_server(("127.0.0.1", suite.port)):
        suite.run().expect(2, "is in use")
        for run in [suite.start(command, "--sealed") for command in ("all", "deterministic", "update-golden")]:
            finish(run).expect(0)


def without_rights(*before):
    """As a user who may make no network namespace, except within a user namespace of their own."""
    drop = [require_program("setpriv"), "--bounding-set=-sys_admin,-net_admin", "--inh-caps=-all"]
    return [require_program("unshare"), "-r", "sh", "-c", " && ".join([*before, 'exec "$@"']), "sh", *drop]


def test_it_needs_no_privilege(suite):
    suite.replay("a", "return 1", "1")
    server = json.dumps([sys.executable, "-m", "http.server", "-b", "127.0.0.1"])
    suite.settings(f"[[services]]\ncommand = {server}\nready = {{ port = 8000 }}")
    suite.run("--sealed", prefix=without_rights()).expect(0)
    assert suite.last_run.stat().st_uid == os.getuid()


def test_where_it_is_forbidden_nothing_runs(suite):
    suite.replay("a", "return 1", "1")
    prefix = without_rights("echo 0 > /proc/sys/user/max_user_namespaces")
    assert suite.run("--sealed", prefix=prefix).expect(2, "this system forbids the network namespace").out == ""
