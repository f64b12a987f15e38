"""The command line, as the caller of a run."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import click

from test_agent.api.caller import Caller
from test_agent.cli.preload import preload_aiohttp
from test_agent.core.lazy import Lazy
from test_agent.core.settings import DEFAULT_TARGET
from test_agent.reporters.console import Console

_OTHERS_THAT_WRITE_A_RUN = ("update-golden", "report", "compare", "mutate", "perturb")


class Invocation(Caller):
    """It reads the arguments as they were typed, since the failure may be that they cannot be parsed."""

    def __init__(self, console: Console, command: str, args: Sequence[str]) -> None:
        self.words = [part for word in args for part in (word.split("=", 1) if word.startswith("--") else [word])]
        super().__init__(
            console,
            os.environ,
            Lazy("cli.loop:run_loop"),
            command="live" if command == "keyed" else command,
            suite=self.path_after("--suite") or Path(),
            target=self._value_after("--target") or DEFAULT_TARGET,
            html=self.path_after("--html"),
            only_failed="--failed" in self.words,
        )
        self.writes_a_run = self.makes_a_last_run or command in _OTHERS_THAT_WRITE_A_RUN

    @staticmethod
    def current() -> "Invocation":
        return cast(Invocation, click.get_current_context().meta[__name__])

    def become_current(self, context: click.Context) -> None:
        context.meta[__name__] = self

    def before_serving(self) -> None:
        preload_aiohttp()

    def path_after(self, flag: str) -> Path | None:
        return None if (value := self._value_after(flag)) is None else Path(value)

    def _value_after(self, flag: str) -> str | None:
        values = [value for word, value in zip(self.words, self.words[1:], strict=False) if word == flag]
        return values[-1] if values else None
