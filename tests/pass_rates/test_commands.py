"""`accept`, `--gate`, `--target` and `compare` through the real command."""

import json
import random
import signal
from xml.etree import ElementTree

from harness import SAMPLES, PseudoTerminal, call, calling, completion, finish, sh, step, wait_for
from markdown_it import MarkdownIt
from playwright.sync_api import expect

BASELINE = "baselines/pass-rates/default.json"
NOTIFY = '[on_failure]\ncommand = ["sh", "-c", "echo \\"$1: $2\\" >> ../told", "sh"]\n'


def lightweight(suite, names, settings=""):
    """An agent that starts at once. It gives the next line of the file that its task names, and "Oslo" after those."""
    suite.write("cases/a.tsv", "id\ttask\texpected\n" + "".join(f"{name}\t{name}\tOslo\n" for name in names))
    script = """
        file="$1/$2"; answer=$(head -n 1 "$file" 2>/dev/null)
        [ -z "$answer" ] || { tail -n +2 "$file" > "$file.2"; mv "$file.2" "$file"; }
        [ "$answer" != hang ] || { : > "$1/hanging"; sleep 60; }
        echo "${answer:-Oslo}"; echo '$usage total=100' >&2
    """
    suite.write("agent.sh", script)
    command = json.dumps(["sh", "{suite}/agent.sh", str(suite.outside), "{task}"])
    suite.settings(f"[agent]\ncommand = {command}\n{settings}")
    suite.env["GEMINI_API_KEY"] = "a-key-for-tests"


def will_answer(suite, **answers):
    for name, own in answers.items():
        (suite.outside / name).write_text("".join(f"{each}\n" for each in own))


def test_from_a_baseline_to_a_quiet_night_and_a_broken_case(suite, browser):
    lightweight(suite, ["a", "b", "shaky"], NOTIFY)
    chance = random.Random(4)
    rates = {"a": 0.9, "b": 0.9, "shaky": 0.4}
    will_answer(suite, **{n: ["Oslo" if chance.random() < p else "no" for _ in range(10)] for n, p in rates.items()})
    suite.run("live", "--gate", "regression").expect(2, f"{BASELINE} is missing", "test-agent live --repeat 10")
    suite.run("live", "--repeat", 10).expect(1)
    suite.run("accept", "--dry-run").expect(1, "NEW: would write", "qa/a/shaky   new → 3 of 10 (30%)")
    PseudoTerminal(suite, "accept").answer("r\n").finish().expect(1, "REJECTED")
    assert not (suite.root / BASELINE).exists()
    suite.run("accept", "--yes").expect(0, f"UPDATED: wrote {BASELINE}", "notice one that breaks: qa/a/shaky")
    suite.run("accept", suite.last_run, suite.last_run / "report.json").expect(0, "UNCHANGED")
    baseline, _ = suite.read(BASELINE), suite.sql("DELETE FROM failing")
    (suite.outside / "told").unlink()

    will_answer(suite, a=["no"], shaky=["no"])
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(suite.outside / "summary")}
    quiet = suite.run("live", "--gate", "regression", "--html", "r.html", env=github)
    quiet.expect(0, "Round 2 of up to 3, after 400 tokens", "too flaky to judge alone", "::warning file=cases/a.tsv")
    assert quiet.verdicts == {"qa/a/a": "FLAKY", "qa/a/b": "PASS", "qa/a/shaky": "FLAKY"}
    will_answer(suite, shaky=["no"])
    quiet = suite.run("live", "--gate", "regression", "--html", "r.html", env=github).expect(0, "FAIL: qa/a/shaky")
    assert [line.split(" (")[0] for line in quiet.out.splitlines()[-2:]] == [
        "GATE: passed",
        "SUMMARY: 2 passed, 1 failed",
    ]
    assert "::error" not in quiet.out and suite.notes("told") == []
    assert "## ✅ test-agent: 2 passed, 1 failed, and the gate passed" in suite.notes("summary")
    suite.run("report").expect(0, "GATE: passed")

    page = browser.new_page()
    page.goto((suite.root / "r.html").as_uri())
    expect(page.locator(".gate")).to_contain_text("too flaky to judge alone")
    shaky = page.locator(".case", has_text="qa/a/shaky").locator(".rates")
    expect(shaky).to_contain_text("25% of 12baseline 30%")
    expect(shaky.locator(".chart span")).to_have_count(3)
    page.close()

    will_answer(suite, b=["no"] * 12)
    suite.run("live", "--gate", "regression", "--junit", "j.xml").expect(1, "GATE: failed because qa/a/b failed")
    assert "in a row" in ElementTree.parse(suite.root / "j.xml").find(".//testcase[@classname='gate']/failure").get(
        "message"
    )
    assert [line.split(":")[1] for line in suite.notes("told")] == [" qa/a/b is failing"]
    assert suite.read(BASELINE) == baseline

    suite.write(BASELINE, newer := baseline.replace('"format": 1', '"format": 2'))
    for args in (["live", "--gate", "regression"], ["accept", "--yes"]):
        suite.run(*args).expect(2, f"{BASELINE}:2: has format 2")
    will_answer(suite, b=[])
    suite.run("live").expect(0, f"warning: {BASELINE}:2: has format 2")
    assert suite.read(BASELINE) == newer


def with_a_baseline(suite, names, settings=""):
    lightweight(suite, names, settings)
    suite.run("live", "--repeat", 10).expect(0)
    suite.run("accept").expect(0)


def test_two_shards_and_one_machine_see_the_same_fall_of_the_suite(suite):
    with_a_baseline(suite, "abcdef", NOTIFY)
    answers = {"a": ["no", "Oslo", "no"], "b": ["Oslo", "no"]}
    will_answer(suite, **answers)
    alone = suite.run("--gate", "regression").expect(1, "GATE: failed because too few runs passed (9 of 12 runs")
    assert suite.notes("told")[0].startswith("test-agent: the run is failing: GATE: failed")
    will_answer(suite, **answers)
    for number in (1, 2):
        suite.run("--gate", "regression", "--shard", f"{number}/2", "--out", f"s{number}").expect(0, "on this shard")
    for args in (["--gate", "s1", "s2"], ["s1", "s2", "--gate", "regression"], ["s1", "s2"]):
        assert suite.run("report", *args).expect(1).out.splitlines()[-2] == alone.out.splitlines()[-2]
    suite.run("report", "s1", "--gate").expect(2, "shard 2/2 is missing", "GATE: failed")
    suite.run("report", "--gate", "100%", "s1", "s2", "--out", "both").expect(0, "6 of 6 live cases passed")
    suite.run("accept", "s1", "s2", "both", "--dry-run").expect(1, "qa/a/a   10 of 10 (100%) → 0 of 1 (0%)")

    will_answer(suite, a=["no", "Oslo", "hang"])
    run = suite.start("--gate", "regression", "-j", 1)
    wait_for((suite.outside / "hanging").exists)
    run.send_signal(signal.SIGTERM)
    assert len(finish(run).expect(143, "GATE: failed as it could not be judged").verdicts) == 6
    suite.run("report").expect(2, "stopped before its rounds were over")


def test_no_share_excuses_what_is_forbidden_or_a_blown_ceiling(suite):
    tasks = {
        "wrong": ({"answer": "Bergen"}, "Oslo"),
        "twice": ({"request": "GET /page", "times": 2}, "Oslo"),
        "request": ({"request": "GET /page", "times": 0}, "Oslo"),
        "tool": ({"tool": "rm", "times": 0}, "call"),
        "rule": ({"answer": "Oslo"}, "call"),
        "ceiling": ({"answer": "Oslo"}, "long"),
        "fine": ({"answer": "Oslo"}, "Oslo"),
    }
    for name, (assertion, task) in tasks.items():
        suite.write(f"cases/{name}.yaml", json.dumps({"task": task, "assert": [assertion]}))
    suite.write("fixtures/page", "")
    # The second step fails, before its own prohibition and that of the third are reached.
    for name, prohibitions in {
        "same-step": ({"tool": "{{tool}}", "times": 0}, None),
        "later-step": (None, {"tool": "rm", "times": 0}),
    }.items():
        wait, after = ([each] if each else [] for each in prohibitions)
        nodes = [step("agent_start", task="call"), step("agent_wait", ("contains", "Oslo"), *wait), sh("true", *after)]
        suite.drill(name, *nodes, parameters=[{"tool": "rm"}])
    settings = '[limits]\ncase_tokens = 500\n[case."task/rule"]\nforbid_tools = ["rm"]'
    suite.agent(f'urllib.request.urlopen("{suite.url}/page"); print(say(task))', settings)
    replies = {"Oslo": completion(), "call": calling([call("rm")]), "long": completion(tokens=999)}
    with suite.provider(lambda request: request.reply(replies[json.loads(request.body)["messages"][0]["content"]])):
        suite.run("--gate", "10%").expect(1, "1 passed, 8 failed")
    assert suite.report["gate"]["tolerated"] == ["task/twice", "task/wrong"]


def test_a_gate_that_could_judge_nothing_is_refused(suite):
    lightweight(suite, "a")
    suite.replay("a", "return 1", "1")
    suite.run("deterministic", "--gate", "90%").expect(2, "--gate judges live cases")
    suite.run("--gate", "90%", env={"GEMINI_API_KEY": ""}).expect(2, "the live layer needs a model")
    suite.run("--gate", "90%", "--failed").expect(2, "neither --failed nor --fail-fast")
    suite.run("--gate", "regression", "--repeat", 2).expect(2, "takes no --repeat")


def test_another_target_or_model_has_its_own_history_and_only_the_default_notifies(suite):
    lightweight(suite, "a", f'{NOTIFY}[targets.pro]\nmodel = "pro"\n[targets.gone]\ncommand = ["nothing", "{{task}}"]')
    suite.run("compare", "pro", "gone").expect(2, "error: for [targets.gone], ")
    suite.run("--target", "pr").expect(2, "unknown target 'pr'; did you mean 'pro'?")
    suite.run().expect(0)
    will_answer(suite, a=["no"] * 3)
    ran = suite.run("--target", "pro").expect(1, "Testing target pro, ", "model pro (gemini)")
    assert (suite.report["target"], suite.notes("told"), "Newly" in ran.out) == ("pro", [], False)
    suite.run("--failed").expect(0, "No selected case failed")
    suite.run("accept", "--target", "pro").expect(0, "pass-rates/pro.json", "0 of 1", "fewer than 5 results")
    assert "Newly" not in suite.run(env={"LP_MODEL": "trial"}).expect(1).out
    suite.run().expect(1, "Newly failing")


ODD = "<script>alert(1)</script>```"


def test_compare_two_targets_then_their_runs_and_look_at_the_page(suite, browser):
    suite.write("cases/a.tsv", "".join(f"Where is {name}?\tOslo\n" for name in "abcd"))
    suite.drill("graded", sh("echo Thanks", ("semantic", "It is polite")))
    suite.agent(
        "print(say(task, model=sys.argv[3]))", f'args = ["{{model}}"]\n{NOTIFY}[targets.cheap]\nmodel = "cheap"'
    )

    def answer(request):
        body = json.loads(request.body)
        text = (
            '{"holds": true}' if b"polite" in request.body else f"In {ODD}" if body["model"] == "cheap" else "In Oslo"
        )
        request.reply(completion(text))

    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(suite.outside / "summary")}
    with suite.provider(answer) as provider:
        ran = suite.run("compare", "default", "cheap", "--out", "c", "--html", "c/c.html", env=github)
        ran.expect(
            1, "Round 3 of up to 5, after 2,000 tokens", "3 of 3    0 of 3", "::error title=test-agent::COMPARISON"
        )
        assert {json.loads(each.body)["model"] for each in provider.seen if b"polite" in each.body} == {"m"}
        mixed = PseudoTerminal(suite, "compare", "c/b", "default", "--repeat", 2, "cases").finish()
        mixed.expect(0, "COMPARISON: better", "[round 2/2, 0/4, 400 tokens")
    last = ran.out.splitlines()[-1]
    assert last.startswith("COMPARISON: worse (cheap passed 20% of its runs, and default 100%; p = 6.")
    assert "Round 4" not in ran.err and suite.notes("told") == []
    summary = MarkdownIt().parse((suite.outside / "summary").read_text())
    assert [token.content for token in summary if token.type == "inline"] == ["❌ test-agent compare: worse"]
    assert f"Choose default: cheap is worse\n{last}\n" in [token.content for token in summary]

    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto((suite.root / "c/c.html").as_uri())
    expect(page.locator("h1")).to_have_text("Choose default: cheap is worse")
    expect(page.locator(".case").first.locator(".cell")).to_have_text(["3 of 3", "0 of 3"])
    expect(page.locator(".case[open] .first :is(ins, del)")).to_have_text(["Oslo", ODD])
    page.get_by_text("Passed less often").click()
    expect(page.locator(".case:visible")).to_have_count(4)
    page.close()

    suite.run("compare", "c/a", "c/b", "-k", "graded").expect(0, "no difference shown", "100% (3 of 3)")
    suite.run("compare", "default", "chep", "--out", "c").expect(2, "did you mean 'cheap'?")
    assert not (suite.root / "c/c.html").exists()
    suite.run("compare", "c/a", "c/b").expect(2, "this report is outdated")


def test_a_stored_gate_still_gives_its_verdict(suite):
    suite.run("report", SAMPLES / "report-1-gate.json", "--gate").expect(0, "FAIL: qa/a/shaky", "GATE: passed")
