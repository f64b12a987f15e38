"""How often each example's agent replays its own recording, while a core is busy. Install the examples first."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
COMMAND = str(Path(sys.executable).with_name("test-agent"))
AGENTS = ("browser-use", "stagehand", "playwright-mcp", "codex")
INSTALLED = ("node_modules", ".venv")


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            yield
        finally:
            busy.kill()


def copy_with_a_model(agent: str, suite: Path) -> None:
    """Its turn script plays the live model, as a service, since nothing else is within a sealed run."""
    shutil.copytree(EXAMPLES / agent, suite, ignore=shutil.ignore_patterns(*INSTALLED, ".test-agent"))
    for name in INSTALLED:
        if (EXAMPLES / agent / name).exists():
            (suite / name).symlink_to(EXAMPLES / agent / name)
    model = [COMMAND, "model", "--agent", agent, "--turns", "scripts/turns/task/first-ferry.json", "--port", "9000"]
    settings = (
        (suite / "test-agent.toml").read_text().replace("\nmodel =", '\nbase_url = "http://127.0.0.1:9000"\nmodel =')
    )
    service = f"\n[[services]]\ncommand = {json.dumps(model)}\nready = {{ port = 9000 }}\n"
    (suite / "test-agent.toml").write_text(settings + service)


def replays_passed(agent: str, replays: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        copy_with_a_model(agent, suite := Path(folder, "suite"))
        subprocess.run([COMMAND, "record", "--sealed", "--no-check"], cwd=suite, check=True, capture_output=True)
        replay = [COMMAND, "deterministic", "--sealed", "-k", "@recorded", "--repeat", str(replays)]
        with busy_core():
            said = subprocess.run(replay, cwd=suite, check=False, capture_output=True, text=True)
    passed = re.match(r"PASS: \S+ (passed \d+ of \d+)", said.stdout)
    return passed[1] if passed else said.stdout + said.stderr


@click.command()
@click.argument("agents", nargs=-1, type=click.Choice(AGENTS))
@click.option("--replays", default=20, show_default=True)
def main(agents: tuple[str, ...], replays: int) -> None:
    for agent in agents or AGENTS:
        click.echo(f"{agent}: {replays_passed(agent, replays)}")


if __name__ == "__main__":
    main()
