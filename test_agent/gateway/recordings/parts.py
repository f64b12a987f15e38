"""Splitting a request into what a replay compares and what the suite ignores."""

from functools import partial
from typing import Any

from test_agent.core.settings import RecordingRules
from test_agent.gateway.interning import Pool
from test_agent.gateway.recordings import masks
from test_agent.gateway.recordings.file import RecordedCall
from test_agent.gateway.wire import Body
from test_agent.matchers.json_path import JsonPath, show, values_at, without

REST = "rest"
TITLES = {"system": "The system prompt", "tools": "The list of tools"}


class RequestSplitter:
    def __init__(self, rules: RecordingRules) -> None:
        self._ignored, self._once = rules.ignore, Pool().once
        self._removers: dict[JsonPath, partial[Any]] = {}

    def parts(self, call: RecordedCall) -> dict[str, Body]:
        """The rest, and each part in `TITLES` that is ignored."""
        address = " ".join(filter(None, ["" if call.method == "POST" else call.method, call.path, call.query]))
        rest, key = masks.without_labels(call.request), call.wire.messages_key
        paths = [each for each in self._ignored if not isinstance(each, str)]
        parts: dict[str, Body] = {}
        if "tools" in self._ignored:
            parts["tools"] = {show(path): list(values_at(rest, path)) for path in call.wire.tool_paths[1:]}
            parts["tools"]["tools"] = rest.get("tools")
            paths += call.wire.tool_paths
        for path in paths:
            rest = self._without(rest, path)
        rest = rest | {"(path)": address}
        if "system" in self._ignored:
            parts["system"] = {name: rest.pop(name, None) for name in call.wire.system_keys}
            if isinstance(messages := rest.get(key), list):
                parts["system"][key] = list(filter(is_system, messages))
                rest[key] = [message for message in messages if not is_system(message)]
        return {REST: rest, **parts}

    def _without(self, body: Body, path: JsonPath) -> Any:
        """A message that is sent again must stay the same object, or it would be compared again."""
        if len(path) > 2 and path[1] is None and isinstance(items := body.get(str(path[0])), list):
            remove = self._removers.setdefault(path, partial(without, path=path[2:]))
            return body | {path[0]: [self._once(remove, item) for item in items]}
        return without(body, path)


def is_system(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role") in ("system", "developer")
