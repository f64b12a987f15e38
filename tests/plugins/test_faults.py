"""What a plugin's functions are given, and that none of their faults passes for a result."""

import json
import sys
import time

import pytest
from harness import call, passes, sh, step
from harness.plugins import with_a_plugin

import test_agent
from test_agent.core import limits

SECRET = "hunter2-hunter2"
BODY = """
    def do(what):
        if what == "sleep":
            time.sleep(5)
        return eval(what)
    async def do_later(what):
        await asyncio.sleep(0)
        return do(what)
    def throw(error):
        raise error
    CALLS = []
    def only_at_first(_):
        CALLS.append(1)
        return throw(OSError("once")) if len(CALLS) == 1 else Passed()
"""
FAULTS = {
    "1 / 0": "crashed at checks.py:5 with ZeroDivisionError: division by zero",
    "sys.exit(0)": "crashed at checks.py:5 with SystemExit: 0",
    "throw(ValueError('bad'))": "crashed at checks.py:10 with ValueError: bad",  # as a missing value is raised
    "throw(TimeoutError())": "crashed at checks.py:10 with TimeoutError",
    "throw(AssertionError())": "crashed at checks.py:10 with AssertionError",
    "throw(KeyboardInterrupt())": "crashed at checks.py:10 with KeyboardInterrupt",
    "throw(asyncio.CancelledError())": "crashed at checks.py:10 with CancelledError",
    "Failed(None)": "crashed at checks.py:5 with TypeError: Failed takes a message",
    "None": "returned None, and must return ",
    "True": "returned True, and must return ",
    "Passed": "returned the class Passed, and must return ",
    "sleep": "timed out after 0.3 s",
}


def lines_of(run):
    return {case.id.partition("/")[2]: f"{case.verdict} {case.message}" for case in run.cases}


@pytest.mark.parametrize("function", ["do", "do_later"])
def test_each_fault_of_an_assertion_or_a_tool_is_an_error_under_its_name(folder, function):
    with_a_plugin(
        folder,
        BODY,
        assertions={"odd": f"lambda check: {function}(check.expected)"},
        tools={"odd": f"lambda step, what: {function}(what)", "nothing": "lambda step: ''"},
    )
    for number, code in enumerate(FAULTS):
        config = {"on_fail": "continue", "step_timeout": 0.3 if code == "sleep" else 60}
        folder.drill(f"assertion-{number}", step("nothing", {"odd": code}), **config)
        folder.drill(f"tool-{number}", step("odd", {"not_contains": "Error"}, what=code), **config)
    run = test_agent.run(folder.root, retries=2)
    lines = lines_of(run)
    for number, message in enumerate(FAULTS.values()):
        for kind in ("assertion", "tool"):
            start = f"ERROR could not be judged at step 1: the {kind} odd of the plugin checks.py {message}"
            assert lines[f"{kind}-{number}"].startswith(start)
    assert run.exit_code == 2 and {len(case.attempts) for case in run.cases} == {1}


def test_no_poll_failure_or_pass_rate_hides_a_crash(folder):
    assertions = {"once": "only_at_first", "odd": "lambda check: do(check.expected)"}
    with_a_plugin(folder, BODY, assertions=assertions)
    folder.drill("polled", sh("true", {"once": "1"}, node={"poll": 5}))
    folder.drill("second", sh("true", {"contains": "a"}), sh("true", {"odd": "None"}), on_fail="continue")
    assert [case.verdict for case in test_agent.run(folder.root).cases] == ["ERROR", "ERROR"]
    folder.drill("last", sh("true", {"odd": "CALLS.append(1) or (Passed() if len(CALLS) < 2 else None)"}))
    (case,) = test_agent.run(folder.root, k="last", repeat=2, min_pass=1).cases
    assert (case.attempts, case.verdict) == (("PASS", "ERROR"), "ERROR")


def test_a_plugin_is_not_blamed_for_a_drill_whose_time_was_nearly_up(folder):
    tools = {"t": "lambda step, seconds=0.5: time.sleep(seconds) or ''"}
    with_a_plugin(folder, tools=tools, assertions={"a": "lambda check: time.sleep(0.5) or Failed('no')"})
    folder.drill("tool", sh("sleep 0.6", {"exit_code": "0"}), step("t", {"contains": "a"}), timeout=1)
    folder.drill("assertion", sh("sleep 0.6", {"a": "1"}), timeout=1)
    folder.drill("alone", step("t", {"contains": "a"}, seconds=5), timeout=1)
    lines = lines_of(test_agent.run(folder.root))
    assert lines["tool"].endswith("the drill timed out after 1 s") and lines["assertion"].startswith("FAIL")
    assert "the tool t of the plugin checks.py timed out" in lines["alone"]


def test_what_an_assertion_and_a_tool_get_and_give(folder):
    body = """
        def echo(step, word, times: int = 1, loud: "bool | None" = None, share=0.5):
            return [word, times, loud, share, step.base_url, step.root.name]
        def careless(check):
            try:
                return check.json and Passed()
            except Exception:
                return Passed()
    """
    with_a_plugin(
        folder,
        body,
        assertions={
            "show": "lambda c: Failed(repr([c.expected, c.json, c.code, c.base_url, c.root.name]))",
            "fine": "lambda check: Passed()",
            "careless": "careless",
        },
        tools={"echo": "echo", "refuse": "lambda step: Failed('no', 'why')", "odd": "lambda step: [object()]"},
    )
    folder.drill("tool", step("echo", {"show": "{n}"}, word="{n}", times="-2", loud="yes"), parameters=[{"n": "7"}])
    folder.drill("shell", sh("echo '[1.5]'; echo noise >&2", {"show": "a"}))
    folder.drill("prose", sh("echo words", {"careless": "a"}))
    folder.drill("unread", sh(r"printf 'a\377'", {"fine": "a"}))
    folder.drill("refused", step("refuse", {"fine": "a"}))
    folder.drill("odd", step("odd", {"fine": "a"}))
    run = test_agent.run(folder.root)
    lines, place = lines_of(run), f"'{folder.url}', 'suite'"
    (of_the_tool,) = (line for name, line in lines.items() if name.startswith("tool"))
    assert of_the_tool == f"FAIL fails at step 1: ['7', ['7', -2, True, 0.5, {place}], None, {place}]"
    assert lines["shell"] == f"FAIL fails at step 1: ['a', [1.5], 0, {place}]"
    assert lines["prose"].startswith("FAIL fails at step 1: the output is not JSON")
    assert lines["unread"].startswith("ERROR could not be judged at step 1: the output has bytes that could not")
    assert lines["refused"] == "FAIL fails at step 1: no" and "| why" in run.case("drill/refused").details
    assert "the tool odd of the plugin checks.py returned a value that is not JSON" in lines["odd"]


def test_a_child_of_a_plugin_keeps_its_exit_code(suite):
    body = """
        def late(step):
            import subprocess
            child = subprocess.Popen(["false"])
            time.sleep(1.6)
            return [child.wait()]
    """
    with_a_plugin(suite, body, tools={"late": "late"})
    suite.drill("d", step("late", {"contains": "[1]"}))
    suite.run().expect(0)


def test_the_model_of_a_scenario_gets_only_allowed_tools_and_cannot_pass_over_a_crash(suite):
    suite.write("fixtures/index.html", "")
    suite.settings(f'[app]\nbase_url = "{suite.url}"\nallow = ["odd"]')
    tools = {"odd": "lambda step, what: do(what)", "wipe": "lambda step: 'wiped'"}
    with_a_plugin(suite, BODY, tools=tools, assertions={"odd": "only_at_first", "fine": "lambda check: Passed()"})
    fine = [call("odd", ("contains", "ab"), what="'a' + 'b'"), passes(1)]
    suite.scenario("fine", fine, assertions=[{"fine": "1"}])
    suite.scenario("tool", [call("odd", what="1 / 0")], fine)
    suite.scenario("off", [call("wipe", ("contains", "wiped")), passes(1)])
    suite.scenario("assertion", fine, assertions=[{"odd": "1"}], assertions_at="any_step")  # no look midway hides it
    suite.run("deterministic").expect(1)
    suite.expect_cases(
        {
            "scenario/fine@scripted": None,
            "scenario/tool@scripted": "ERROR could not be judged at step 1: the tool odd of the plugin checks.py",
            "scenario/off@scripted": 'wipe is off; the suite would need allow = ["wipe"]',
            "scenario/assertion@scripted": "ERROR could not be judged by its odd assertion: the assertion odd of the",
        }
    )
    assert suite.cases["scenario/tool@scripted"]["cause"] == "plugin"


def test_a_preset_that_cannot_find_the_answer_is_an_error_and_a_crashed_agent_a_failure(suite, monkeypatch):
    monkeypatch.setattr(limits, "PLUGIN_SECONDS", 1.0)
    suite.agent("say(task); print(task); sys.exit(task == 'crash')")
    suite.settings('[agent]\npreset = "p"')
    command = json.dumps([sys.executable, "-S", "{suite}/agent.py", "{task}", "{base_url}"])
    with_a_plugin(suite, BODY, presets={"p": f"CommandPreset(command={command}, answer=lambda out: do(out.strip()))"})
    tasks = {"fine": "'Os' + 'lo'", "none": "None", "exit": "sys.exit()", "slow": "sleep", "crash": "crash"}
    for name, task in tasks.items():
        suite.write(f"cases/{name}.yaml", json.dumps({"task": task, "assert": [{"answer": "Oslo"}]}))
        suite.turns(f"task/{name}", [{"text": "Hello"}])
    run = test_agent.run(suite.root, layer="deterministic", env=suite.env)
    error = "ERROR could not be run: the preset p of the plugin checks.py"
    assert lines_of(run) == {
        "fine@scripted": "PASS ",
        "none@scripted": f"{error} returned None, and must return str",
        "exit@scripted": f"{error} crashed at checks.py:5 with SystemExit",
        "slow@scripted": f"{error} timed out after 1 s",
        "crash@scripted": "FAIL exited with code 1",
    }
    assert "| sys.exit()" in run.case("task/exit@scripted").details


def test_a_secret_among_the_variables_is_masked_in_a_suite_that_hands_them_to_no_command(suite):
    suite.replay("a", "return 1", "1")
    suite.settings('[case."replay/a"]\nassert = [{ leak = "1" }]')
    with_a_plugin(suite, assertions={"leak": f"lambda check: Failed('it has {SECRET}')"})
    (case,) = test_agent.run(suite.root, env={"SHOP_TOKEN": SECRET}).cases
    assert "it has " in case.message and SECRET not in case.message


def test_a_secret_that_a_preset_gives_its_agent_is_masked(folder):
    folder.settings('[agent]\npreset = "p"')
    command = ["sh", "-c", "echo $ACME_TOKEN $ACME_KEY; exit 1", "{task}"]
    env = {"ACME_TOKEN": SECRET, "ACME_KEY": "{model}"}  # the second is no secret, and only names a value
    with_a_plugin(folder, presets={"p": f"CommandPreset(command={command}, env={env})"})
    folder.write("cases/a.yaml", "task: Fill {{model}} in\nassert: {answer: Oslo}")
    folder.turns("task/a", [{"text": "Hello"}])
    (case,) = test_agent.run(folder.root, layer="deterministic").cases
    assert any(line.startswith("| *** gemini") for line in case.details)
    assert not any(SECRET.encode() in path.read_bytes() for path in case.folder.iterdir())


def test_a_call_that_was_left_behind_does_not_keep_the_command_from_ending(suite):
    """At its exit, Python waits for the threads of every executor."""
    with_a_plugin(suite, tools={"stuck": "lambda step: asyncio.to_thread(time.sleep, 30)"})
    suite.drill("d", step("stuck", {"contains": "a"}), step_timeout=0.2)
    started = time.monotonic()
    suite.run().expect(2, "the tool stuck of the plugin checks.py timed out", "SUMMARY: 0 passed, 1 failed")
    assert time.monotonic() - started < 25


def test_a_group_of_tasks_hides_neither_a_crash_nor_an_output_that_is_not_json(folder):
    body = """
        async def grouped(check):
            async def look():
                return check.json / 0
            async with asyncio.TaskGroup() as group:
                group.create_task(look())
    """
    with_a_plugin(folder, body, assertions={"grouped": "grouped"})
    for output in ("1", "words"):
        folder.drill(output, sh(f"echo {output}", {"grouped": "a"}))
    lines = lines_of(test_agent.run(folder.root))
    assert lines["1"].endswith("crashed at checks.py:4 with ZeroDivisionError: division by zero")
    assert lines["words"].startswith("FAIL fails at step 1: the output is not JSON")


def test_what_a_plugin_says_or_prints_is_redacted_and_stays_text(suite):
    body = r"""
        SAID = os.environ["SHOP_TOKEN"] + "\n::error::\x1b[31m<script>\nPASS: drill/forged"
        print("loading", SAID)
        def loud(check):
            print(SAID[:5], end="")
            print(SAID[5:])
            print(SAID, file=sys.stderr)
            return Failed(SAID, SAID) if check.expected == "fail" else {}[SAID[:15]]
    """
    with_a_plugin(suite, body, assertions={"loud": "loud"}, reporters={"leak": "lambda run: SAID"})
    suite.env["SHOP_TOKEN"] = SECRET
    for name in ("fail", "crash"):
        suite.drill(name, sh("true", {"loud": name}))
    assert len(suite.listed()) == 2
    ran = suite.run("--html", "a.html", "--report", "leak=leak.txt").expect(1, "The plugin checks.py printed:\n")
    assert ran.verdicts == {"drill/fail": "FAIL", "drill/crash": "ERROR"} and "loading" not in ran.out
    shown = ran.out + ran.err
    assert SECRET not in shown + suite.everything_written() + suite.read("a.html") + suite.read("leak.txt")
    assert "\x1b" not in shown and not any(line.strip().startswith("::") for line in shown.splitlines())
    assert "&lt;script&gt;" in suite.read("a.html")
