"""Silencing a library's warnings that a user could do nothing about."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# The filters belong to the process. Two runs that swapped them at once could leave all its warnings off for good.
_LOCK = threading.RLock()


@contextmanager
def without_warnings() -> Iterator[None]:
    """For a short block that awaits nothing."""
    with _LOCK, warnings.catch_warnings(action="ignore"):
        yield
