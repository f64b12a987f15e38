"""OpenAI chat completions."""

import json
from collections.abc import Sequence
from typing import Any

from test_agent.core.spending import Tokens
from test_agent.gateway import sse
from test_agent.gateway.conversation import Call, Conversation, Message, Refusal, Reply, arguments, counted, text_of
from test_agent.gateway.wire import Request, Wire

# In a stream these come whole, and some servers repeat them. Other strings come in pieces.
_WHOLE = ("role", "id", "type", "name", "format", "finish_reason")


def read(request: Request) -> Conversation:
    body, system, messages = request.body, [], []
    for message in body["messages"]:
        if message["role"] in ("system", "developer"):
            system.append(text_of(message["content"]))
        else:
            messages.append(Message(message["role"], text_of(message.get("content"))))
    tools = frozenset(tool["function"]["name"] for tool in body.get("tools") or () if "function" in tool)
    return Conversation(body.get("model", ""), "\n".join(system), tuple(messages), tools)


def write(conversation: Conversation, reply: Reply) -> Any:
    message: dict[str, Any] = {"role": "assistant", "content": reply.text}
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{conversation.turn}_{index}",
                "type": "function",
                "function": {"name": call.tool, "arguments": json.dumps(call.args)},
            }
            for index, call in enumerate(reply.calls)
        ]
    tokens = reply.tokens
    return {
        "id": f"chatcmpl-{conversation.turn}",
        "object": "chat.completion",
        "created": 0,
        "model": conversation.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if reply.calls else "stop"}],
        "usage": {"prompt_tokens": tokens.input, "completion_tokens": tokens.output, "total_tokens": tokens.total},
    }


def reply(body: Any) -> Reply:
    choice, usage = (body["choices"] or [{}])[0], body.get("usage") or {}
    message = choice.get("message") or {}
    functions = [call.get("function") or call["custom"] for call in message.get("tool_calls") or ()]
    functions += filter(None, [message.get("function_call")])  # the older form
    calls = tuple(Call(each["name"], arguments(each.get("arguments") or each.get("input"))) for each in functions)
    read = counted(usage, "prompt_tokens")
    # Some servers leave the thinking out of completion_tokens, and not out of the total.
    written = max(counted(usage, "completion_tokens"), counted(usage, "total_tokens") - read)
    cached = counted(usage.get("prompt_tokens_details"), "cached_tokens")
    thinking = counted(usage.get("completion_tokens_details"), "reasoning_tokens")
    tokens = Tokens(read, written, cached, thinking)
    return Reply(text_of(message.get("content")) or None, calls, tokens, bool(choice.get("finish_reason") or usage))


def split(request: Request, body: Any) -> list[Any]:
    head = {key: value for key, value in body.items() if key != "usage"} | {"object": "chat.completion.chunk"}
    events: list[Any] = []
    for index, choice in enumerate(body["choices"]):
        delta = dict(choice.get("message") or {})
        if delta.get("tool_calls"):
            delta["tool_calls"] = [{**call, "index": at} for at, call in enumerate(delta["tool_calls"])]
        for part, reason in ((delta, None), ({}, choice.get("finish_reason"))):
            events.append({**head, "choices": [{"index": index, "delta": part, "finish_reason": reason}]})
    if body.get("usage") and (request.body.get("stream_options") or {}).get("include_usage"):
        events.append({**head, "choices": [], "usage": body["usage"]})
    elif body.get("usage") and events:
        # OpenAI would send none, and the call could not be counted. This upsets no client that expects a choice.
        events[-1]["usage"] = body["usage"]
    return [*events, sse.DONE]


def join(events: list[Any]) -> Any:
    body: dict[str, Any] = {}
    choices: list[Any] = []
    for event in events:
        body |= {key: value for key, value in event.items() if value is not None}
        _add_items(choices, [{"index": 0, **choice} for choice in event.get("choices") or ()])
    for choice in choices:
        choice["message"] = choice.pop("delta", {})
        for call in choice["message"].get("tool_calls") or ():
            call.pop("index", None)
    return body | {"object": "chat.completion", "choices": choices}


def _add_items(whole: list[Any], pieces: list[Any]) -> None:
    """A piece goes on with the item of its index, unless it brings another id."""
    for piece in pieces:
        index = piece.get("index") if isinstance(piece, dict) else None
        item = None if index is None else next((each for each in whole[::-1] if each.get("index") == index), None)
        if item is None or (piece.get("id") or item.get("id")) != (item.get("id") or piece.get("id")):
            whole.append(piece)
        else:
            _add(item, piece)


def _add(whole: dict[str, Any], piece: dict[str, Any]) -> None:
    for key, value in piece.items():
        if not whole.get(key):
            whole[key] = value if value is not None else whole.get(key)
        elif isinstance(value, dict):
            _add(whole[key], value)
        elif isinstance(value, list):
            _add_items(whole[key], value)
        elif isinstance(value, str) and key not in _WHOLE:
            whole[key] += value


def error(refusal: Refusal) -> Any:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(refusal.status)
    return {"error": {"message": str(refusal), "type": kind, "param": None, "code": code}}


def model(name: str) -> Any:
    return {"id": name, "object": "model", "created": 0, "owned_by": "test-agent"}


def models(names: Sequence[str]) -> Any:
    return {"object": "list", "data": [model(name) for name in names]}


WIRE = Wire("/chat/completions", read, write, reply, split, join, error, model, models, "authorization", "messages")
