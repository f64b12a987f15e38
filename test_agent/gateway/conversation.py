"""A request to a model and its reply, in no provider's shape."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from test_agent.gateway.interning import Pool

_CHARACTERS_IN_A_TOKEN = 4


class OfferedTool(NamedTuple):
    """One that a request offers."""

    name: str
    namespace: str = ""
    type: str = "function"

    @property
    def full_name(self) -> str:
        return f"{self.namespace}.{self.name}" if self.namespace else self.name

    @property
    def spellings(self) -> tuple[str, ...]:
        """What a rule or a turn script may call it."""
        return (self.name, self.full_name, f"{self.namespace}__{self.name}") if self.namespace else (self.name,)


@dataclass(frozen=True)
class Call:
    tool: str
    args: Any  # an object, unless a model wrote something else
    id: str = field(default="", compare=False)  # by which its result refers to it
    namespace: str = ""

    def is_of(self, name: str) -> bool:
        """A namespace stands for all its tools."""
        return name in (*OfferedTool(self.tool, self.namespace).spellings, self.namespace or self.tool)


class Message(NamedTuple):
    role: str  # user, assistant or tool
    text: str
    # The rest is for a tool's result, as far as the wire format has it.
    call_id: str = ""
    tool: str = ""
    is_error: bool | None = None


class Conversation(NamedTuple):
    model: str
    system: str
    messages: tuple[Message, ...]
    tools: frozenset[OfferedTool]
    stored_turns: int = 0  # turns that the request only refers to
    schemas: tuple[str, ...] = ()  # of its tools and of the reply, as JSON

    @property
    def turn(self) -> int:
        return self.stored_turns + sum(message.role == "assistant" for message in self.messages)

    @property
    def size(self) -> int:
        """An estimate, in tokens."""
        return estimate(self.system, *self.schemas, *(message.text for message in self.messages))


class Reply(NamedTuple):
    text: str | None = None
    calls: tuple[Call, ...] = ()
    finished: bool = True  # False for the start of a stream, and for work that goes on in the background
    stop_reason: str | None = None  # unless the model came to its own end: a safety block, a refusal, a limit
    error: str | None = None  # that the provider reports within the reply
    id: str | None = None  # under which the provider gives it out again

    @property
    def size(self) -> int:
        """An estimate, in tokens."""
        return estimate(json.dumps([self.text, [(call.tool, call.args) for call in self.calls]]))


class Refusal(Exception):
    """An HTTP error in place of a reply."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def estimate(*texts: str | bytes) -> int:
    return sum(map(len, texts)) // _CHARACTERS_IN_A_TOKEN + 1


def tools_named(names: Iterable[str]) -> frozenset[OfferedTool]:
    return frozenset(OfferedTool(name) for name in names if name)


def with_turns_joined(messages: list[Message], pool: Pool) -> tuple[Message, ...]:
    """Some formats and clients make several items of one turn: its reasoning, each call, each chunk of its text."""
    joined: list[Message] = []
    for role, run in groupby(messages, lambda message: message.role):
        items = list(run)
        joined += [Message(role, pool.joined(tuple(each.text for each in items)))] if role == "assistant" else items
    return tuple(joined)
