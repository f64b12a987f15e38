"""`record`'s check, `--failed`, `--resume` and `--keep-replies`, through the real command."""

import json
import re
import shutil
import sys

import pytest
from harness import SAMPLES, completion

AGENT = """
    def read(name): return open(os.path.join(os.path.dirname(__file__), name)).read()
    first = read("prompt.txt") + " Task: " + task
    print(say(first, say(first), read(task + ".txt")))
    print("$usage input=200 cached=0 cache_creation=0 output=0", file=sys.stderr)
"""
UNSEEN = "no model has seen this prompt"


@pytest.fixture
def provider(suite):
    """Three cases of two calls each. The second call brings the case's page."""
    suite.write("prompt.txt", "Be brief.")
    for name in "abc":
        suite.write(f"{name}.txt", f"The page of {name}")
    suite.write("cases/t.tsv", "id\ttask\texpected\n" + "".join(f"{name}\t{name}\tOslo\n" for name in "abc"))
    suite.agent(AGENT)
    with suite.provider(lambda request: request.reply(completion())) as server:
        yield server


@pytest.fixture
def recorded(suite, provider):
    ran = suite.run("record").expect(0, "Checking 3 new recordings")
    assert "warning" not in ran.err
    assert len(provider.seen) == 6
    provider.seen.clear()
    return provider


def recordings(suite):
    return {name: suite.read(f"golden/recordings/qa/t/{name}.json") for name in "abc"}


def test_the_check_warns_of_all_that_varies_with_settings_that_work(suite, provider):
    suite.agent("""
        first = f"Run {os.urandom(8).hex()} of {task}"
        print(say(first, say(first), f"Loaded at tick {time.time_ns()}", seed=time.time_ns()))
    """)
    assert "warning" not in suite.run("record", "-k", "t/a", "--no-check").expect(0).err
    ran = suite.run("record", "-k", "t/a").expect(0, "warning: the recording of qa/t/a is kept", '"Run ', "→")
    assert ran.out.endswith("SUMMARY: 1 passed, 0 failed\n")
    assert "mask = " in suite.report["warnings"][0]
    suite.run("deterministic").expect(1)
    settings = "\n".join(re.findall(r"(?m)^    ((?:mask|ignore) = .*)", ran.err))
    suite.write("test-agent.toml", f"{suite.read('test-agent.toml')}\n[recordings]\n{settings}")
    suite.run("deterministic").expect(0)


@pytest.mark.parametrize(
    ("reset", "warning"),
    [(None, "set reset under [app]"), ("open('count', 'w')", None), ("exit('no database')", "| no database")],
)
def test_the_check_comes_after_the_apps_reset(suite, provider, reset, warning):
    suite.write("count", "")
    command = f"reset = {json.dumps([sys.executable, '-c', reset])}" if reset else ""
    suite.agent(
        f"""
        with open({str(suite.root / "count")!r}, "r+") as file:
            print(say(f"There are {{len(file.read())}} orders"))
            file.write("x")
        """,
        f'[app]\nbase_url = "{provider.url}"\n{command}',
    )
    ran = suite.run("record", "-k", "t/a").expect(0, warning or "")
    assert ("warning: the recording of qa/t/a is kept" in ran.err) == bool(warning)


def test_failed_records_only_what_fails_its_replay_or_is_damaged(suite, recorded):
    suite.write("a.txt", "A new page")
    suite.write("golden/recordings/qa/t/b.json", "<<<<<<< HEAD")
    before = recordings(suite)
    assert suite.run("record", "--failed").expect(0).verdicts == {"qa/t/a": "PASS", "qa/t/b": "PASS"}
    assert recordings(suite)["c"] == before["c"]
    (suite.root / "golden/recordings/qa/t/c.json").unlink()
    ran = suite.run("record", "--failed").expect(0, "No selected recording fails", "1 case with no recording: qa/t/c")
    assert ran.verdicts == {}
    assert len(recorded.seen) == 4


def test_resume_pays_only_from_the_first_difference(suite, recorded):
    suite.write("a.txt", "A new page")
    suite.run("record", "--resume", "--failed").expect(0, "The old recording answered 1 call", "Spent: 100 tokens")
    assert [b"A new page" in request.body for request in recorded.seen] == [True]
    suite.run("deterministic").expect(0)
    suite.write("prompt.txt", "Be kind.")
    suite.run("record", "--resume", "-k", "t/a").expect(0, "answered 0 calls", "Spent: 200 tokens")


def test_a_prompt_edit_shows_once_and_its_replies_can_be_kept_until_a_live_recording(suite, recorded):
    suite.write("prompt.txt", "Be kind.")
    summary = suite.outside / "summary.md"
    ran = suite.run("deterministic").expect(1, "3 recordings differ in the same way:\n    qa/t/a@recorded\n")
    again = suite.run("report", "--html", "page.html").expect(1, "test-agent record --keep-replies")
    suite.run("report", env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}).expect(1)
    assert [text.count("Be kind.") for text in (ran.out + ran.err, again.out, summary.read_text())] == [1, 1, 1]
    assert "3 recordings differ in the same way" in suite.read("page.html")

    suite.run("record", "--keep-replies", env={"LP_BASE_URL": ""}).expect(0, UNSEEN, "Be kind.")
    assert recorded.seen == []
    assert [UNSEEN in text and "Be kind." in text for text in recordings(suite).values()] == [True] * 3
    assert suite.run("deterministic").expect(0).out.count(f"@recorded passed with old replies: {UNSEEN}") == 3

    suite.run("record", "--resume", "-k", "t/a").expect(0)
    assert len(recorded.seen) == 2
    assert UNSEEN not in suite.run("deterministic", "-k", "t/a").expect(0).out + recordings(suite)["a"]


def test_other_differences_are_each_shown_and_keep_replies_changes_only_what_differs_and_passes(suite, recorded):
    suite.write("a.txt", "A new page")
    suite.write("b.txt", "Another page")
    assert "same" not in suite.run("deterministic").expect(1, "A new page", "Another page").out
    suite.write("cases/t.tsv", suite.read("cases/t.tsv").replace("b\tOslo", "b\tBergen"))
    before = recordings(suite)
    suite.run("record", "--keep-replies").expect(1, "FAIL: qa/t/b@recorded", "the file stays as it is")
    assert [name for name, text in recordings(suite).items() if text != before[name]] == ["a"]


def sample(suite, name):
    shutil.copytree(SAMPLES / name, suite.root, dirs_exist_ok=True)
    suite.settings(f"[agent]\ncommand = {json.dumps([sys.executable, '{suite}/agent.py', '{task}'])}")


@pytest.mark.parametrize("name", ["recording-1", "recording-2"])
def test_kept_replies_keep_their_pages(suite, name):
    sample(suite, name)
    file, pages = (f"golden/recordings/qa/harbour/skarvik.{suffix}" for suffix in ("json", "har"))
    before = suite.read(pages)
    suite.write("agent.py", suite.read("agent.py").replace("You work in", "Your folder is"))
    suite.run("deterministic").expect(1, "Your folder is")
    suite.run("record", "--keep-replies").expect(0, UNSEEN)
    suite.run("deterministic").expect(0, UNSEEN)
    kept = json.loads(suite.read(file))
    assert (kept["format"], kept["pages"], suite.read(pages)) == (2, True, before)


def test_streams_and_secrets_last_through_keep_replies_and_resume(suite):
    suite.write("cases/t.tsv", "id\ttask\texpected\na\ta\tOslo\n")
    suite.write("page.txt", "A page")
    agent = """
        def streamed(*texts):
            events = [line[6:] for line in ask(*texts, stream=True)[1].splitlines() if line.startswith("data: {")]
            return "".join(each["delta"].get("content") or "" for e in events for each in json.loads(e)["choices"])
        first = "Log in with " + os.environ["LP_PASSWORD"]
        said = streamed(first)
        assert said == "Typing " + os.environ["LP_PASSWORD"], "the password differs"
        print(streamed(first, said, open(os.path.join(os.path.dirname(__file__), "page.txt")).read()))
    """
    suite.agent(agent)
    secret = {"LP_PASSWORD": "hunter2-Zq81"}
    with suite.model([{"text": "Typing hunter2-Zq81"}, {"text": "Oslo"}]):
        suite.run("record", env=secret).expect(0)
        suite.write("page.txt", "A second page")
        suite.run("record", "--resume", env=secret).expect(0, "The old recording answered 1 call")
    suite.run("deterministic").expect(0)
    for page, env in (("A third page", secret), ("A fourth page", {})):
        suite.write("page.txt", page)
        suite.run("record", "--keep-replies", env=env).expect(0, UNSEEN)
        suite.run("deterministic", env=secret).expect(0)
        suite.run("deterministic").expect(0)
        assert "Zq81" not in suite.read("golden/recordings/qa/t/a.json") + suite.everything_written()


def test_a_judges_old_verdict_is_not_kept_for_a_new_question(suite):
    sample(suite, "recording-2-judge")
    suite.write("cases/greeting.yaml", suite.read("cases/greeting.yaml").replace("polite", "rude"))
    suite.run("record", "--keep-replies").expect(1, "the judge departs from")


def test_the_stored_recording_with_kept_replies_replays(suite):
    sample(suite, "recording-2-kept")
    suite.run("deterministic").expect(0, f"PASS: task/greeting@recorded passed with old replies: {UNSEEN}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--failed"], "no selected case has a recording yet"),
        (["--keep-replies"], "no selected case has a recording yet"),
        (["--keep-replies", "--resume"], "Give one of them"),
    ],
)
def test_flags_that_leave_nothing_to_do(suite, provider, flags, message):
    suite.run("record", *flags).expect(2, message)
