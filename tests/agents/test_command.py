"""Any agent, through `[agent] command`."""

import json

import pytest
from harness import completion, load

LOGIN = json.dumps({"openai": {"type": "oauth", "access": "access-token-1234", "refresh": "rt_5678abcd"}})


def test_it_gets_its_placeholders_and_folders_of_its_own(suite):
    task = "-x {model} $(touch made) {{a}}"
    suite.write("cases/a.tsv", f"{task}\tOslo\nAgain\tOslo\n")
    suite.write("workspace/deep/note.txt", "Oslo")
    suite.agent(
        """
        seen = dict(args=sys.argv[3:], task=task, env=dict(os.environ), home=os.listdir(os.environ["HOME"]))
        note("seen", json.dumps(seen | dict(base=base, work=os.listdir())))
        say(task); print(open("deep/note.txt").read()); os.remove("deep/note.txt"); open(os.environ["HOME"] + "/x", "w")
        """,
        """
        workspace = "workspace"
        args = ["--model={provider}/{model}", "{{model}}", "${HOME}", '{"a": 1}']
        save_args = ["--save"]
        env = { OWN_KEY = "{key}", PLAIN = "x" }
        """,
    )
    with suite.provider(lambda request: request.reply(completion())):
        suite.run("-j", 1, env={"OPENAI_API_KEY": "sk-the-real-key", "AWS": "x", "LPD": "/none"}).expect(0, "2 passed")
    first, second = map(json.loads, suite.notes("seen"))
    assert (first["task"], first["args"]) == (task, ["--model=openai_compatible/m", "{model}", "${HOME}", '{"a": 1}'])
    assert (second["home"], second["work"]) == ([], ["deep"])
    env = first["env"]
    assert (env["OPENAI_BASE_URL"], env["OWN_KEY"], env["PLAIN"]) == (first["base"], env["OPENAI_API_KEY"], "x")
    assert "AWS" not in env
    assert "sk-the-real-key" not in env.values()
    assert list((suite.outside / "tmp").iterdir()) == []


def test_a_script_that_it_saves_is_replayed_by_lightpanda(suite):
    suite.write("fixtures/a.html", "<h1>Oslo</h1>")
    suite.write("cases/a.task", "Read it")
    suite.write("cases/a.jq", '.h == "Oslo"')
    suite.turns("scrape/a", [{"text": suite.visit("a.html") + 'return page.extract({h: "h1"})'}])
    agent = 'open(sys.argv[-1], "w").write(say(task))'
    suite.agent(agent, "args = ['--not-for-lightpanda']\nsave_args = ['{save}']")
    suite.run().expect(0, "PASS: scrape/a@scripted", "replays by Lightpanda")
    suite.agent(agent)
    suite.run().expect(2, "scrape/a@scripted needs an agent that saves a script")


def test_a_login_file_turns_the_live_layer_on_and_is_never_shown(suite):
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.turns("qa/a/oslo", [{"text": "ok"}])
    suite.agent(
        """
        path = os.path.expanduser("~/.app/auth.json")
        if not os.path.exists(path):
            sys.exit(say(task) and print("Oslo"))
        note("live", base + oct(os.stat(path).st_mode))
        login = open(path).read()
        open(path, "w").write(login.replace("1234", "renewed"))
        print(login, json.loads(login)["openai"]["refresh"], open(path).read(), file=sys.stderr); print("Oslo")
        sys.exit(int(os.environ.get("LP_EXIT", 0)))
        """,
        "login_files = ['~/.app/auth.json']\n[limits]\ncase_tokens = 'unmetered'",
    )
    env = {"HOME": str(suite.root)}
    suite.run(env=env).expect(0, "SKIP: qa/a/oslo needs a model")
    suite.write(".app/auth.json", LOGIN)
    assert suite.run(env=env).expect(0, ", direct", "2 passed").out.count("This case ran unmetered") == 2
    assert suite.notes("live") == ["https://generativelanguage.googleapis.com0o100600"]
    shown = str(suite.run("live", env=env | {"LP_EXIT": "1"}).expect(1, "***")) + suite.everything_written()
    assert not [secret for secret in ("access-token", "rt_5678", "renewed") if secret in shown]
    assert suite.read(".app/auth.json") == LOGIN
    suite.run("live", env=env | {"MAX_TOKENS": "1k"}).expect(1, "the token ceiling can't be checked")
    suite.run("record", env=env).expect(2, "record needs a key or a base URL")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("command = ['a', '{taks}']", "2: command has an unknown placeholder 'taks'; did you mean 'task'?"),
        ("command = ['a']", "2: command never gets the task"),
        ("command = ['env', 'bash', '-ec', 'a \"{task}\"']", "2: command puts {task} into code"),
        ("command = 'a {task}'", "2: command must be a list"),
        ("preset = 'lightpanda'\ncommand = ['a', '{task}']", "3: with Lightpanda, give either a preset or a command"),
        ("preset = 'gemini'", "2: preset names an unknown agent 'gemini'; did you mean 'gemini-cli'?"),
        ("save_args = ['a']", "2: save_args needs a command"),
        ("workspace = 'gone'", "2: workspace names 'gone', which is not a folder"),
        ("login_files = { '../a' = 'b' }", "2: login_files names '../a', which is not a path within"),
        ("login_files = ['/a']", "2: login_files must list paths that start with ~/"),
    ],
)
def test_a_bad_agent_table(folder, table, message):
    folder.replay("a", "return 1", "1")
    folder.settings(f"[agent]\n{table}")
    load(folder).expect_errors(f"test-agent.toml:{message}")


def test_a_missing_program_matters_only_to_cases_that_need_it(suite):
    suite.replay("a", "return 1", "1")
    suite.write("cases/a.tsv", "Where?\tOslo\n")
    suite.settings("[agent]\npreset = 'opencode'")
    suite.run(env={"PATH": "/none"}).expect(0, "SUMMARY: 1 passed, 0 failed, 1 skipped")
    suite.turns("qa/a/oslo", [{"text": "ok"}])
    suite.run(env={"PATH": "/none"}).expect(2, "the agent opencode is not installed", "npm install opencode-ai")
