"""The command that a failure tells the user to run next."""

import os
import shlex
from pathlib import Path

from test_agent.core.settings import DEFAULT_TARGET


def command_for(root: Path, name: str, *arguments: str) -> str:
    suite = [] if root == Path.cwd() else ["--suite", os.path.relpath(root)]
    return shlex.join(["test-agent", name, *suite, *arguments])


def target_flag(target: str) -> list[str]:
    return [] if target == DEFAULT_TARGET else ["--target", target]
