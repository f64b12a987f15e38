"""What a plugin's functions take and return. These are plain values, so the engine's types are free to change."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Passed:
    """What an assertion returns if it holds."""


@dataclass(frozen=True)
class Failed:
    """What an assertion or a tool returns if the thing under test is wrong."""

    message: str
    evidence: str = ""

    def __post_init__(self) -> None:
        if not (isinstance(self.message, str) and isinstance(self.evidence, str) and self.message.strip()):
            raise TypeError("Failed takes a message that is not empty, and evidence, both as str")


@dataclass(frozen=True, kw_only=True)
class AssertionInput:
    """What an assertion is given."""

    expected: str  # as the case writes it, with its placeholders filled
    text: str  # the output
    code: int | None = None  # its exit code or HTTP status
    root: Path = Path()  # the suite's folder
    base_url: str | None = None  # of the app

    @property
    def json(self) -> Any:
        """The output, parsed. If it is not JSON, reading this fails the assertion."""
        return json.loads(self.text)


@dataclass(frozen=True, kw_only=True)
class ToolInput:
    """What a tool is given, before its own arguments."""

    root: Path = Path()  # the suite's folder
    base_url: str | None = None  # of the app


@dataclass(frozen=True, kw_only=True)
class CommandPreset:
    """An agent. The first three are as under [agent], with the same placeholders."""

    command: Sequence[str]
    save_args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    answer: Callable[[str], str | Awaitable[str]] | None = None  # finds it in the standard output


@dataclass(frozen=True, kw_only=True)
class WebPage:
    """A document or a piece of data on its way to the browser. Change it with `dataclasses.replace`."""

    url: str
    text: str
    status: int = 200
    media_type: str = "text/html"
    earlier_visits: int = 0  # to this URL, within the attempt


@dataclass(frozen=True, kw_only=True)
class MutantInput:
    """What a mutant is given: a case, and what that gave with nothing changed."""

    id: str
    task: str = ""  # for its agent
    text: str = ""  # its answer or output, if one is known
    json: Any = None  # the same parsed, if it is JSON


@dataclass(frozen=True)
class WrongAnswer:
    """A mutation in which the agent does nothing, and says this."""

    text: str


@dataclass(frozen=True)
class WrongResult:
    """A mutation in which the case's JSON result is this."""

    value: Any


@dataclass(frozen=True)
class WrongPages:
    """A mutation in which each page that a replay, a probe or a drill reads goes through this function."""

    change: Callable[[WebPage], WebPage | Awaitable[WebPage]]
