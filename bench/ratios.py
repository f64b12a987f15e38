"""Timing commands in turns, so that the machine's moods hit them all."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import click

from test_agent.agents.binary import locate

HERE = Path(__file__).resolve().parent
COMMAND = str(Path(sys.executable).with_name("test-agent"))
ENV = {
    "PATH": os.environ.get("PATH", os.defpath),
    "LPD": str(locate(None, HERE)),
    "PYTHON": sys.executable,
    "LIGHTPANDA_DISABLE_TELEMETRY": "true",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # those that we develop with would slow it down
}

rounds_option = click.option(
    "--rounds", type=click.IntRange(1), default=5, show_default=True, help="Short work gets several times as many."
)


def timed(command: list[str], folder: Path, code: int = 0, **variables: str) -> float:
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=ENV | variables, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - started
    if done.returncode != code:
        raise click.ClickException(f"{' '.join(command)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return seconds


def compare(work: str, ours: Callable[[], float], baselines: Mapping[str, Callable[[], float]], rounds: int) -> None:
    """Each function does the work once, and gives its seconds."""
    turns = [[each() for each in (ours, *baselines.values())] for _ in range(rounds + 1)][1:]  # the first warms up
    own, *others = zip(*turns, strict=True)
    for name, times in zip(baselines, others, strict=True):
        ratios = [one / other for one, other in zip(own, times, strict=True)]
        seconds = f"{statistics.median(own):.3g} s and {statistics.median(times):.3g} s"
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}; {seconds}; {rounds} rounds"
        click.echo(f"{f'{work} against {name}':<60}  {statistics.median(ratios):.2f}× ({spread})")
