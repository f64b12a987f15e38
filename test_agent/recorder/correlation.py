"""Values that the app made up, and that a model copied into a later call. Each becomes a `save` and a placeholder."""

import json
import re
from collections.abc import Iterator, Sequence

from test_agent.actions.model_steps.calls import ToolCall
from test_agent.recorder.generated_ids import GeneratedIds, is_an_id_key, leaves

# A token has a digit and a letter, or is very long. An id is a number in a path, or after a name that ends in id or pk.
_TOKEN = r"(?<![\w.-])(?:(?=[\w.-]*\d)(?=[\w.-]*[A-Za-z])\w[\w.-]{6,}\w|[A-Za-z0-9]{20,})={0,2}(?![\w-])"
_ID = r"""(?:[\w-]+/|(?i:(?:\b|_)(?:id|pk))["']?\s*(?:[=:]+|(?i:in)\s*\()\s*["']?)(?P<id>\d+)(?![\w.-])"""
_NUMBER = r"(?<![\w.])(?P<number>\d{3,})(?![\w]|\.\d)"
_FOUND = re.compile(rf"\{{\{{[^{{}}]*\}}\}}|{_ID}|(?P<token>{_TOKEN})|{_NUMBER}")


class Correlator:
    """Fed the calls in order. `given` is the scenario's text: what stands in that is the same each time."""

    def __init__(self, given: str, ids: GeneratedIds) -> None:
        self._given, self._ids = given, ids
        self._earlier: list[tuple[ToolCall, dict[str, str]]] = []
        self._invented: set[str] = set()  # by the model
        self._names: dict[tuple[str, str], str] = {}  # by the value, and for an id what stood before it

    def passed(self, call: ToolCall, save: dict[str, str]) -> None:
        """`save` is that of its node, and may be added to."""
        self._earlier.append((call, save))
        self._names = {key: name for key, name in self._names.items() if name not in call.saved}

    def placeholders_in(self, text: str, *, is_sent: bool = True) -> str:
        """A text that is not sent is a check's."""

        def replaced(found: re.Match[str]) -> str:
            value = found["id"] or found["token"] or (found["number"] if found["number"] in self._ids else None)
            before = found[0].removesuffix(value or "")
            if not value or found[0] in self._given or (len(value) > 3 and value in self._given):
                return found[0]
            own = found[0] if value.isdigit() else value
            if (value, before) not in self._names and own not in self._invented:
                if name := self._name_for(value, before):
                    self._names[value, before] = name
                elif is_sent:  # if the app echoes it, a check must not hold that echo against itself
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


def _filters(call: ToolCall, value: str, before: str) -> Iterator[str]:
    """Ways to get the value out of this call's result, the sturdiest first."""
    details = {key: item for key, item in call.output.details.items() if key in ("cookies", "headers", "url", "refs")}
    found = [*leaves(json.loads(call.output.result)), *leaves(details, "$step")]
    for path, key, text in found:
        if text == value and (not value.isdigit() or is_an_id_key(key) or path == "."):
            yield path
    for path, _, text in found:
        for pattern in _patterns(text, value, before):
            yield f"{path} | capture({json.dumps(pattern.replace('(?P<', '(?<'))}).it"


def _patterns(text: str, value: str, before: str) -> Sequence[str]:
    """Regexes whose first match in the text is the value."""
    shape = r"\d+" if value.isdigit() else r"[\w.=-]*[\w=]"
    leads = [re.escape(before)] if before else []
    if found := re.search(rf"{re.escape(before)}(?<!\d){re.escape(value)}(?!\d)", text):
        ahead = text[: found.end() - len(value)].rpartition("\n")[2].lstrip()
        leads += [_loosely(ahead[-width:]) or "^" for width in ((16, 40, 120) if not before else (120,))]
    patterns = (f"{lead}(?P<it>{shape})" for lead in leads)
    return [pattern for pattern in patterns if (found := re.search(pattern, text)) and found["it"] == value]


def _loosely(text: str) -> str:
    """As a regex, for any refs and numbers."""
    return re.sub(r"\d+", r"\\d+", re.sub(r"ref=\w+", r"ref=\\w+", re.escape(text)))
