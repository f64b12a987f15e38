"""Building a suite in a temporary folder, and loading it in-process or running the real command on it."""

from harness.builders import as_turns, call, calling, completion, copied, passes, sh, step
from harness.command import Ran, Terminal, finish
from harness.folder import SuiteFolder
from harness.loading import lint, load
from harness.server import http_server
from harness.suite import USAGE, Suite
from harness.system import (
    COMMAND,
    REPOSITORY,
    SAMPLES,
    default_port,
    free_port,
    is_gone,
    missing,
    need,
    processes_in,
    sealed,
    wait_for,
)

__all__ = [
    "COMMAND",
    "REPOSITORY",
    "SAMPLES",
    "USAGE",
    "Ran",
    "Suite",
    "SuiteFolder",
    "Terminal",
    "as_turns",
    "call",
    "calling",
    "completion",
    "copied",
    "default_port",
    "finish",
    "free_port",
    "http_server",
    "is_gone",
    "lint",
    "load",
    "missing",
    "need",
    "passes",
    "processes_in",
    "sealed",
    "sh",
    "step",
    "wait_for",
]
