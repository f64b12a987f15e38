"""A page as text: its accessibility tree, a line for each node.

Playwright's own text is YAML, whose escapes would hide an expected text with a quote in it.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from playwright.async_api import Locator, Page

SELECTOR_OF = Path(__file__).with_name("selector.js")  # a function that gives an element a selector that lasts
_STATES = ("checked", "disabled", "expanded", "pressed", "selected", "invalid")


def is_ref(name: str) -> bool:
    return re.fullmatch(r"(f\d+)?e\d+", name) is not None


def is_foreign_ref(name: str) -> bool:
    """Astonish numbers elements in its own way, so ours of that number would be another one."""
    return re.fullmatch(r"ref\d+", name) is not None


class Snapshot(NamedTuple):
    tree: list[Any]

    def _nodes(self) -> Iterator[tuple[int, dict[str, Any]]]:
        waiting = [(0, node) for node in reversed(self.tree)]
        while waiting:
            depth, raw = waiting.pop()
            node = raw if isinstance(raw, dict) else {"role": "text", "text": raw}
            says = node["role"] != "generic" or node.keys() & {"name", "text", "cursor"}
            if says:
                yield depth, node
            waiting += [(depth + bool(says), child) for child in reversed(node.get("children", ()))]

    def text(self, *, refs: bool) -> str:
        """With `refs` it is for choosing an element. Their digits, and links' addresses, are not what the page says."""
        lines = []
        for depth, node in self._nodes():
            name = f' "{node["name"]}"' if node.get("name") else ""
            marks = [state if node[state] is True else f"{state}={node[state]}" for state in _STATES if node.get(state)]
            marks += [f"{key}={node[key]}" for key in ("ref", "url") if refs and key in node]
            text = f": {node['text']}" if node.get("text") else ""
            role = "text" if node["role"] == "generic" else node["role"]
            lines.append(f"{'  ' * depth}- {role}{name}{''.join(f' [{mark}]' for mark in marks)}{text}")
        return "\n".join(lines)

    def wordings(self) -> list[str]:
        """Each accessible name and text."""
        return [str(node[key]) for _, node in self._nodes() for key in ("name", "text") if node.get(key)]


async def of(part: "Page | Locator") -> Snapshot:
    # Only this mode enters frames, and any other would withdraw the refs.
    return Snapshot(await part.aria_snapshot_json(mode="ai") or [])
