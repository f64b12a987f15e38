"""What a run tells its reporters. A `CaseResult` is an event too."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from test_agent.core.results import CaseResult
from test_agent.core.runs import Run
from test_agent.core.spending import Spent


class CaseStarted(NamedTuple):
    id: str


class RoundStarted(NamedTuple):
    number: int
    most: int
    turns: int  # one for each case and target
    spent: Spent


class TurnEnded(NamedTuple):
    """The event that a case has done its part of a round, or that a variant has run."""

    id: str
    spent: Spent  # so far, by the whole run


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


Event = RunStarted | RoundStarted | CaseStarted | TurnEnded | CaseResult | CaseTriaged | Note | RunFinished


Listener = Callable[[Event], None]
