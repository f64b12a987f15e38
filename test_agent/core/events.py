"""What a run tells its reporters. A `CaseResult` is an event too."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from test_agent.core.results import CaseResult, Run


class CaseStarted(NamedTuple):
    id: str


class Note(NamedTuple):
    """The event that the run has something to say at once, such as what it waits for."""

    text: str


class CaseTriaged(NamedTuple):
    case: CaseResult


class RunStarted(NamedTuple):
    run: Run


class RunFinished(NamedTuple):
    run: Run
    folder: Path


Event = RunStarted | CaseStarted | CaseResult | CaseTriaged | Note | RunFinished


Listener = Callable[[Event], None]
