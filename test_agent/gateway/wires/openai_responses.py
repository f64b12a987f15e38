"""OpenAI Responses."""

import json
import re
from collections.abc import Iterator
from typing import Any

from test_agent.core.spending import Tokens
from test_agent.gateway.conversation import Call, Conversation, Message, Reply, arguments, counted, text_of
from test_agent.gateway.wire import Request, Wire
from test_agent.gateway.wires import openai_chat


def read(request: Request) -> Conversation:
    body = request.body
    system = [body["instructions"]] if body.get("instructions") else []
    messages: list[Message] = []
    for item in [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]:
        role = item.get("role") or ("tool" if item["type"].endswith("_output") else "assistant")
        text = text_of(item.get("output" if role == "tool" else "content"))
        if role in ("system", "developer"):
            system.append(text)
        elif role == "assistant" and messages and messages[-1].role == role:
            # One turn is several items: its reasoning, its text and each call.
            messages[-1] = Message(role, messages[-1].text + text)
        else:
            messages.append(Message(role, text))
    tools = frozenset(tool["name"] for tool in body.get("tools") or () if "name" in tool)
    earlier = re.fullmatch(r"resp_(\d{1,6})", body.get("previous_response_id") or "")  # as `write` numbers them
    stored = int(earlier[1]) + 1 if earlier else 0
    return Conversation(body.get("model", ""), "\n".join(system), tuple(messages), tools, stored)


def write(conversation: Conversation, reply: Reply) -> Any:
    turn, tokens = conversation.turn, reply.tokens
    output: list[Any] = []
    if reply.text is not None:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{turn}", "role": "assistant", "content": content})
    for index, call in enumerate(reply.calls):
        ids = {"id": f"fc_{turn}_{index}", "call_id": f"call_{turn}_{index}"}
        output.append({"type": "function_call", **ids, "name": call.tool, "arguments": json.dumps(call.args)})
    return {
        "id": f"resp_{turn}",
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "model": conversation.model,
        "output": [{**item, "status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": tokens.input,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": tokens.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": tokens.total,
        },
    }


def reply(body: Any) -> Reply:
    output, usage = body["output"], body.get("usage") or {}
    text = "\n".join(text_of(item["content"]) for item in output if item["type"] == "message")
    calls = tuple(
        Call(item.get("name") or item["type"].removesuffix("_call"), arguments(item.get("arguments")))
        for item in output
        if item["type"].endswith("_call")
    )
    read = counted(usage, "input_tokens")
    written = max(counted(usage, "output_tokens"), counted(usage, "total_tokens") - read)
    cached = counted(usage.get("input_tokens_details"), "cached_tokens")
    thinking = counted(usage.get("output_tokens_details"), "reasoning_tokens")
    return Reply(text or None, calls, Tokens(read, written, cached, thinking), body.get("status") != "in_progress")


def split(_: Request, body: Any) -> list[Any]:
    steps: list[tuple[str, dict[str, Any]]] = [
        ("created", {"response": {**body, "status": "in_progress", "output": [], "usage": None}})
    ]
    for index, item in enumerate(body["output"]):
        steps += [(name, {"output_index": index, **fields}) for name, fields in _item_steps(item)]
    steps.append(("incomplete" if body.get("status") == "incomplete" else "completed", {"response": body}))
    return [{"type": f"response.{name}", "sequence_number": at, **fields} for at, (name, fields) in enumerate(steps)]


def _item_steps(item: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    empty: Any = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
    yield "output_item.added", {"item": {**item, **empty}}
    where = {"item_id": item.get("id")}
    if item["type"] == "function_call":
        yield "function_call_arguments.delta", {**where, "delta": item["arguments"]}
        yield "function_call_arguments.done", {**where, "name": item["name"], "arguments": item["arguments"]}
    for index, part in enumerate(item["content"] if item["type"] == "message" else ()):
        where["content_index"] = index
        yield "content_part.added", {**where, "part": {**part, "text": ""} if "text" in part else part}
        if "text" in part:
            yield "output_text.delta", {**where, "delta": part["text"], "logprobs": []}
            yield "output_text.done", {**where, "text": part["text"], "logprobs": []}
        yield "content_part.done", {**where, "part": part}
    for index, part in enumerate(item.get("summary") or ()):
        where["summary_index"] = index
        yield "reasoning_summary_part.added", {**where, "part": {**part, "text": ""}}
        yield "reasoning_summary_text.delta", {**where, "delta": part["text"]}
        yield "reasoning_summary_part.done", {**where, "part": part}
    yield "output_item.done", {"item": item}


def join(events: list[Any]) -> Any:
    body = next((event["response"] for event in reversed(events) if "response" in event), {"status": "in_progress"})
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    failure = next(({"error": event.get("error") or event} for event in events if event.get("type") == "error"), {})
    return {**body, "output": body.get("output") or items, **failure}


WIRE = Wire(
    "/responses",
    *(read, write, reply, split, join, openai_chat.error, openai_chat.model, openai_chat.models),
    key_header="authorization",
    messages_key="input",
    system_keys=("instructions",),
    counting=("/responses/input_tokens", "input_tokens"),
)
