import pytest


def test_results_that_equal_their_goldens_pass(suite):
    pairs = {
        "logs-first": ('console.log("[1,"); console.log("2"); return {a: 1}', '{"a": 1}'),
        "false": ("return false", "false"),
        "null": ("return null", "null"),
        "zero": ("return 0", "0"),
        "key-order": ("return {b: 1, a: 2}", '{"a": 2, "b": 1}'),
        "fraction": ("return [1, 100, 1e21]", "[1.0, 1e2, 1000000000000000000000]"),
        "indented": ('console.log("log"); return JSON.stringify({a: ["]", 1]}, null, 2)', '{"a": ["]", 1]}'),
        "deep/er": ('return ["a\\u2028b"]', '["a\\u2028b"]'),
    }
    for name, (script, golden) in pairs.items():
        suite.replay(name, script, golden)
    ran = suite.run("deterministic").expect(0)
    assert ran.verdicts == {f"replay/{name}": "PASS" for name in pairs}
    assert ran.out.endswith("SUMMARY: 8 passed, 0 failed\n")
    assert (suite.last_run / "attempts/replay/logs-first/attempt-1/replay-stdout.txt").read_text().startswith("[1,\n2")


@pytest.mark.parametrize(
    ("script", "golden", "evidence"),
    [
        ("return 9007199254740992", "9007199254740993", "9007199254740993 → 9007199254740992"),
        ("return NaN", "null", "| NaN"),
        ("return {__v: {n: 2}}", '{"__v": {"n": 1}}', ".__v.n   1 → 2"),
        ("const x = 1", "1", "gave no output"),
        ('return "Error 404"', '"Error 404"', "    | Error 404"),
        ('console.log("1"); return "done"', "1", "    | done"),
        ('console.log("[1]"); throw new Error("late")', "[1]", "exited with code 1"),
        ("return [1]", None, "test-agent update-golden scripts/case.js"),
        ("return [1]", " \n", "test-agent update-golden scripts/case.js"),
        ("return JSON.parse('['.repeat(300) + ']'.repeat(300))", "[]", "nested deeper than the limit of 200"),
    ],
)
def test_a_wrong_result_fails(suite, script, golden, evidence):
    suite.replay("case", script, golden)
    suite.run().expect(1, "FAIL: replay/case", evidence, "SUMMARY: 0 passed, 1 failed")


def test_an_endless_script_fails_at_the_time_limit(suite):
    suite.replay("loop", "while (true) {}", "1")
    suite.run("--timeout", 1).expect(1, "FAIL: replay/loop timed out after 1 s")


def test_each_case_lists_only_its_own_404s(suite):
    suite.write("fixtures/here.html", "<p>here")
    for name in "abcd":
        # The wait keeps all four running while the others ask.
        wait = "try { page.waitForSelector('#never', {timeout: 700}) } catch {}\n"
        suite.replay(name, suite.visit(f"gone-{name}.html") + wait + 'page.click("#go")', "1")
    suite.run("-j", 4).expect(1, "| Error: click failed: NodeNotFound")
    for case in suite.report["cases"]:
        evidence = case["attempts"][0]["checks"][0]["evidence"]
        assert [line for line in evidence if "404" in line[:4]] == [f"404: {suite.url}/gone-{case['id'][-1]}.html"]


def test_volatile_values_may_vary(suite):
    suite.settings('[case."replay/a"]\nvolatile = [".[].age"]')
    script = 'return [{age: "9h", n: 1}, {age: "2h", n: 2}]'
    suite.replay("a", script, '[{"age": "1h", "n": 1}, {"age": "1h", "n": 2}]')
    suite.run().expect(0, "PASS")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_scripts_and_goldens_as_windows_saves_them(suite, encoding):
    suite.replay("a", '// note\r\nreturn ["café"]\r\n'.encode(encoding), '[\r\n"café"]'.encode(encoding))
    suite.run().expect(0, "PASS: replay/a")


def test_agent_args_reach_replays(suite):
    suite.write("fixtures/a.html", "<p>a")
    suite.replay("a", suite.visit("a.html") + 'return [page.evaluate("navigator.language")]', '["nb-NO"]')
    suite.run().expect(1)
    suite.settings('[agent]\nargs = ["--locale", "nb-NO"]')
    suite.run().expect(0)


def test_the_deepest_result_allowed_is_compared_and_written(suite):
    suite.replay("a", "return JSON.parse('['.repeat(200) + 2 + ']'.repeat(200))", "[" * 200 + "1" + "]" * 200)
    suite.run().expect(1, "1 → 2")
    suite.run("update-golden").expect(0)
    suite.run().expect(0)
