"""Running the real command on a suite, with agents and models that the test plays."""

import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing, contextmanager
from itertools import product
from pathlib import Path

from harness.builders import completion
from harness.command import CommandResult, finish
from harness.folder import SuiteFolder
from harness.fork_server import AT_THE_START, can_fork, run_forked
from harness.server import http_server
from harness.system import COMMAND, REPOSITORY, free_port, require_program, sealed, skip_or_fail

USAGE = "$usage input=90 cached=0 cache_creation=0 output=10"
_INSTALLED = {"package.json": "node_modules", "requirements.txt": ".venv"}
# For each context, Chromium renders the pop-ups of an address bar that no test uses: a third of its work here.
# `[browser] args` cannot turn them off, since a second --disable-features would replace Playwright's own.
_CHROMIUM_LAUNCHER = """\
#!/bin/sh
for each; do
    shift
    case $each in --disable-features=*) each=$each,WebUIOmniboxPopup,WebUIOmniboxAimPopup ;; esac
    set -- "$@" "$each"
done
exec {chromium} "$@"
"""


class Suite(SuiteFolder):
    """A suite folder that the real command runs on."""

    def __init__(self, folder):
        super().__init__(folder, free_port())
        (self.outside / "tmp").mkdir()
        self.env = {"PATH": os.environ["PATH"], "TMPDIR": str(self.outside / "tmp"), **AT_THE_START}
        # This only saves time at each start: Playwright's driver is compiled once.
        self.env["NODE_COMPILE_CACHE"] = str(self.outside.parent / "node-compile-cache")

    def with_quick_chromium(self, whole=True):
        """Other suites start Chromium with no launcher. Unless `whole`, it is the headless shell if there is one."""
        shell = None if whole else shutil.which("chromium-headless-shell")
        chromium, launcher = shell or require_program("chromium"), self.outside / "launcher/chromium"
        if not launcher.exists():
            launcher.parent.mkdir()
            launcher.write_text(_CHROMIUM_LAUNCHER.format(chromium=shlex.quote(chromium)))
            launcher.chmod(0o755)
            self.env["PATH"] = f"{launcher.parent}:{self.env['PATH']}"

    def with_chromium(self, settings="", args=()):
        """No name resolves in it, so that it reaches loopback only."""
        self.with_quick_chromium(whole=False)
        args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", *args]
        self.settings(f"{textwrap.dedent(settings)}\n[browser]\nargs = {json.dumps(args)}")

    def copy_example(self, name):
        """For a sealed run. Its commands find this Python."""
        sealed()
        source, unwanted = (
            REPOSITORY / "examples" / name,
            shutil.ignore_patterns("node_modules", ".venv", ".test-agent", ".state"),
        )
        (self.root / "test-agent.toml").unlink()
        shutil.copytree(source, self.root, dirs_exist_ok=True, ignore=unwanted)
        self.env["PATH"] = f"{Path(sys.executable).parent}:{self.env['PATH']}"
        self.link_packages(name)

    def link_packages(self, example):
        """Those that were installed for an example."""
        source = REPOSITORY / "examples" / example
        for folder, (listing, installed) in product((source, source.parent), _INSTALLED.items()):
            if (folder / listing).exists():
                if not (folder / installed).is_dir():
                    skip_or_fail(f"{folder.relative_to(REPOSITORY)} is not installed; see its README")
                (self.root / installed).symlink_to(folder / installed)

    def attempt_folder(self, case, number=1):
        return self.last_run / "attempts" / case / f"attempt-{number}"

    def expect_cases(self, expected):
        """Each id with None for a pass, or else with the start of its verdict's line, or a part of its message."""
        lines = {name: f"{case['verdict']} {case['message']}" for name, case in self.cases.items()}
        wrong = {n: line for n, line in lines.items() if (expected.get(n, "?") or "PASS ") not in line}
        assert not wrong and lines.keys() == expected.keys(), json.dumps(wrong or list(lines), indent=1)

    def copy_repository(self):
        """The repository's own suite."""
        shutil.copy(REPOSITORY / "test-agent.toml", self.root)
        for name in ("fixtures", "scripts", "golden", "cases", "schemas"):
            shutil.copytree(REPOSITORY / name, self.root / name)

    def fake_agent(self, body, version="0.0.0"):
        """An agent in Python, for what the real one can't be made to do. It also turns the live layer on."""
        head = f"""\
            #!{sys.executable} -S
            import json, os, signal, subprocess, sys, time
            if sys.argv[1] == "version":
                print({version!r}); sys.exit()
            def flag(name): return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else None
            def usage(line={USAGE!r}): print(line, file=sys.stderr, flush=True)
            def note(name, text):
                with open({str(self.outside)!r} + "/" + name, "a") as file: file.write(str(text) + "\\n")
            note("started", json.dumps(sys.argv[1:]))
        """
        path = self.outside / "agent"
        path.write_text(textwrap.dedent(head) + textwrap.dedent(body))
        path.chmod(0o755)
        self.env |= {"LPD": str(path), "GEMINI_API_KEY": "a-key-for-tests"}

    def agent(self, body, settings=""):
        """A `command` agent in Python. Its `ask` posts to the model, and gives the status and the body."""
        head = f"""\
            import json, os, sys, time, urllib.error, urllib.request
            task, base = sys.argv[1:3]
            def note(name, text):
                with open({str(self.outside)!r} + "/" + name, "a") as file: file.write(str(text) + "\\n")
            def post(path, body, headers={{}}):
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                try:
                    return urllib.request.urlopen(urllib.request.Request(base + path, data, headers))
                except urllib.error.HTTPError as error:
                    return error
            def ask(*texts, **body):
                roles = ["user", "assistant"] * len(texts)
                body.setdefault("messages", [dict(role=role, content=text) for role, text in zip(roles, texts)])
                key = os.environ.get("OPENAI_API_KEY", "")
                response = post("/chat/completions", body, {{"Authorization": "Bearer " + key}})
                return response.status, response.read().decode()
            def say(*texts, **body):
                return json.loads(ask(*texts, **body)[1])["choices"][0]["message"]["content"]
        """
        self.write("agent.py", textwrap.dedent(head) + textwrap.dedent(body))
        command = json.dumps([sys.executable, "-S", "{suite}/agent.py", "{task}", "{base_url}"])
        self.settings(f"[agent]\ncommand = {command}\n{textwrap.dedent(settings)}")

    def attempt_file(self, case, name):
        return json.loads((self.attempt_folder(case) / name).read_text())

    def notes(self, name):
        path = self.outside / name
        return path.read_text().splitlines() if path.exists() else []

    def start(self, *args, prefix=(), env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        options.setdefault("cwd", self.root)
        command = [*prefix, COMMAND, *map(str, args)]
        return subprocess.Popen(command, env=self.env | (env or {}), encoding="utf-8", **options)

    def run(self, *args, **options):
        """With no option that only a new process can have, it is a fork."""
        env = self.env | (options.get("env") or {})
        if options.keys() <= {"env", "cwd"} and can_fork(env):
            variables = {name: os.fspath(value) for name, value in env.items()}
            return CommandResult(*run_forked([COMMAND, *map(str, args)], variables, options.get("cwd", self.root)))
        return finish(self.start(*args, **options))

    def listed(self, *args):
        return json.loads(self.run("list", "--json", *args).expect(0).out)

    @contextmanager
    def serving(self, *args):
        """`serve` or `model`, and the URL that it prints."""
        server = self.start(*args)
        try:
            url = server.stdout.readline().strip()
            assert url, server.stderr.read()
            yield url
        finally:
            server.terminate()
            self.served = finish(server)

    @contextmanager
    def provider(self, answer, name="openai_compatible", path=""):
        """A live model that the test plays itself."""
        with http_server(answer) as server:
            self.env |= {"LP_PROVIDER": name, "LP_MODEL": "m", "LP_BASE_URL": server.url + path}
            yield server

    @contextmanager
    def answering(self, rows, settings="", tokens=1000):
        """A table `a` with a row for each key, and a live model that gives that row's answers in turn, then the last.

        An answer is a text, where "Oslo" is right, or an HTTP status.
        """
        self.write("cases/a.tsv", "id\ttask\texpected\n" + "".join(f"{name}\t{name}\tOslo\n" for name in rows))
        self.agent("print(say(task))", settings)

        def answer(request):
            answers = rows[json.loads(request.body)["messages"][0]["content"]]
            given = answers.pop(0) if len(answers) > 1 else answers[0]
            failure = {"error": {"message": f"status {given}"}}
            request.reply(*((failure, given) if isinstance(given, int) else (completion(given, tokens),)))

        with self.provider(answer) as server:
            yield server

    @contextmanager
    def model(self, turns):
        """A scripted model, which the suite's runs then use through a provider that looks nothing up."""
        (self.outside / "turns.json").write_text(json.dumps(turns))
        with self.serving("model", "--turns", self.outside / "turns.json") as url:
            self.env |= {"LP_PROVIDER": "openai_compatible", "LP_MODEL": "scripted", "LP_BASE_URL": url}
            yield url

    @property
    def last_run(self):
        return max((self.root / ".test-agent/runs").iterdir())

    @property
    def report(self):
        return json.loads((self.last_run / "report.json").read_text())

    def everything_written(self):
        files = (path for path in (self.root / ".test-agent").rglob("*") if path.is_file())
        return "\n".join(path.read_text(errors="replace") for path in files)

    @property
    def cases(self):
        return {case["id"]: case for case in self.report["cases"]}

    def sql(self, query):
        with closing(sqlite3.connect(self.root / ".test-agent/history.sqlite")) as database, database:
            return database.execute(query).fetchall()
