"""Record and replay a conversation of 20 turns and one of 200, in which each turn resends the whole history."""

import base64
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import urllib.request
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import click
from ratios import COMMAND, ENV, compare, rounds_option

TURNS = (20, 200)
PAGE_BYTES = 20_000
REPLY = {"choices": [{"message": {"content": "Oslo"}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 10}}


def converse(base_url: str, turns: int, sort: str) -> None:
    """The agent. It encodes each message once, so that little of the time is its own."""
    chance, messages = random.Random(1), []
    for _ in range(turns):
        content: object
        if sort == "screenshots":
            image = base64.b64encode(chance.randbytes(PAGE_BYTES * 3 // 4)).decode()
            content = [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}}]
        else:
            links = (f"[Story {chance.random():.8f}](https://example.com/{line:05}), “new”" for line in range(1000))
            content = "\n".join(links)[:PAGE_BYTES]
        messages.append(json.dumps({"role": "user", "content": content}).encode())
        body = b'{"model": "m", "messages": [%s]}' % b",".join(messages)
        with urllib.request.urlopen(f"{base_url}/chat/completions", body) as response:
            said = json.load(response)["choices"][0]["message"]["content"]
        messages.append(json.dumps({"role": "assistant", "content": said}).encode())
    click.echo(said)


class Provider(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(REPLY).encode())

    def log_message(self, *_: object) -> None:
        pass


def measured(command: str, suite: Path, **variables: str) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of a run, with its agent."""
    with open(suite.with_suffix(".log"), "w+") as log:
        child = subprocess.Popen([COMMAND, command], cwd=suite, env=ENV | variables, stdout=log, stderr=log)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            log.seek(0)
            raise click.ClickException(log.read())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def recorded(suite: Path, turns: int, sort: str, url: str) -> Callable[[], float]:
    """Record it, and give the function that replays it."""
    agent = [sys.executable, os.path.abspath(__file__), "--agent", "{base_url}", str(turns), "{task}"]
    (suite / "cases").mkdir(parents=True)
    (suite / "cases/long.tsv").write_text(f"{sort}\tOslo\n")
    (suite / "test-agent.toml").write_text(f"[agent]\ncommand = {json.dumps(agent)}\n")
    recording = measured("record", suite, LP_PROVIDER="openai_compatible", LP_BASE_URL=url)[1]
    replaying = measured("deterministic", suite)[1]
    size = (suite / "golden/recordings/qa/long/oslo.json").stat().st_size
    click.echo(f"{turns} turns of {sort}: {recording:.0f} MB to record, {replaying:.0f} MB to replay, {size:,} bytes")
    return lambda: measured("deterministic", suite)[0]


@click.command(help=__doc__)
@rounds_option
@click.option("--agent", type=(str, int, str), hidden=True, help="Be the agent of the run.")
def main(rounds: int, agent: tuple[str, int, str] | None) -> None:
    if agent:
        converse(*agent)
        return
    with tempfile.TemporaryDirectory() as folder, HTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{provider.server_port}"
        for sort in ("screenshots", "text"):
            short, long = (recorded(Path(folder, f"{sort}-{turns}"), turns, sort, url) for turns in TURNS)
            compare(f"CPU to replay {TURNS[1]} turns of {sort},", long, {f"{TURNS[0]} turns": short}, rounds)
        provider.shutdown()


if __name__ == "__main__":
    main()
