"""Reading a model's call as a drill's node, and refusing what a model may not do."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from test_agent.actions.model_steps.toolbox import Refused
from test_agent.actions.steps.node import Node, WrittenNode, read_node
from test_agent.core import yaml_file
from test_agent.core.credentials import variable_for
from test_agent.core.errors import Diagnostics
from test_agent.core.exact_json import map_strings
from test_agent.core.interpolation import credentials_in, doubled
from test_agent.core.values import Document
from test_agent.tools.browser import snapshot
from test_agent.tools.errors import ToolFailed
from test_agent.tools.recheck import CHECK_RESULT
from test_agent.tools.session import ToolSession

_CHECKS = ("contains", "not_contains", "regex", "jq", "exit_code", "element_exists", "url_contains", "selector_visible")
_LONGEST_POLL = 300
_WAYS = (("ref", "selector"), ("startRef", "startSelector"), ("endRef", "endSelector"))


async def read_call(tool: str, args: Any, session: ToolSession, *, has_a_shell: bool) -> tuple[dict[str, Any], Node]:
    """As a drill would have it, and as it is taken. Raises `Refused` and `ToolFailed`."""
    raw = await _written(tool, args, session)
    document = Document(Path(), lambda _: 1, Diagnostics())
    node = read_node(WrittenNode(raw, tool, ("nodes", 0), document), session.placeholders._replace(keyring=None))
    if node is None or document.diagnostics.errors:
        raise Refused("; ".join(problem.what for problem in document.diagnostics.errors))
    if tool == CHECK_RESULT and not (node.assertions or node.save):
        raise Refused(f"{CHECK_RESULT} needs an expect or a save")
    if tool == CHECK_RESULT and session.last_output is None:
        raise Refused("the last call gave no result to check")
    if not has_a_shell:
        _require_own_files(node, session)
    return raw, node._replace(poll=min(node.poll, _LONGEST_POLL))


async def _written(tool: str, args: Any, session: ToolSession) -> dict[str, Any]:
    if not isinstance(args, dict):
        raise Refused("the arguments must be a JSON object")
    given = yaml_file.from_json(_with_placeholders(_without_blanks(args), session.saved))
    checks, save, poll = given.pop("expect", []), given.pop("save", {}), given.pop("poll", None)
    checks = _listed(checks)
    if not all(
        isinstance(each, dict) and each.get("type") in _CHECKS and each.keys() <= {"type", "expected", "source"}
        for each in checks
    ):
        raise Refused(f"each entry of expect needs `expected` and a type: {', '.join(_CHECKS)}")
    for name in (*credentials_in(json.dumps(args)), *filter(None, [given.get("credential")])):
        if variable_for(str(name)) not in session.context.app.keyring.stored:
            raise Refused(f"the scenario names no credential {name}")
    if tool == "sql_query":
        given["database"] = "{{APP_DB}}"
    for target, ref, selector in _targets_in(given):
        if snapshot.is_ref(str(target.get(ref))):
            lasting = partial((await session.tabs()).elements.lasting_selector, {"ref": str(target.pop(ref))})
            target[selector] = await session.within(10, lasting)
    return {"args": {**given, "tool": tool}, "assert": checks, "save": save, **({"poll": poll} if poll else {})}


async def other_selectors(node: Node, session: ToolSession) -> dict[str, str]:
    """Before the call: for each of its selectors that has a digit, one that is made as for a ref."""
    found, tabs = {}, session.opened_tabs
    for target, _, key in _targets_in(node.args):
        if tabs and not session.dialogs.open and re.search(r"\d", selector := str(target.get(key, ""))):
            with suppress(ToolFailed):
                if await session.within(10, partial(tabs.elements.is_there, selector)):
                    found[selector] = await session.within(
                        10, partial(tabs.elements.lasting_selector, {"selector": selector})
                    )
    return found


def _targets_in(args: Any) -> Iterator[tuple[dict[str, Any], str, str]]:
    """Each mapping that may name an element, with the keys for its ref and its selector."""
    for target in (args, *_listed(args.get("fields", []))):
        if isinstance(target, dict):
            yield from ((target, *way) for way in _WAYS)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _with_placeholders(args: dict[str, Any], saved: Mapping[str, str | None]) -> dict[str, Any]:
    """Scenarios write a saved value as `{name}`, and so does their model. In code, that may be an object."""

    def respelt(text: str) -> str:
        return doubled(text.replace("\0", ""), saved)

    is_code = {"code", "expression", "save"}
    return {key: value if key in is_code else map_strings(value, respelt) for key, value in args.items()}


def _without_blanks(value: Any) -> Any:
    """Models send what they have no use for as null, or empty."""
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if not isinstance(value, dict):
        return value
    meant = {
        key: item for key, item in value.items() if key in ("text", "content", "value", "body") and item is not None
    }
    return {key: _without_blanks(item) for key, item in value.items() if item not in (None, "", [], {})} | meant


def _require_own_files(node: Node, session: ToolSession) -> None:
    """Without a shell, a model uploads only what lies openly in the suite, and writes no file there."""
    args, root = node.args, session.context.settings.root
    if node.tool.name == "browser_pdf" and "path" in args:
        raise Refused("leave path out, and the file is kept with the attempt")
    parts = (part.get("file_path") for part in _listed(args.get("multipart", [])))
    for name in filter(None, [args.get("body_path"), *parts, *_listed(args.get("paths", []))]):
        with suppress(ValueError):
            path = session.path(session.fill(name)).resolve()
            if not any(part.startswith(".") for part in path.relative_to(root).parts):
                continue
        raise Refused(f"{name} is outside the suite, or hidden")
