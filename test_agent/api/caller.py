"""Who asked for a run, and how far that has come."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from test_agent.core.events import Event, Listener, RunFinished
from test_agent.core.results import DETERMINISTIC, LIVE
from test_agent.core.runs import RECORD
from test_agent.core.settings import DEFAULT_TARGET
from test_agent.reporters.console import Console

if TYPE_CHECKING:
    from test_agent.runner.case import Case

T = TypeVar("T")
LAYERS = ("all", DETERMINISTIC, LIVE)


class LoopRunner(Protocol):
    """Runs work in an asyncio loop, and ends what it leaves behind. It raises `Interrupted` if it is told to stop."""

    def __call__(self, work: Coroutine[Any, Any, T], tick: Callable[[], None] = ..., /) -> T: ...


class Caller:
    """The command line, or a Python program. `command` is a layer, or another command such as `record`."""

    def __init__(
        self,
        console: Console,
        environ: Mapping[str, str],
        run_loop: LoopRunner,
        *,
        command: str,
        suite: Path,
        target: str = DEFAULT_TARGET,
        html: Path | None = None,
        only_failed: bool = False,
    ) -> None:
        self.console, self.environ, self.run_loop = console, environ, run_loop
        self.command, self.suite, self.target = command, suite, target
        self.html, self.only_failed = html, only_failed
        self.layer = command if command in LAYERS else None
        self.makes_a_last_run = command in (*LAYERS, RECORD)

        self.filters: tuple[Sequence[str], Sequence[str], Sequence[str]] = ((), (), ())  # paths, texts and tags
        self.cases: Sequence[Case] = ()  # those that it runs
        self.has_written = False  # its own run, in place of the earlier one
        self.finished: RunFinished | None = None
        self.has_notified = False

    def before_serving(self) -> None:
        """Called before the library of our servers is imported."""

    def following(self, *listeners: Listener) -> Listener:
        def follow(event: Event) -> None:
            self.has_written = True
            if isinstance(event, RunFinished):
                self.finished = event
            for listener in listeners:
                listener(event)

        return follow
