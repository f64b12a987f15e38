"""What a wire format gives to the gateway, and a request in one."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from test_agent.core import limits
from test_agent.core.exact_json import depth_of
from test_agent.gateway.conversation import Conversation, Refusal, Reply

# What reading a body raises when it is not in the format.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Wire(NamedTuple):
    """One provider's format. A *body* is the JSON of a whole reply, and *events* are that of a stream."""

    path: str  # a regex, without the version
    read: Callable[["Request"], Conversation]
    write: Callable[[Conversation, Reply], Any]  # gives a body
    reply: Callable[[Any], Reply]  # takes one
    split: Callable[["Request", Any], list[Any]]  # a body into events
    join: Callable[[list[Any]], Any]  # and back
    error: Callable[[Refusal], Any]
    model: Callable[[str], Any]  # one entry of the model list
    models: Callable[[Sequence[str]], Any]
    key_header: str
    messages_key: str
    system_keys: tuple[str, ...] = ()
    counting: tuple[str, str] | None = None  # the path of a free count of tokens, and the key of its answer


@dataclass(frozen=True)
class Request:
    wire: Wire
    method: str
    path: str  # without the version
    target: str  # the path and query as they came, after the base URL
    headers: Mapping[str, str]
    data: bytes

    @property
    def is_call(self) -> bool:
        """Whether it asks the model something, and not just for a list or a count."""
        return self.method == "POST" and re.fullmatch(self.wire.path, self.path) is not None

    @property
    def streams(self) -> bool:
        return self.path.endswith(":streamGenerateContent") or self.body.get("stream") is True

    @cached_property
    def body(self) -> dict[str, Any]:
        """Read only when it is needed, since forwarding does without. Raises `Refusal`."""
        try:
            body = {**json.loads(self.data)}
        except MALFORMED as error:
            raise _not_in_format(error) from None
        if depth_of(body) > limits.NESTING:
            raise Refusal(400, f"the request is {limits.TOO_DEEP}")
        return body

    @cached_property
    def conversation(self) -> Conversation:
        try:
            conversation = self.wire.read(self)
            "".join([conversation.model, *conversation.tools])  # each must be text
        except MALFORMED as error:
            raise _not_in_format(error) from None
        return conversation


def _not_in_format(error: Exception) -> Refusal:
    return Refusal(400, f"the request is not in this wire format ({type(error).__name__}: {error})")
