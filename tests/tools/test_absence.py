"""That a text is absent is judged on all of the decoded text, or not at all."""

import json
import sqlite3
from contextlib import closing

import pytest
from harness import http_server, sh, step

from test_agent.assertions import spellings
from test_agent.core.output import Output

CONTAINS, UNJUDGED = "FAIL fails at step 1: the output contains", "ERROR could not be judged at step 1: the output "
UNDECODED = "has bytes that could not be decoded"
ABSENT = ("not_contains", "ungültig")
RED = r"printf 'ok \033[31mERROR\033[0m: down'"


def run_each(suite, table):
    for name, (node, _) in table.items():
        suite.drill(name, node)
    suite.run()
    suite.expect_cases({f"drill/{name}": message for name, (_, message) in table.items()})


@pytest.mark.parametrize(
    ("text", "sort", "expected", "found"),
    [
        ("\x1b[31mERROR\x1b(B\x1b[m: down", "", "ERROR: down", True),
        ("one\r\ntwo", "", "one\ntwo", True),
        ('{"a":1}\n{"msg":"ung\\u00fcltig"}', "", "ungültig", True),
        ('data: {"to":"a\\/b \\ud83d\\ude00"}', "", "a/b 😀", True),
        (json.dumps({"log": json.dumps({"msg": 'a "ü"'})}), "", 'a "ü"', True),
        ('{"a":"\\u001b[31mERROR\\u001b[0m: down","a":1}', "", "ERROR: down", True),
        ("ungu\u0308l\u00adtig 5\u00a0kg", "", "ungültig 5 kg", True),
        ("Can&#39;t: ung&uuml;ltig", "text/html", "Can't: ungültig", True),
        ("ung&uuml;ltig", "text/plain", "ungültig", False),
        ('&lt;script&gt; "\\u003cscript\\u003e"', "text/html", "<script>", False),
        ("C:\\new", "", "\new", False),
    ],
)
def test_spellings(text, sort, expected, found):
    output = Output(text, {"headers": {"content-type": sort}})
    assert any(expected in each for each in spellings.for_a_text(output, expected)) == found


def test_commands_files_and_rows(suite):
    suite.write("legacy.txt", "Eingabe ungültig\r\n".encode("cp1252"))
    suite.write("other.txt", "ошибка".encode("cp1251"))
    suite.write("wide.txt", "да нет".encode("utf-16-le"))
    with closing(sqlite3.connect(suite.root / "a.db")):
        pass

    def sql(query):
        return step("sql_query", ABSENT, database="a.db", query=query)

    running = UNJUDGED + "is not complete, since the command is still running"
    run_each(
        suite,
        {
            "colour": (sh(r"printf '\033[31mERROR\033[0m: down'", ("not_contains", "ERROR: down")), CONTAINS),
            "colour-regex": (sh(RED, ("regex", "^(?!.*ERROR: down).+")), "FAIL"),
            "colour-regex-wants": (sh(RED, ("regex", "^(?!.*ERROR: down).*ok")), "FAIL"),
            "colour-regex-holds": (sh(RED, ("regex", "^(?!.*FATAL)ok ERROR"), ("regex", r"\[31m(?!F)")), None),
            "colour-jq": (sh(RED, ("jq", 'contains("ERROR: down") | not')), "FAIL"),
            "colour-jq-step": (sh(RED, ("jq", '$step.stdout | contains("ERROR: down") | not')), "FAIL"),
            "colour-jq-holds": (sh(RED, ("jq", r'contains("\u001b[31m") and (contains("FATAL") | not)')), None),
            "json-regex": (sh(r"""printf %s '{"m":"ok\nERROR"}'""", ("regex", "^(?!.*ERROR).+")), "FAIL"),
            "nul-separated": (sh(r"printf 'a.txt\0b.txt\0'", ("not_contains", "secret.txt"), ABSENT), None),
            "legacy-ascii": (sh("cat legacy.txt", ("not_contains", "ERROR")), None),
            "half-a-character": (sh("printf 'ok é' | head -c 4", ("not_contains", "ERROR")), None),
            "legacy-stderr": (sh("cat legacy.txt >&2; echo '{\"n\":3}'", ("jq", '.n < 5 and .m != "ü"')), None),
            "wide-ascii": (sh("cat wide.txt", ("not_contains", "ERROR")), UNJUDGED + "looks like UTF-16"),
            "legacy": (sh("cat legacy.txt", ABSENT), UNJUDGED + UNDECODED),
            "legacy-found": (sh("cat legacy.txt", ("not_contains", "Eingabe")), CONTAINS),
            "legacy-positive": (
                sh("cat legacy.txt", ("contains", "Eingabe"), ("regex", "^E"), ("jq", 'test("E")')),
                None,
            ),
            "legacy-regex": (sh("cat legacy.txt", ("regex", "^(?!.*ungültig)")), UNJUDGED),
            "legacy-jq": (sh("cat legacy.txt", ("jq", '$step.stdout | contains("ungültig") | not')), UNJUDGED),
            "legacy-code": (sh("cat legacy.txt", ("jq", "$step.exit_code != 1")), None),
            "wide": (sh("cat wide.txt", ("not_contains", "нет")), UNJUDGED),
            "misread-earlier": (sh("echo \ufffd", ABSENT), UNJUDGED + UNDECODED),
            "escaped-regex": (sh(r"""printf %s '["ung\u00fcltig"]'""", ("regex", "^(?!.*ungültig)")), "FAIL"),
            "background": (sh("sleep 100; echo ungültig", ABSENT, background=True), running),
            "left-behind": (sh("(sleep 100; echo ungültig) &", ABSENT), running),
            "detached": (sh("sleep 100 >/dev/null 2>&1 &", ABSENT), None),
            "file": (step("read_file", ABSENT, path="legacy.txt"), CONTAINS),
            "file-lacks": (step("read_file", ("not_contains", "gültiger"), path="legacy.txt"), None),
            "file-other": (step("read_file", ("not_contains", "ошибка"), path="other.txt"), UNJUDGED + "was read as"),
            "row": (sql("SELECT CAST(x'756e67fc6c746967' AS TEXT)"), UNJUDGED + UNDECODED),
            "blob": (sql("SELECT CAST('ung' || 'ültig' AS BLOB)"), CONTAINS),
        },
    )


def test_a_body_is_read_in_its_declared_charset(suite):
    bodies = {
        "declared": ("text/html; charset=ISO-8859-1", "ungültig".encode("latin-1"), CONTAINS),
        "wide": ("text/plain; charset=utf-16", "ungültig".encode("utf-16"), CONTAINS),
        "undeclared": ("text/html", "ungültig".encode("latin-1"), UNJUDGED + UNDECODED),
        "unknown": ("text/html; charset=odd", "ungültig".encode("latin-1"), UNJUDGED + UNDECODED),
        "unknown-ascii": ("text/html; charset=odd", b"fine", None),
        "mislabelled": ("text/html; charset=latin1", "“so”".encode("cp1252"), UNJUDGED),
        "long": ("text/plain", b"x" * 2_100_000, UNJUDGED + "was cut short at 2,097,152 bytes; raise max_bytes"),
    }

    def answer(request):
        sort, body, _ = bodies.get(request.path[1:], ("application/json", json.dumps(["x" * 2_100_000]).encode(), ""))
        request.reply(body, 200, {"Content-Type": sort})

    table = {name: (step("http_request", ABSENT, url=f"/{name}"), row[2]) for name, row in bodies.items()}
    table["undeclared-ascii"] = step("http_request", ("not_contains", "ERROR"), url="/undeclared"), None
    whole = {"type": "json", "request": "GET /json", "expected": "length == 1"}
    table["json-cut"] = step("http_request", whole, url="/json"), "GET /json was cut short at 2,097,152 bytes"
    table["json-asked"] = sh("true", whole), None
    with http_server(answer) as server:
        suite.drill_suite(base_url=server.url)
        run_each(suite, table)


def test_the_line_break_that_ends_a_yaml_block(suite):
    table = {
        "literal": ("not_contains", "|\n        Payment failed\n", CONTAINS),
        "folded": ("not_contains", ">\n        Payment\n        failed  \n", CONTAINS),
        "kept": ("not_contains", "|+\n        Payment failed\n\n", CONTAINS),
        "parameter": ("not_contains", '"{{text}}"\n', CONTAINS),
        "written": ("not_contains", '"Payment failed\\n"\n', None),
        "contains": ("contains", "|\n        failed today\n", None),
        "contains-at-the-end": ("contains", "|\n        total: 100\n", None),
        "contains-less": ("contains", "|\n        total: 1\n", "FAIL"),
        "contains-stripped": ("contains", "|-\n        total: 1\n", None),
        "contains-parameter": ("contains", '"{{text}}"\n', "FAIL"),
        "regex": ("regex", "|\n        total: \\d+\n", None),
        "regex-less": ("regex", "|\n        total: \\d\n", "FAIL"),
        "regex-verbose": ("regex", "|\n        (?x) total: \\s \\d\n", None),
        "regex-forbids": ("regex", "|\n        ^(?!.*ERROR)\n", None),
    }
    suite.drill_suite()
    for name, (sort, expected, _) in table.items():
        head = "type: drill\nsuite: app\nparameters:\n  - text: |\n      Payment failed\nnodes:\n"
        node = "  - args: {tool: shell_command, command: 'echo Payment failed today; printf \"total: 100\"'}\n"
        suite.write(f"drills/{name}.yaml", f"{head}{node}    assert:\n      type: {sort}\n      expected: {expected}")
    suite.run()
    suite.expect_cases({f"drill/{name}/1": row[2] for name, row in table.items()})
