"""Gemini `generateContent`."""

import json
from collections.abc import Sequence
from typing import Any

from test_agent.core.spending import Tokens
from test_agent.gateway.conversation import Call, Conversation, Message, Refusal, Reply, tools_named, with_turns_joined
from test_agent.gateway.lenient import counted, fields, objects, string, text_of
from test_agent.gateway.wire import Body, Request, Wire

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


def _field(value: Body, first: str, second: str) -> Any:
    """Clients mix camelCase and snake_case, and the API takes both."""
    return value.get(first + second.title()) or value.get(f"{first}_{second}")


def _parts(content: Any) -> list[Body]:
    parts = fields(content).get("parts")
    return objects([parts] if isinstance(parts, dict) else parts)


def _text(content: Any) -> str:
    return text_of([part for part in _parts(content) if not part.get("thought")])


def _result(response: Body) -> str:
    """A tool's text, which clients wrap in an object of one key, some beside the tool's name, or else its JSON."""
    inner = response["content"] if response.keys() == {"name", "content"} else None
    inner = next(iter(response.values())) if len(response) == 1 else inner
    return inner if isinstance(inner, str) else json.dumps(response, ensure_ascii=False)


def read(request: Request) -> Conversation:
    body, once = request.body, request.pool.once
    contents = [body["contents"]] if isinstance(body["contents"], dict) else body["contents"]
    messages = with_turns_joined(
        [message for content in contents for message in once(_messages, content)], request.pool
    )
    lists = (_field(tool, "function", "declarations") for tool in objects(body.get("tools")))
    tools = tools_named(string(declaration, "name") for each in lists for declaration in objects(each))
    name = request.path.removeprefix("/models/").rpartition(":")[0]
    return Conversation(name, once(_text, _field(body, "system", "instruction")), messages, tools)


def _messages(content: Any) -> list[Message]:
    results = filter(None, (_field(part, "function", "response") for part in _parts(content)))
    messages = list(map(_result_message, results))
    if (text := _text(content)) or not messages:
        messages.append(Message("assistant" if content.get("role") == "model" else "user", text))
    return messages


def _result_message(result: Any) -> Message:
    """The API names the keys `error` and `output`. A client that uses neither does not say."""
    response = fields(result, "response")
    is_error = bool(response.get("error")) if response.keys() & {"error", "output"} else None
    return Message("tool", _result(response), string(result, "id"), string(result, "name"), is_error)


def write(conversation: Conversation, reply: Reply, tokens: Tokens) -> Body:
    parts: list[Any] = [] if reply.text is None else [{"text": reply.text}]
    parts += [{"functionCall": {"name": call.tool, "args": call.args}} for call in reply.calls]
    return {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": tokens.input,
            "candidatesTokenCount": tokens.output,
            "totalTokenCount": tokens.total,
        },
        "modelVersion": conversation.model,
    }


def reply(body: Body) -> Reply:
    candidate = next(iter(objects(body.get("candidates"))), {})
    content, feedback = candidate.get("content"), body.get("promptFeedback")
    called = filter(None, (fields(part, "functionCall") for part in _parts(content)))
    named = (each for each in called if string(each, "name"))
    calls = tuple(Call(each["name"], each.get("args", {}), string(each, "id")) for each in named)
    if reason := string(feedback, "blockReason"):
        words = ["the prompt was blocked", reason, string(feedback, "blockReasonMessage")]
    else:
        words = [reason := string(candidate, "finishReason"), string(candidate, "finishMessage")]
    why = None if reason in ("", "STOP") else ": ".join(filter(None, words))
    return Reply(_text(content) or None, calls, bool(reason) or not body.get("streamed"), why)


def usage(events: list[Body]) -> Tokens:
    """Each chunk has the totals so far. Before any output they are the provider's guess, which may be too high."""
    counts = (_tokens(event.get("usageMetadata")) for event in events)
    return max(counts, key=lambda tokens: (tokens.output > 0, tokens.total), default=Tokens(0, 0))


def _tokens(usage: Any) -> Tokens:
    read = counted(usage, "promptTokenCount", "toolUsePromptTokenCount")
    written = max(
        counted(usage, "candidatesTokenCount", "thoughtsTokenCount"), counted(usage, "totalTokenCount") - read
    )
    return Tokens(read, written, counted(usage, "cachedContentTokenCount"), counted(usage, "thoughtsTokenCount"))


def split(_: Request, body: Any) -> list[Body]:
    return [body]


def join(events: list[Body]) -> Body:
    """Each chunk is a body of its own."""
    body: Body = {}
    first: Body = {}
    parts: list[Body] = []
    for event in events:
        body |= event
        for candidate in objects(event.get("candidates")):
            if not candidate.get("index"):
                first |= {key: value for key, value in candidate.items() if value}
                parts += _parts(candidate.get("content"))
    text = "".join(string(part, "text") for part in parts if not part.get("thought"))
    content = {"parts": [{"text": text}, *(part for part in parts if "text" not in part)]}
    return body | {"candidates": [first | {"content": content}], "streamed": True}


def error(refusal: Refusal) -> Body:
    status = _STATUSES.get(refusal.status, "UNKNOWN")
    return {"error": {"code": refusal.status, "message": str(refusal), "status": status}}


def model(name: str) -> Body:
    return {"name": f"models/{name}", "displayName": name, "supportedGenerationMethods": ["generateContent"]}


def models(names: Sequence[str]) -> Body:
    return {"models": [model(name) for name in names]}


WIRE = Wire(
    r"/models/.+:(?:generateContent|streamGenerateContent)",
    *(read, write, reply, usage, split, join, error, model, models),
    key_header="x-goog-api-key",
    messages_key="contents",
    reply_keys=("candidates", "promptFeedback", "usageMetadata"),
    schema_paths=tuple(
        (config, schema)
        for config in ("generationConfig", "generation_config")
        for schema in ("responseSchema", "response_schema", "responseJsonSchema", "response_json_schema")
    ),
    system_keys=("systemInstruction", "system_instruction"),
    counting=(r"/models/.+:countTokens", "totalTokens"),
    side_calls=r"/models/.+:(?:embedContent|batchEmbedContents)",
)
