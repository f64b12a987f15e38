"""How far a command has come."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

from test_agent.core.events import Event, Listener, RunFinished
from test_agent.core.settings import DEFAULT_TARGET
from test_agent.reporters.console import Console

if TYPE_CHECKING:
    from test_agent.runner.case import Case

_LAYERS = {"all": "all", "deterministic": "deterministic", "live": "live", "keyed": "live"}


class Invocation:
    """It reads the arguments as they were typed, since the failure may be that they cannot be parsed."""

    def __init__(self, console: Console, command: str, args: Sequence[str]) -> None:
        self.filters: tuple[Sequence[str], Sequence[str], Sequence[str]] = ((), (), ())  # paths, texts and tags
        self.cases: Sequence[Case] = ()  # those that it runs
        self.has_written = False  # its own run, in place of the earlier one
        self.console, self.command = console, command
        self.layer = _LAYERS.get(command)
        self.makes_a_last_run = command in (*_LAYERS, "record")
        self.writes_a_run = self.makes_a_last_run or command in (
            "update-golden",
            "report",
            "compare",
            "mutate",
            "perturb",
        )
        self.words = [part for word in args for part in (word.split("=", 1) if word.startswith("--") else [word])]
        self.finished: RunFinished | None = None
        self.has_notified = False

    @staticmethod
    def current() -> "Invocation":
        return cast(Invocation, click.get_current_context().meta[__name__])

    def become_current(self, context: click.Context) -> None:
        context.meta[__name__] = self

    def following(self, listener: Listener) -> Listener:
        def follow(event: Event) -> None:
            self.has_written = True
            if isinstance(event, RunFinished):
                self.finished = event
            listener(event)

        return follow

    @property
    def target(self) -> str:
        return self._value_after("--target") or DEFAULT_TARGET

    def path_after(self, flag: str) -> Path | None:
        return None if (value := self._value_after(flag)) is None else Path(value)

    def _value_after(self, flag: str) -> str | None:
        values = [value for word, value in zip(self.words, self.words[1:], strict=False) if word == flag]
        return values[-1] if values else None
