"""Gemini `generateContent`."""

import json
from collections.abc import Mapping
from typing import Any

from test_agent.gateway.conversation import Conversation, Message, Refusal, Reply, Wire

_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


def _field(value: Any, first: str, second: str) -> Any:
    """Clients mix camelCase and snake_case, and the API takes both."""
    return value.get(first + second.title()) or value.get(f"{first}_{second}")


def _text(content: Any) -> str:
    return "\n".join(part["text"] for part in content.get("parts", ()) if part.get("text"))


def _result(response: Any) -> str:
    """A tool's text, which clients wrap in an object of one key, or else its JSON."""
    inner = next(iter(response.values())) if len(response) == 1 else None
    return inner if isinstance(inner, str) else json.dumps(response, ensure_ascii=False)


def read(route: Mapping[str, str], body: Any) -> Conversation:
    if route["method"] != "generateContent":
        raise Refusal(400, "the scripted model does not stream")
    messages = []
    for content in body["contents"]:
        results = filter(None, (_field(part, "function", "response") for part in content.get("parts", ())))
        from_tools = [Message("tool", _result(result.get("response", {}))) for result in results]
        messages += from_tools
        if _text(content) or not from_tools:
            messages.append(Message("assistant" if content.get("role") == "model" else "user", _text(content)))
    declared = (each for tool in body.get("tools") or () for each in _field(tool, "function", "declarations") or ())
    system = _text(_field(body, "system", "instruction") or {})
    return Conversation(route["model"], system, tuple(messages), frozenset(each["name"] for each in declared))


def write(conversation: Conversation, reply: Reply) -> Any:
    parts: list[Any] = [] if reply.text is None else [{"text": reply.text}]
    parts += [{"functionCall": {"name": call.tool, "args": call.args}} for call in reply.calls]
    return {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "candidatesTokenCount": reply.output_tokens,
            "totalTokenCount": reply.input_tokens + reply.output_tokens,
        },
        "modelVersion": conversation.model,
    }


def error(refusal: Refusal) -> Any:
    status = _STATUSES.get(refusal.status, "UNKNOWN")
    return {"error": {"code": refusal.status, "message": str(refusal), "status": status}}


WIRE = Wire(r"/models/(?P<model>.+):(?P<method>generateContent|streamGenerateContent)", read, write, error)
