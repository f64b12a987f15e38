"""`pytest --test-agent DIR`."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from harness import REPOSITORY, finish, free_port, is_gone, sealed, sh, wait_for

import test_agent
from pytest_test_agent.arguments import CASE_FOLDERS, chosen_by, read_argument
from pytest_test_agent.markers import marker_for
from test_agent.config.discovery import load_suite
from test_agent.core.errors import Diagnostics
from test_agent.core.suite_files import FOLDERS

OK = ("exit_code", "0")
ON = ("--test-agent", ".")
SKIPPED = "task: Go\nassert: [{answer: Oslo}]"  # for lack of a model
BOTH_WAYS = pytest.mark.parametrize("workers", [(), ("-n", 2)], ids=["alone", "xdist"])


def noting(name):
    return sh(f"echo {name} >> ../ran", OK)


@BOTH_WAYS
def test_the_repositorys_suite_gets_the_commands_verdicts(suite, run_pytest, workers):
    suite.copy_repository()
    suite.write("fixtures/facts/company.html", suite.read("fixtures/facts/company.html").replace("1987", "1988"))
    ran = run_pytest(*ON, "--test-agent-layer=all", *workers, prefix=sealed()).expect(
        1, "1 failed, 8 passed, 7 skipped"
    )
    assert len(list(suite.last_run.parent.iterdir())) == 1
    assert "FAILED cases/static-qa.tsv::qa/static-qa/1987@scripted" in ran.out
    text = run_pytest.text_of("qa/static-qa/1987@scripted")
    assert text.startswith('FAIL: qa/static-qa/1987@scripted gave an answer that lacks "1987"') and "| 1988" in text
    seconds = suite.cases["replay/hn-front"]["attempts"][0]["seconds"]
    assert float(run_pytest.tests["replay/hn-front"].get("time")) == seconds
    assert run_pytest.verdicts == suite.run("all", "--sealed").verdicts


def test_services_groups_and_the_budget_hold_across_workers(suite, run_pytest):
    port, rows = free_port(), {name: ["Oslo"] for name in "abcdef"}
    serve = f"echo started >> ../service; exec {sys.executable} -m http.server -b 127.0.0.1 {port}"
    settings = f"""
        [[services]]
        command = {json.dumps(["sh", "-c", serve])}
        ready = {{ type = "port", port = {port} }}
        [limits]
        run_tokens = 2500
        [case."qa/a/*"]
        group = "rows"
    """
    with suite.answering(rows, settings) as provider:
        run_pytest(*ON, "-n", 2, "--dist=load", "--test-agent-layer=live").expect(1, "Spent: 3,000 tokens")
    assert [json.loads(each.body)["messages"][0]["content"] for each in provider.seen] == list("abc")
    assert [run_pytest.verdicts[f"qa/a/{name}"] for name in rows] == ["PASS"] * 3 + ["ERROR"] * 3
    assert "run_tokens" in run_pytest.text_of("qa/a/f") and suite.notes("service") == ["started"]


def test_only_the_selected_cases_run_and_no_tag_skips_or_excuses_one(suite, run_pytest):
    for name, tags in {
        "a": ["team:web"],
        "b": ["skip"],
        "d": [],
        "more/left-out": ["team:web"],
        "marked": ["skip"],
    }.items():
        suite.drill(name, noting(name), tags=tags)
    suite.drill("c", sh("echo Bergen", ("contains", "Oslo")), tags=["xfail"])
    suite.write("cases/paid.tsv", "task\texpected\nSay Oslo\tOslo\n")
    suite.write("test_agent.py", "def test_own(): pass")
    suite.write(
        "conftest.py",
        "def pytest_collection_modifyitems(items):\n"
        "    [item.add_marker('skip') for item in items if item.name == 'drill/marked' and not item.fixturenames]",
    )
    marks = "team_web or tag_skip or tag_xfail or not test_agent"
    run_pytest(*ON, "-m", marks, "-k", "not left-out", "-o", "testpaths=drills/more test_agent.py").expect(
        1, "2 deselected"
    )
    expected = {"drill/a": "PASS", "drill/b": "PASS", "drill/c": "FAIL", "drill/marked": "SKIP", "test_own": "PASS"}
    assert run_pytest.verdicts == expected and suite.notes("ran") == ["a", "b"]

    run_pytest(
        "--test-agent", "suite", "suite/drills/d.yaml::drill/d", "suite/drills/a.yaml", cwd=suite.outside
    ).expect(0)
    assert run_pytest.verdicts == {"drill/a": "PASS", "drill/d": "PASS"}
    run_pytest(*ON, "drills/d.yaml::drill/e").expect(2, "d.yaml::drill/e matches no case of the layer deterministic")


@BOTH_WAYS
def test_x_stops_the_run_and_lf_runs_the_failure_with_its_group(suite, run_pytest, workers):
    suite.drill("a", sh("touch ../made", OK))
    suite.drill("b", sh("rm ../made && test -e ../mended", OK))
    suite.drill("c", noting("c"))
    suite.drill("other", noting("other"), of="zoo")
    run_pytest(*ON, "-x", *workers).expect(2 if workers else 1, "1 failed")
    assert (run_pytest.verdicts["drill/b"], suite.notes("ran"), suite.report["complete"]) == ("FAIL", [], True)
    suite.write("../mended", "")
    run_pytest(*ON, "--lf", *workers).expect(0)
    assert run_pytest.verdicts == {"drill/b": "PASS"} and list(suite.cases) == ["drill/a", "drill/b", "drill/c"]


def test_what_could_not_be_judged_is_never_green(suite, run_pytest):
    suite.drill("good", noting("good"))
    suite.write("cases/waiting.yaml", SKIPPED)
    run_pytest(*ON, "--test-agent-layer=all", "-k", "waiting").expect(
        1, "every selected case was skipped", "1 skipped, 1 deselected, 1 error"
    )

    suite.settings(
        '[[services]]\ncommand = ["sh", "-c", "echo no database; exit 3"]\nready = { type = "port", port = 9 }'
    )
    run_pytest(*ON).expect(1, "1 error")
    assert "exited with code 3" in (text := run_pytest.text_of("drill/good")) and "| no database" in text

    suite.write("cases/a.yaml", "task: Go\nassert:\n  - answr: Oslo\n")
    run_pytest(*ON).expect(2, "cases/a.yaml:3: unknown assertion 'answr'")
    suite.run("report").expect(2, "the run did not start")
    assert suite.notes("ran") == []


def test_an_xfail_excuses_only_a_failure_and_what_pytest_skips_does_not_run(suite, run_pytest):
    suite.drill_suite("broken", setup=["exit 3"])
    suite.drill("error", sh("true", OK), of="broken")
    suite.drill("fails", sh("test $MODE = fake", OK))
    for name in ("never", "skipped"):
        suite.drill(name, noting(name))
    suite.write("test_own.py", "import os; os.environ['MODE'] = 'fake'")
    marks = "[mark.xfail, mark.xfail(strict=True), mark.xfail(run=False), mark.skipif('1 + 1', reason='no')]"
    conftest = f"for item, each in zip(sorted(items, key=lambda item: item.name), {marks}): item.add_marker(each)"
    suite.write("conftest.py", f"from pytest import mark\ndef pytest_collection_modifyitems(items):\n    {conftest}")
    run_pytest(*ON).expect(1, "1 skipped, 2 xfailed, 1 error")
    assert run_pytest.verdicts["drill/error"] == "ERROR" and suite.notes("ran") == []


def test_lf_keeps_a_stopped_failure_due_and_runs_nothing_that_was_left_out(suite, run_pytest):
    suite.replay("first", "return 1", "2")  # the first item, and the last to run
    suite.drill("b", sh("test -e ../mended", OK))
    suite.drill("wipe", noting("wipe"), tags=["destructive"])
    suite.settings('[on_failure]\ncommand = ["sh", "-c", "echo $0 >> ../told"]')
    flags = (*ON, "--test-agent-jobs=1", "-m", "not destructive")
    run_pytest(*flags, "--maxfail=2").expect(1, "2 failed", "Run folder")
    assert len(suite.notes("told")) == 2
    run_pytest(*flags, "--lf", "-x").expect(1, "1 failed, 1 skipped")
    suite.write("../mended", "")
    run_pytest(*flags, "--lf").expect(1)
    assert run_pytest.verdicts == {"replay/first": "FAIL", "drill/b": "PASS"} and suite.notes("ran") == []

    suite.write("test_own.py", "1 / 0")
    run_pytest(*flags).expect(2)
    assert test_agent.load_run(suite=suite.root).problems == ("the run did not start: pytest stopped before it",)


def test_a_session_that_ends_early_with_0_is_not_green(suite, run_pytest):
    suite.drill("a", noting("a"))
    suite.drill("b", sh("exec sleep 300", OK, timeout=300))
    suite.write("conftest.py", "import pytest\ndef pytest_runtest_logfinish(): pytest.exit('enough', returncode=0)")
    run_pytest(*ON).expect(1, "1 passed", "the run was stopped")


def test_term_tears_the_stack_down_and_a_second_signal_cuts_that_short(suite, run_pytest):
    suite.drill_suite(teardown=["echo $$ >> ../pids; exec sleep 300"])
    suite.drill("waits", sh("echo $$ >> ../pids; exec sleep 300", OK, timeout=300))
    process = run_pytest.start(*ON)
    for started in (1, 2):
        wait_for(lambda count=started: len(suite.notes("pids")) == count)
        os.kill(process.pid, signal.SIGTERM)
    finish(process, 25).expect(2, "KeyboardInterrupt", "the run was stopped")
    assert all(map(is_gone, suite.notes("pids"))) and not suite.report["complete"]


@pytest.mark.parametrize(
    ("words", "chosen"),
    [
        ("tests", "a b"),
        ("scripts", "a b"),
        ("drills/a.yaml", "a"),
        ("../link/drills/b.yaml::drill/b tests", "b"),
        ("drills/a.yaml .", "a b"),
        ("drills/video.yaml ..", "a b video"),
    ],
)
def test_the_cases_that_paths_choose(folder, words, chosen):
    (folder.outside / "elsewhere").mkdir()
    (folder.outside / "link").symlink_to(folder.root)
    (folder.root / "drills").symlink_to(folder.outside / "elsewhere")
    (folder.root / "scripts").mkdir()
    for name in ("a", "b", "video"):
        folder.drill(name, noting(name))
    cases = load_suite(folder.root, {}, Diagnostics()).cases
    cases = [replace(case, only_with_tag="t" if "video" in case.id else None) for case in cases]
    arguments = [read_argument(word, folder.root, folder.root) for word in words.split()]
    assert [case.id for case in chosen_by(arguments, cases, folder.root)] == [
        f"drill/{each}" for each in chosen.split()
    ]


def test_without_the_flag_it_collects_nothing_and_imports_nothing(suite):
    suite.drill("a", noting("a"))
    suite.write(
        "tests/test_agent.py",
        "import sys\ndef test_light(request):\n"
        "    assert request.config.pluginmanager.hasplugin('test-agent')\n"
        "    assert not [name for name in sys.modules if name.startswith(('test_agent.', 'aiohttp', 'click'))]",
    )
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", "-p", "no:anyio"]
    done = subprocess.run(command, cwd=suite.root, env=suite.env, capture_output=True, text=True, check=False)
    assert "collected 1 item" in done.stdout and done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--test-agent-layer=live"], "needs --test-agent DIR"),
        (["--test-agent=a", "--test-agent=b"], "takes one suite"),
    ],
)
def test_flags_that_would_be_ignored_are_refused(run_pytest, args, message):
    run_pytest(*args).expect(4, message)


def test_in_this_repository_the_flag_collects_the_suite_alone(run_pytest):
    ran = run_pytest(
        *ON, "--collect-only", "-q", "-p", "xdist", "-Wdefault", "-o", "cache_dir=/dev/null", cwd=REPOSITORY
    )
    ran.expect(0, "scripts/hn-front.js::replay/hn-front\n", "9 tests collected")


@pytest.mark.parametrize(
    ("tag", "marker"),
    [("smoke", "smoke"), ("v1.2-ø", "v1.2-ø"), ("a b(c)", "a_b_c_"), ("_x", "tag__x"), ("skipif", "tag_skipif")],
)
def test_the_marker_of_a_tag(tag, marker):
    assert marker_for(tag, {"skipif"}) == marker


def test_the_plugin_knows_the_folders_of_a_suite():
    assert CASE_FOLDERS == FOLDERS
