"""What a run of a layer can be asked for. The command's flags and the keywords of `run` both come to this."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from test_agent.core.errors import UsageError
from test_agent.core.runs import REGRESSION
from test_agent.core.settings import DEFAULT_TARGET

MOST_RETRIES, MOST_REPEATS = 100, 10_000


class RunOptions(NamedTuple):
    layer: str = "all"
    paths: Sequence[str] = ()
    texts: Sequence[str] = ()
    tags: Sequence[str] = ()
    ids: Collection[str] | None = None  # exactly these cases, for a caller that has made its own selection
    failed: bool = False
    shard: tuple[int, int] | None = None
    target: str = DEFAULT_TARGET
    jobs: int | None = None
    timeout: float | None = None
    out: Path | None = None
    sealed: bool = False  # the caller has seen to that
    no_setup: bool = False
    fail_fast: bool = False
    most_failures: int = 1  # at which that stops the run
    retries: int | None = None
    repeat: int | None = None
    min_pass: int | None = None
    gate: str | None = None
    require_live: bool = False
    direct: bool = False
    triage: bool = False
    baseline: str | None = None

    def check(self) -> None:
        """Refuse those that rule each other out."""
        if self.min_pass and not (self.repeat and self.min_pass <= self.repeat):
            raise UsageError("--min-pass K needs --repeat N, with N at least K")
        if self.gate and (self.failed or self.fail_fast):
            raise UsageError("--gate judges the whole selection, so it takes neither --failed nor --fail-fast")
        if self.gate == REGRESSION and self.repeat:
            raise UsageError(f"--gate {REGRESSION} chooses its own rounds, so it takes no --repeat")


def read_shard(value: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", str(value).strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= 1000:
        raise ValueError("must be I/N with I from 1 to N, such as 2/3")
    return int(found[1]), int(found[2])


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
