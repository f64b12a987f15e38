"""`init`, `lint`, `doctor` and completion."""

import socket
import subprocess
from pathlib import Path

import pytest
from harness import COMMAND, default_port, free_port, require_program


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".test-agent" not in path.parts}


@default_port
def test_init_in_an_empty_folder_then_a_run_passes(suite):
    (suite.root / "test-agent.toml").unlink()
    suite.run("init").expect(0, "WROTE: scripts/example.js", "Run it with: test-agent all")
    assert "warning" not in suite.run().expect(0, "SUMMARY: 3 passed, 0 failed, 2 skipped").err
    suite.run("lint", "--strict").expect(0, "SUMMARY: 5 cases, 0 warnings")
    assert suite.run("mutate").expect(0).out == "MUTANTS: 10 killed, 0 survived\n"
    workflows = list((suite.root / ".github/workflows").iterdir())
    done = subprocess.run([require_program("actionlint"), *workflows], capture_output=True, text=True, check=False)
    assert (len(workflows), done.returncode, done.stdout) == (2, 0, "")
    before = files(suite.root)
    assert "WROTE" not in suite.run("init").expect(0).out
    assert files(suite.root) == before


def test_init_overwrites_nothing_and_follows_the_settings_that_are_there(suite):
    suite.run("init").expect(0, "KEPT: test-agent.toml")
    suite.run().expect(0, "2 passed")
    suite.write("scripts/example.js", "return 1")
    (suite.root / "golden/example.json").unlink()
    before = files(suite.root)
    suite.run("init").expect(0, "KEPT: scripts/example.js", "SKIP: golden/example.json")
    assert files(suite.root) == before


def test_init_beside_another_agent_stays_green(suite):
    suite.agent("")
    suite.run("init").expect(0)
    suite.run().expect(0, "SUMMARY: 1 passed, 0 failed\n")


def test_lint_warns_of_weak_cases_and_runs_nothing(suite):
    suite.write("cases/a.tsv", "Is it Oslo or Bergen?\tOslo\nHow many?\t7\nWho?\tMira\nWhen?\t1987\n")
    suite.turns("qa/a/oslo", [{"text": {"$extract": "Os.."}}])
    suite.write("scripts/turns/qa/a/mira.json", '[{"tool": "markdown"},\n{"text": "It is Mira."}]')
    suite.turns("qa/a/1987", [{"text": {"$extract": r"\d+"}}])
    suite.replay("new", "return 1")
    suite.replay("empty", "return []", "[]")
    suite.replay("zero", "return 0", "0")
    suite.fake_agent("")
    suite.settings("[on_failure]\ncommand = ['./gone']")
    ran = suite.run("lint", env={"LP_MODEL": "gemini-flash-latest"}).expect(0, "SUMMARY: 10 cases, 8 warnings")
    ran.expect(
        0,
        "cases/a.tsv:1: the expected text 'Oslo' is in the task itself",
        "cases/a.tsv:2: '7' is a bare small number",
        "oslo.json:1: turn 0 can find the expected text in the task",
        "mira.json:2: turn 1 hard-codes the expected text",
        "scripts/new.js:1: this script has no golden",
        "golden/empty.json:1: this golden is empty",
        "can drift overnight",
        "./gone, which [on_failure] runs, is not installed",
    )
    suite.run("lint", "--strict").expect(1)
    assert suite.notes("started") == []


def test_lint_lists_every_error(suite):
    suite.run("lint").expect(2, "there is no case")
    suite.write("cases/a.task", "Do it")
    suite.write("cases/a.jq", "length ==")
    suite.replay("a", "return 1", "{")
    suite.settings("[limits]\nrun_usd = 1")
    suite.run("lint", env={"LP_MODEL": "m"}).expect(2, "cases/a.jq:1:", "golden/a.json:1:", "the price of m is unknown")


def test_doctor_without_a_key(suite):
    suite.run("doctor").expect(0, "OK: binary: Lightpanda", "OK: browser", "OK: port", "NOTE: key", "0 problems")
    suite.settings("[agent]\npreset = 'opencode'")
    with socket.create_server(("127.0.0.1", suite.port)):
        ran = suite.run("doctor", env={"LPD": "/none", "PATH": "/none"})
    ran.expect(2, "PROBLEM: binary: LPD=/none does not exist", "lsof -i", "npm install opencode-ai", "3 problems")
    suite.settings("[agent]\nargs = ['--block-private-networks']")
    suite.run("doctor").expect(2, "PROBLEM: browser", "check args under [agent]")


@pytest.mark.parametrize(
    ("provider", "variable", "path"),
    [
        ("gemini", "GEMINI_API_KEY", "/v1beta/models/model-1"),
        ("anthropic", "ANTHROPIC_API_KEY", "/v1/models/model-1"),
        ("openai", "OPENAI_API_KEY", "/models"),
    ],
)
def test_doctor_checks_the_key_and_the_model_with_one_free_call(suite, provider, variable, path):
    suite.with_quick_chromium(whole=False)

    def answer(request):
        if "the-right-key" not in str(request.headers):
            return request.reply({"error": {"message": "bad key the-wrong-key"}}, 401)
        return request.reply({"data": [{"id": "model-1"}]}, 200 if request.path == path else 404)

    with suite.provider(answer, provider) as server:
        env = {variable: "the-right-key", "LP_MODEL": "model-1"}
        suite.run("doctor", env=env).expect(0, f"OK: key: {provider} accepts it", "model-1 exists", "price is unknown")
        assert [(request.command, request.path) for request in server.seen] == [("GET", path)]
        suite.run("doctor", env=env | {"LP_MODEL": "model-2"}).expect(2, "has no model-2; set LP_MODEL")
        suite.run("doctor", env=env | {variable: "the-wrong-key"}).expect(2, "PROBLEM: key", variable, "bad key ***")
    suite.run("doctor", env=env | {"LP_BASE_URL": f"http://127.0.0.1:{free_port()}"}).expect(2, "could not be asked")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("re", "record report"),
        ("--tar", "--target"),
        ("live --ret", "--retries"),
        ("--sealed --min", "--min-pass"),
        ("all replay/s", "replay/shop"),
        ("all --tag mo", "money"),
    ],
)
def test_completion_in_a_real_bash(suite, typed, offered):
    suite.replay("shop", "return 1", "1")
    suite.settings("[case.'*']\ntags = ['money']")
    script = f"""eval "$(test-agent completion bash)"; COMP_WORDS=(test-agent {typed}); COMP_CWORD={len(typed.split())}
        _test_agent_completion test-agent; echo "${{COMPREPLY[*]}}" """
    env = suite.env | {"PATH": f"{Path(COMMAND).parent}:{suite.env['PATH']}"}
    done = subprocess.run(
        [require_program("bash"), "-c", script], cwd=suite.root, env=env, capture_output=True, text=True, check=False
    )
    assert (done.stdout.strip(), done.stderr) == (offered, "")
