"""Drill files: what they mean, and what is refused before anything starts."""

import json

import pytest
from harness import lint, load, sh

SUITE = "type: test_suite\ndescription: Shop smoke tests\nsuite_config:\n  setup: [touch started]\n"
HEAD = "type: drill\nsuite: shop\n"
FINE = "  - { name: a, args: { tool: shell_command, command: 'true' }, assert: { type: exit_code, expected: 0 } }\n"


def node(args, more="assert: { type: contains, expected: x }"):
    return f"{HEAD}nodes:\n  - name: a\n    args: {{ {args} }}\n    {more}\n"


ECHO = "tool: shell_command, command: echo"
BAD = {
    "syntax": (f"{HEAD}nodes:\n  - name: a: b\n", 4, "is not valid YAML"),
    "tool": (node("tool: shell_comand"), 5, "unknown tool 'shell_comand'; did you mean 'shell_command'?"),
    "argument": (node(f"{ECHO}, timout: 1"), 5, "unknown argument 'timout'; did you mean 'timeout'?"),
    "lacking": (node("tool: http_request"), 5, "the argument url is missing"),
    "number": (node(f"{ECHO}, timeout: soon"), 5, "timeout must be a number"),
    "both": (node("tool: browser_click, ref: e1, selector: a"), 5, "give ref or selector, not both"),
    "comment": (
        f"{HEAD}nodes:\n  - args:\n      tool: browser_click\n      selector: #save\n",
        6,
        "A # starts a comment",
    ),
    "assertion": (node(ECHO, "assert: { type: contain, expected: x }"), 6, "unknown assertion 'contain'"),
    "source": (node(ECHO, "assert: { type: not_contains, source: screenshot, expected: x }"), 6, "only visual_match"),
    "empty": (node(ECHO, "assert: { type: contains, expected: '' }"), 6, "expected is missing or empty"),
    "regex": (node(ECHO, "assert: { type: regex, expected: '(' }"), 6, "bad regex"),
    "jq": (node(ECHO, "assert: { type: jq, expected: '.a ==' }"), 6, "does not compile"),
    "no-code": (node("tool: read_file, path: a", "assert: { type: exit_code, expected: 0 }"), 6, "gives no exit code"),
    "escape": (node(ECHO, "assert: { type: golden, expected: ../a }"), 6, "must name a file under golden/"),
    "threshold": (node(ECHO, "assert: { type: visual_match, threshold: 5 }"), 6, "below 1, such as 0.01"),
    "placeholder": (node(ECHO, "assert: { type: contains, expected: '{{who}}' }"), 6, "unknown placeholder 'who'"),
    "misspelt": (node(ECHO, "asert: { type: contains, expected: x }"), 6, "did you mean 'assert'?"),
    "no-assertion": (node(ECHO, "type: tool"), 3, "this drill has no assertion"),
    "bare-assert": (node(ECHO, "assert:"), 6, "this assert is empty"),
    "relative": (node("tool: http_request, url: /a"), 5, "has no base_url"),
    "code-text": (node(ECHO, "assert: { type: not_contains, source: exit_code, expected: x }"), 6, "must be a number"),
    "no-nodes": (f"{HEAD}nodes: []\n", 3, "this drill has no assertion"),
    "twice": (f"{HEAD}nodes:\n{FINE}{FINE}", 5, "duplicate node name 'a'"),
    "loop": (f"{HEAD}nodes:\n{FINE}flow:\n  - {{ from: START, to: a }}\n  - {{ from: a, to: a }}\n", 7, "loop: a → a"),
    "unreached": (f"{HEAD}nodes:\n{FINE}flow:\n  - {{ from: START, to: END }}\n", 4, "never reaches the node 'a'"),
    "nowhere": (f"{HEAD}nodes:\n{FINE}flow:\n  - {{ from: START, to: b }}\n", 6, "unknown node 'b'"),
    "agent": (node("tool: agent_start, task: go"), 4, "needs one agent_wait"),
    "untyped": (f"suite: shop\nnodes:\n{FINE}", 1, "has no `type: drill`"),
    "blank": ("", 1, "is empty"),
    "large": ("#" * 2**20 + "\n", 1, "larger than the limit of 1 MB"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_mistake_is_refused_with_its_line(folder, name):
    text, line, what = BAD[name]
    folder.write("cases/shop.yaml", SUITE)
    folder.write("cases/fine.yaml", f"{HEAD}nodes:\n{FINE}")
    folder.write("cases/a.yaml", text)
    [error] = load(folder).errors
    assert error.startswith(f"cases/a.yaml:{line}: ") and what in error


def test_every_mistake_is_listed_with_its_line_and_nothing_starts(suite):
    suite.write("cases/shop.yaml", SUITE)
    for name, (text, _, _) in BAD.items():
        suite.write(f"cases/{name}.yaml", text)
    lines = suite.run().expect(2).err.splitlines()
    for name, (_, line, what) in BAD.items():
        own = [each for each in lines if each.startswith(f"cases/{name}.yaml:")]
        assert len(own) == 1 and own[0].startswith(f"cases/{name}.yaml:{line}: ") and what in own[0], (name, own)
    assert not (suite.root / "started").exists()


def test_a_drill_needs_its_suite_and_a_suite_its_drills(folder):
    folder.write("cases/shop.yaml", SUITE)
    load(folder).expect_errors("cases/shop.yaml:1: this suite has no drills")
    folder.write("cases/a.yaml", f"type: drill\nsuite: shopp\nnodes:\n{FINE}")
    load(folder).expect_errors("cases/a.yaml:2: its suite is missing", "did you mean 'shop'?")


def test_a_bad_drill_suite_stops_the_run(suite):
    suite.write("cases/shop.yaml", SUITE)
    suite.run().expect(2, "cases/shop.yaml:1: this suite has no drills")


def test_an_older_file_with_yamls_surprises_and_a_flow(suite):
    suite.write("cases/shop.yaml", SUITE)
    suite.write("cases/data.yaml", "rows: [1]")
    text = """\
type: test
suite: Shop smoke tests
test_config: { tags: [smoke, 2026], on_fail: "", timeout: 0 }
parameters:
  - { word: no, version: 1.10 }
  - { word: "$(touch ran); 'é'", version: 0600 }
nodes:
  - name: last
    action: read_file
    args: { path: out }
    assert: { type: regex, expected: "^first {word} {{version}} 127.0.0.1 {other}\\\\nleft\\\\nright$" }
  - { name: right, type: tool, args: { tool: shell_command, command: echo right >>out } }
  - { name: left, type: tool, args: { tool: shell_command, command: echo left >>out } }
  - name: first
    type: tool
    args:
      tool: shell_command
      command: echo first {word} '{{version}}' "{{CONTAINER_IP}}" {other} >out
    assert: { type: exit_code, expected: 0 }
flow:
  - { from: START, to: first }
  - { from: first, edges: [{ to: left, condition: "true" }, { to: right }] }
  - { from: left, to: last }
  - { from: right, to: last }
  - { from: last, to: END }
"""
    suite.write("drills/deep/old.yml", ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"))
    ran = suite.run("--tag", "2026").expect(0, "cases/data.yaml:1: no case uses this file")
    assert ran.verdicts == {"drill/deep/old/1": "PASS", "drill/deep/old/2": "PASS"}
    assert suite.read("out").startswith("first $(touch ran); 'é' 0600 ")
    assert not (suite.root / "ran").exists()
    assert [(each["layer"], each["line"]) for each in suite.listed("cases/shop.yaml")] == [
        ("deterministic", 5),
        ("deterministic", 6),
    ]


def test_on_fail_and_retries(suite):
    wrong = {"type": "contains", "expected": "b"}
    suite.drill("stops", sh("echo a", wrong), sh("touch stops"))
    suite.drill("continues", sh("echo a", wrong), sh("false"), sh("touch continues"), on_fail="continue")
    suite.drill("overruled", sh("echo a", wrong | {"on_fail": "stop"}), sh("touch overruled"), on_fail="continue")
    suite.drill("lost", sh("false", save={"v": "."}), sh("touch lost{{v}}", wrong), on_fail="continue")
    suite.drill("flaky", sh("test -e tried || { touch tried; false; }", ("exit_code", "0")), max_retries=1)
    ran = suite.run().expect(1, "It also fails at step 2: the command exited", "an earlier step failed to save")
    assert sorted(ran.verdicts.values()) == ["FAIL"] * 4 + ["FLAKY"]
    assert [name for name in ("stops", "continues", "overruled", "lost") if (suite.root / name).exists()] == [
        "continues"
    ]
    assert (suite.attempt_folder("drill/stops") / "steps/01-step_1.txt").read_text() == "a\n"


def test_lint_warns_of_what_proves_little(folder):
    click = {"args": {"tool": "browser_click", "ref": "ref5"}, "assert": {"type": "not_contains", "expected": "Error"}}
    folder.drill("a", click | {"narration": "Hi"}, sh("true", ("golden", "g")))
    folder.drill("b", sh("true", save={"n": "."}), sh("true", ("contains", "{n}")))
    folder.write("drills/c.yaml", f"type: drill\nsuite: app\ndescription: order #12\nnodes:\n{FINE}")
    texts = (
        "YAML drops #12",
        "write {{n}} for the value",
        "add `source: snapshot`",
        "another program's snapshot",
        "without `mode: tutorial`",
        "golden/g.json is missing",
    )
    lint(folder).expect_warnings(*texts)


def test_a_suite_stays_in_one_shard(suite):
    for name in "abcdef":
        suite.drill(name, sh("true", ("exit_code", "0")))
    shares = []
    for shard in ("1/2", "2/2"):
        suite.run("--shard", shard).expect(0)
        shares.append(len(json.loads((suite.last_run / "report.json").read_text())["cases"]))
    assert sorted(shares) == [0, 6]
