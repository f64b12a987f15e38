"""One step, and reading it from YAML."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from test_agent.assertions.keys import assertions_key
from test_agent.assertions.parser import AssertionScope, read_assertions
from test_agent.assertions.spec import AssertionSpec
from test_agent.core import values
from test_agent.core.file_names import slug
from test_agent.core.interpolation import NAME, Placeholders
from test_agent.core.keys import Key, KeyPath, Table
from test_agent.core.values import Document
from test_agent.core.yaml_tables import COUNT, SECONDS, table, text_key, texts_by_name, texts_key
from test_agent.tools import agent, arguments
from test_agent.tools.registry import TOOLS, no_such_tool
from test_agent.tools.tool import Tool

NODE_KEYS = {
    "name": text_key("Its name in reports. The default is its number."),
    "description": text_key("A note for readers."),
    "type": values.choice("type of node", ("tool",), "Every node calls a tool."),
    "action": text_key("The tool, if args names none."),
    "args": Key("object", "The tool, as `tool`, and its arguments.", default={}),
    "assert": assertions_key("What must hold after it."),
    "save": Key("object", "Values to keep for later steps.", items=text_key("A jq filter.")),
    "poll": Key("number", "Repeat it for up to this many seconds, until it passes.", SECONDS, 0.0),
    "hold_ms": Key("integer", "Milliseconds to wait after the tool.", COUNT, 0),
    "narration": text_key("In a tutorial, the words of the scene that it starts.", ""),
    "record": values.choice("way to record", ("start", "stop", "segment"), "In a tutorial, start or end a scene."),
    "tools_selection": texts_key("Astonish's list of tools. The first counts, if nothing else names one."),
    "tools_auto_approval": Key("boolean", "For Astonish's chat. It changes nothing here.", values.boolean),
    "silent": Key("boolean", "For Astonish's chat. It changes nothing here.", values.boolean),
}


class WrittenNode(NamedTuple):
    raw: Any
    name: str
    keys: KeyPath
    document: Document
    used_at: int | None = None  # for a shared step, the line of the drill that uses it


class Node(NamedTuple):
    name: str
    keys: KeyPath
    document: Document  # the drill's, or its suite's
    line: int
    line_in_the_drill: int
    tool: Tool
    args: Mapping[str, Any]  # as written
    turns: Any  # the turn script of `agent_start`
    assertions: tuple[AssertionSpec, ...]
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
        return self.tool.uses_browser or any(spec.reads_the_page for spec in self.assertions)


def name_of(raw: Any, number: int) -> str:
    name = raw.get("name") if isinstance(raw, dict) else None
    return str(name) if name and isinstance(name, str) else f"step {number}"


def read_node(written: WrittenNode, known: Placeholders, case: str = "") -> Node | None:
    """`known` has the names that earlier nodes save. `case` starts the name of a golden that is given none."""
    raw, name, keys, document, used_at = written
    node = table(document, raw, keys, NODE_KEYS)
    if not isinstance(node["args"], dict):
        document.error("args must be a mapping", (*keys, "args"))
        return None
    args = dict(node["args"])
    if not (tool := _tool(args.pop("tool", None), node, keys, document)):
        return None
    turns = args.pop("turns", None) if tool.name == agent.START else None
    try:
        arguments.read(tool.arguments, args, known.fill)
    except arguments.BadArgument as error:
        document.error(f"{tool.name}: {error}", (*keys, "args", *error.keys))

    if "assert" in raw and "assert" not in node:
        document.error("this assert is empty", (*keys, "assert"))
    scope = AssertionScope(
        document,
        f"{slug(case)}-{slug(name)}",
        known,
        tool_without_code=None if tool.has_code else tool.name,
        is_a_browser_step=tool.uses_browser,
    )
    assertions = read_assertions(node["assert"], (*keys, "assert"), scope)
    save = texts_by_name(document, node["save"], (*keys, "save"))
    for saved, program in save.items():
        if not re.fullmatch(NAME, saved) or saved in known.parameters:
            document.error(f"{saved!r} is already a parameter, or is not a valid name", (*keys, "save", saved))
        _check_placeholders(program, "jq", known, document, (*keys, "save", saved))
    _check_placeholders(node["narration"], "text", known, document, (*keys, "narration"))
    return Node(
        name=name,
        keys=keys,
        document=document,
        line=document.line_of(keys),
        line_in_the_drill=used_at or document.line_of(keys),
        tool=tool,
        args=args,
        turns=turns,
        assertions=assertions,
        save=save,
        narration=node["narration"],
        hold_ms=node["hold_ms"],
        record=node["record"],
        poll=node["poll"],
    )


def _tool(given: Any, node: Table, keys: KeyPath, document: Document) -> Tool | None:
    name: object = given or node["action"] or next(iter(node["tools_selection"]), None)
    if not isinstance(name, str):
        document.error("this node names no tool; give `tool` among its args", keys)
    elif node["action"] not in (None, name):
        document.error(f"action names {node['action']}, but args names another tool", (*keys, "action"))
    elif name not in TOOLS:
        document.error(no_such_tool(name), (*keys, "args", "tool") if given else (*keys, "action"))
    else:
        return TOOLS[name]
    return None


def _check_placeholders(text: str, language: str, known: Placeholders, document: Document, keys: KeyPath) -> None:
    try:
        known.fill(text, language)
    except ValueError as error:
        document.error(f"{keys[-1]} {error}", keys)
