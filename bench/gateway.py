"""Time a call through the metering gateway beside the same call made straight to `test-agent model`."""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import click
from ratios import COMMAND, compare, rounds_option

CALLS = 50  # in a round
# 200 kB, as forty pages that an agent has read.
PAGE = ("A line of a page, with a [link](https://example.com/) and some “words”.\n" * 70)[:4500]
BODY = json.dumps({"model": "m", "messages": [{"role": "user", "content": PAGE}] * 39}).encode()


def caller(base_url: str) -> Callable[[], float]:
    """The lightest client there is, on one connection, so that little but the servers is timed."""
    url = urlsplit(base_url)
    connection = http.client.HTTPConnection(url.netloc)

    def calls() -> float:
        started = time.perf_counter()
        for _ in range(CALLS):
            connection.request("POST", f"{url.path}/chat/completions", BODY, {"Content-Type": "application/json"})
            if b"Oslo" not in (answer := connection.getresponse().read()):
                raise click.ClickException(answer.decode())
        return (time.perf_counter() - started) / CALLS

    return calls


@click.command(help=__doc__)
@rounds_option
@click.option("--agent", nargs=2, hidden=True, help="Be the agent of the run, with the gateway's URL and the model's.")
def main(rounds: int, agent: tuple[str, str] | None) -> None:
    if agent:
        metered, straight = map(caller, agent)
        compare(f"A call of {len(BODY) // 1000} kB, metered,", metered, {"a straight one": straight}, 4 * rounds)
        return
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder)
        (suite / "turns.json").write_text('[{"text": "Oslo"}]')
        with subprocess.Popen([COMMAND, "model", "--turns", suite / "turns.json"], stdout=subprocess.PIPE) as model:
            try:
                assert model.stdout
                click.echo(_as_a_case(suite, model.stdout.readline().decode().strip(), rounds), nl=False)
            finally:
                model.terminate()


def _as_a_case(suite: Path, url: str, rounds: int) -> str:
    """The gateway serves only a run's own attempts, so this program becomes the agent of one."""
    command = [sys.executable, os.path.abspath(__file__), "--rounds", str(rounds), "--agent", "{base_url}", "{task}"]
    (suite / "test-agent.toml").write_text(f"[agent]\ncommand = {json.dumps(command)}\n")
    (suite / "cases").mkdir()
    (suite / "cases/call.tsv").write_text(f"{url}\trounds\n")
    env = {"LANG": "C.UTF-8", "LP_PROVIDER": "openai_compatible", "LP_BASE_URL": url, "MAX_TOKENS": "1000M"}
    done = subprocess.run([COMMAND, "--out", "run"], cwd=suite, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise click.ClickException(done.stdout + done.stderr)
    return (suite / "run/attempts/qa/call/rounds/attempt-1/agent-stdout.txt").read_text()


if __name__ == "__main__":
    main()
