"""Time test-agent beside two shell baselines, in turns and on the same work, and print the ratios."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click
from ratios import compare

from test_agent.agents.binary import locate
from test_agent.sites.listening import is_open

HERE = Path(__file__).resolve().parent
SERVER = [sys.executable, "-m", "http.server", "8081", "--bind", "127.0.0.1", "--directory", "fixtures"]
ENV = {
    "PATH": os.environ["PATH"],
    "LPD": str(locate(None, HERE)),
    "PYTHON": sys.executable,
    "LIGHTPANDA_DISABLE_TELEMETRY": "true",
}
OURS = [str(Path(sys.executable).with_name("test-agent")), "deterministic"]


@contextmanager
def suite_of(cases: int, *, frozen: bool) -> Iterator[Path]:
    """Copies of the repository's six-page scrape."""
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder)
        shutil.copytree(
            HERE.parent / "fixtures", suite / "fixtures", ignore=None if frozen else shutil.ignore_patterns("*.har")
        )
        for kind, ending in (("scripts", "js"), ("golden", "json")):
            (suite / kind).mkdir()
            for number in range(cases):
                shutil.copy(HERE.parent / kind / f"hn-front.{ending}", suite / kind / f"hn-{number}.{ending}")
        yield suite


def timed(command: list[str], suite: Path) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, cwd=suite, env=ENV, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - started
    if done.returncode:
        raise click.ClickException(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return seconds


def shell_runner(suite: Path) -> float:
    return timed(["bash", str(HERE / "shell-runner.sh")], suite)


def xargs(suite: Path) -> float:
    """Against a server that is already up, judging nothing."""
    with subprocess.Popen(SERVER, cwd=suite, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not is_open("127.0.0.1", 8081):
                time.sleep(0.02)
            return timed(["bash", "-c", f'ls scripts/*.js | xargs -n1 -P{os.cpu_count()} "$LPD" agent'], suite)
        finally:
            server.terminate()


@click.command(help=__doc__)
@click.option("--rounds", type=click.IntRange(1), default=7, show_default=True, help="Three times as many for 1 case.")
def main(rounds: int) -> None:
    for work, cases, frozen, baseline, turns in (
        ("1 case", 1, False, shell_runner, 3 * rounds),
        ("1 case beside a frozen site", 1, True, shell_runner, 3 * rounds),
        ("100 cases", 100, False, xargs, rounds),
    ):
        with suite_of(cases, frozen=frozen) as suite:
            compare(f"{work} against {baseline.__name__}", partial(timed, OURS, suite), partial(baseline, suite), turns)


if __name__ == "__main__":
    main()
