"""What is checked of a drill after it has been read: its filters, weak spots, and the rules for tutorials."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from test_agent.core.advice import command_for
from test_agent.core.errors import Diagnostics
from test_agent.core.interpolation import Values
from test_agent.formats import app
from test_agent.formats.drill import origin
from test_agent.formats.drill.drill_file import Drill
from test_agent.formats.drill.nodes import Assert, Node
from test_agent.matchers import jq_filter
from test_agent.tools.browser import interaction, presentation, snapshot

_WARM_UP = "open_app"
# Their output is not the page's.
_NO_CONTENT = {
    "browser_wait_for",
    "browser_take_screenshot",
    *(t.name for t in (*interaction.TOOLS, *presentation.TOOLS)),
}
_IDLE = {"browser_navigate", "browser_pause", "browser_wait_for", "browser_snapshot", "browser_fullscreen"}


def verify_drill(drill: Drill, diagnostics: Diagnostics) -> None:
    if drill.origin:
        app.verify(drill.origin.preconditions, drill.document.path, drill.origin.settings, diagnostics)
    values = Values(drill.parameters, {name: None for node in drill.nodes for name in node.save})
    path = drill.document.path
    for node in drill.nodes:
        for each in (a for a in node.asserts if a.type == "not_contains" and not _looks_at_content(a, node)):
            diagnostics.warn("this looks at the tool's output, not the page; add `source: snapshot`", path, each.line)
        is_relative = node.tool.name != "browser_wait_for" and str(node.args.get("url")).startswith("/")
        if is_relative and not drill.suite.base_url:
            line = drill.document.line_of((*node.keys, "args", "url"))
            diagnostics.error("this URL is relative, and the suite has no base_url", path, line)
        filters = [(each.expected, each.line) for each in node.asserts if each.type in ("jq", "json")]
        filters += [
            (program, drill.document.line_of((*node.keys, "save", name))) for name, program in node.save.items()
        ]
        for program, line in filters:
            with diagnostics.gathering(), suppress(ValueError):  # the reader has reported that
                filled = str(values.fill(program, "jq", unknown_as="0"))
                jq_filter.verify(filled, drill.document.path, line, {"step": None})


def lint_drill(drill: Drill, diagnostics: Diagnostics) -> None:
    path, root = drill.document.path, drill.suite.root
    for node in drill.nodes:
        for each in node.asserts:
            if each.file and not (root / each.file).exists():
                update = command_for(root, "update-golden", str(path.relative_to(root)))
                diagnostics.warn(f"{each.file} is missing, so this fails; run {update}", path, each.line)
        targets = [node.args, *(each for each in node.args.get("fields") or () if isinstance(each, dict))]
        if any(snapshot.is_foreign_ref(str(target.get("ref"))) for target in targets):
            diagnostics.warn(
                "this ref is from another program's snapshot, so it fails; give a selector", path, node.line
            )
        if not drill.tutorial and (node.narration or node.record):
            diagnostics.warn("narration and record do nothing without `mode: tutorial`", path, node.line)
    if drill.origin:
        origin.lint(drill.origin, drill.document, diagnostics)
    if drill.tutorial:
        for what, line in _faults(drill):
            diagnostics.error(what, path, line)
        if drill.beside_tests:
            diagnostics.error(
                "this suite mixes tutorials with tests; give the tutorials one of their own", drill.suite.path
            )


def _looks_at_content(each: Assert, node: Node) -> bool:
    return each.source != "output" or node.tool.name not in _NO_CONTENT


def _faults(drill: Drill) -> Iterator[tuple[str, int]]:
    scenes: list[list[Node]] = []
    rolling = False
    for node in drill.nodes:
        if re.search(r"\bTODO\b", json.dumps([node.args, node.narration, *(each.expected for each in node.asserts)])):
            yield f"the node {node.name} is still a TODO", node.line
        rolling = node.starts_a_scene or (rolling and node.record != "stop")
        scenes += [[]] * node.starts_a_scene
        if rolling:
            scenes[-1].append(node)
    for scene in (scene for scene in scenes if scene[0].name != _WARM_UP):
        first, tools = scene[0], {node.tool.name for node in scene}
        if "browser_navigate" in tools and tools <= _IDLE:
            yield f"the scene {first.name} only navigates; click or highlight what it is to show", first.line
        if not first.narration.strip():
            yield f"the scene {first.name} has no narration", first.line
        shows = (each for node in scene for each in node.asserts if _looks_at_content(each, node))
        if not any(each.type != "not_contains" and each.source != "exit_code" for each in shows):
            yield f"the scene {first.name} has no content assertion, so an empty page would pass", first.line
