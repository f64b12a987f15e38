"""The order of a drill's nodes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from test_agent.core.errors import unknown
from test_agent.core.keys import KeyPath, Table
from test_agent.core.values import Document
from test_agent.core.yaml_tables import entries, list_key, table, text_key

START, END = "START", "END"
_EDGE_KEYS = {
    "to": text_key("The next node.", END, required=True),
    "condition": text_key("Only `true`: every node runs.", "true"),
}
FLOW_KEYS = {
    "from": text_key("A node, or START.", START, required=True),
    "to": text_key("The next node, or END.", END),
    "edges": list_key("Several next nodes.", _EDGE_KEYS),
}
_Edges = dict[str, dict[str, KeyPath]]  # from where, to where, and the place in the file


def order(names: Sequence[str], raw: Any, document: Document) -> list[int]:
    """Indexes into `names`. Every node runs once, after all that lead to it."""
    in_file, errors = list(range(len(names))), len(document.diagnostics.errors)
    edges = _edges({*names, START, END}, raw, document)
    if not edges or len(document.diagnostics.errors) > errors:
        return in_file
    if START not in edges:  # as in Astonish, a node that the flow does not name comes last
        led_to = {to for ends in edges.values() for to in ends}
        first = [name for name in (*edges, *names) if name not in led_to]
        edges[START] = dict.fromkeys(first or list(edges)[:1], ("flow",))  # with none, there is a loop to report
    reached = _reached(edges, document)
    if reached is None:
        return in_file
    if unreached := [at for at, name in enumerate(names) if name not in reached]:
        for at in unreached:
            document.error(f"the flow from {START} never reaches the node {names[at]!r}", ("nodes", at))
        return in_file
    waits_for = Counter(to for name in reached for to in edges.get(name, ()))
    ordered, ready = [], [START]
    while ready:
        ordered.append(name := ready.pop())
        waits_for.subtract(list(edges.get(name, ())))
        ready += [to for to in reversed(edges.get(name, {})) if not waits_for[to]]
    index = {name: at for at, name in enumerate(names)}
    return [index[name] for name in ordered if name in index]


def _edges(known: set[str], raw: Any, document: Document) -> _Edges:
    edges: _Edges = {}
    for keys, entry in entries(document, raw, ("flow",)):
        item = table(document, entry, keys, FLOW_KEYS)
        ends = [(keys, Table(_EDGE_KEYS, item))] if "to" in item else []
        for at, edge in entries(document, item["edges"], (*keys, "edges")):
            ends.append((at, table(document, edge, at, _EDGE_KEYS)))
        if not ends:
            document.error("an entry of the flow needs `to` or `edges`", keys)
        if item["from"] not in known - {END}:
            document.error(unknown("node", item["from"], known - {END}), (*keys, "from"))
        for at, end in ends:
            if end["to"] not in known:
                document.error(unknown("node", end["to"], known), (*at, "to"))
            if len(ends) > 1 and end["condition"].strip().lower() not in ("true", "lambda x: true"):
                document.error(
                    "a drill runs every node, so it cannot choose an edge by a condition", (*at, "condition")
                )
            edges.setdefault(item["from"], {})[end["to"]] = at
    return edges


def _reached(edges: _Edges, document: Document) -> set[str] | None:
    """None if there is a loop."""
    path, seen = {START: iter(edges.get(START, ()))}, {START}
    while path:
        here = next(reversed(path))
        if (to := next(path[here], None)) is None:
            del path[here]
        elif to in path:
            loop = [*list(path)[list(path).index(to) :], to]
            document.error(f"the flow has a loop: {' → '.join(loop[-10:])}", edges[here][to])
            return None
        elif to not in seen:
            seen.add(to)
            path[to] = iter(edges.get(to, ()))
    return seen
