"""A request to a model and its reply, in no provider's shape."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Call(NamedTuple):
    tool: str
    args: Mapping[str, Any]


class Message(NamedTuple):
    role: str  # user, assistant or tool
    text: str


class Conversation(NamedTuple):
    model: str
    system: str
    messages: tuple[Message, ...]
    tools: frozenset[str]

    @property
    def turn(self) -> int:
        return sum(message.role == "assistant" for message in self.messages)


class Reply(NamedTuple):
    turn: int
    text: str | None
    calls: tuple[Call, ...]
    input_tokens: int
    output_tokens: int


class Refusal(Exception):
    """An HTTP error in place of a reply."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Wire(NamedTuple):
    """One provider's format. `read` gets the match of `path` and the request's body."""

    path: str  # a regex
    read: Callable[[Mapping[str, str], Any], Conversation]
    write: Callable[[Conversation, Reply], Any]
    error: Callable[[Refusal], Any]
