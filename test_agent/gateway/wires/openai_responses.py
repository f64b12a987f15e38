"""OpenAI Responses."""

import json
import re
from collections.abc import Iterator
from typing import Any

from test_agent.core.spending import Tokens
from test_agent.gateway.conversation import Call, Conversation, Message, OfferedTool, Reply, with_turns_joined
from test_agent.gateway.lenient import arguments, fields, highest, message_of, objects, string, text_of
from test_agent.gateway.wire import Body, Request, Wire
from test_agent.gateway.wires import openai_chat

UNDER_WAY = ("queued", "in_progress")
_ENDS = {f"response.{status}": status for status in ("completed", "incomplete", "failed")}


def read(request: Request) -> Conversation:
    body, given = request.body, request.body.get("input") or []  # a stored prompt needs none
    items = [Message("user", given)] if isinstance(given, str) else [request.pool.once(_message, x) for x in given]
    system = [text_of(body.get("instructions")), *(item.text for item in items if item.role == "system")]
    messages = with_turns_joined([item for item in items if item.role != "system"], request.pool)
    # An item brings further tools, at the start or as the result of a search for them.
    tools = frozenset(tool for holder in (body, *objects(given)) for tool in _tools(holder))
    earlier = re.fullmatch(r"resp_(\d{1,6})", string(body, "previous_response_id"))  # as `write` numbers them
    stored = int(earlier[1]) + 1 if earlier else 0
    return Conversation(string(body, "model"), "\n".join(filter(None, system)), messages, tools, stored)


def _tools(holder: Body, namespace: str = "") -> Iterator[OfferedTool]:
    """One of the provider's own goes by its type."""
    for tool in objects(holder.get("tools")):
        name, kind = string(tool, "name"), string(tool, "type")
        if kind == "namespace":
            yield from _tools(tool, name)
        elif name or kind:
            yield OfferedTool(name or kind, namespace, kind)


def _message(item: Any) -> Message:
    role = string(item, "role") or ("tool" if string(item, "type").endswith("_output") else "assistant")
    text = text_of(item.get("output" if role == "tool" else "content"))
    return Message("system" if role in openai_chat.SYSTEM_ROLES else role, text, string(item, "call_id"))


def write(conversation: Conversation, reply: Reply, tokens: Tokens) -> Body:
    turn = conversation.turn
    output: list[Any] = []
    if reply.text is not None:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{turn}", "role": "assistant", "content": content})
    for index, call in enumerate(reply.calls):
        ids = {"id": f"fc_{turn}_{index}", "call_id": f"call_{turn}_{index}"}
        output.append(_call_item(call, conversation) | ids)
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


def _call_item(call: Call, conversation: Conversation) -> Body:
    name = {"name": call.tool, **({"namespace": call.namespace} if call.namespace else {})}
    if OfferedTool(call.tool, call.namespace, "custom") in conversation.tools:  # it takes a text
        return {"type": "custom_tool_call", **name, "input": string(call.args, "input")}
    if OfferedTool(call.tool, type="tool_search") in conversation.tools:
        return {"type": "tool_search_call", "execution": "client", "arguments": call.args}
    return {"type": "function_call", **name, "arguments": json.dumps(call.args)}


def reply(body: Body) -> Reply:
    output, status = objects(body.get("output")), string(body, "status")
    contents = [item.get("content") for item in output if item.get("type") == "message"]
    refusals = (string(part, "refusal") for content in contents for part in objects(content))
    why = next((f"refusal: {refusal}" for refusal in refusals if refusal), None)
    if status in ("incomplete", "cancelled"):
        why = string(body.get("incomplete_details"), "reason") or status
    error = (
        message_of(body.get("error") or "its status is 'failed'") if body.get("error") or status == "failed" else None
    )
    text = "\n".join(map(text_of, contents))
    return Reply(text or None, calls_among(output), status not in UNDER_WAY, why, error, string(body, "id") or None)


def calls_among(items: list[Body]) -> tuple[Call, ...]:
    """A tool of the provider's own, such as `web_search_call`, goes by its type."""
    return tuple(
        Call(
            string(item, "name") or item["type"].removesuffix("_call"),
            arguments(next(filter(None, map(item.get, ("arguments", "input", "action", "actions"))), None)),
            string(item, "call_id") or string(item, "id"),
            string(item, "namespace"),
        )
        for item in items
        if string(item, "type").endswith("_call")
    )


def usage(events: list[Body]) -> Tokens:
    given = (fields(event, "usage") or fields(event, "response", "usage") for event in events)
    return highest(map(openai_chat.tokens_of, filter(None, given)))


def split(_: Request, body: Any) -> list[Body]:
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
    parts = item["content"] if item["type"] == "message" else ()
    for index, part in enumerate(parts):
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


def join(events: list[Body]) -> Body:
    last = next((event for event in reversed(events) if fields(event, "response")), {})
    body = fields(last, "response")
    status = string(body, "status") or _ENDS.get(string(last, "type"), "in_progress")
    items = [event.get("item") for event in events if event.get("type") == "response.output_item.done"]
    return {**body, "status": status, "output": body.get("output") or items}


WIRE = Wire(
    "/responses",
    *(read, write, reply, usage, split, join, openai_chat.error, openai_chat.model, openai_chat.models),
    key_header="authorization",
    messages_key="input",
    reply_keys=("output", "status"),
    system_keys=("instructions",),
    schema_paths=(("text", "format"), ("input", None, "tools")),
    counting=("/responses/input_tokens", "input_tokens"),
    side_calls="/responses/compact",
    lookups=r"(?:GET|DELETE) /responses/[^/]+|GET /responses/[^/]+/input_items|POST /responses/[^/]+/cancel",
)
