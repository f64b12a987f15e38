"""`steps`, `use` and `login`, and what Astonish's drills need."""

import json

import pytest
from harness import do, http_server, lint, load, page_has, sh, step

FINE = sh("true", ("exit_code", "0"))


def with_steps(folder, steps, base_url="http://127.0.0.1:1", **more):
    suite = {"type": "drill_suite", "suite_config": {"base_url": base_url}, "steps": steps, **more}
    folder.write("drills/app.yaml", json.dumps(suite, indent=1))


@pytest.mark.parametrize(
    ("steps", "more", "node", "file", "what"),
    [
        ({"open": [FINE]}, {}, {"use": "opn"}, "a", "unknown steps 'opn'; did you mean 'open'?"),
        ({"open": [FINE]}, {}, {"use": "open", "args": {}}, "a", "unknown key 'args'"),
        ({"open": [FINE]}, {"login": "opn"}, FINE, "app", "login names unknown steps 'opn'"),
        ({"a": [{"use": "b"}], "b": [{"use": "a"}]}, {}, {"use": "a"}, "app", "use themselves: a → b → a"),
        ({"open": []}, {}, FINE, "app", "have no node"),
        ({"open": [step("shell_comand")]}, {}, {"use": "open"}, "app", "unknown tool"),
        ({f"s{n}": [{"use": f"s{n + 1}"}] * 9 for n in range(8)} | {"s8": [FINE]}, {}, {"use": "s0"}, "a", "the limit"),
        ({}, {}, do("request_human"), "a", "use `login` in the suite's file"),
        ({}, {}, do("click", ("exit_code", "x"), selector="a"), "a", "number"),
    ],
)
def test_a_mistake_is_refused_in_its_own_file(folder, steps, more, node, file, what):
    with_steps(folder, steps, **more)
    folder.drill("a", node, FINE)
    errors = load(folder).errors
    assert errors[0].startswith(f"drills/{file}.yaml:") and what in errors[0], errors


def test_lint_suggests_request_where_an_assertion_would_send_its_own(folder):
    own = {"status_code": "GET /api/me 200"}
    folder.drill("a", do("navigate", own, url="/"))
    lint(folder).expect_warnings("add `request: GET /api/me`")
    folder.drill("a", do("navigate", own, {"request": "GET /api/me"}, url="/"))
    folder.drill("b", step("http_request", own, {"status_code": "POST /a 200"}, url="/api/me"))
    assert lint(folder).expect_no_errors().warnings == []


def test_shared_steps_and_a_flow_without_start_run_in_order(suite):
    with_steps(suite, {"greet": [sh("echo {{who}} >> ../order"), {"use": "tell"}], "tell": [sh("echo told")]})
    nodes = [
        sh("echo last {{said}} >> ../order", name="last"),
        {"name": "first", "use": "greet", "assert": {"contains": "told"}, "save": {"said": "."}},
    ]
    drill = {"type": "drill", "suite": "app", "parameters": [{"who": "ada"}], "nodes": nodes}
    suite.write("drills/a.yaml", json.dumps(drill | {"flow": [{"from": "first", "to": "last"}]}))
    suite.drill("b", {"name": "hello", "use": "tell", "assert": {"contains": "Bergen"}})
    suite.run().expect(1, "PASS: drill/a/1", "FAIL: drill/b fails at hello: the output lacks 'Bergen'")
    assert suite.notes("order") == ["ada", "last told"]


def test_the_login_runs_once_and_each_drill_starts_from_it(suite):
    def answer(request):
        cookie = {"Set-Cookie": "who=ada"} if request.path == "/login" else {}
        page = f"<p>{request.headers['Cookie']}<script>document.write(' ', sessionStorage.a, localStorage.b)</script>"
        request.reply(page.encode(), headers={"Content-Type": "text/html", **cookie})

    store = do("run_code", code="sessionStorage.a = 'S'; localStorage.b = 'L'; return 7", save={"number": "."})
    suite.with_chromium()
    with http_server(answer) as server:
        with_steps(suite, {"in": [do("navigate", url="/login"), store]}, server.url, login="in")
        suite.drill("a", do("navigate", page_has("who=ada SL"), url="/{{number}}"), do("cookies", action="clear"))
        suite.drill("b", step("http_request", ("contains", "who=ada"), url="/", user="browser"))
        suite.drill("c", do("navigate", page_has("None undefinedundefined"), url="/"), login=False)
        suite.run().expect(0, "3 passed")
        with_steps(suite, {"in": [step("http_request", ("contains", "Bergen"), url="/login")]}, server.url, login="in")
        suite.drill("a", FINE)
        ran = suite.run().expect(2, "could not be run: the login fails at in/step 1", "At drills/app.yaml:")
    assert ran.verdicts == {"drill/a": "ERROR", "drill/b": "ERROR", "drill/c": "PASS"}
    assert [request.path for request in server.seen if request.path in ("/login", "/7")] == ["/login", "/7", "/login"]


def test_a_suite_that_cannot_be_read_is_the_only_error(folder):
    folder.drill("a", {"use": "open"})
    folder.write("drills/app.yaml", "type: drill_suite\nsteps: [")
    assert [error.partition(":")[0] for error in load(folder).errors] == ["drills/app.yaml"]
