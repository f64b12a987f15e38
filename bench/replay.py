"""Time test-agent on replays beside a shell runner, xargs and pytest."""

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
from ratios import COMMAND, HERE, compare, rounds_option, timed

from test_agent.web.server import is_open

SERVER = [sys.executable, "-m", "http.server", "8081", "--bind", "127.0.0.1", "--directory", "fixtures"]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "syrupy", "-p", "no:cacheprovider"]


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


def pytest(suite: Path, *flags: str) -> float:
    if not (suite / "__snapshots__").exists():
        shutil.copytree(HERE / "with_pytest", suite, dirs_exist_ok=True)
        timed([*PYTEST, "--snapshot-update"], suite)
    return timed([*PYTEST, *flags], suite)


def pytest_with_xdist(suite: Path) -> float:
    return pytest(suite, "-p", "xdist", "-n", str(os.cpu_count()))


@click.command(help=__doc__)
@rounds_option
def main(rounds: int) -> None:
    for work, cases, frozen, baselines, turns in (
        ("1 case", 1, False, (shell_runner, pytest), 3 * rounds),
        ("1 case beside a frozen site", 1, True, (shell_runner,), 3 * rounds),
        ("100 cases", 100, False, (xargs, shell_runner, pytest, pytest_with_xdist), rounds),
    ):
        with suite_of(cases, frozen=frozen) as suite:
            others = {each.__name__: partial(each, suite) for each in baselines}
            compare(work, partial(timed, [COMMAND, "deterministic"], suite), others, turns)


if __name__ == "__main__":
    main()
