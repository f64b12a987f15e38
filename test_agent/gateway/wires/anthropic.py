"""Anthropic messages."""

import json
from collections.abc import Sequence
from typing import Any

from test_agent.core.spending import Tokens
from test_agent.gateway.conversation import Call, Conversation, Message, Refusal, Reply, arguments, counted, text_of
from test_agent.gateway.wire import Request, Wire

_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_STREAMED = ("text", "thinking", "signature")  # the keys of a block that come as deltas of that name


def read(request: Request) -> Conversation:
    body, messages = request.body, []
    for message in body["messages"]:
        blocks = () if isinstance(message["content"], str) else message["content"]
        results = [Message("tool", text_of(each.get("content"))) for each in blocks if each["type"] == "tool_result"]
        messages += results
        if (text := text_of(message["content"])) or not results:
            messages.append(Message(message["role"], text))
    tools = frozenset(tool["name"] for tool in body.get("tools") or () if "name" in tool)
    return Conversation(body.get("model", ""), text_of(body.get("system")), tuple(messages), tools)


def write(conversation: Conversation, reply: Reply) -> Any:
    content: list[Any] = [] if reply.text is None else [{"type": "text", "text": reply.text}]
    for index, call in enumerate(reply.calls):
        name = f"toolu_{conversation.turn}_{index}"
        content.append({"type": "tool_use", "id": name, "name": call.tool, "input": call.args})
    return {
        "id": f"msg_{conversation.turn}",
        "type": "message",
        "role": "assistant",
        "model": conversation.model,
        "content": content,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": reply.tokens.input, "output_tokens": reply.tokens.output},
    }


def reply(body: Any) -> Reply:
    blocks, usage = body["content"], body.get("usage")
    calls = tuple(Call(block["name"], block["input"]) for block in blocks if block["type"].endswith("tool_use"))
    read = counted(usage, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    cached, written = counted(usage, "cache_read_input_tokens"), counted(usage, "cache_creation_input_tokens")
    tokens = Tokens(read, counted(usage, "output_tokens"), cached, cache_written=written)
    return Reply(text_of(blocks) or None, calls, tokens, bool(body.get("stop_reason")))


def split(_: Request, body: Any) -> list[Any]:
    ending, usage = {key: body.get(key) for key in ("stop_reason", "stop_sequence")}, body.get("usage") or {}
    start = {**body, **dict.fromkeys(ending), "content": [], "usage": {**usage, "output_tokens": 0}}
    events: list[Any] = [{"type": "message_start", "message": start}]
    for index, block in enumerate(body["content"]):
        empty: dict[str, Any] = {key: "" for key in _STREAMED if key in block}
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in empty]
        if "input" in block:
            empty["input"] = {}
            written = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
            deltas.append({"type": "input_json_delta", "partial_json": written})
        events.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    return [*events, {"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]


def join(events: list[Any]) -> Any:
    body: dict[str, Any] = {}
    blocks: dict[int, Any] = {}
    for event in events:
        match event.get("type"):
            case "message_start":
                body = event["message"]
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                block, delta = blocks[event["index"]], event["delta"]
                for key in delta.keys() & {*_STREAMED, "partial_json"}:
                    block[key] = block.get(key, "") + delta[key]
                if "citation" in delta:
                    block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
            case "message_delta":
                # These counts are totals so far, and null stands for no change.
                counts = {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
                body |= {**event["delta"], "usage": (body.get("usage") or {}) | counts}
            case "error":
                body["error"] = event["error"]
    for block in blocks.values():
        if "partial_json" in block:
            block["input"] = arguments(block.pop("partial_json"))
    return body | {"content": list(blocks.values())}


def error(refusal: Refusal) -> Any:
    kind = _ERRORS.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": str(refusal)}}


def model(name: str) -> Any:
    return {"type": "model", "id": name, "display_name": name, "created_at": "1970-01-01T00:00:00Z"}


def models(names: Sequence[str]) -> Any:
    first, last = (names[0], names[-1]) if names else (None, None)
    return {"data": [model(name) for name in names], "has_more": False, "first_id": first, "last_id": last}


WIRE = Wire(
    "/messages",
    *(read, write, reply, split, join, error, model, models),
    key_header="x-api-key",
    messages_key="messages",
    system_keys=("system",),
    counting=("/messages/count_tokens", "input_tokens"),
)
