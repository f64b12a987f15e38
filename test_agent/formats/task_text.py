"""The words that an agent is given."""

from pathlib import Path

from test_agent.core import limits
from test_agent.core.errors import SetupError


def read_task(text: str, path: Path, line: int) -> str:
    if not text.strip():
        raise SetupError("the task is empty", path, line)
    if len(text.encode()) > limits.TASK_BYTES:
        raise SetupError(f"the task is longer than the limit of {limits.TASK_BYTES:,} bytes", path, line)
    return text.strip()
