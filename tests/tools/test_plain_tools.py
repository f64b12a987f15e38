"""Shell, files, SQL and HTTP, and the assertions on their output."""

import base64
import email
import json
import sqlite3
import time
from contextlib import closing

from harness import REPOSITORY, free_port, http_server, processes_in, sh, step

from test_agent.assertions.registry import ASSERTIONS
from test_agent.tools.registry import TOOLS

OK = ("exit_code", "0")


def run_each(suite, table, **options):
    """A drill for each name, of the steps that come before its expected message."""
    for name, (*steps, _) in table.items():
        suite.drill(name, *steps)
    ran = suite.run(**options)
    suite.expect_cases({f"drill/{name}": row[-1] for name, row in table.items()})
    return ran


def test_assertions_on_a_commands_output(suite):
    def says(*claim):
        return sh("""echo '{"id": 12345678901234567890, "to": ["Oslo"]}'; echo careful >&2""", claim)

    run_each(
        suite,
        {
            "contains": [says("contains", "careful"), None],
            "case": [says("contains", "oslo"), "FAIL fails at step 1: the output lacks 'oslo'"],
            "absent": [says("not_contains", "Bergen"), None],
            "present": [says("not_contains", "Oslo"), "the output contains 'Oslo'"],
            "regex": [says("regex", r"\d{20}"), None],
            "no-match": [says("regex", "^Oslo"), "does not match"],
            "jq": [says("jq", '.to == ["Oslo"] and $step.stderr == "careful\\n"'), None],
            "truthy": [says("jq", ".to"), "breaks .to"],
            "code": [sh("exit 3", ("exit_code", "3")), None],
            "other-code": [sh("exit 130", ("contains", "0", "exit_code")), "the exit code is 130, not 0"],
            "unexcused": [sh("echo fine; exit 1", ("contains", "fine")), "the command exited with code 1"],
            "unasserted": [sh("false"), sh("true", OK), "at step 1: the command exited with code 1"],
            "saved": [
                {**says("contains", "id"), "save": {"n": ".id"}},
                sh("echo {{n}}", ("regex", "^1234\\d+7890$")),
                None,
            ],
            "unsaved": [sh("echo {}", OK, save={"n": ".id"}), "the filter for n gave no value"],
            "saved-twice": [sh("echo [1,2]", OK, save={"n": ".[]"}), "more than one value"],
            "saved-empty": [sh("true", save={"n": "."}), sh("echo a", ("contains", "{{n}}")), "is empty"],
            "folder": [sh("pwd", ("regex", "/drills$"), working_dir="drills"), None],
            "no-folder": [sh("pwd", OK, working_dir="gone"), "gone is not a folder"],
            "escaped": [sh(r"""printf '%s' '["a \"b\""]'""", ("not_contains", 'a "b"')), "the output contains"],
            "part-of-code": [sh("exit 130", ("regex", "0", "exit_code")), "does not match"],
            "running": [sh("sleep 100", OK, background=True), "its command is still running"],
            "long-name": [step("sql_query", ("contains", "x"), database="x" * 300, query="SELECT 1"), "FAIL"],
            "no-key": [sh("env", ("not_contains", "GEMINI_API_KEY")), None],
        },
        env={"GEMINI_API_KEY": "some-key"},
    ).expect(1, "It contains that in a different letter case.", "At drills/case.yaml:")


def test_time_limits_and_what_is_left_in_the_background(suite):
    suite.drill("step", sh("echo so far; sleep 100", OK), step_timeout=2)
    suite.drill("own", sh("sleep 3", OK, timeout=20), step_timeout=2)
    suite.drill("whole", sh("sleep 100", OK), sh("touch later"), timeout=0.4, on_fail="continue")
    suite.drill("regex", sh("echo " + "a" * 40, ("regex", "(a+)+b")), step_timeout=3)
    for name, start in (
        ("flag", sh("echo $$ >flag; exec sleep 100", background=True)),
        ("amp", sh("sleep 100 & echo $! >amp")),
    ):
        suite.drill(name, start, sh(f"until test -s {name}; do sleep 0.1; done; kill -0 $(cat {name})", OK))
    suite.run().expect(1, "| so far")
    late = {
        "step": "timed out after 2 s",
        "whole": "the drill timed out after 0.4 s",
        "regex": "regex assertion timed out",
    }
    suite.expect_cases({f"drill/{name}": late.get(name) for name in (*late, "own", "flag", "amp")})
    assert not (suite.root / "later").exists()
    assert not processes_in(suite.root)


def test_files_and_sql(suite):
    with closing(sqlite3.connect(suite.root / "a b?.db")) as database:
        database.executescript("CREATE TABLE t (n, b); INSERT INTO t VALUES ('Ada', x'00ff')")

    def sql(query, *claims, database="a b?.db"):
        return step("sql_query", *claims, database=database, query=query)

    write = step("write_file", file_path="new/a.txt", content="one\ntwo\nthree\n")
    forever = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT"
    run_each(
        suite,
        {
            "lines": [write, step("read_file", ("regex", "^two$"), path="new/a.txt", offset=2, limit=1), None],
            "past": [write, step("read_file", ("not_contains", "x"), path="new/a.txt", offset=4), "ends before line 4"],
            "gone": [step("read_file", ("not_contains", "x"), path="gone"), "gone cannot be read"],
            "rows": [sql("SELECT *, 1 AS n FROM t LIMIT 1", ("jq", '. == [{n: "Ada", b: "00ff", "n:3": 1}]')), None],
            "writes": [
                sql("INSERT INTO t VALUES (1, 2)"),
                sql("SELECT count(*) c FROM t", ("contains", '"c":2')),
                None,
            ],
            "typo": [sql("SELECT x FROM t", ("not_contains", "x")), "no such column: x"],
            "no-database": [sql("SELECT 1", ("contains", "1"), database="no.db"), "there is no database at no.db"],
            "endless": [sql(f"{forever} n FROM c", ("contains", "1")), "more than the limit of 100,000 rows"],
        },
    )
    assert not (suite.root / "no.db").exists()
    suite.drill("slow", sql(f"{forever} max(n) FROM c", ("contains", "1")), step_timeout=0.3)
    suite.run("drill/slow").expect(1, "the query timed out after 0.3 s")


def test_http(suite):
    def answer(request):
        if request.path == "/slow":
            time.sleep(2)
        moves = {"/login": "/me", "/away": f"{other.url}/me", "/loop": "/loop"}
        if request.path in moves:
            request.reply(b"", 302, {"Location": moves[request.path], "Set-Cookie": "who=ada"})
        else:
            body = {"ok": True, "cookie": request.headers["Cookie"], "method": request.command}
            request.reply(json.dumps(body, separators=(",", ":")).encode(), 404 if request.path == "/gone" else 200)

    def get(url, *claims, **args):
        return step("http_request", *claims, url=url, **args)

    suite.write("data.csv", "a,b")
    fine, parts = ("exit_code", "200"), [{"name": "t", "value": "é"}, {"name": "f", "file_path": "data.csv"}]
    with http_server(answer) as server, http_server(answer) as other:
        suite.drill_suite(base_url=server.url)
        run_each(
            suite,
            {
                "spellings": [get("/", ("contains", '"ok":true'), ("contains", '"ok": true'), ("jq", ".ok")), None],
                "gone": [get("/gone", ("contains", "ok")), "/gone answered 404"],
                "excused": [get("/gone", ("exit_code", "404")), get("/gone", ("jq", "$step.status_code == 404")), None],
                "user": [
                    get("/login", ("jq", '.cookie == "who=ada" and .method == "GET"'), method="post", user="a"),
                    get("/me", ("contains", "who=ada"), user="a"),
                    get("/me", ("jq", ".cookie == null"), user="b"),
                    get("/me", ("jq", ".cookie == null")),
                    None,
                ],
                "stay": [get("/login", ("jq", '$step.headers.location == "/me"'), follow_redirects=False), None],
                "loop": [get("/loop", fine), "redirected more than 10 times"],
                "cut": [get("/", ("not_contains", "method"), max_bytes=5), "ERROR could not be judged"],
                "cut-end": [get("/", ("regex", '^{"ok$'), max_bytes=4), "ERROR could not be judged"],
                "cut-saved": [get("/", fine, max_bytes=4, save={"v": "."}), "nothing is saved"],
                "other-name": [get("/gone", ("jq", "$step.exit_code < 400")), "breaks"],
                "slow": [get("/slow", fine, timeout=0.2), "did not answer within 0.2 s"],
                "closed": [get(f"http://127.0.0.1:{free_port()}/", fine), "failed"],
                "header": [get("/", fine, headers={"X": "a\r\nY: b"}), "failed"],
                "bodies": [
                    get("/json", fine, method="POST", body={"n": 1, "s": "1"}),
                    get("/file", method="PUT", body_path="data.csv"),
                    get("/parts", method="POST", multipart=parts),
                    None,
                ],
                "signed": [get("/basic", fine, credential="login"), get("/away", credential="api"), None],
                "unsigned": [get("/", fine, credential="other"), "set TEST_AGENT_CREDENTIAL_OTHER"],
            },
            env={
                "TEST_AGENT_CREDENTIAL_API": "t0ken",
                "TEST_AGENT_CREDENTIAL_LOGIN": '{"username": "a", "password": "b-c-d"}',
            },
        )
    seen = {request.path: request for request in server.seen}
    sent = {path: (seen[path].headers["Content-Type"], seen[path].body) for path in ("/json", "/file", "/parts")}
    assert (sent["/json"], sent["/file"]) == (("application/json", b'{"n": 1, "s": "1"}'), ("text/csv", b"a,b"))
    form = email.message_from_bytes(f"Content-Type: {sent['/parts'][0]}\n\n".encode() + sent["/parts"][1]).get_payload()
    assert [(part.get_filename(), part.get_payload(decode=True)) for part in form] == [
        (None, "é".encode()),
        ("data.csv", b"a,b"),
    ]
    assert seen["/basic"].headers["Authorization"] == f"Basic {base64.b64encode(b'a:b-c-d').decode()}"
    assert (seen["/away"].headers["Authorization"], other.seen[0].headers["Authorization"]) == ("Bearer t0ken", None)


def test_a_golden_is_reviewed_like_any_other(suite):
    suite.write("a.json", '{"n": 1, "at": "noon"}')
    golden = {"type": "golden", "expected": "boats/a", "volatile": [".at"]}
    suite.drill("before", sh("cp a.json b.json", OK))
    suite.drill("then", sh("cat b.json", golden), sh("echo [2]", ("golden", "second")))
    suite.run().expect(1, "the output has no golden, golden/boats/a.json", "test-agent update-golden drills/then.yaml")
    (suite.root / "b.json").unlink()
    suite.run("update-golden").expect(0, "wrote golden/boats/a.json", "wrote golden/second.json", "SUMMARY: 2 updated")
    suite.write("a.json", '{"n": 1, "at": "night"}')
    suite.run().expect(0)
    suite.write("a.json", '{"n": 2, "at": "night"}')
    suite.run().expect(1, ".n   1 → 2")
    suite.drill("then", sh("cat b.json", golden), sh("echo [3]", ("golden", "second")), sh("true", OK))
    suite.drill("twin", sh("echo [4]", ("golden", "second")))
    suite.run("update-golden", "--dry-run").expect(1, "drill/twin needs a different second.json than drill/then")
    suite.drill("then", sh("cat b.json", golden), sh("false", ("golden", "second")))
    suite.run("update-golden", "drill/then").expect(1, "SUMMARY: 1 failed")
    assert json.loads(suite.read("golden/boats/a.json"))["n"] == 1


def test_the_manual_names_every_tool_argument_and_assertion():
    manual = "".join((REPOSITORY / "docs/reference" / page).read_text() for page in ("browser.md", "tools.md"))
    rows = manual.replace("An element", "`ref` `selector`").splitlines()
    for name, tool in TOOLS.items():
        row = next(row for row in rows if row.startswith("|") and f"`{name}`" in row.split("|")[1])
        assert [each for each in tool.arguments.fields if f"`{each}`" not in row] == []
    page = (REPOSITORY / "docs/reference/assertions.md").read_text()
    assert [name for name in ASSERTIONS if f"`{name}`" not in page and f"| `{name}: " not in page] == []
