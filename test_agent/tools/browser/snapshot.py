"""A page as text: its accessibility tree, a line for each node.

Playwright's own text is YAML, whose escapes would hide an expected text with a quote in it.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from playwright.async_api import Locator, Page

SELECTOR_OF = Path(__file__).with_name("selector.js")  # a function that gives an element a selector that lasts
_STATES = ("checked", "disabled", "expanded", "pressed", "selected", "invalid")
_TITLED = """(some) => {
  const found = [], words = (text) => text.replace(/\\s+/g, " ").trim();
  const visit = (root) => root.querySelectorAll("*").forEach((element) => {
    const title = words(element.getAttribute("title") ?? "");
    if (title && element.checkVisibility({ visibilityProperty: true })) {
      const [x, y, width, height] = Object.values(element.getBoundingClientRect().toJSON()).map(Math.round);
      found.push({ title, text: words(element.innerText ?? ""), box: { x, y, width, height } });
    }
    if (element.shadowRoot) visit(element.shadowRoot);
  });
  visit(some.ownerDocument);
  return found;
}"""
_Node = dict[str, Any]


def is_ref(name: str) -> bool:
    return re.fullmatch(r"(f\d+)?e\d+", name) is not None


def is_foreign_ref(name: str) -> bool:
    """Astonish numbers elements in its own way, so ours of that number would be another one."""
    return re.fullmatch(r"ref\d+", name) is not None


class Snapshot(NamedTuple):
    tree: list[Any]

    def nodes(self, *, with_wrappers: bool = False) -> Iterator[tuple[int, _Node]]:
        waiting = [(0, node) for node in reversed(self.tree)]
        while waiting:
            depth, raw = waiting.pop()
            node = raw if isinstance(raw, dict) else {"role": "text", "text": raw}
            says = node["role"] != "generic" or node.keys() & {"name", "text", "cursor", "titles"}
            if says or with_wrappers:
                yield depth, node
            waiting += [(depth + bool(says), child) for child in reversed(node.get("children", ()))]

    def text(self, *, refs: bool) -> str:
        """With `refs` it is for choosing an element. Their digits, and links' addresses, are not what the page says."""
        lines = []
        for depth, node in self.nodes():
            name = f' "{node["name"]}"' if node.get("name") else ""
            marks = [state if node[state] is True else f"{state}={node[state]}" for state in _STATES if node.get(state)]
            marks += [f"{key}={node[key]}" for key in ("ref", "url") if refs and key in node]
            marks += [f"title={title}" for title in node.get("titles", ())]
            text = f": {node['text']}" if node.get("text") else ""
            role = "text" if node["role"] == "generic" else node["role"]
            lines.append(f"{'  ' * depth}- {role}{name}{''.join(f' [{mark}]' for mark in marks)}{text}")
        return "\n".join(lines)

    def wordings(self) -> list[str]:
        """Each accessible name, text and title."""
        said = ((node.get("name"), node.get("text"), *node.get("titles", ())) for _, node in self.nodes())
        return [str(words) for each in said for words in each if words]


async def of(page: "Page", part: "Locator | None" = None) -> Snapshot:
    # Only this mode enters frames, and any other would withdraw the refs.
    taken = Snapshot(await (part or page).aria_snapshot_json(mode="ai", boxes=True) or [])
    by_frame: dict[str, list[_Node]] = {}
    for node in (node for _, node in taken.nodes(with_wrappers=True) if "ref" in node and "box" in node):
        by_frame.setdefault(node["ref"].partition("e")[0], []).append(node)
    for nodes in by_frame.values():
        if some := await page.query_selector(f"aria-ref={nodes[0]['ref']}"):  # unless it has just gone
            _add_titles(nodes, await some.evaluate(_TITLED))
    return taken


def _add_titles(nodes: Sequence[_Node], titled: Sequence[_Node]) -> None:
    """Playwright gives a title only as the name of what has no other. Nodes and elements meet by their boxes."""
    by_box = {_corners(node["box"]): node for node in reversed(nodes) if node["role"] != "generic"}
    by_box = {_corners(node["box"]): node for node in nodes} | by_box
    words = [(node, _own_words(node)) for node in nodes]
    for element in titled:
        box = _corners(element["box"])
        # An inline element has no node of its own. Its text is in the smallest one around it.
        around = (node for node, own in words if element["text"] in own and _encloses(_corners(node["box"]), box))
        node = by_box.get(box) or min(around, key=lambda it: it["box"]["width"] * it["box"]["height"], default=None)
        if node and element["title"] not in _own_words(node) and element["title"] not in node.get("titles", ()):
            node.setdefault("titles", []).append(element["title"])


def _corners(box: _Node) -> tuple[int, ...]:
    return box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]


def _encloses(outer: Sequence[int], inner: Sequence[int]) -> bool:
    """Its middle, since a glyph may stand out of its button."""
    return all(outer[axis] <= (inner[axis] + inner[axis + 2]) / 2 <= outer[axis + 2] for axis in (0, 1))


def _own_words(node: _Node) -> str:
    texts = (node.get("name"), node.get("text"), *node.get("children", ()))
    return " ".join(text for text in texts if isinstance(text, str))
