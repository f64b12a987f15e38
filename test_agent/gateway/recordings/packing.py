"""Writing a conversation's requests so that each part stands once, and long text has a line for each line."""

import json
import re
from typing import Any

from test_agent.core import limits
from test_agent.core.text import shared_start

_SHORT = 40  # a shorter value reads better than a reference to it
_OURS = r"\$+(?:same|lines)"


class Packer:
    """Pack values in the order in which they will stand in the file. `at` is a value's place there."""

    def __init__(self) -> None:
        self._seen: dict[str, str] = {}
        self._lists: list[tuple[str, list[str]]] = []

    def request(self, body: dict[str, Any], messages_key: str, at: str) -> dict[str, Any]:
        packed: dict[str, Any] = {}
        for key, value in body.items():
            place = f"{at}/{key}"
            if key == messages_key and isinstance(value, list):
                packed[key] = self._messages(value, place)
            else:
                # The words within a list of tools repeat, and read best where they stand.
                packed[_escape(key)] = self._earlier(value, place) or self.value(value, place, share=key != "tools")
        return packed

    def value(self, value: Any, at: str, *, share: bool = True) -> Any:
        if isinstance(value, dict):
            return {_escape(key): self.value(item, f"{at}/{key}", share=share) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item, f"{at}/{index}", share=share) for index, item in enumerate(value)]
        if not isinstance(value, str):
            return value
        lines = {"$lines": value.split("\n")} if "\n" in value.strip("\n") else value
        return (share and self._earlier(value, at)) or lines

    def _earlier(self, value: Any, at: str) -> dict[str, Any] | None:
        text = json.dumps(value)
        first = self._seen.setdefault(text, at) if len(text) > _SHORT else at
        return None if first == at else {"$same": first}

    def _messages(self, messages: list[Any], at: str) -> list[Any]:
        texts = [json.dumps(message) for message in messages]
        packed: list[Any] = []
        start = 0
        while start < len(texts):
            runs = ((shared_start(texts[start:], earlier[start:]), place) for place, earlier in reversed(self._lists))
            length, place = max(runs, key=lambda run: run[0], default=(0, ""))
            if length:
                packed.append({"$same": place, "from": start, "to": start + length - 1})
            else:
                packed.append(self.value(messages[start], f"{at}/{start}"))
            start += length or 1
        self._lists.append((at, texts))
        return packed


def _escape(key: str) -> str:
    return f"${key}" if re.fullmatch(_OURS, key) else key


class Unpacker:
    """The other way round, in the same order. Raises `ValueError`, `LookupError` or `TypeError` for a damaged value."""

    def __init__(self) -> None:
        self._places: dict[str, tuple[Any, int, int]] = {}
        self._repeated = 0

    def value(self, packed: Any, at: str) -> Any:
        return self._unpack(packed, at)[0]

    def _unpack(self, packed: Any, at: str) -> tuple[Any, int, int]:
        """With its size and depth, since a few references can stand for a value of any size."""
        if isinstance(packed, dict) and "$same" in packed:
            found = self._find(packed["$same"])
        elif isinstance(packed, dict) and "$lines" in packed:
            text = "\n".join(packed["$lines"])
            found = text, len(text) + 1, 0
        elif isinstance(packed, dict):
            keys = [key[1:] if re.fullmatch(_OURS, key) else key for key in packed]
            parts = [self._unpack(item, f"{at}/{key}") for key, item in zip(keys, packed.values(), strict=True)]
            found = _whole(dict(zip(keys, (part[0] for part in parts), strict=True)), parts)
        elif isinstance(packed, list):
            parts = self._items(packed, at)
            found = _whole([part[0] for part in parts], parts)
        else:
            found = packed, len(packed) + 1 if isinstance(packed, str) else 1, 0
        self._places[at] = found
        return found

    def _items(self, packed: list[Any], at: str) -> list[tuple[Any, int, int]]:
        parts: list[tuple[Any, int, int]] = []
        for item in packed:
            if isinstance(item, dict) and "$same" in item and "to" in item:
                if item["from"] != len(parts):
                    raise ValueError(f"the messages from {item['from']} stand at {len(parts)}")
                self._repeated += max(0, item["to"] + 1 - item["from"])
                if self._repeated > limits.RECORDED_MESSAGES:
                    raise ValueError(f"it repeats more than the limit of {limits.RECORDED_MESSAGES:,} messages")
                for index in range(item["from"], item["to"] + 1):
                    parts.append(self._find(f"{item['$same']}/{index}"))
                    self._places[f"{at}/{index}"] = parts[-1]
            else:
                parts.append(self._unpack(item, f"{at}/{len(parts)}"))
        return parts

    def _find(self, place: str) -> tuple[Any, int, int]:
        if place not in self._places:
            raise ValueError(f"nothing stands at {place} before it")
        return self._places[place]


def _whole(value: Any, parts: list[tuple[Any, int, int]]) -> tuple[Any, int, int]:
    size, depth = sum(part[1] + 1 for part in parts), 1 + max((part[2] for part in parts), default=0)
    if size > limits.REQUEST_BYTES or depth > limits.NESTING:
        raise ValueError("it stands for more than a request may hold")
    return value, size, depth
