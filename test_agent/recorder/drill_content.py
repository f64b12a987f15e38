"""What a model did in a scenario, as the content of a drill."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from test_agent.actions.model_steps.action import ELEMENT_SECONDS, MODEL_STEPS_SECONDS, ModelOutcome
from test_agent.actions.model_steps.instructions import Instructions
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.core import yaml_file
from test_agent.core.exact_json import map_strings
from test_agent.core.interpolation import names_in
from test_agent.recorder import pruning
from test_agent.recorder.node_writer import NodeWriter
from test_agent.tools.dialogs import HANDLE_DIALOG
from test_agent.tools.recheck import CHECK_RESULT

_Placed = list[tuple[int, dict[str, Any]]]  # nodes, each with its step
_LOOKS = ("browser_snapshot", "browser_console_messages", "browser_network_requests", "read_file")
_CONFIRMS = re.compile(r"(?i)\b(confirm|verif|check|assert|ensure|expect|make sure|must\b|should\b)")


class DrillContent(NamedTuple):
    drill: dict[str, Any]
    unchecked_steps: list[int]  # that confirm something, where the model only looked
    literal_ids: list[str]  # that the app has generated, and that no earlier result gives


def drill_content(
    header: Mapping[str, Any], instructions: Instructions, outcome: ModelOutcome, midway: Mapping[AssertionSpec, int]
) -> DrillContent:
    """`midway` has the assertions that passed only after some step. Raises `ValueError`."""
    telling = pruning.with_telling_checks(outcome.calls)
    calls = pruning.without_detours(pruning.with_rechecks_joined(telling), [step.text for step in instructions.steps])
    on_the_app = (spec for spec in instructions.assertions if spec.source is not Source.MODEL_CALLS)  # it has no model
    due = {spec: midway.get(spec, len(instructions.steps)) for spec in on_the_app}
    by_call, own_nodes = _place_assertions(calls, due)
    writer = NodeWriter(instructions.body, outcome)
    nodes, seen = [], Counter[str]()
    for step, node in sorted([*_call_nodes(calls, by_call, writer), *own_nodes], key=lambda each: each[0]):
        seen[name := f"step_{step}_{node['args']['tool'].removeprefix('browser_')}"] += 1
        named = {"name": name + (f"_{seen[name]}" if seen[name] > 1 else ""), **node}
        nodes.append({key: value for key, value in named.items() if value})
    config = {"timeout": int(MODEL_STEPS_SECONDS), "auto_wait": True, "auto_wait_timeout": int(ELEMENT_SECONDS * 1000)}
    drill = {"type": "drill", **header, "drill_config": {**header["drill_config"], **config}, "nodes": nodes}
    checked = {step for step, call in telling if writer.has_a_check(call) or call.tool == "browser_wait_for"}
    confirming = (number for number, step in enumerate(instructions.steps, 1) if _CONFIRMS.search(step.text))
    return DrillContent(drill, [number for number in confirming if number not in checked], writer.literal_ids)


def _place_assertions(
    calls: pruning.Calls, due: Mapping[AssertionSpec, int]
) -> tuple[dict[int, list[dict[str, Any]]], _Placed]:
    """Those on a call's output, by the call's index, and nodes for the others, which come after its `save`."""
    by_call, by_step = dict[int, list[dict[str, Any]]](), dict[int, list[dict[str, Any]]]()
    for spec, step in due.items():
        written = _written(spec)
        last = max((at for at, (number, _) in enumerate(calls) if number <= step), default=None)
        if last is not None and spec.source is Source.OUTPUT and calls[last][1].is_about_the_page:
            written["source"] = "snapshot"
        needs_the_call = spec.is_about_the_code or (
            spec.source is Source.OUTPUT and written.get("source") != "snapshot"
        )
        if last is None or not needs_the_call:
            by_step.setdefault(step, []).append(written)
        elif own := [name for name in names_in(spec.expected) if name in calls[last][1].saved]:
            raise ValueError(f"the assertion at line {spec.line} uses {own[0]}, which the same call saves")
        else:
            by_call.setdefault(last, []).append(written)
    return by_call, [(step, _node_for(step, written)) for step, written in by_step.items()]


def _node_for(step: int, assertions: list[dict[str, Any]]) -> dict[str, Any]:
    """A snapshot of its own has the whole page, where the last call's may have had a part."""
    reads = any(each.get("source") == "snapshot" or each["type"] == "element_exists" for each in assertions)
    args = {"tool": "browser_snapshot" if reads else CHECK_RESULT}
    return {"name": f"assertions_after_step_{step}", "args": args, "assert": assertions}


def _written(spec: AssertionSpec) -> dict[str, Any]:
    """It names its golden, which the drill then shares with the scenario."""
    written = dict(map_strings(dict(spec.written or {}), str))
    expected = written.pop("expected", None) or spec.value
    if written.get("source") != "exit_code":  # there, `spec.expected` is rewritten
        keeps_its_end = spec.ends_a_line and spec.type in ("contains", "regex")
        expected = yaml_file.Block(f"{spec.expected}\n") if keeps_its_end else spec.value
    return {**written, "expected": expected}


def _call_nodes(calls: pruning.Calls, assertions: Mapping[int, list[dict[str, Any]]], writer: NodeWriter) -> _Placed:
    nodes, last = _Placed(), dict(calls)
    for at, (step, call) in enumerate(calls):
        # A 404 or a 500 that the model did not expect, and then went on from, was a wrong guess.
        is_checked = call.node["assert"] or at in assertions
        if call.output.trouble and not is_checked and (call.failed or call is not last[step]):
            continue
        nodes.append((step, node := writer.node_of(call)))
        # As they were written: only a model copies generated values.
        node["assert"] += [each for each in assertions.get(at, ()) if each not in node["assert"]]
        if "open_dialog" in call.output.details and all(
            each.tool != HANDLE_DIALOG for _, each in calls[at + 1 : at + 2]
        ):
            nodes.append((step, {"args": {"tool": HANDLE_DIALOG, "accept": True}}))  # as its next call did
        if call.page:  # the model saw this too, and may have copied from it
            nodes.append((step, writer.snapshot_after(call, call.page)))
    return [
        (step, node) for step, node in nodes if node["args"]["tool"] not in _LOOKS or node["assert"] or node["save"]
    ]
