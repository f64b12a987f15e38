"""The JSON objects that a model gives in place of words or tool calls."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from test_agent.core.exact_json import STRING
from test_agent.gateway.conversation import Call, Reply
from test_agent.gateway.lenient import arguments, fields
from test_agent.gateway.wire import Body

_TOKEN = rf"{STRING}|[\w.+-]+"  # a key, or a value that is no object or list


def object_in(text: str) -> Body:
    """From its first brace to its last, since a model may put a fence or a few words around it. Empty if none."""
    return fields(arguments(text[text.find("{") : text.rfind("}") + 1]))


def with_object_changed(text: str, change: Callable[[Body], Body]) -> str:
    """`change` replaces values only. All else stays byte for byte, as an agent may send the text back."""
    old = object_in(text)
    if (new := change(old)) == old:
        return text
    start, end = text.find("{"), text.rfind("}") + 1
    was, now = (re.findall(_TOKEN, json.dumps(side)) for side in (old, new))
    if len(re.findall(_TOKEN, text[start:end])) != len(was):  # a key stands twice
        return text[:start] + json.dumps(new) + text[end:]
    changed = (after if after != before else None for before, after in zip(was, now, strict=True))
    return text[:start] + re.sub(_TOKEN, lambda token: next(changed) or token[0], text[start:end]) + text[end:]


def as_actions(reply: Reply, read: Callable[[Body], list[Call]]) -> list[Call]:
    """The actions in its text, and its calls. A call that only wraps actions, as with Anthropic, gives way to them."""
    calls = read(object_in(reply.text or ""))
    for call in reply.calls:
        calls += read(fields(call.args)) or [call]
    return calls


def action(name: str, args: Any, namespace: str = "") -> Call:
    """No tool result has its id."""
    return Call(name, args, id="action", namespace=namespace)


def schemas_with(name: str, request: Any) -> Iterator[Body]:
    """The JSON Schemas that have this property, wherever the wire format keeps them."""
    if isinstance(request, dict) and name in fields(request, "properties"):
        yield request
    elif isinstance(request, dict | list):
        for item in request.values() if isinstance(request, dict) else request:
            yield from schemas_with(name, item)
