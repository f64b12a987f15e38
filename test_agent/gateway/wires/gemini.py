"""Gemini `generateContent`."""

import json
from collections.abc import Sequence
from typing import Any

from test_agent.core.spending import Tokens
from test_agent.gateway.conversation import Call, Conversation, Message, Refusal, Reply, counted, text_of
from test_agent.gateway.wire import Request, Wire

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
    return text_of([part for part in content.get("parts") or () if not part.get("thought")])


def _result(response: Any) -> str:
    """A tool's text, which clients wrap in an object of one key, some beside the tool's name, or else its JSON."""
    inner = response["content"] if response.keys() == {"name", "content"} else None
    inner = next(iter(response.values())) if len(response) == 1 else inner
    return inner if isinstance(inner, str) else json.dumps(response, ensure_ascii=False)


def read(request: Request) -> Conversation:
    body = request.body
    messages: list[Message] = []
    for content in body["contents"]:
        results = filter(None, (_field(part, "function", "response") for part in content.get("parts", ())))
        from_tools = [Message("tool", _result(result.get("response", {}))) for result in results]
        messages += from_tools
        if content.get("role") == "model" and messages and messages[-1].role == "assistant":
            # Some clients keep each chunk of a stream as a content of its own.
            messages[-1] = Message("assistant", messages[-1].text + _text(content))
        elif _text(content) or not from_tools:
            messages.append(Message("assistant" if content.get("role") == "model" else "user", _text(content)))
    declared = (each for tool in body.get("tools") or () for each in _field(tool, "function", "declarations") or ())
    system = _text(_field(body, "system", "instruction") or {})
    name = request.path.removeprefix("/models/").rpartition(":")[0]
    return Conversation(name, system, tuple(messages), frozenset(each["name"] for each in declared))


def write(conversation: Conversation, reply: Reply) -> Any:
    parts: list[Any] = [] if reply.text is None else [{"text": reply.text}]
    parts += [{"functionCall": {"name": call.tool, "args": call.args}} for call in reply.calls]
    return {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.tokens.input,
            "candidatesTokenCount": reply.tokens.output,
            "totalTokenCount": reply.tokens.total,
        },
        "modelVersion": conversation.model,
    }


def reply(body: Any) -> Reply:
    if not body.keys() & {"candidates", "promptFeedback", "usageMetadata"}:
        raise KeyError("candidates")
    candidate, usage = (body.get("candidates") or [{}])[0], body.get("usageMetadata")
    content = candidate.get("content") or {}
    called = (part["functionCall"] for part in content.get("parts") or () if "functionCall" in part)
    calls = tuple(Call(each["name"], each.get("args", {})) for each in called)
    read = counted(usage, "promptTokenCount", "toolUsePromptTokenCount")
    written = max(
        counted(usage, "candidatesTokenCount", "thoughtsTokenCount"), counted(usage, "totalTokenCount") - read
    )
    tokens = Tokens(read, written, counted(usage, "cachedContentTokenCount"), counted(usage, "thoughtsTokenCount"))
    return Reply(_text(content) or None, calls, tokens, "finishReason" in candidate or "promptFeedback" in body)


def split(_: Request, body: Any) -> list[Any]:
    return [body]


def join(events: list[Any]) -> Any:
    """Each chunk is a body of its own, and its counts are totals so far."""
    body: dict[str, Any] = {}
    candidates: dict[int, Any] = {}
    for event in events:
        body |= event
        for piece in event.get("candidates") or ():
            candidate = candidates.setdefault(piece.get("index", 0), {"content": {"role": "model", "parts": []}})
            candidate |= {key: value for key, value in piece.items() if key != "content"}
            for part in (piece.get("content") or {}).get("parts") or ():
                _add(candidate["content"]["parts"], part)
    return body | {"candidates": list(candidates.values())}


def _add(parts: list[Any], part: Any) -> None:
    """Text runs on. A part with a signature has to go back as it came, so it stays apart."""
    if (
        parts
        and "text" in part
        and part.keys() <= {"text", "thought"}
        and {**parts[-1], "text": ""} == part | {"text": ""}
    ):
        parts[-1]["text"] += part["text"]
    else:
        parts.append(part)


def error(refusal: Refusal) -> Any:
    status = _STATUSES.get(refusal.status, "UNKNOWN")
    return {"error": {"code": refusal.status, "message": str(refusal), "status": status}}


def model(name: str) -> Any:
    return {"name": f"models/{name}", "displayName": name, "supportedGenerationMethods": ["generateContent"]}


def models(names: Sequence[str]) -> Any:
    return {"models": [model(name) for name in names]}


WIRE = Wire(
    r"/models/.+:(?:generateContent|streamGenerateContent)",
    *(read, write, reply, split, join, error, model, models),
    key_header="x-goog-api-key",
    messages_key="contents",
    system_keys=("systemInstruction", "system_instruction"),
    counting=(r"/models/.+:countTokens", "totalTokens"),
)
