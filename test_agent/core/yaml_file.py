"""Reading YAML with every scalar as text, so that `no`, `0600` and `1.10` become what their key calls for."""

import json
import re
from collections.abc import Iterator
from datetime import date, time
from pathlib import Path
from typing import Any, NamedTuple, cast

from test_agent.core import limits
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.exact_json import Number, inline
from test_agent.core.files import line_at
from test_agent.core.keys import KeyPath
from test_agent.core.values import Bare, Document

_QUOTES = "put the value in quotes"
_LITERAL = r"true|false|null|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?"
_LOST = re.compile(r" +(#[^\s#]{1,30})")
_TOO_DEEP = f"is {limits.TOO_DEEP}"


class Block(str):
    """A scalar that stood under `|` or `>`, and so ends in a line break that its writer did not type."""


class _Node(NamedTuple):
    value: Any
    line: int
    size: int = 1  # with every alias spelt out, like the next
    depth: int = 0
    inner: "dict[str | int, tuple[int, _Node]] | None" = None  # by key or index, with its line


def parse(text: str, path: Path, diagnostics: Diagnostics, first_line: int = 1) -> tuple[Any, Document]:
    """A value is text, a list, a dict, or None where nothing stands. `first_line` is where the text starts."""
    import yaml

    text = "\n" * (first_line - 1) + text
    if indented := re.search("(?m)^ *\u00a0[ \u00a0]*(?:- |[\\w-]+:)", text):
        raise SetupError("is indented with a no-break space; use plain ones", path, line_at(text, indented.start()))
    try:
        top = _Reader(
            text, path, diagnostics, yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        ).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, path) from None
    except yaml.YAMLError:
        found = re.search("[\0-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", text)
        raise SetupError("contains a control character", path, line_at(text, found.start() if found else 0)) from None

    def line_of(keys: KeyPath) -> int:
        line, node = top.line, top
        for key in keys:
            if key not in (node.inner or {}):
                break
            line, node = (node.inner or {})[key]
        return line

    return top.value, Document(path, line_of, diagnostics)


def _syntax_error(error: Any, text: str, path: Path) -> SetupError:
    lines = text.rstrip("\n").split("\n")
    unclosed = error.context_mark and re.search("quoted scalar|simple key|flow", error.context or "")
    number = min((error.context_mark if unclosed else error.problem_mark).line, len(lines) - 1)
    if "nesting depth" in error.problem:  # libyaml reads ahead, and has a limit of its own
        return SetupError(_TOO_DEEP, path, number + 1)
    hint = ""
    if re.match(" *\t", lines[number]):
        hint = "; indent with spaces, not tabs"
    elif re.search("mapping values|cannot start any token", error.problem) or re.search(r": +[{\[]", lines[number]):
        hint = f"; {_QUOTES}"
    elif "escape" in error.problem:
        hint = "; a backslash stays as it is in 'single quotes'"
    what = ", ".join(filter(None, [error.context, error.problem]))
    return SetupError(f"is not valid YAML: {what}{hint}", path, number + 1)


class _Reader:
    """Builds on the parser's events: PyYAML's own loaders keep no lines, and spell out any number of aliases."""

    def __init__(self, text: str, path: Path, diagnostics: Diagnostics, events: Iterator[Any]) -> None:
        self._text, self._path, self._diagnostics, self._events = text, path, diagnostics, events
        self._anchors: dict[str, _Node] = {}

    def _refuse(self, what: str, event: Any) -> SetupError:
        return SetupError(what, self._path, event.start_mark.line + 1)

    def document(self) -> _Node:
        top = _Node(None, 1)
        for event in self._events:
            if type(event).__name__ == "DocumentStartEvent":
                node = self._node(next(self._events), 0)
                if node.value is not None and top.value is not None:
                    raise self._refuse("contains a second YAML document; put each in its own file", event)
                top = top if node.value is None else node
        return top

    def _node(self, event: Any, depth: int) -> _Node:
        sort, line = type(event).__name__, event.start_mark.line + 1
        if sort == "AliasEvent":
            if event.anchor not in self._anchors:
                raise self._refuse(f"*{event.anchor} refers to no anchor above it; if it is text, {_QUOTES}", event)
            node = self._anchors[event.anchor]
        elif event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._refuse(f"YAML reads the ! here as a tag, and drops it; {_QUOTES}", event)
        elif sort == "ScalarEvent":
            if "\0" in event.value:
                raise self._refuse("contains a NUL, which is not allowed", event)
            if event.value and not event.style and (lost := _LOST.match(self._text, event.end_mark.index)):
                self._diagnostics.warn(f"YAML drops {lost[1]} and the rest as a comment; {_QUOTES}", self._path, line)
            value = event.value if event.style or event.tag else Bare(event.value) if event.value else None
            if event.style in ("|", ">"):
                value = Block(value)
            node = _Node(value, line, 1 + len(event.value))
        else:
            node = self._collection(event, depth) if depth < limits.NESTING else _Node(None, line, depth=1)
        if depth + node.depth > limits.NESTING:
            raise self._refuse(_TOO_DEEP, event)
        if node.size > limits.YAML_EXPANDED_BYTES:
            limit = limits.YAML_EXPANDED_BYTES // limits.MB
            raise self._refuse(f"is over the limit of {limit} MB with its aliases expanded", event)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: Any, depth: int) -> _Node:
        nodes = []
        while not type(event := next(self._events)).__name__.endswith("EndEvent"):
            nodes.append(self._node(event, depth + 1))
        line = start.start_mark.line + 1
        facts = (line, 1 + sum(node.size for node in nodes), 1 + max((node.depth for node in nodes), default=0))
        if type(start).__name__ == "SequenceStartEvent":
            return _Node([node.value for node in nodes], *facts, {at: (n.line, n) for at, n in enumerate(nodes)})
        if facts[1] > limits.YAML_EXPANDED_BYTES:  # refused by the caller, and a merge would spell it out
            return _Node(None, *facts)
        # To YAML, an unquoted {{name}} or {name} is a mapping.
        if start.flow_style and len(nodes) == 2 and nodes[1].value is None and isinstance(nodes[0].value, Bare):
            between = self._text[start.end_mark.index : event.start_mark.index]
            if between == nodes[0].value:
                return _Node(Bare(f"{{{between}}}"), *facts[:2])
        inner = self._entries(nodes)
        return _Node({key: node.value for key, (_, node) in inner.items()}, *facts, inner)

    def _entries(self, nodes: list[_Node]) -> dict[str | int, tuple[int, _Node]]:
        own: dict[str | int, tuple[int, _Node]] = {}
        merged: list[_Node] = []
        for key, node in zip(nodes[::2], nodes[1::2], strict=True):
            if not isinstance(key.value, str):
                raise SetupError(f"expected a key here; if it is text, {_QUOTES}", self._path, key.line)
            if key.value == "<<" and isinstance(key.value, Bare):
                sources = [each for _, each in (node.inner or {}).values()] if isinstance(node.value, list) else [node]
                if not all(isinstance(each.value, dict) for each in sources):
                    raise SetupError("<< needs a mapping", self._path, key.line)
                merged += sources
            elif key.value in own:
                raise SetupError(f"duplicate key {key.value!r}", self._path, key.line)
            else:
                own[str(key.value)] = key.line, node
        return {name: entry for each in merged[::-1] for name, entry in (each.inner or {}).items()} | own


def as_json(value: Any) -> Any:
    """For a part that is JSON to its reader. What JSON takes for a number, a boolean or null is one, unless quoted."""
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, Bare) and re.fullmatch(_LITERAL, value):
        return json.loads(value)
    return str(value) if isinstance(value, str) else value


def json_text(value: Any) -> str:
    """`as_json` as text, in which a number keeps its spelling, and an unquoted placeholder stays unquoted."""
    return inline(value, _scalar_text)


def _scalar_text(value: Any) -> str:
    is_bare = isinstance(value, Bare) and re.fullmatch(rf"{_LITERAL}|\{{\{{[\w-]+\}}\}}", value)
    return str(value) if is_bare else json.dumps(value, ensure_ascii=False)


def from_json(value: Any) -> Any:
    """The other way round. Gemini writes each whole number as a fraction."""
    if isinstance(value, dict):
        return {key: from_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if isinstance(value, str):
        return value
    if isinstance(value, Number):
        return Bare(value.text)
    if isinstance(value, date | time):  # TOML has them
        return Bare(value.isoformat())
    return Bare(json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value))


def dumps(value: Any) -> str:
    """For a file that people go on to edit."""
    import yaml

    class Dumper(yaml.SafeDumper):
        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, False)

        def choose_scalar_style(self) -> Any:
            # PyYAML would write these line breaks as they are, and read them as spaces.
            return (
                '"' if re.search("[\x85\u2028\u2029]", cast(Any, self.event).value) else super().choose_scalar_style()
            )

        def ignore_aliases(self, data: Any) -> bool:
            return True

    Dumper.add_representer(Block, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), "|"))
    return yaml.dump(value, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=1000)
