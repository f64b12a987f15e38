"""Reading a turn script. docs/reference/scripted-model.md describes the format."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core import exact_json, values
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.files import read_text
from test_agent.core.keys import ANY_TYPE, Key, KeyPath
from test_agent.core.values import Document
from test_agent.gateway.conversation import Call


class Extract(NamedTuple):
    """Stands for a string that is found in the conversation."""

    pattern: str
    group: int | str


class Turn(NamedTuple):
    name: str  # as messages call it
    text: str | Extract | None = None
    json: Any = None
    calls: tuple[Call, ...] = ()
    expect: str | None = None
    usage: Mapping[str, int] = {}
    status: int | None = None
    times: int | None = None
    delay: float = 0.0
    when: str | None = None
    line: Callable[[], int] = lambda: 1


class TurnScript(NamedTuple):
    turns: tuple[Turn, ...]
    files: tuple[Path, ...]  # its own, and each `$file`


_Read = Callable[[Path], str]
_COUNT = values.whole(0, 2**31 - 1)
FILE_KEYS = {
    "$file": Key("string", "A file with the text, found from the script's folder.", values.text, required=True)
}
EXTRACT_KEYS = {
    "$extract": Key("string", "A regex; its last match in the conversation is the text.", values.regex, required=True),
    "group": Key(("integer", "string"), "The number or the name of the capture to take.", default=0),
}
_FOUND_TEXTS = (Key("object", "", fields=FILE_KEYS), Key("object", "", fields=EXTRACT_KEYS))
_TEXT = Key("string", "", variants=_FOUND_TEXTS, shape="turn-text")
_DATA = Key(ANY_TYPE, "", variants=_FOUND_TEXTS, shape="turn-data")  # which may have those at any depth
_CALL_KEYS = {
    "tool": _TEXT._replace(help="The name of the tool to call."),
    "args": Key("object", "The arguments of the call.", default={}, items=_DATA),
    "namespace": Key("string", "The tool's namespace, where several have a tool of that name.", values.text, ""),
}
_USAGE_KEYS = {
    "input": Key("integer", "The input tokens; by default, one for every four characters.", _COUNT),
    "output": Key("integer", "The output tokens; by default, one for every four characters.", _COUNT),
}
_CALL = Key("object", "", fields=_CALL_KEYS, any_of=("tool",))
TURN_KEYS = {
    **_CALL_KEYS,
    "calls": Key("array", "Several calls, in place of tool and args.", items=_CALL),
    "text": _TEXT._replace(help="A reply in words."),
    "json": Key("object", "A reply in JSON, for an agent that asks for structured output.", items=_DATA),
    "usage": Key("object", "The tokens to report.", default={}, fields=_USAGE_KEYS),
    "expect": Key("string", "A regex that the newest tool result or user message must match.", values.regex),
    "when": Key("string", "A regex; the turn has no number, and answers any request that matches.", values.regex),
    "status": Key("integer", "An HTTP error to answer with.", values.whole(400, 599)),
    "times": Key("integer", "How many requests get the error; by default, all.", _COUNT),
    "delay": Key("number", "The seconds to wait before answering.", values.or_zero(values.seconds), 0.0),
}
TURNS = Key(
    "array", "The replies of a scripted model, in order.", items=Key("object", "", fields=TURN_KEYS, shape="turn")
)


def read_turns(path: Path) -> TurnScript:
    text = read_text(path)
    return turns_of(exact_json.parse_file(text, path, exact=False), path, exact_json.line_finder(text))


def turns_of(entries: Any, path: Path, line_of: Callable[[KeyPath], int]) -> TurnScript:
    if not isinstance(entries, list) or not entries:
        raise SetupError("a turn script is an array of at least one turn", path, line_of(()))
    document = Document(path, line_of, Diagnostics())
    turns: list[Turn] = []
    number, read = 0, cache(read_text)  # a `$file` is held once, however many turns name it
    for index, entry in enumerate(entries):
        turns.append(_turn(document, entry, index, number, read))
        if turns[-1].when is None:
            number += 1
    document.diagnostics.raise_errors()
    return TurnScript(tuple(turns), (path, *_included(entries, path.parent)))


def _included(value: Any, folder: Path) -> Iterator[Path]:
    if isinstance(value, dict) and "$file" in value:
        yield Path(os.path.normpath(folder / value["$file"]))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _included(item, folder)


def _turn(document: Document, entry: Any, index: int, number: int, read: _Read) -> Turn:
    errors = len(document.diagnostics.errors)
    table = document.table(entry, (index,), TURN_KEYS)
    calls = []
    if any(key in table for key in _CALL_KEYS):
        calls.append(_call(document, {key: table[key] for key in _CALL_KEYS if key in table}, (index,), read))
    if "calls" in table:
        if calls or not isinstance(table["calls"], list):
            document.error("calls must be a list of calls, in a turn without tool or args", (index, "calls"))
        else:
            calls = [_call(document, call, (index, "calls", at), read) for at, call in enumerate(table["calls"])]
    text = _template(document, table["text"], (index, "text"), read) if "text" in table else None
    if "text" in table and not isinstance(text, str | Extract):
        document.error("text must be a string, an $extract or a $file", (index, "text"))
    data = _template(document, table["json"], (index, "json"), read) if "json" in table else None
    if "json" in table and ("text" in table or not isinstance(data, dict)):
        document.error("json must be an object, in a turn without text", (index, "json"))
    if "times" in table and "status" not in entry:
        document.error("times needs a status", (index, "times"))
    always_fails = "status" in table and "times" not in table
    if text is None and data is None and not calls and not always_fails and len(document.diagnostics.errors) == errors:
        document.error("a turn needs text, a tool or calls, or json", (index,))
    return Turn(
        name=f"the turn for {table['when']!r}" if "when" in table else f"turn {number}",
        text=text,
        json=data,
        calls=tuple(calls),
        expect=table["expect"],
        usage=document.table(table["usage"], (index, "usage"), _USAGE_KEYS),
        status=table["status"],
        times=table["times"],
        delay=table["delay"],
        when=table["when"],
        line=lambda: document.line_of((index,)),
    )


def _call(document: Document, raw: Any, keys: KeyPath, read: _Read) -> Call:
    table = document.table(raw, keys, _CALL_KEYS)
    tool, args = (_template(document, table[key], (*keys, key), read) for key in ("tool", "args"))
    if not isinstance(tool, str | Extract) or not isinstance(args, dict):
        document.error("a call needs a tool's name, and args as an object", keys)
    return Call(tool, args, namespace=table["namespace"])


def _template(document: Document, value: Any, keys: KeyPath, read: _Read) -> Any:
    """The value, with each `$file` read and each `$extract` checked."""
    if isinstance(value, list):
        return [_template(document, item, (*keys, at), read) for at, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    if "$file" in value:
        name = document.table(value, keys, FILE_KEYS)["$file"]
        try:
            return read(document.path.parent / name) if name else ""
        except SetupError as error:
            document.error(f"$file {name!r} {error.problems[0].what}", keys)
            return ""
    if "$extract" in value:
        table = document.table(value, keys, EXTRACT_KEYS)
        pattern, group = re.compile(table["$extract"] or ""), table["group"]
        if "$extract" in table and (
            type(group) not in (int, str) or group not in (*range(pattern.groups + 1), *pattern.groupindex)
        ):
            document.error(f"{pattern.pattern!r} has no group {group!r}", (*keys, "group"))
        return Extract(pattern.pattern, group)
    return {key: _template(document, item, (*keys, key), read) for key, item in value.items()}
