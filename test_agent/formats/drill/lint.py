"""What is checked of a drill after it has been read: its filters, weak spots, and the rules for tutorials."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from test_agent.actions.steps.node import Node
from test_agent.assertions.registry import is_declared_negative
from test_agent.assertions.responses import may_send
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.core.advice import command_for
from test_agent.core.errors import Diagnostics
from test_agent.core.files import read_text
from test_agent.core.interpolation import Placeholders
from test_agent.formats.assertion_files import lint_missing_goldens
from test_agent.formats.drill.drill_file import Drill, Origin
from test_agent.formats.preconditions import digest_of
from test_agent.gateway.tool_policy import TOOL_POLICY_KEYS
from test_agent.matchers import jq_filter
from test_agent.runner.case import Case
from test_agent.tools.browser import snapshot

_WARM_UP = "open_app"
_SENDERS = ("http_request", "browser_navigate", "browser_tabs")
_IDLE = {"browser_navigate", "browser_pause", "browser_wait_for", "browser_snapshot", "browser_fullscreen"}


def verify_drill(drill: Drill, case: Case, diagnostics: Diagnostics) -> None:
    nodes = drill.action.all_nodes
    known = Placeholders(drill.action.parameters, {name: None for node in nodes for name in node.save})
    for node in nodes:
        document = node.document
        for spec in node.assertions:
            if is_declared_negative(spec) and not _looks_at_content(spec, node):
                what = "this looks at the tool's output, not the page; add `source: snapshot`"
                diagnostics.warn(what, document.path, spec.line)
        is_relative = node.tool.name != "browser_wait_for" and str(node.args.get("url")).startswith("/")
        if is_relative and case.set_up and not case.set_up.base_url:
            line = document.line_of((*node.keys, "args", "url"))
            diagnostics.error("this URL is relative, and the suite has no base_url", document.path, line)
        for name, program in node.save.items():
            with diagnostics.gathering(), suppress(ValueError):  # the reader has reported that
                sample = str(known.fill(program, "jq", unknown_as="0"))
                jq_filter.verify(sample, document.path, document.line_of((*node.keys, "save", name)), {"step": None})
    if not case.asks_a_model and case.options.keys() & TOOL_POLICY_KEYS.keys():
        diagnostics.warn("this drill asks no model, so its rules on tools and turns have no effect", case.source)


def lint_drill(drill: Drill, root: Path, beside_tests: bool, case: Case, diagnostics: Diagnostics) -> None:
    """`beside_tests` says that its suite has drills that are no tutorials."""
    path, nodes, is_tutorial = drill.document.path, drill.action.nodes, bool(drill.action.tutorial)
    lint_missing_goldens(root, case, diagnostics)
    for node in nodes:
        targets = [node.args, *(each for each in node.args.get("fields") or () if isinstance(each, dict))]
        if any(snapshot.is_foreign_ref(str(target.get("ref"))) for target in targets):
            what = "this ref is from another program's snapshot, so it fails; give a selector"
            diagnostics.warn(what, node.document.path, node.line)
        if not is_tutorial and (node.narration or node.record):
            diagnostics.warn("narration and record do nothing without `mode: tutorial`", path, node.line_in_the_drill)
    if not drill.origin:  # else its scenario has written the assertions
        _lint_own_requests(nodes, (case.set_up and case.set_up.base_url) or "", diagnostics)
    if drill.origin and (outdated := _origin_fault(drill.origin, root)):
        diagnostics.warn(outdated, path, drill.document.line_of(("scenario",)))
    if is_tutorial:
        for fault, line in _tutorial_faults(nodes):
            diagnostics.error(fault, path, line)
        if beside_tests and drill.suite:
            what = "this suite mixes tutorials with tests; move the tutorials to their own suite"
            diagnostics.error(what, drill.suite.path)


def _lint_own_requests(nodes: Sequence[Node], base_url: str, diagnostics: Diagnostics) -> None:
    """Whether a page will make a request is not known before the run."""
    made: list[tuple[str, str]] = []
    for node in nodes:
        if node.tool.name in _SENDERS and (url := str(node.args.get("url", ""))):
            whole = url if "://" in url else f"{base_url.rstrip('/')}/{url.lstrip('/')}"
            made.append((str(node.args.get("method", "GET")).upper(), whole))
        required = {each.expected.strip() for each in node.assertions if each.type == "request"}
        for spec in node.assertions:
            wanted = may_send(spec)
            if wanted and str(wanted) not in required and not any(wanted.matches(*each, base_url) for each in made):
                what = f"{spec.type} sends {wanted} itself if no page has"
                diagnostics.warn(
                    f"{what}; to require that one did, add `request: {wanted}`", spec.defined_in, spec.line
                )


def _origin_fault(origin: Origin, root: Path) -> str | None:
    if not (root / origin.file).is_file():
        return f"{origin.file}, which this was saved from, no longer exists"
    if digest_of(read_text(root / origin.file)) != origin.digest:
        return f"{origin.file} has changed since this was saved from it; run {command_for(root, 'record', origin.file)}"
    return None


def _looks_at_content(spec: AssertionSpec, node: Node) -> bool:
    return spec.source is not Source.OUTPUT or node.tool.gives_content


def _tutorial_faults(nodes: Sequence[Node]) -> Iterator[tuple[str, int]]:
    scenes: list[list[Node]] = []
    is_filming = False
    for node in nodes:
        texts = [node.args, node.narration, *(spec.expected for spec in node.assertions)]
        if re.search(r"\bTODO\b", json.dumps(texts)):
            yield f"the node {node.name} is still a TODO", node.line_in_the_drill
        is_filming = node.starts_a_scene or (is_filming and node.record != "stop")
        if node.starts_a_scene:
            scenes.append([])
        if is_filming:
            scenes[-1].append(node)
    for scene in (scene for scene in scenes if scene[0].name != _WARM_UP):
        first, tools = scene[0], {node.tool.name for node in scene}
        if "browser_navigate" in tools and tools <= _IDLE:
            yield (
                f"the scene {first.name} only navigates; click or highlight what it is to show",
                first.line_in_the_drill,
            )
        if not first.narration.strip():
            yield f"the scene {first.name} has no narration", first.line_in_the_drill
        shows = (spec for node in scene for spec in node.assertions if _looks_at_content(spec, node))
        if not any(not is_declared_negative(spec) and spec.source is not Source.EXIT_CODE for spec in shows):
            yield (
                f"the scene {first.name} has no content assertion, so an empty page would pass",
                first.line_in_the_drill,
            )
