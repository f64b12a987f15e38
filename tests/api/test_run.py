"""`test_agent.run` and its siblings, in this process."""

import asyncio
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from harness import REPOSITORY, SAMPLES, SuiteFolder, is_gone, sh, wait_for

import test_agent
from test_agent.api.keywords import Keywords
from test_agent.cli.registry import load_command

OK = ("exit_code", "0")
SECRET = "sk-a-key-for-tests-123"
NO_MODEL = dict.fromkeys(("LP_PROVIDER", "LP_BASE_URL", "GEMINI_API_KEY", "GOOGLE_API_KEY"), "")
DAEMON = "import os, time; os.fork() and os._exit(0); os.setsid(); print(os.getpid(), flush=True); time.sleep(300)"


def verdicts(run):
    return {case.id: str(case.verdict) for case in run.cases}


def waits(folder):
    """A drill that says when it has started, and never ends."""
    folder.drill("waits", sh("echo $$ > ../pid.new; mv ../pid.new ../pid; exec sleep 300", OK, timeout=300))
    return folder.outside / "pid"


@pytest.fixture
def mixed(folder):
    folder.drill("good", sh("echo Oslo", ("contains", "Oslo")), tags=["quick"])
    folder.drill("wrong", sh("echo '##[error]Bergen'", ("contains", "Oslo")), of="other")
    return folder


def test_a_run_has_its_cases_and_prints_nothing(mixed, capfd):
    summary = mixed.outside / "summary"
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    run = test_agent.run(mixed.root, layer="deterministic", env=env, reports={"junit": mixed.outside / "junit.xml"})
    assert capfd.readouterr() == ("", "") and not summary.exists()
    assert verdicts(run) == {"drill/good": "PASS", "drill/wrong": "FAIL"}
    assert (run.exit_code, run.summary, run.problems, bool(run)) == (1, "1 passed, 1 failed", (), False)
    good, wrong = run.cases
    assert (good.tags, good.source, good.layer, good.attempts) == (
        ("quick",),
        "drills/good.yaml",
        "deterministic",
        ("PASS",),
    )
    assert run.case("drill/wrong") is wrong and wrong.verdict is test_agent.Verdict.FAIL
    assert "| ##[error]Bergen" in wrong.details and wrong.folder.is_dir()
    assert str(run).startswith(f"FAIL: drill/wrong {wrong.message}\n    ") and "##[" not in str(run)
    assert 'failures="1"' in (mixed.outside / "junit.xml").read_text()
    with pytest.raises(KeyError, match="did you mean 'drill/good'"):
        run.case("drill/god")

    assert test_agent.load_run(suite=mixed.root) == run == pickle.loads(pickle.dumps(run))
    assert (
        test_agent.load_run(run.folder / "report.json") == test_agent.load_run(run.folder.name, suite=mixed.root) == run
    )
    assert verdicts(test_agent.run(mixed.root, failed=True)) == {"drill/wrong": "FAIL"}


def test_verbose_prints_what_the_command_does(mixed, capsys):
    assert test_agent.run(mixed.root, tags="quick", verbose=True)
    out, err = capsys.readouterr()
    assert re.fullmatch(r"PASS: drill/good \(.*\)\nSUMMARY: 1 passed, 0 failed\n", out) and "Run folder" in err


@pytest.mark.slow
def test_what_the_command_would_say_beside_the_cases_is_in_the_report(mixed):
    mixed.write("cases/skipped.yaml", "task: Go\nassert: [{answer: Oslo}]")
    run = test_agent.run(mixed.root, k="skipped", repeat=2, retries=1, env=NO_MODEL)
    assert (run.exit_code, run.problems) == (2, ("every selected case was skipped, so nothing was tested",))
    assert "--retries is not used" in run.warnings[0]
    run = test_agent.run(mixed.root, k="good", reports={"html": mixed.write("../file", "") / "report.html"})
    assert (verdicts(run), run.exit_code) == ({"drill/good": "PASS"}, 2) and "report.html" in run.problems[0]


def test_bad_input_raises_with_each_file_and_line_and_leaves_no_green_run(mixed):
    out, junit = mixed.outside / "out", mixed.outside / "junit.xml"
    keywords = {"k": "good", "out": out, "reports": {"junit": junit}, "env": {"GEMINI_API_KEY": SECRET}}
    assert test_agent.run(mixed.root, **keywords)
    first = mixed.write("cases/a.yaml", f"task: Go\nassert: [{{answer: Oslo}}]\n{SECRET}: 1\n")
    mixed.write("cases/b.yaml", "task: Go\nassert:\n  - answr: Oslo\n")
    with pytest.raises(test_agent.SetupError) as raised:
        test_agent.run(mixed.root, **keywords)
    error = raised.value
    assert (error.path, error.line) == (first, 3)
    assert f"{first}:3: unknown key" in str(error) and "b.yaml:3: unknown assertion 'answr'" in str(error)
    shown = [*traceback.format_exception(error), repr(error.problems), str(raised.getrepr(funcargs=True))]
    assert SECRET not in "".join(shown) and error.__context__ is None
    assert [test_agent.load_run(suite=mixed.root).exit_code, test_agent.load_run(out).exit_code] == [2, 2]
    assert not junit.exists()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"layer": "determinstic"}, "did you mean 'deterministic'"),
        ({"tag": "quick"}, "unknown keyword 'tag'; did you mean 'tags'"),
        ({"paths": []}, "paths is empty"),
        ({"k": [1]}, "k must be a text"),
        ({"k": ["good", "none"]}, "-k none matches no case"),
        ({"jobs": 0}, "jobs must be a whole number"),
        ({"fail_fast": "no"}, "must be True or False"),
        ({"shard": (1, 2)}, "shard must be I/N"),
        ({"gate": 90}, "gate must be regression"),
        ({"min_pass": 2}, "needs --repeat"),
        ({"env": {"A=B": "1"}}, "env must be a dict"),
        ({"env": {"MAX_TOKENS": 5}}, "env must be a text"),
        ({"env": {"MAX_TOKENS": "many"}}, "MAX_TOKENS must be a number"),
        ({"reports": {"pdf": "/nowhere/a.pdf"}}, "'pdf'"),
        ({"target": "other"}, "unknown target 'other'"),
    ],
)
def test_a_bad_keyword_raises_the_same_error(mixed, keywords, message):
    with pytest.raises(test_agent.SetupError, match=message) as raised:
        test_agent.run(mixed.root, **keywords)
    assert (raised.value.path, raised.value.line) == (None, None)


def test_a_bad_keyword_leaves_no_green_run_and_shows_no_variable(mixed):
    keywords = {"reports": {"junit": mixed.outside / "junit.xml"}, "env": {"GEMINI_API_KEY": SECRET}}
    assert test_agent.run(mixed.root, k="good", **keywords)
    with pytest.raises(test_agent.SetupError) as raised:
        test_agent.run(mixed.root, paths=[], **keywords)
    assert not test_agent.load_run(suite=mixed.root) and not (mixed.outside / "junit.xml").exists()
    assert SECRET not in str(raised.getrepr(funcargs=True, truncate_args=False))


def test_an_exit_code_that_the_process_throws_away_is_no_pass(folder):
    folder.drill("fails", sh("exit 3", OK))
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        (case,) = test_agent.run(folder.root).cases
    finally:
        signal.signal(signal.SIGCHLD, before)
    assert case.verdict == "ERROR" and "ignores SIGCHLD" in str(case)


def test_a_run_that_is_not_there_or_is_damaged_raises(folder):
    with pytest.raises(test_agent.SetupError, match="there is no run"):
        test_agent.load_run(suite=folder.root)
    with pytest.raises(test_agent.SetupError) as raised:
        test_agent.load_run(report := folder.write("report.json", '{\n"format": 1,\n]'))
    assert (raised.value.path, raised.value.line) == (report, 3)


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("report-*.json")), ids=lambda path: path.name)
def test_every_stored_report_loads(sample):
    stored = json.loads(sample.read_text())
    run, cases = test_agent.load_run(sample), {case["id"]: case["verdict"] for case in stored["cases"]}
    if "outdated" in sample.name:  # it stands for the run that was to replace it
        assert (run.cases, run.exit_code) == ((), 2)
    else:
        assert verdicts(run) == cases != {}


def test_it_ends_its_own_daemons_and_leaves_the_rest_of_the_process_alone(folder):
    folder.write("daemon.py", DAEMON)
    start = f"{sys.executable} -S daemon.py > ../daemon 2>&1; until test -s ../daemon; do sleep 0.02; done"
    folder.drill("starts", sh(start, OK))
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD)

    def state():
        children = {child.pid for child in psutil.Process().children()}
        return dict(os.environ), list(map(signal.getsignal, numbers)), os.getcwd(), list(sys.path), children

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as running, subprocess.Popen(["sh", "-c", "exit 7"]) as ended:
        wait_for(lambda: is_gone(ended.pid))
        before = state()
        assert test_agent.run(folder.root, env={"ONLY_FOR_THE_RUN": "1"})
        assert state() == before
        assert (running.poll(), ended.wait()) == (None, 7)
    assert is_gone((folder.outside / "daemon").read_text())


def test_two_runs_at_once_have_their_own_variables_and_spare_each_others_children(tmp_path):
    (tmp_path / "a").mkdir(), (tmp_path / "b").mkdir()
    slow, quick = SuiteFolder(tmp_path / "a"), SuiteFolder(tmp_path / "b")
    slow.drill("slow", sh("touch ../started; until test -e ../go; do sleep 0.02; done; echo $WHO", ("contains", "Ada")))
    quick.drill("quick", sh("echo $WHO", ("contains", "Bob")))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(test_agent.run, slow.root, env={"WHO": "Ada"})
        wait_for((slow.outside / "started").exists)
        second = test_agent.run(quick.root, env={"WHO": "Bob"})
        (slow.outside / "go").touch()
    assert (first.result().exit_code, second.exit_code) == (0, 0)


def test_both_work_inside_a_loop_and_cancelling_ends_the_run(mixed):
    async def main():
        assert test_agent.run(mixed.root, k="good")
        assert (await test_agent.run_async(mixed.root, k="wrong")).exit_code == 1
        with pytest.raises(test_agent.SetupError):
            await test_agent.run_async(mixed.root, k="none")
        pid = waits(mixed)
        task = asyncio.create_task(test_agent.run_async(mixed.root, k="waits"))
        await asyncio.to_thread(wait_for, pid.exists)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert is_gone(pid.read_text())

    with ThreadPoolExecutor() as pool:  # Playwright may have a loop in this thread
        pool.submit(asyncio.run, main()).result()
    assert test_agent.load_run(suite=mixed.root).problems == ("1 case got no verdict",)


def test_ctrl_c_ends_the_run_and_is_raised(folder):
    pid, main = waits(folder), threading.main_thread().ident
    threading.Thread(target=lambda: wait_for(pid.exists) and signal.pthread_kill(main, signal.SIGINT)).start()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            test_agent.run(folder.root)
    finally:
        signal.signal(signal.SIGINT, before)
    assert is_gone(pid.read_text()) and test_agent.load_run(suite=folder.root).exit_code == 2


def test_importing_the_package_imports_nothing_else():
    code = "import sys, test_agent; print([name for name in sys.modules if name.startswith(('test_agent.', 'click'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
    assert all(getattr(test_agent, name) for name in dir(test_agent)) and not hasattr(test_agent, "runn")


def test_each_flag_has_a_keyword_and_the_manual_names_each_keyword_and_field():
    flags = {param.name for param in load_command("all").params}
    assert flags - set(Keywords.__annotations__) == {"suite", "texts", "sealed", "junit", "html", "report"}
    page = (REPOSITORY / "docs/reference/python-api.md").read_text()
    fields = [*test_agent.RunReport.__annotations__, *test_agent.CaseReport.__annotations__]
    names = [*Keywords.__annotations__, *fields, *test_agent.__all__]
    assert [name for name in names if not re.search(rf"`(test_agent\.)?{name}\b", page)] == []


def test_the_manuals_example_runs(mixed, monkeypatch, capsys):
    monkeypatch.chdir(mixed.root)
    with pytest.raises(SystemExit, match="1"):
        exec((REPOSITORY / "docs/reference/python-api.md").read_text().split("```python")[1].split("```")[0])
    assert capsys.readouterr().out == "PASS drill/good\nFAIL drill/wrong\n"
