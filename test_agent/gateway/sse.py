"""Server-sent events that hold JSON."""

import json
import re
from collections.abc import Iterable
from typing import Any

CONTENT_TYPE = "text/event-stream"
DONE = "[DONE]"


def encode(events: Iterable[Any]) -> bytes:
    """An event with a `type` is named after it."""
    frames = []
    for event in events:
        name = f"event: {event['type']}\n" if event != DONE and "type" in event else ""
        frames.append(f"{name}data: {event if event == DONE else json.dumps(event)}\n\n")
    return "".join(frames).encode()


def decode(data: bytes) -> list[Any]:
    """The objects in a stream. One that the stream's end cut short is left out, like anything else that is not JSON."""
    events = []
    for frame in re.sub(rb"\r\n?", b"\n", data.removeprefix(b"\xef\xbb\xbf")).split(b"\n\n"):
        try:
            event = json.loads(b"\n".join(re.findall(rb"(?m)^data:(.*)", frame)))
        except (ValueError, RecursionError):
            continue
        if isinstance(event, dict):
            events.append(event)
    return events
