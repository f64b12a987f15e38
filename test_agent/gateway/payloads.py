"""The body of a model's answer, in whichever form it came: JSON, a stream of events, or other text."""

import json
from typing import Any, NamedTuple

from test_agent.core import limits
from test_agent.core.exact_json import depth_of
from test_agent.gateway import sse
from test_agent.gateway.lenient import fields, message_of

JSON_TYPE = "application/json"


class JsonBody(NamedTuple):
    value: Any


class StreamBody(NamedTuple):
    events: list[sse.Event]
    as_array: bool = False  # Gemini streams one JSON array, unless it is asked for server-sent events


class TextBody(NamedTuple):
    text: str


Payload = JsonBody | StreamBody | TextBody


def decode(data: bytes) -> Payload:
    """By its content, since servers label it loosely."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        events = sse.decode(data)
        return StreamBody(events) if events else TextBody(data.decode(errors="replace"))
    if depth_of(value) > limits.NESTING:
        return TextBody(data.decode(errors="replace"))
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return StreamBody([sse.Event(item) for item in value], as_array=True)
    return JsonBody(value)


def encode(payload: Payload) -> tuple[str, bytes]:
    """With its content type."""
    if isinstance(payload, TextBody):
        return "text/plain; charset=utf-8", payload.text.encode(errors="replace")
    if isinstance(payload, JsonBody):
        return JSON_TYPE, json.dumps(payload.value).encode()
    if payload.as_array:
        return JSON_TYPE, json.dumps([event.data for event in payload.events]).encode()
    return sse.CONTENT_TYPE, sse.encode(payload.events)


def objects_in(payload: Payload) -> list[dict[str, Any]]:
    """A whole reply, or each of a stream's events."""
    if isinstance(payload, StreamBody):
        return [event.data for event in payload.events if isinstance(event.data, dict)]
    return [payload.value] if isinstance(payload, JsonBody) and isinstance(payload.value, dict) else []


def error_in(payload: Payload) -> str | None:
    """The provider's words, in the forms that all wire formats share."""
    events = payload.events if isinstance(payload, StreamBody) else map(sse.Event, objects_in(payload))
    for data, name, _ in events:
        body = fields(data)
        if body.get("error") or "error" in (name, body.get("type"), body.get("object"), body.get("event_type")):
            return message_of(body.get("error") or data) or "an empty error event"
    return None


def provider_message(data: bytes) -> str:
    return error_in(decode(data)) or " ".join(data.decode(errors="replace").split()) or "an empty body"
