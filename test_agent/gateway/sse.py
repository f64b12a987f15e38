"""Server-sent events."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from test_agent.core import limits
from test_agent.core.exact_json import depth_of

CONTENT_TYPE = "text/event-stream"
DONE = "[DONE]"
_KEEP_ALIVE = rb'(?m)^(?::.*|event:.*|data: ?\{\s*"type": ?"(?:ping|keepalive)".*)'


class Event(NamedTuple):
    data: Any  # a JSON object, or else the text as it came
    name: str | None = None
    id: str | None = None


def encode(events: Iterable[Event]) -> bytes:
    frames = []
    for data, name, identifier in events:
        text = data if isinstance(data, str) else json.dumps(data)
        lines = [("event", name), ("id", identifier), *(("data", line) for line in text.split("\n"))]
        frames += [f"{field}: {value}\n" for field, value in lines if value is not None]
        frames.append("\n")
    return "".join(frames).encode(errors="replace")


def decode(data: bytes) -> list[Event]:
    """The last event counts without its empty line, as it does for most clients. Comments are left out."""
    events: list[Event] = []
    for frame in re.sub("\r\n?", "\n", data.decode("utf-8-sig", "replace")).split("\n\n"):
        events += _events_in(re.findall(r"(?m)^(data|event|id): ?(.*)", frame))
    return events


def _events_in(lines: list[tuple[str, str]]) -> list[Event]:
    texts, named = [value for field, value in lines if field == "data"], dict(lines)
    if not texts:
        return []
    whole = _object_or_text("\n".join(texts))
    if len(texts) == 1 or isinstance(whole, dict) or isinstance(_object_or_text(texts[0]), str):
        return [Event(whole, named.get("event"), named.get("id"))]
    # Some servers leave out the empty line between events.
    events, start = [], 0
    for end, (field, _) in enumerate(lines, 1):
        if field == "data":
            events += _events_in(lines[start:end])
            start = end
    return events


def _object_or_text(text: str) -> dict[str, Any] | str:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    too_deep = len(text) > limits.NESTING and depth_of(value) > limits.NESTING
    return value if isinstance(value, dict) and not too_deep else text


def only_keeps_alive(chunk: bytes) -> bool:
    """Whether a part of a reply brings nothing but white space, comments and pings."""
    return not re.sub(_KEEP_ALIVE, b"", chunk).strip()
