"""The schema of a drill's node, whose `args` are those of the tool that it names, as in `actions/steps/node.py`."""

from collections.abc import Callable
from functools import partial

from test_agent.config.schemas.builder import Schema, SchemaBuilder, Syntax, described, when
from test_agent.core.keys import Key
from test_agent.tools.registry import TOOLS
from test_agent.tools.tool import Tool

_NAMED = {"type": "string", "minLength": 1}


def node_schema(builder: SchemaBuilder, key: Key) -> Schema:
    fields = key.fields or {}
    tools = builder.define(
        "tool", lambda: {"enum": list(TOOLS), "enumDescriptions": [tool.description for tool in TOOLS.values()]}
    )
    args = {name: builder.define(f"args.{name}", partial(_args, builder, tool)) for name, tool in TOOLS.items()}

    def by_tool(naming: Callable[[Schema], Schema], otherwise: Schema) -> Schema:
        """For one way to name a tool."""
        each = [when(naming({"const": name}), {"properties": {"args": own}}) for name, own in args.items()]
        return when(naming(_NAMED), {"allOf": [naming(tools), *each]}, otherwise)

    tool = described(tools, "The tool to call.")
    unnamed = _field("args", {"type": "object", "properties": {"tool": tool}, "required": ["tool"]})
    action = builder.of(fields["action"]._replace(choices=tuple(TOOLS)), Syntax.YAML, may_be_empty=True)
    usual = builder.table(key, Syntax.YAML, action=action, **builder.marks_of_variants(key, Syntax.YAML))
    usual["allOf"] = [by_tool(_in_args, by_tool(partial(_field, "action"), by_tool(_first_selected, unnamed)))]
    return builder.with_variants(key, Syntax.YAML, usual)


def _args(builder: SchemaBuilder, tool: Tool) -> Schema:
    """The node's own schema says that they are an object, or empty."""
    schema = builder.table(tool.arguments, Syntax.ARGUMENTS, tool={"description": tool.description})
    return {keyword: value for keyword, value in schema.items() if keyword != "type"}


def _field(name: str, value: Schema) -> Schema:
    return {"required": [name], "properties": {name: value}}


def _in_args(tool: Schema) -> Schema:
    return _field("args", {"type": "object", **_field("tool", tool)})


def _first_selected(tool: Schema) -> Schema:
    return _field("tools_selection", {"anyOf": [tool, {"type": "array", "minItems": 1, "items": [tool]}]})
