"""Building a suite in a temporary folder, and loading it in-process or running the real command on it."""

from harness.builders import as_turns, call, calling, completion, copied, do, page_has, passes, sh, step
from harness.command import CommandResult, PseudoTerminal, finish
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
    processes_in,
    require_program,
    sealed,
    skip_or_fail,
    wait_for,
)

__all__ = [
    "COMMAND",
    "REPOSITORY",
    "SAMPLES",
    "USAGE",
    "CommandResult",
    "PseudoTerminal",
    "Suite",
    "SuiteFolder",
    "as_turns",
    "call",
    "calling",
    "completion",
    "copied",
    "default_port",
    "do",
    "finish",
    "free_port",
    "http_server",
    "is_gone",
    "lint",
    "load",
    "page_has",
    "passes",
    "processes_in",
    "require_program",
    "sealed",
    "sh",
    "skip_or_fail",
    "step",
    "wait_for",
]
