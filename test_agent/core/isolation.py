"""Running what may hang inside C (jq, a user's regex) in a child that can be killed and sees no variables."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from test_agent.core import limits, process
from test_agent.core.errors import SetupError
from test_agent.core.files import write_file
from test_agent.core.patterns import matching
from test_agent.core.scratch import scratch_folder

T = TypeVar("T")

_CHILD = """
import importlib, json, os, resource, sys
with open("job.json") as file:
    job = json.load(file)
sys.path[:] = job["path"]
os.environ.clear()
for limit, value in ((resource.RLIMIT_AS, job["memory"]), (resource.RLIMIT_CPU, job["seconds"])):
    try:
        resource.setrlimit(limit, (value, value))
    except (ValueError, OSError):
        pass
json.dump(getattr(importlib.import_module(job["module"]), job["name"])(*job["args"]), sys.stdout)
"""


class Unfinished(Exception):
    """The function gave no result. The message follows its name in a sentence."""

    def __init__(self, finished: process.ProcessResult) -> None:
        super().__init__(finished.trouble)
        self.stderr = finished.stderr


def _import_path() -> list[str]:
    """Under pytest it may hold a user's test_agent.py, which would hide this package."""
    others = (Path(entry).absolute() for entry in sys.path if not os.path.exists(Path(entry, "test_agent.py")))
    return [*map(str, others), str(Path(__file__).absolute().parents[2])]


async def isolated(function: Callable[..., T], *args: Any, timeout: float) -> T:
    """Call a module's function in a child. Its arguments and result travel as JSON."""
    job = {
        "module": function.__module__,
        "name": function.__name__,
        "args": args,
        "path": _import_path(),
        "memory": limits.JUDGE_MEMORY_BYTES,
        "seconds": int(timeout) + 10,  # ends it even if we are killed first
    }
    with scratch_folder() as scratch:
        write_file(scratch / "job.json", json.dumps(job))
        command = [sys.executable, "-I", "-S", "-B", "-c", _CHILD]
        finished = await process.run(command, cwd=scratch, env=process.bare_environment(), timeout=timeout)
    if finished.code == 127:  # the loader's
        raise SetupError(f"{sys.executable} does not start without your variables", quoted=finished.stderr)
    if finished.trouble:
        raise Unfinished(finished)
    return cast(T, json.loads(finished.stdout))


async def has_match(pattern: str, text: str, *, timeout: float, ignore_case: bool = False) -> bool:
    """For a user's regex. Raises `Unfinished`."""
    (found,) = await isolated(matching, [pattern], text, ignore_case, timeout=timeout)
    return found
