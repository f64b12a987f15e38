"""The command that a failure tells the user to run next."""

import os
import shlex
from pathlib import Path


def command_for(root: Path, name: str, *arguments: str) -> str:
    suite = [] if root == Path.cwd() else ["--suite", os.path.relpath(root)]
    return shlex.join(["test-agent", name, *suite, *arguments])
