"""A request to a model and its reply, in no provider's shape."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from test_agent.core.spending import Tokens

_CHARACTERS_IN_A_TOKEN = 4


class Call(NamedTuple):
    tool: str
    args: Any  # an object, unless a model wrote something else


class Message(NamedTuple):
    role: str  # user, assistant or tool
    text: str


class Conversation(NamedTuple):
    model: str
    system: str
    messages: tuple[Message, ...]
    tools: frozenset[str]
    stored_turns: int = 0  # turns that the request only refers to

    @property
    def turn(self) -> int:
        return self.stored_turns + sum(message.role == "assistant" for message in self.messages)

    @property
    def size(self) -> int:
        """An estimate, in tokens."""
        return estimate(self.system, *(message.text for message in self.messages))


class Reply(NamedTuple):
    text: str | None
    calls: tuple[Call, ...]
    tokens: Tokens
    finished: bool = True  # False for the start of a stream

    @property
    def size(self) -> int:
        """An estimate, in tokens."""
        return estimate(json.dumps([self.text, self.calls]))


class Refusal(Exception):
    """An HTTP error in place of a reply."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def estimate(*texts: str) -> int:
    return sum(map(len, texts)) // _CHARACTERS_IN_A_TOKEN + 1


def counted(usage: Mapping[str, Any] | None, *keys: str) -> int:
    """The sum of a provider's counts. What is not a count adds nothing, and so can take nothing away."""
    found = ((usage or {}).get(key) for key in keys)
    return sum(int(value) for value in found if isinstance(value, int | float) and 0 < value < 1e15)


def arguments(text: str) -> Any:
    """A call's arguments, which some formats send as JSON within a string."""
    try:
        return json.loads(text or "{}")
    except ValueError:
        return text


def text_of(content: Any) -> str:
    """Content that is a string, or a list of parts of which some hold text."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or () if part.get("text"))
