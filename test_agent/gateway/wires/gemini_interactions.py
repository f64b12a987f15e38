"""Gemini's Interactions."""

import json
import re
from typing import Any

from test_agent.core.spending import Tokens
from test_agent.gateway.conversation import Conversation, Message, Reply, tools_named, with_turns_joined
from test_agent.gateway.lenient import counted, fields, highest, message_of, objects, string, text_of
from test_agent.gateway.wire import Body, Request, Wire
from test_agent.gateway.wires import gemini
from test_agent.gateway.wires.openai_responses import UNDER_WAY, calls_among

_OWN_ENDS = ("", "completed", "requires_action", "failed", *UNDER_WAY)


def read(request: Request) -> Conversation:
    body, given = request.body, request.body.get("input") or []
    items = [request.pool.once(_message, item) for item in (given if isinstance(given, list) else [given])]
    tools = tools_named(string(tool, "name") for tool in objects(body.get("tools")))
    earlier = re.fullmatch(r"interaction_(\d{1,6})", string(body, "previous_interaction_id"))  # as `write` has it
    stored = int(earlier[1]) + 1 if earlier else 0
    system = text_of(body.get("system_instruction"))
    return Conversation(string(body, "model"), system, with_turns_joined(items, request.pool), tools, stored)


def _message(item: Any) -> Message:
    """An item is a text, a part of the user's content, or a step."""
    if isinstance(item, str):
        return Message("user", item)
    kind, result = string(item, "type"), item.get("result")
    if kind == "function_result":
        text = json.dumps(result, ensure_ascii=False) if isinstance(result, dict) else text_of(result)
        return Message("tool", text, string(item, "call_id"), string(item, "name"), bool(item.get("is_error")))
    of_the_model = kind in ("model_output", "thought") or kind.endswith(("_call", "_result"))
    role = "assistant" if of_the_model or item.get("role") == "model" else "user"
    return Message(role, string(item, "text") or text_of(item.get("content")))


def write(conversation: Conversation, reply: Reply, tokens: Tokens) -> Body:
    steps: list[Body] = []
    if reply.text is not None:
        steps.append({"type": "model_output", "content": [{"type": "text", "text": reply.text}]})
    for index, call in enumerate(reply.calls):
        name = f"call_{conversation.turn}_{index}"
        steps.append({"type": "function_call", "id": name, "name": call.tool, "arguments": call.args})
    return {
        "id": f"interaction_{conversation.turn}",
        "model": conversation.model,
        "status": "requires_action" if reply.calls else "completed",
        "steps": steps,
        "usage": {
            "total_input_tokens": tokens.input,
            "total_output_tokens": tokens.output,
            "total_tokens": tokens.total,
        },
    }


def reply(body: Body) -> Reply:
    steps, status = objects(body.get("steps") or body.get("outputs")), string(body, "status")
    texts = (_message(step).text for step in steps if step.get("type") in ("model_output", "text"))
    error = None
    if status == "failed":
        error = message_of(next(iter(objects(body.get("errors"))), "its status is 'failed'"))
    text, why = "\n".join(filter(None, texts)) or None, None if status in _OWN_ENDS else status
    return Reply(text, calls_among(steps), status not in UNDER_WAY, why, error, string(body, "id") or None)


def usage(events: list[Body]) -> Tokens:
    places = (("usage",), ("interaction", "usage"), ("metadata", "total_usage"))
    return highest(_tokens(given) for event in events for place in places if (given := fields(event, *place)))


def _tokens(usage: Body) -> Tokens:
    read, thinking = (
        counted(usage, "total_input_tokens", "total_tool_use_tokens"),
        counted(usage, "total_thought_tokens"),
    )
    written = max(counted(usage, "total_output_tokens") + thinking, counted(usage, "total_tokens") - read)
    return Tokens(read, written, counted(usage, "total_cached_tokens"), thinking)


def split(_: Request, body: Any) -> list[Body]:
    events: list[Body] = [
        {"event_type": "interaction.created", "interaction": {"id": body["id"], "status": "in_progress"}}
    ]
    for index, step in enumerate(body["steps"]):
        if step["type"] == "function_call":
            start = {**step, "arguments": {}}
            deltas = [{"type": "arguments_delta", "arguments": json.dumps(step["arguments"])}]
        else:
            start, deltas = {"type": step["type"]}, step["content"]
        events.append({"event_type": "step.start", "index": index, "step": start})
        events += [{"event_type": "step.delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"event_type": "step.stop", "index": index})
    return [*events, {"event_type": "interaction.completed", "interaction": body}]


def join(events: list[Body]) -> Body:
    body: Body = {"status": "in_progress"}
    steps: dict[str, Body] = {}
    for event in events:
        body |= fields(event, "interaction")
        if event.get("event_type") == "interaction.status_update":
            body["status"] = event.get("status")
        if "index" in event:
            step, delta = steps.setdefault(str(event["index"]), dict(fields(event, "step"))), fields(event, "delta")
            for key in delta.keys() & {"text", "arguments"}:
                step[key] = string(step, key) + delta[key] if isinstance(delta[key], str) else delta[key]
    return body | {"steps": body.get("steps") or list(steps.values())}


WIRE = Wire(
    "/interactions",
    *(read, write, reply, usage, split, join, gemini.error, gemini.model, gemini.models),
    key_header=gemini.WIRE.key_header,
    messages_key="input",
    reply_keys=("steps", "outputs", "status"),
    schema_paths=(("response_format",),),
    system_keys=("system_instruction",),
    lookups=r"(?:GET|DELETE) /interactions/[^/]+|POST /interactions/[^/]+/cancel",
)
