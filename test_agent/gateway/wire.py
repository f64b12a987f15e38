"""What a wire format gives to the gateway, and a request in one."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from test_agent.core import limits
from test_agent.core.spending import Tokens
from test_agent.gateway.conversation import Conversation, Refusal, Reply
from test_agent.gateway.interning import Pool, TooDeep
from test_agent.matchers.json_path import JsonPath, values_at

# What reading a body raises when it is not in the format.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

Body = dict[str, Any]


class Purpose(Enum):
    """What a request to some path is for."""

    TURN = auto()  # the model's next turn in a conversation
    SIDE_CALL = auto()  # other paid work, such as embeddings
    LOOKUP = auto()  # of a reply that the provider has stored
    FREE = auto()  # a list of models, or a count of tokens


class Wire(NamedTuple):
    """One provider's format. A *body* is the JSON of a whole reply, and *events* are that of a stream.

    `reply`, `usage` and `join` take any objects, and pass over what they do not know.
    """

    path: str  # of a turn: a regex, without the version
    read: Callable[["Request"], Conversation]
    write: Callable[[Conversation, Reply, Tokens], Body]
    reply: Callable[[Body], Reply]
    usage: Callable[[list[Body]], Tokens]  # of events, or of one body
    split: Callable[["Request", Any], list[Body]]  # a body into events
    join: Callable[[list[Body]], Body]  # and back, as far as `reply` reads it
    error: Callable[[Refusal], Body]
    model: Callable[[str], Body]  # one entry of the model list
    models: Callable[[Sequence[str]], Body]
    key_header: str
    messages_key: str
    reply_keys: tuple[str, ...]  # a body with nothing under them, and no usage, is no reply
    system_keys: tuple[str, ...] = ()
    schema_paths: tuple[JsonPath, ...] = ()  # where a request has JSON Schemas, beside `tools`
    end_mark: str | None = None  # the text of a stream's last event
    counting: tuple[str, str] | None = None  # the path of a free count of tokens, and the key of its answer
    side_calls: str | None = None  # a regex for their paths
    lookups: str | None = None  # a regex for their method and path, with a space between

    @property
    def tool_paths(self) -> tuple[JsonPath, ...]:
        return ("tools",), *self.schema_paths


@dataclass(frozen=True)
class Request:
    wire: Wire
    method: str
    path: str  # without the version
    target: str  # the path and query as they came, after the base URL
    headers: Mapping[str, str]
    chunks: Sequence[bytes]  # the body, as it arrived
    purpose: Purpose = Purpose.TURN
    pool: Pool = field(default_factory=Pool)

    @property
    def streams(self) -> bool:
        return self.path.endswith(":streamGenerateContent") or self.body.get("stream") is True

    @property
    def query(self) -> str:
        """Without the key, which Gemini also takes there."""
        pairs = self.target.partition("?")[2].split("&")
        return "&".join(sorted(pair for pair in pairs if pair and not pair.startswith("key=")))

    @cached_property
    def body(self) -> Body:
        """Its parts belong to the pool. Raises `Refusal`."""
        if not self.chunks and self.purpose == Purpose.LOOKUP:
            return {}
        try:
            return self.pool.parse(self.chunks, self.path)
        except TooDeep:
            raise Refusal(400, f"the request is {limits.TOO_DEEP}") from None
        except ValueError as error:
            raise _not_in_format(error) from None

    @cached_property
    def conversation(self) -> Conversation:
        try:
            found = [value for path in self.wire.tool_paths for value in values_at(self.body, path)]
            # A list at the top is new in each request, and its items are not.
            schemas = (each for value in found for each in (value if isinstance(value, list) else [value]))
            return self.wire.read(self)._replace(schemas=tuple(self.pool.once(json.dumps, each) for each in schemas))
        except MALFORMED as error:
            raise _not_in_format(error) from None


def _not_in_format(error: Exception) -> Refusal:
    return Refusal(400, f"the request is not in this wire format ({type(error).__name__}: {error})")
