"""Putting the app's SQLite database back as it was. SQLite's own backup does that while the app has it open."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import NamedTuple

from test_agent.core.errors import SetupError
from test_agent.core.scratch import scratch_folder
from test_agent.core.shield import shielded

_LOCKED_SECONDS = 10.0


class DatabaseCopy(NamedTuple):
    database: Path
    copy: Path | None  # None: there was no such file

    async def restore(self) -> None:
        """Raises `SetupError`."""
        if self.copy:
            await _back_up(self.copy, self.database, f"cannot restore {self.database}")
            return
        for ending in ("", "-wal", "-shm", "-journal"):
            Path(f"{self.database}{ending}").unlink(missing_ok=True)


@asynccontextmanager
async def copy_of(database: Path) -> AsyncIterator[DatabaseCopy]:
    """Raises `SetupError`."""
    with scratch_folder() as folder:
        copy = folder / "copy.db" if database.exists() else None
        if copy:
            await _back_up(database, copy, f"restore_db cannot copy {database}")
        yield DatabaseCopy(database, copy)


async def _back_up(source: Path, target: Path, trouble: str) -> None:
    deadline = time.monotonic() + _LOCKED_SECONDS

    def give_up_if_locked(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED) and time.monotonic() > deadline:
            raise sqlite3.OperationalError(f"the app has kept it locked for {_LOCKED_SECONDS:g} s")

    def work() -> None:
        with closing(sqlite3.connect(source, timeout=1)) as old, closing(sqlite3.connect(target, timeout=1)) as new:
            old.backup(new, progress=give_up_if_locked)

    try:
        await shielded(asyncio.to_thread(work))
    except sqlite3.Error as error:
        raise SetupError(f"{trouble}: {error}") from None
