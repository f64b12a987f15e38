"""Values that the app made up, and that a model copied into a later call. Each becomes a `save` and a placeholder."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from test_agent.actions.model_steps.calls import ToolCall

# A token has a digit and a letter, or is very long. An id is a number in a path, or after a name that ends in id or pk.
_TOKEN = r"(?<![\w.-])(?:(?=[\w.-]*\d)(?=[\w.-]*[A-Za-z])\w[\w.-]{6,}\w|[A-Za-z0-9]{20,})={0,2}(?![\w-])"
_ID = r"""(?:[\w-]+/|(?i:(?:\b|_)(?:id|pk))["']?\s*(?:[=:]+|(?i:in)\s*\()\s*["']?)(?P<id>\d+)(?![\w.-])"""
_FOUND = re.compile(rf"\{{\{{[^{{}}]*\}}\}}|{_ID}|(?P<token>{_TOKEN})")
_ID_KEY = re.compile(r"(?:^|_|\b)(?i:id|pk)$|[a-z]I[dD]$")


class Correlator:
    """Fed the calls in order. `given` is the scenario's text: what stands in that is the same each time."""

    def __init__(self, given: str) -> None:
        self._given = given
        self._earlier: list[tuple[ToolCall, dict[str, str]]] = []
        self._invented: set[str] = set()  # by the model
        self._names: dict[tuple[str, str], str] = {}  # by the value, and for an id what stood before it

    def passed(self, call: ToolCall, save: dict[str, str]) -> None:
        """`save` is that of its node, and may be added to."""
        self._earlier.append((call, save))
        self._names = {key: name for key, name in self._names.items() if name not in call.saved}

    def placeholders_in(self, text: str) -> str:
        def replaced(found: re.Match[str]) -> str:
            value = found["id"] or found["token"]
            before = found[0].removesuffix(value or "")
            if not value or found[0] in self._given or (len(value) > 3 and value in self._given):
                return found[0]
            own = found[0] if value.isdigit() else value
            if (value, before) not in self._names and own not in self._invented:
                if name := self._name_for(value, before):
                    self._names[value, before] = name
                else:  # if the app echoes it, a check must not hold that echo against itself
                    self._invented.add(own)
            return f"{before}{{{{{self._names[value, before]}}}}}" if (value, before) in self._names else found[0]

        return _FOUND.sub(replaced, text)

    def _name_for(self, value: str, before: str) -> str | None:
        taken: dict[str, str | None] = {}
        for call, save in self._earlier:
            taken |= dict.fromkeys(save) | call.saved
        if name := next((name for name in reversed(taken) if taken[name] == value), None):
            return name
        # The first result that had it is the one that made it. For a bare id, the newest is the likeliest.
        for call, save in self._earlier if len(value) > 6 else reversed(self._earlier):
            if program := next(_filters(call, value, before), None):
                stem = re.sub(r"\W+", "_", before).strip("_").lower() if value.isdigit() else "token"
                stem = stem if re.fullmatch(r"[a-z]\w*", stem) else "id"
                name = next(each for n in range(1, len(taken) + 2) if (each := f"{stem}_{n}") not in taken)
                save[name] = program
                return name
        return None


def _leaves(value: Any, path: str = "", key: str = "") -> Iterator[tuple[str, str, str]]:
    """Each as its jq path, its key and its text."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(
                item,
                path + (f".{name}" if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else f".{json.dumps(name)}"),
                name,
            )
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from _leaves(item, f"{path or '.'}[{at}]", key)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield path or ".", key, str(value)


def _filters(call: ToolCall, value: str, before: str) -> Iterator[str]:
    """Ways to get the value out of this call's result, the sturdiest first."""
    details = {key: item for key, item in call.output.details.items() if key in ("cookies", "headers", "url", "refs")}
    leaves = [*_leaves(json.loads(call.output.result)), *_leaves(details, "$step")]
    for path, key, text in leaves:
        if text == value and (not value.isdigit() or _ID_KEY.search(key) or path == "."):
            yield path
    for path, _, text in leaves:
        for pattern in _patterns(text, value, before):
            yield f"{path} | capture({json.dumps(pattern.replace('(?P<', '(?<'))}).it"


def _patterns(text: str, value: str, before: str) -> Sequence[str]:
    """Regexes whose first match in the text is the value."""
    shape = r"\d+" if value.isdigit() else r"[\w.=-]*[\w=]"
    leads = [re.escape(before)] if value.isdigit() else []
    if not value.isdigit() and (at := text.find(value)) >= 0:
        ahead = text[:at].rpartition("\n")[2]
        leads = [re.sub(r"\d+", r"\\d+", re.escape(ahead[-width:])) or "^" for width in (16, 40)]
    patterns = (f"{lead}(?P<it>{shape})" for lead in leads)
    return [pattern for pattern in patterns if (found := re.search(pattern, text)) and found["it"] == value]
