"""Anthropic messages."""

import json
from collections.abc import Sequence
from typing import Any

from test_agent.core.spending import Tokens
from test_agent.gateway.conversation import Call, Conversation, Message, Refusal, Reply, tools_named
from test_agent.gateway.lenient import arguments, counted, fields, highest, objects, string, text_of
from test_agent.gateway.wire import Body, Request, Wire

_ERRORS = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_STREAMED = ("text", "thinking", "signature")  # the keys of a block that come as deltas of that name
_OWN_ENDS = ("", "end_turn", "tool_use", "stop_sequence", "pause_turn", "compaction")
_IN_THE_TOTAL = ("message", "fallback_message")  # other iterations, such as a compaction, are counted apart


def read(request: Request) -> Conversation:
    body = request.body
    messages = tuple(each for message in body["messages"] for each in request.pool.once(_messages, message))
    tools = tools_named(string(tool, "name") for tool in objects(body.get("tools")))
    return Conversation(string(body, "model"), request.pool.intern(text_of(body.get("system"))), messages, tools)


def _messages(message: Any) -> list[Message]:
    results = (block for block in objects(message.get("content")) if block.get("type") == "tool_result")
    messages = [
        Message("tool", text_of(each.get("content")), string(each, "tool_use_id"), is_error=bool(each.get("is_error")))
        for each in results
    ]
    if (text := text_of(message.get("content"))) or not messages:
        messages.append(Message(str(message["role"]), text))
    return messages


def write(conversation: Conversation, reply: Reply, tokens: Tokens) -> Body:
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
        "usage": {"input_tokens": tokens.input, "output_tokens": tokens.output},
    }


def reply(body: Body) -> Reply:
    blocks, reason = objects(body.get("content")), string(body, "stop_reason")
    uses = (block for block in blocks if string(block, "type").endswith("tool_use"))
    calls = tuple(Call(string(use, "name") or use["type"], use.get("input", {}), string(use, "id")) for use in uses)
    why = ": ".join(filter(None, [reason, string(body.get("stop_details"), "explanation")]))
    return Reply(text_of(blocks) or None, calls, not body.get("under_way"), None if reason in _OWN_ENDS else why)


def usage(events: list[Body]) -> Tokens:
    """An event gives the totals so far, and only those that it has news of."""
    known: Body = {}
    counts = []
    for event in events:
        given = fields(event, "usage") or fields(event, "message", "usage")
        # After a compaction its tokens move from the totals into `iterations`, so there a zero is meant.
        known |= {key: value for key, value in given.items() if value or (value == 0 and given.get("iterations"))}
        iterations = objects(known.get("iterations"))
        inside = Tokens.sum(_tokens(each) for each in iterations if each.get("type") in _IN_THE_TOTAL)
        apart = [_tokens(each) for each in iterations if each.get("type") not in _IN_THE_TOTAL]
        counts.append(Tokens.sum([highest([_tokens(known), inside]), *apart]))
    return highest(counts)


def _tokens(usage: Body) -> Tokens:
    cached, written = counted(usage, "cache_read_input_tokens"), counted(usage, "cache_creation_input_tokens")
    read = counted(usage, "input_tokens") + cached + written
    return Tokens(read, counted(usage, "output_tokens"), cached, cache_written=written)


def split(_: Request, body: Any) -> list[Body]:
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


def join(events: list[Body]) -> Body:
    body: Body = {}
    blocks: dict[str, Body] = {}
    for event in events:
        index, delta = str(event.get("index")), fields(event, "delta")
        match event.get("type"):
            case "message_start":
                given = objects(fields(event, "message").get("content"))
                blocks = {str(at): dict(block) for at, block in enumerate(given)}
            case "content_block_start":
                blocks[index] = dict(fields(event, "content_block"))
            case "content_block_delta":
                block = blocks.setdefault(index, {})
                for key in delta.keys() & {"text", "partial_json"}:
                    block[key] = string(block, key) + string(delta, key)
            case "message_delta":
                body |= delta
    for block in blocks.values():
        if block.get("partial_json"):
            block["input"] = arguments(block["partial_json"])
    ended = body.get("stop_reason") or any(event.get("type") == "message_stop" for event in events)
    return body | {"content": list(blocks.values()), "under_way": not ended}


def error(refusal: Refusal) -> Body:
    kind = _ERRORS.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": str(refusal)}}


def model(name: str) -> Body:
    return {"type": "model", "id": name, "display_name": name, "created_at": "1970-01-01T00:00:00Z"}


def models(names: Sequence[str]) -> Body:
    first, last = (names[0], names[-1]) if names else (None, None)
    return {"data": [model(name) for name in names], "has_more": False, "first_id": first, "last_id": last}


WIRE = Wire(
    "/messages",
    *(read, write, reply, usage, split, join, error, model, models),
    key_header="x-api-key",
    messages_key="messages",
    reply_keys=("content", "stop_reason"),
    schema_paths=(("output_format",), ("output_config", "format")),
    system_keys=("system",),
    counting=("/messages/count_tokens", "input_tokens"),
)
