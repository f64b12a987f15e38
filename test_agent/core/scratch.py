"""Folders that last for one piece of work."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="test-agent-", dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)
