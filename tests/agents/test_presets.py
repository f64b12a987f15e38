"""The real opencode and Gemini CLI, on the example suites. Both call home by default, so every run is sealed."""

import json
import shutil

import pytest
from harness import COMMAND, REPOSITORY

CASE = "qa/harbour/ingrid-salo"
LIVE = {"LP_BASE_URL": "http://127.0.0.1:9000", "GEMINI_API_KEY": "the-real-key"}
both = pytest.mark.parametrize("name", ["opencode", "gemini-cli"])


@pytest.fixture
def example(suite, name):
    suite.copy_example(name)
    return suite


def serve(suite, turns):
    """The live model is a service, since nothing else is within the namespace."""
    suite.write("turns.json", json.dumps(turns))
    command = json.dumps([COMMAND, "model", "--turns", "turns.json", "--port", "9000"])
    settings = suite.read("test-agent.toml").partition("[[services]]")[0]
    suite.write("test-agent.toml", f"{settings}[[services]]\ncommand = {command}\nready = {{ port = 9000 }}\n")


def script(suite):
    return json.loads(suite.read(f"scripts/turns/{CASE}.json"))


@both
def test_the_scripted_case_passes_and_the_live_one_skips(example):
    assert example.run("--sealed").expect(0).verdicts == {CASE: "SKIP", f"{CASE}@scripted": "PASS"}


@pytest.mark.parametrize("name", ["opencode"])
@pytest.mark.parametrize("provider", ["anthropic", "openai", "openai_compatible"])
def test_opencode_streams_the_other_formats(example, provider):
    example.run("deterministic", "--sealed", env={"LP_PROVIDER": provider}).expect(0)


@both
def test_record_then_replay(example):
    serve(example, script(example))
    example.run("record", "--sealed", "--no-check", env=LIVE | {"TZ": "Etc/GMT+12"}).expect(0, "Recorded 2 calls")
    recording = example.read(f"golden/recordings/{CASE}.json")
    assert not [text for text in ("the-real-key", str(example.outside), str(REPOSITORY)) if text in recording]
    example.root = shutil.move(example.root, example.outside / "moved")
    replay = ("--sealed", "-k", "@recorded")
    example.run(*replay, env={"TZ": "Pacific/Kiritimati", "LANG": "de_DE.UTF-8"}).expect(0)
    example.write("workspace/harbour.toml", example.read("workspace/harbour.toml").replace("46", "47"))
    example.run(*replay).expect(1, "at turn 1: the request differs", "berths = 47")


@pytest.mark.parametrize("name", ["gemini-cli"])
def test_skills_may_come_in_another_order_and_not_with_other_text(example):
    """It lists those of one folder as the disk hands them over, and one folder after the other."""

    def place(*folders, about="Tides"):
        shutil.rmtree(example.root / "workspace/.gemini", ignore_errors=True)
        shutil.rmtree(example.root / "workspace/.agents", ignore_errors=True)
        for folder, name in zip(folders, ("ebb", "flood"), strict=True):
            example.write(
                f"workspace/{folder}/skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: {about}\n---\n"
            )

    settings = example.read("test-agent.toml").replace("[limits]", 'args = ["--yolo"]\n[limits]')
    example.write(
        "test-agent.toml", settings + "[recordings]\nmask = ['\\.(gemini|agents)/skills', '(?s)<session_context>.*']\n"
    )
    place(".gemini", ".agents")
    serve(example, script(example))
    example.run("record", "--sealed", "--no-check", env=LIVE).expect(0)
    assert "'ebb', 'flood')" in example.read(f"golden/recordings/{CASE}.json")
    place(".agents", ".gemini")
    example.run("--sealed", "-k", "@recorded").expect(0)
    place(".agents", ".gemini", about="Winds")
    example.run("--sealed", "-k", "@recorded").expect(1, "Winds")


@both
def test_without_the_gateway_its_own_output_is_read(example):
    """What a tool read is in its output too, and is no answer."""
    example.write("test-agent.toml", example.read("test-agent.toml").partition("[case.")[0])
    task = '/x -y "quoted" 007 {task}'
    example.write("cases/harbour.tsv", f"{task}\tIngrid Salo\n")
    usage = {"usage": {"input": 400, "output": 100}}
    serve(example, [script(example)[0] | usage, {"text": {"$extract": r"/x -y.*\}"}} | usage])
    ran = example.run("live", "--sealed", "--direct", env=LIVE)
    ran.expect(1, 'lacks "Ingrid Salo"', f"    | {task}\n", "1,000 tokens)")
    serve(example, [{"status": 401}])
    example.run("live", "--sealed", "--direct", env=LIVE).expect(2, "the provider failed", "scripted error 401")


@pytest.mark.parametrize("name", ["opencode"])
def test_opencode_logs_in_with_its_login_file(example):
    settings = example.read("test-agent.toml").partition("[case.")[0].replace("# login_files", "login_files")
    example.write("test-agent.toml", settings)
    example.write(
        ".local/share/opencode/auth.json", json.dumps({"google": {"type": "api", "key": "key-from-the-login"}})
    )
    provider = {"options": {"baseURL": "http://127.0.0.1:9000/v1beta"}, "models": {"m": {}}}
    example.write("workspace/opencode.json", json.dumps({"provider": {"google": provider}}))
    serve(example, script(example))
    example.run("live", "--sealed", env={"HOME": str(example.root), "LP_MODEL": "m"}).expect(0, ", direct")


@pytest.mark.parametrize("name", ["gemini-cli"])
def test_gemini_cli_takes_no_other_provider(example):
    example.run("--sealed", env=LIVE | {"LP_PROVIDER": "openai"}).expect(2, "Gemini CLI works with the provider gemini")
