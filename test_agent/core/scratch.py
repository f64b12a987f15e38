"""Folders that last for one piece of work."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_folder(parent: str | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="test-agent-", dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def short_scratch() -> Iterator[Path]:
    """Chromium puts a socket there, whose path may not be longer than about 100 bytes."""
    parent = None if len(tempfile.gettempdir()) < 30 else "/tmp"
    with scratch_folder(parent) as folder:
        yield folder.resolve()
