"""Writing a conversation's requests so that each part stands once, and long text has a line for each line."""

import json
import re
from typing import Any

from test_agent.core import limits
from test_agent.gateway.interning import Pool

# A shorter text, or a smaller object or list, reads better than a reference to it.
_SHORT, _SMALL = 40, 400
_LONG = 1000  # of a run of lines. Each reference hides what stands around a changed line.
_OURS = r"\$+(?:same|lines)"


class Packer:
    """Pack values in the order in which they will stand in the file. `at` is a value's place there."""

    def __init__(self) -> None:
        self._once = Pool().once
        self._seen: dict[str, str] = {}
        self._messages = _Runs()
        self._lines = _Runs()

    def request(self, body: dict[str, Any], messages_key: str, at: str) -> dict[str, Any]:
        packed: dict[str, Any] = {}
        for key, value in body.items():
            place = _place(at, key)
            if key == messages_key and isinstance(value, list):
                texts = [self._once(json.dumps, message) for message in value]
                packed[key] = [
                    self.value(value[each], f"{place}/{each}") if isinstance(each, int) else each
                    for each in self._messages.add(texts, place, _SHORT)
                ]
            else:
                # The words within a list of tools repeat, and read best where they stand.
                earlier = self._earlier(value, place, _SHORT)
                packed[_escape(key)] = earlier or self._spelt_out(value, place, share=key != "tools")
        return packed

    def value(self, value: Any, at: str, *, share: bool = True) -> Any:
        earlier = share and self._earlier(value, at, _SHORT if isinstance(value, str) else _SMALL)
        return earlier or self._spelt_out(value, at, share=share)

    def _spelt_out(self, value: Any, at: str, *, share: bool) -> Any:
        if isinstance(value, dict):
            return {_escape(key): self.value(item, _place(at, key), share=share) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item, f"{at}/{index}", share=share) for index, item in enumerate(value)]
        if not isinstance(value, str) or "\n" not in value.strip("\n"):
            return value
        # Some agents keep their history in one text, which grows on every turn.
        lines = value.split("\n")
        return {
            "$lines": [lines[each] if isinstance(each, int) else each for each in self._lines.add(lines, at, _LONG)]
        }

    def _earlier(self, value: Any, at: str, shortest: int) -> dict[str, Any] | None:
        text = json.dumps(value)
        first = self._seen.setdefault(text, at) if len(text) > shortest else at
        return None if first == at else {"$same": first}


class _Runs:
    """Finds the runs of a list's texts that stood in an earlier list."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[str, list[str], int]] = {}  # where each text last came first in a list

    def add(self, texts: list[str], at: str, shortest: int) -> list[int | dict[str, Any]]:
        """A reference for each run of more than `shortest` characters, and the index of each other text."""
        packed: list[int | dict[str, Any]] = []
        start = 0
        while start < len(texts):
            place, earlier, first = self._latest.get(texts[start], ("", [], 0))
            most = min(len(texts) - start, len(earlier) - first)
            length = next((step for step in range(most) if texts[start + step] != earlier[first + step]), most)
            if sum(map(len, texts[start : start + length])) > shortest:
                packed.append({"$same": place, "from": first, "to": first + length - 1})
            else:
                packed.append(start)
                length = 1
            start += length
        self._latest |= {text: (at, texts, index) for index, text in reversed(list(enumerate(texts)))}
        return packed


def _escape(key: str) -> str:
    return f"${key}" if re.fullmatch(_OURS, key) else key


def _place(at: str, key: str) -> str:
    """Escaped as in a JSON Pointer."""
    return f"{at}/{key.replace('~', '~0').replace('/', '~1')}"


class Unpacker:
    """The other way round, in the same order. Raises `ValueError`, `LookupError` or `TypeError` for a damaged value."""

    def __init__(self, *, escapes_places: bool = True) -> None:
        """Format 1 wrote the keys in a place as they are."""
        self._place = _place if escapes_places else "{}/{}".format
        self._places: dict[str, tuple[Any, int, int]] = {}
        self._repeated = self._characters = 0

    def value(self, packed: Any, at: str) -> Any:
        return self._unpack(packed, at)[0]

    def _unpack(self, packed: Any, at: str) -> tuple[Any, int, int]:
        """With its size and depth, since a few references can stand for a value of any size."""
        if isinstance(packed, dict) and "$same" in packed:
            found = self._find(packed["$same"])
        elif isinstance(packed, dict) and "$lines" in packed:
            text = self._text(packed["$lines"])
            found = text, len(text) + 1, 0
        elif isinstance(packed, dict):
            keys = [key[1:] if re.fullmatch(_OURS, key) else key for key in packed]
            parts = [self._unpack(item, self._place(at, key)) for key, item in zip(keys, packed.values(), strict=True)]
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
                self._repeated += max(0, item["to"] + 1 - item["from"])
                if self._repeated > limits.RECORDED_MESSAGES:
                    raise ValueError(f"it repeats more than the limit of {limits.RECORDED_MESSAGES:,} messages")
                for index in range(item["from"], item["to"] + 1):
                    parts.append(self._find(f"{item['$same']}/{index}"))
                    self._places[f"{at}/{len(parts) - 1}"] = parts[-1]
            else:
                parts.append(self._unpack(item, f"{at}/{len(parts)}"))
        return parts

    def _text(self, packed: list[Any]) -> str:
        parts = []
        for line in packed:
            if isinstance(line, dict):
                earlier = self._find(line["$same"])[0]
                self._characters += len(earlier)
                if self._characters > limits.CALLS_BYTES:
                    raise ValueError(f"its texts repeat more than the limit of {limits.CALLS_BYTES // limits.MB:,} MB")
                parts += earlier.split("\n")[line["from"] : line["to"] + 1]
            else:
                parts.append(line)
        return "\n".join(parts)

    def _find(self, place: str) -> tuple[Any, int, int]:
        if place not in self._places:
            raise ValueError(f"it refers to {place}, which is not an earlier value")
        return self._places[place]


def _whole(value: Any, parts: list[tuple[Any, int, int]]) -> tuple[Any, int, int]:
    size, depth = sum(part[1] + 1 for part in parts), 1 + max((part[2] for part in parts), default=0)
    if size > limits.REQUEST_BYTES or depth > limits.NESTING:
        raise ValueError("it expands to more than the limit for a request")
    return value, size, depth
