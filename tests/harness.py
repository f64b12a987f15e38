"""Building a suite in a temporary folder, and running the real command on it."""

import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

REPOSITORY = Path(__file__).resolve().parents[1]
SAMPLES = REPOSITORY / "tests/samples"
COMMAND = str(Path(sys.executable).with_name("test-agent"))
USAGE = "$usage input=90 cached=0 cache_creation=0 output=10"

# Tests that need port 8081 itself run one after another.
default_port = pytest.mark.xdist_group("port-8081")


def missing(reason):
    """A user may lack a program. CI may not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(program):
    return shutil.which(program) or missing(f"{program} is not installed")


def sealed():
    """The start of a command that runs in a network namespace with loopback only."""
    prefix = [need("unshare"), "-rn", "sh", "-c", f'{need("ip")} link set lo up && exec "$@"', "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode:
        missing("this system forbids network namespaces")
    return prefix


_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
# Below the ports that the system hands out, and apart for each worker.
_PORTS = iter(range(12000 + _WORKER * 1000, 13000 + _WORKER * 1000))


def free_port():
    for port in _PORTS:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)):
                return port
    raise AssertionError("no port is free")


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


@contextmanager
def http_server(answer, tls=None):
    """A server of the test's own. `answer` gets each request with its `body`, and `seen` lists them."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.seen.append(self)
            with suppress(ConnectionError):
                answer(self)

        do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = do_CONNECT = handle_any

        def reply(self, body, status=200, headers=()):
            self.send_response(status)
            for name, value in dict(headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def completion(text="Oslo", tokens=100, **message):
    """A body of OpenAI's chat completions."""
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 0}}


def step(tool, *asserts, name=None, save=None, node=None, **args):
    """A drill's node. An assertion is a dict, or its type, what it expects and perhaps its source."""
    listed = [a if isinstance(a, dict) else dict(zip(("type", "expected", "source"), a, strict=False)) for a in asserts]
    named = {"name": name} if name else {}
    return {**named, "args": {"tool": tool, **args}, "assert": listed, "save": save or {}, **(node or {})}


def sh(command, *asserts, **more):
    return step("shell_command", *asserts, command=command, **more)


def as_turns(turns):
    return [{"text": t} if isinstance(t, str) else {"calls": t} if isinstance(t, list) else t for t in turns]


def call(tool, *expect, **args):
    """A scenario's model makes it. An expectation is a type, what it expects and perhaps its source."""
    checks = [dict(zip(("type", "expected", "source"), each, strict=False)) for each in expect]
    return {"tool": tool, "args": {**args, "expect": checks} if checks else args}


def calling(calls):
    """A body of OpenAI's chat completions that makes them."""
    functions = [{"name": each["tool"], "arguments": json.dumps(each["args"])} for each in calls]
    return completion(
        None, tool_calls=[{"id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
    )


def passes(number, passed=True):
    return call("finish_step", step=number, passed=passed, note="So it is.")


def copied(pattern):
    """What a model copies from an earlier result."""
    return {"$extract": pattern, "group": 1}


def processes_in(folder):
    """Those that work there, or name it."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if str(folder) in f"{process.cwd()} {process.cmdline()}":
                found.append(process.cmdline())
    return found


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@dataclass
class Ran:
    code: int
    out: str
    err: str

    def __str__(self):
        return f"exit {self.code}\n{self.out}\n{self.err}"

    @property
    def verdicts(self):
        return {case: verdict for verdict, case in re.findall(r"(?m)^(PASS|FLAKY|FAIL|ERROR|SKIP): (\S+)", self.out)}

    def expect(self, code, *texts):
        """The exit code, and texts that either stream holds."""
        assert self.code == code, str(self)
        assert "Traceback" not in self.out + self.err, str(self)
        for text in texts:
            assert text in self.out + self.err, f"{text!r} is not in:\n{self}"
        return self


class Suite:
    def __init__(self, folder):
        self.outside = folder.resolve()
        self.root = self.outside / "suite"
        self.root.mkdir()
        (self.outside / "tmp").mkdir()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TMPDIR": str(self.outside / "tmp")}
        self.settings("")

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def settings(self, text):
        self.write("test-agent.toml", f"{textwrap.dedent(text)}\n[fixtures]\nport = {self.port}\n")

    def replay(self, name, script, golden=None):
        self.write(f"scripts/{name}.js", script)
        if golden is not None:
            self.write(f"golden/{name}.json", golden)

    def stack(self, name="app", **config):
        """A drill suite. JSON is YAML too."""
        self.write(f"drills/{name}.yaml", json.dumps({"type": "drill_suite", "suite_config": config}))

    def drill(self, name, *nodes, of="app", parameters=None, **config):
        if not (self.root / f"drills/{of}.yaml").exists():
            self.stack(of, base_url=self.url)
        drill = {"type": "drill", "suite": of, "drill_config": config, "parameters": parameters or [], "nodes": nodes}
        self.write(f"drills/{name}.yaml", json.dumps(drill, indent=1, ensure_ascii=False))

    def scenario(self, name, *turns, steps=1, **front):
        """With a turn script, of which each turn is a list of calls or a text."""
        body = (
            "".join(f"{number}. Do thing {number}.\n" for number in range(1, steps + 1))
            if type(steps) is int
            else steps
        )
        self.write(f"scenarios/{name}.md", f"---\n{json.dumps(front)}\n---\n\n{body}")
        if turns:
            self.turns(f"scenario/{name}", as_turns(turns))

    def with_chromium(self, settings="", args=()):
        """No name resolves in it, so that it reaches loopback only."""
        need("chromium")
        args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", *args]
        self.settings(f"{textwrap.dedent(settings)}\n[browser]\nargs = {json.dumps(args)}")

    def copy_example(self, name):
        """For a sealed run. Its commands find this Python."""
        sealed()
        source, unwanted = (
            REPOSITORY / "examples" / name,
            shutil.ignore_patterns("node_modules", ".test-agent", ".state"),
        )
        (self.root / "test-agent.toml").unlink()
        shutil.copytree(source, self.root, dirs_exist_ok=True, ignore=unwanted)
        self.env["PATH"] = f"{Path(sys.executable).parent}:{self.env['PATH']}"
        for folder in (folder for folder in (source, source.parent) if (folder / "package.json").exists()):
            if not (folder / "node_modules").is_dir():
                missing(f"run `npm install` in {folder.relative_to(REPOSITORY)}")
            (self.root / "node_modules").symlink_to(folder / "node_modules")

    def attempt_folder(self, case, number=1):
        return self.last_run / "attempts" / case / f"attempt-{number}"

    def expect_cases(self, expected):
        """Each id with None for a pass, or else with the start of its verdict's line, or a part of its message."""
        lines = {name: f"{case['verdict']} {case['message']}" for name, case in self.cases.items()}
        wrong = {n: line for n, line in lines.items() if (expected.get(n, "?") or "PASS ") not in line}
        assert not wrong and lines.keys() == expected.keys(), json.dumps(wrong or list(lines), indent=1)

    def visit(self, page):
        """The start of a script that opens a fixture."""
        return f'const page = new Page(); await page.goto("{self.url}/{page}");\n'

    def copy_repository(self):
        """The repository's own suite, which has no settings file."""
        (self.root / "test-agent.toml").unlink()
        for name in ("fixtures", "scripts", "golden", "cases", "schemas"):
            shutil.copytree(REPOSITORY / name, self.root / name)

    def stand_in(self, body, version="0.0.0"):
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

    def turns(self, case, turns):
        self.write(f"scripts/turns/{case}.json", json.dumps(turns))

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


def finish(process, seconds=300):
    try:
        out, err = process.communicate(timeout=seconds)
    finally:
        process.kill()
    return Ran(process.returncode, out or "", err or "")


class Terminal:
    """The command on a pseudo-terminal."""

    def __init__(self, suite, *args, env=None):
        self._ours, theirs = os.openpty()
        self.process = suite.start(*args, env=env, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self._seen = b""

    def _read(self):
        try:
            chunk = os.read(self._ours, 4096)
        except OSError:
            chunk = b""
        self._seen += chunk
        return chunk

    def answer(self, *answers):
        for number, answer in enumerate(answers, 1):
            while self._seen.count(b"[s]kip?") < number:
                assert self._read(), self._seen
            os.write(self._ours, answer.encode())
        return self

    def finish(self):
        while self._read():
            pass
        os.close(self._ours)
        return Ran(self.process.wait(), self._seen.decode(), "")
