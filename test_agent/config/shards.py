"""Splitting a selection among machines."""

import hashlib
from collections.abc import Sequence

from test_agent.core.runs import Shard
from test_agent.reporters.merge import digest
from test_agent.runner.case import Case


def share(cases: Sequence[Case], number: int, of: int, *, in_part: bool) -> tuple[list[Case], Shard]:
    """A case's shard depends on its name alone, so it stays with its history when other cases come and go."""
    own = [case for case in cases if int(hashlib.sha256(case.unit.encode()).hexdigest(), 16) % of == number - 1]
    return own, Shard(number, of, digest(case.id for case in cases), in_part)
