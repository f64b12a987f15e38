"""How often the drills of the single-page app pass, with no retry, while a core is busy."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click
from agent_replays import COMMAND, EXAMPLES, busy_core


@click.command()
@click.option("--runs", default=50, show_default=True)
def main(runs: int) -> None:
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [COMMAND, "deterministic", "--sealed", "-k", "drill/", "--retries", "0", "--repeat", str(runs)]
    with tempfile.TemporaryDirectory() as folder, busy_core():
        left_out = shutil.ignore_patterns(".test-agent", ".state")
        suite = shutil.copytree(EXAMPLES / "single-page-app", Path(folder, "suite"), ignore=left_out)
        sys.exit(subprocess.run(command, cwd=suite, env=env, check=False).returncode)


if __name__ == "__main__":
    main()
