"""OpenAI chat completions."""

import json
from collections.abc import Mapping
from typing import Any

from test_agent.gateway.conversation import Conversation, Message, Refusal, Reply, Wire


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content or () if "text" in part)


def read(_: Mapping[str, str], body: Any) -> Conversation:
    if body.get("stream"):
        raise Refusal(400, "the scripted model does not stream")
    system, messages = [], []
    for message in body["messages"]:
        if message["role"] in ("system", "developer"):
            system.append(_text(message["content"]))
        else:
            messages.append(Message(message["role"], _text(message.get("content"))))
    tools = frozenset(tool["function"]["name"] for tool in body.get("tools") or () if "function" in tool)
    return Conversation(body.get("model", ""), "\n".join(system), tuple(messages), tools)


def write(conversation: Conversation, reply: Reply) -> Any:
    message: dict[str, Any] = {"role": "assistant", "content": reply.text}
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{reply.turn}_{index}",
                "type": "function",
                "function": {"name": call.tool, "arguments": json.dumps(call.args)},
            }
            for index, call in enumerate(reply.calls)
        ]
    return {
        "id": f"chatcmpl-{reply.turn}",
        "object": "chat.completion",
        "created": 0,
        "model": conversation.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if reply.calls else "stop"}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
        },
    }


def error(refusal: Refusal) -> Any:
    kind = "server_error" if refusal.status >= 500 else "invalid_request_error"
    code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(refusal.status)
    return {"error": {"message": str(refusal), "type": kind, "param": None, "code": code}}


WIRE = Wire(r"/chat/completions", read, write, error)
