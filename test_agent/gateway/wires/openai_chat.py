"""OpenAI chat completions."""

import json
from collections.abc import Sequence
from typing import Any

from test_agent.core.spending import Tokens
from test_agent.gateway import sse
from test_agent.gateway.conversation import Call, Conversation, Message, Refusal, Reply, tools_named
from test_agent.gateway.lenient import arguments, counted, fields, highest, message_of, objects, string, text_of
from test_agent.gateway.wire import Body, Request, Wire

SYSTEM_ROLES = ("system", "developer")
_OWN_ENDS = ("", "stop", "tool_calls", "function_call", "eos")
_FAILURES = ("error", "network_error", "insufficient_system_resource")  # the last two are Z.ai's and DeepSeek's


def read(request: Request) -> Conversation:
    body = request.body
    every = [request.pool.once(_message, message) for message in body["messages"]]
    system = "\n".join(message.text for message in every if message.role in SYSTEM_ROLES)
    messages = tuple(message for message in every if message.role not in SYSTEM_ROLES)
    tools = tools_named(string(_function(tool), "name") for tool in objects(body.get("tools")))
    return Conversation(string(body, "model"), system, messages, tools)


def _message(message: Any) -> Message:
    return Message(str(message["role"]), text_of(message.get("content")), string(message, "tool_call_id"))


def _function(tool: Body) -> Body:
    """Of a tool or of a call. Each sort keeps its fields under the name of its type."""
    return fields(tool, "function") or fields(tool, string(tool, "type") or "custom")


def write(conversation: Conversation, reply: Reply, tokens: Tokens) -> Body:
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
    return {
        "id": f"chatcmpl-{conversation.turn}",
        "object": "chat.completion",
        "created": 0,
        "model": conversation.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if reply.calls else "stop"}],
        "usage": {"prompt_tokens": tokens.input, "completion_tokens": tokens.output, "total_tokens": tokens.total},
    }


def reply(body: Body) -> Reply:
    choices = objects(body.get("choices"))
    first = choices[0] if choices else {}
    message, reason = fields(first, "message"), string(first, "finish_reason")
    made = [*objects(message.get("tool_calls")), {"function": fields(message, "function_call")}]
    calls = tuple(_call(each) for each in made if string(_function(each), "name"))
    why = f"refusal: {refusal}" if (refusal := string(message, "refusal")) else None if reason in _OWN_ENDS else reason
    error = next(filter(None, map(_failure, [*choices, fields(body, "x_groq")])), None)
    return Reply(text_of(message.get("content")) or None, calls, not body.get("under_way"), why, error)


def _call(made: Body) -> Call:
    function = _function(made)
    return Call(function["name"], arguments(function.get("arguments") or function.get("input")), string(made, "id"))


def _failure(choice: Body) -> str | None:
    if choice.get("error"):
        return message_of(choice["error"])
    return f"finish_reason is {reason!r}" if (reason := string(choice, "finish_reason")) in _FAILURES else None


def usage(events: list[Body]) -> Tokens:
    """Groq gives it under `x_groq`, and Moonshot within a choice."""
    places = (place for event in events for place in (event, event.get("x_groq"), *objects(event.get("choices"))))
    return highest(tokens_of(given) for place in places if (given := fields(place, "usage")))


def tokens_of(usage: Body) -> Tokens:
    """In the words of chat completions or of Responses, which some servers mix."""
    read = counted(usage, "prompt_tokens") or counted(usage, "input_tokens")
    written = counted(usage, "completion_tokens") or counted(usage, "output_tokens")
    of_input = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    of_output = usage.get("completion_tokens_details") or usage.get("output_tokens_details")
    return Tokens(
        input=read,
        output=max(written, counted(usage, "total_tokens") - read),  # some leave the thinking out of all but the total
        cached=counted(of_input, "cached_tokens"),
        thinking=counted(of_output, "reasoning_tokens"),
        cache_written=counted(of_input, "cache_write_tokens"),
    )


def split(request: Request, body: Any) -> list[Body]:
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
    return events


def join(events: list[Body]) -> Body:
    body: Body = {}
    pieces: dict[str, list[Body]] = {}
    for event in events:
        body |= {key: value for key, value in event.items() if value}
        for choice in objects(event.get("choices")):
            pieces.setdefault(str(choice.get("index") or 0), []).append(choice)
    choices = [_joined_choice(each) for each in pieces.values()]
    # Usage after the choices closes a stream. Usage beside a choice does not: some servers send it with every chunk.
    closed = events and events[-1].get("usage") and not events[-1].get("choices")
    ended = closed or (choices and all(choice.get("finish_reason") for choice in choices))
    return body | {"choices": choices, "under_way": not ended}


def _joined_choice(pieces: list[Body]) -> Body:
    deltas = [fields(piece, "delta") or fields(piece, "message") for piece in pieces]
    message: Body = {key: "".join(text_of(delta.get(key)) for delta in deltas) for key in ("content", "refusal")}
    calls: list[Body] = []
    latest: dict[str, Body] = {}  # for each index
    for delta in deltas:
        older_form = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for piece in [*objects(delta.get("tool_calls")), *older_form]:
            index, function = str(piece.get("index")), _function(piece)
            if index not in latest or _starts_a_call(piece, latest[index]):
                latest[index] = {"id": piece.get("id"), "function": {}}
                calls.append(latest[index])
            whole = latest[index]["function"]
            whole["name"] = whole.get("name") or function.get("name")
            if sent := function.get("arguments") or function.get("input"):
                whole["arguments"] = string(whole, "arguments") + sent if isinstance(sent, str) else sent
    choice = {key: value for piece in pieces for key, value in piece.items() if value}
    return choice | {"message": message | {"tool_calls": calls}}


def _starts_a_call(piece: Body, call: Body) -> bool:
    """Some servers give every call the index 0, or none."""
    name, earlier_name = string(_function(piece), "name"), call["function"].get("name")
    if name and earlier_name and (name != earlier_name or "index" not in piece):
        return True
    return bool(piece.get("id") and call["id"] and piece["id"] != call["id"])


def error(refusal: Refusal) -> Body:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(refusal.status)
    return {"error": {"message": str(refusal), "type": kind, "param": None, "code": code}}


def model(name: str) -> Body:
    return {"id": name, "object": "model", "created": 0, "owned_by": "test-agent"}


def models(names: Sequence[str]) -> Body:
    return {"object": "list", "data": [model(name) for name in names]}


WIRE = Wire(
    "/chat/completions",
    *(read, write, reply, usage, split, join, error, model, models),
    key_header="authorization",
    messages_key="messages",
    reply_keys=("choices",),
    schema_paths=(("response_format",),),
    end_mark=sse.DONE,
    side_calls="/embeddings",
)
