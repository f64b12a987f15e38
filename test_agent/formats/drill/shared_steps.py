"""The `steps` of a suite's file, and putting them in the place of each node that has `use`."""

from collections.abc import Iterator, Mapping
from typing import Any

from test_agent.actions.steps.node import NODE_KEYS, WrittenNode, name_of
from test_agent.core.errors import unknown
from test_agent.core.keys import Key, KeyPath
from test_agent.core.values import Document
from test_agent.core.yaml_tables import entries, table, text_key
from test_agent.tools.recheck import CHECK_RESULT

SharedSteps = Mapping[str, list[WrittenNode]]
USE_KEYS = {
    "use": text_key("The name of steps in the suite's file, which run in its place.", required=True),
    **{key: NODE_KEYS[key] for key in ("name", "description", "type", "assert", "save")},
}
NODE = Key("object", "One step.", fields=NODE_KEYS, variants=(Key("object", "", fields=USE_KEYS),), shape="node")
_DEEPEST = 10


def written_nodes(raw: Any, keys: KeyPath, document: Document) -> list[WrittenNode]:
    listed = enumerate(entries(document, raw, keys), 1)
    return [WrittenNode(entry, name_of(entry, number), place, document) for number, (place, entry) in listed]


def have_unique_names(nodes: list[WrittenNode]) -> bool:
    first: dict[str, WrittenNode] = {}
    for node in nodes:
        if first.setdefault(node.name, node) is not node:
            node.document.error(f"duplicate node name {node.name!r}", (*node.keys, "name"))
    return len(first) == len(nodes)


def read_shared_steps(raw: Any, keys: KeyPath, document: Document) -> SharedSteps:
    if not isinstance(raw, dict):
        document.error("steps must be names, each with a list of nodes", keys)
        return {}
    shared = {name: written_nodes(nodes, (*keys, name), document) for name, nodes in raw.items()}
    for name, nodes in shared.items():
        have_unique_names(nodes)
        if not raw[name]:
            document.error(f"the steps {name!r} have no node", (*keys, name))
    return shared


def expanded(
    node: WrittenNode, shared: SharedSteps | None, within: tuple[str, ...] = ()
) -> Iterator[WrittenNode | None]:
    """The node, or those that it uses, named `NODE/OWN`. None stands for one with an error, which is noted."""
    if not isinstance(node.raw, dict) or "use" not in node.raw:
        yield node
        return
    if shared is None:  # the suite could not be read, which is the error
        yield None
        return
    given = table(node.document, node.raw, node.keys, USE_KEYS)
    name = given["use"]
    if fault := _fault(name, shared, within):
        node.document.error(fault, (*node.keys, "use"))
    if fault or not shared.get(name):
        yield None
        return
    used_at = node.used_at or node.document.line_of(node.keys)
    prefix = node.name if "name" in node.raw or within else name
    for own in shared[name]:
        yield from expanded(own._replace(name=f"{prefix}/{own.name}", used_at=used_at), shared, (*within, name))
    if about_the_last := {key: node.raw[key] for key in ("assert", "save") if key in node.raw}:
        yield node._replace(raw={"action": CHECK_RESULT, **about_the_last})


def _fault(name: str | None, shared: SharedSteps, within: tuple[str, ...]) -> str | None:
    if name in within:
        return f"these steps use themselves: {' → '.join((*within, name))}"
    if len(within) >= _DEEPEST:
        return f"steps that use others are nested deeper than the limit of {_DEEPEST}"
    if name and name not in shared:
        return unknown("steps", name, shared) + ("" if shared else "; define them under `steps` in the suite's file")
    return None
