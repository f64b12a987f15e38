"""Reading one node of a drill, and its assertions."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from test_agent.core import values
from test_agent.core.errors import unknown
from test_agent.core.interpolation import NAME, Values
from test_agent.core.keys import KeyPath, Reader
from test_agent.core.values import Document
from test_agent.core.yaml_file import Block
from test_agent.formats.tables import COUNT, SECONDS, entries, table, texts_by_name
from test_agent.matchers.json_path import JsonPath
from test_agent.matchers.pixels import THRESHOLD
from test_agent.matchers.volatile import read_paths
from test_agent.tools import agent, arguments
from test_agent.tools.app_assertions import request_line
from test_agent.tools.assertions import ASSERTIONS
from test_agent.tools.registry import TOOLS
from test_agent.tools.tool import Tool

ON_FAIL = values.one_of("way", ("stop", "continue", "triage"))


class Assert(NamedTuple):
    type: str
    expected: str
    source: str
    on_fail: str | None
    threshold: float
    volatile: tuple[JsonPath, ...]
    line: int
    file: str | None  # its golden or baseline, within the suite
    request: str | None = None
    names_its_file: bool = False  # else the names of its drill and its node do
    ends_a_line: bool = False  # `expected` was a YAML block, and is without its last line break

    @property
    def is_about_the_code(self) -> bool:
        in_jq = self.type == "jq" and re.search(r"\$step\s*\.(status|exit)_code\b", self.expected)
        return self.source == "exit_code" or bool(in_jq)


class Node(NamedTuple):
    name: str
    keys: KeyPath
    line: int
    tool: Tool
    args: Mapping[str, Any]  # as written
    turns: Any
    asserts: tuple[Assert, ...]
    save: Mapping[str, str]
    narration: str
    hold_ms: int
    record: str | None
    poll: float  # seconds

    @property
    def starts_a_scene(self) -> bool:
        return self.record in ("start", "segment") or bool(self.narration and not self.record)

    @property
    def uses_browser(self) -> bool:
        return self.tool.uses_browser or any(each.source in ("snapshot", "screenshot", "page") for each in self.asserts)


def _threshold(value: Any) -> float:
    text = values.words(value).strip()
    number = values.spelt(values.anything)(text.removesuffix("%"))
    if isinstance(number, str) or not 0 <= (share := number / (100 if text.endswith("%") else 1)) < 1:
        raise ValueError("must be a share of the pixels below 1, such as 0.01 or 1%")
    return float(share)


def _expected(value: Any) -> str:
    return value if isinstance(value, Block) else values.words(value)


_NODE: dict[str, Reader] = {
    **dict.fromkeys(("name", "description", "action", "narration"), values.words),
    **dict.fromkeys(("args", "assert", "save"), values.anything),
    **dict.fromkeys(("tools_auto_approval", "silent"), values.boolean),  # for Astonish's chat
    "type": values.one_of("type of node", ("tool",)),
    "tools_selection": values.one_or_more,
    "hold_ms": COUNT,
    "poll": SECONDS,
    "record": values.one_of("way to record", ("start", "stop", "segment")),
}
_ASSERT: dict[str, Reader] = {
    "type": values.one_of("assertion", ASSERTIONS),
    "expected": _expected,
    "source": values.one_of("source", ("output", "exit_code", "snapshot", "screenshot", "pty_buffer")),
    "on_fail": ON_FAIL,
    "threshold": _threshold,
    "request": request_line,
    "volatile": lambda value: read_paths(list(values.one_or_more(value))),
}


def name_of(raw: Any, number: int) -> str:
    name = raw.get("name") if isinstance(raw, dict) else None
    return str(name) if name and isinstance(name, str) else f"step {number}"


def read_node(raw: Any, index: int, document: Document, known: Values, case: str = "") -> Node | None:
    """`known` has the names that earlier nodes save. `case` starts the name of a golden that is given none."""
    keys, name = ("nodes", index), name_of(raw, index + 1)
    node = table(document, raw, keys, _NODE)
    if not isinstance(args := node.get("args", {}), dict):
        document.error("args must be keys with values", (*keys, "args"))
        return None
    args = dict(args)
    if not (tool := _tool(args.pop("tool", None), node, keys, document)):
        return None
    turns = args.pop("turns", None) if tool.name == agent.START else None
    try:
        arguments.read(tool.arguments, args, known.fill)
    except arguments.BadArgument as error:
        document.error(f"{tool.name}: {error}", (*keys, "args", *error.keys))
    given, at, golden = node.get("assert"), (*keys, "assert"), f"{file_name(case)}-{file_name(name)}"
    if "assert" in raw and given is None:
        document.error("this assert is empty", at)
    listed = [(at, given)] if isinstance(given, dict | str) else entries(document, given, at)
    asserts = tuple(filter(None, (_assert(each, place, golden, tool, document, known) for place, each in listed)))
    save = texts_by_name(document, node.get("save"), (*keys, "save"))
    for saved, program in save.items():
        if not re.fullmatch(NAME, saved) or saved in known.parameters:
            document.error(f"{saved!r} is a parameter already, or no name for a value", (*keys, "save", saved))
        _filled(program, "jq", known, document, (*keys, "save", saved))
    narration = node.get("narration", "")
    _filled(narration, "text", known, document, (*keys, "narration"))
    facts = (name, keys, document.line_of(keys), tool, args, turns, asserts, save, narration)
    return Node(*facts, node.get("hold_ms", 0), node.get("record"), node.get("poll", 0.0))


def _tool(given: Any, node: Mapping[str, Any], keys: KeyPath, document: Document) -> Tool | None:
    name: object = given or node.get("action") or next(iter(node.get("tools_selection", ())), None)
    if not isinstance(name, str):
        document.error("this node names no tool; give `tool` among its args", keys)
    elif node.get("action", name) != name:
        document.error(f"action names {node['action']}, and args another tool", (*keys, "action"))
    elif name not in TOOLS:
        document.error(unknown("tool", name, TOOLS), (*keys, "args", "tool") if given else (*keys, "action"))
    else:
        return TOOLS[name]
    return None


def _filled(text: str, language: str, known: Values, document: Document, keys: KeyPath) -> str | None:
    try:
        return known.fill(text, language)
    except ValueError as error:
        document.error(f"{keys[-1]} {error}", keys)
        return None


def _assert(raw: Any, keys: KeyPath, step: str, tool: Tool, document: Document, known: Values) -> Assert | None:
    given, place = table(document, raw, keys, _ASSERT, "type"), (*keys, "expected")
    if "type" not in given:
        return None
    sort, source = given["type"], given.get("source", "output")
    ends_a_line = False
    if isinstance(block := given.get("expected"), Block):
        # The white space around a block cannot be seen, and `not_contains` would never find the text with it.
        ends_a_line = block.endswith("\n") and source != "exit_code"
        is_exact = sort == "contains" and source != "exit_code"
        given["expected"] = block.removesuffix("\n") if is_exact else block.lstrip("\n").rstrip()
    if source == "exit_code" and sort in ("contains", "not_contains", "regex") and "expected" in given:
        sort, given["expected"] = _on_the_whole_code(sort, given["expected"], document, place)
    assertion = ASSERTIONS[sort]
    if source == "screenshot" and not assertion.source:
        document.error("only visual_match reads a screenshot; for the page, use source: snapshot", (*keys, "source"))
    source = assertion.source or (source if source in ("exit_code", "snapshot") else "output")
    expected = given.get("expected", step if assertion.kept_in else "")
    if not expected.strip():
        if isinstance(raw.get("expected") or "", str):
            document.error("expected is missing or empty. A # starts a comment, unless it is in quotes", place)
        return None
    if source == "exit_code" and not tool.has_code:
        document.error(f"{tool.name} gives no exit code or status", keys)
    filled, file = _filled(expected, assertion.language, known, document, place), None
    if filled is not None:
        document.table({"expected": filled}, keys, {"expected": assertion.reader})
    for found in re.finditer(rf"\{{\{{ +({NAME}) *\}}\}}|\{{\{{({NAME}) +\}}\}}|(?<!\{{)\{{({NAME})\}}", expected):
        name = found[1] or found[2] or found[3]
        if (name in known.saved and sort != "jq") or (name in known.parameters and not found[3]):
            what = f"{found[0]} stays as it is; write {{{{{name}}}}} for the value"
            document.diagnostics.warn(what, document.path, document.line_of(place))
    if (sort == "json") != ("request" in raw):
        document.error("a json assertion needs a request, and no other takes one", keys)
    if assertion.kept_in:
        folder, ending = assertion.kept_in
        name = (filled or "").removesuffix(ending)
        if not re.fullmatch(r"\w[\w .@+-]*(/\w[\w .@+-]*)*", name) or name.startswith("recordings/") or len(name) > 200:
            document.error(f"expected must name a file under {folder}/, with no saved value or credential", place)
            return None
        file = f"{folder}/{name}{ending}"
    more = (given.get("on_fail"), given.get("threshold", THRESHOLD), given.get("volatile", ()))
    read = Assert(sort, expected, source, *more, document.line_of(place), file, given.get("request"))
    return read._replace(names_its_file="expected" in given, ends_a_line=ends_a_line)


def _on_the_whole_code(sort: str, expected: str, document: Document, keys: KeyPath) -> tuple[str, str]:
    """130 does not hold 0."""
    if sort == "contains":
        return "exit_code", expected
    if sort == "not_contains" and not re.fullmatch(r"-?\d+|\{+\w+\}+", expected.strip()):
        document.error("with `source: exit_code`, expected must be a number", keys)
    return "regex", f"^(?:{expected})$" if sort == "regex" else f"^(?!{expected.strip()}$)"


def file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name).strip("_-")[:50] or "step"
