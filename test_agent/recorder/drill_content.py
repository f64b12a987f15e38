"""What a model did in a scenario, as the content of a drill."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from test_agent.actions.model_steps.action import ELEMENT_SECONDS, MODEL_STEPS_SECONDS, ModelOutcome
from test_agent.actions.model_steps.calls import ToolCall
from test_agent.actions.model_steps.instructions import Instructions
from test_agent.app.app import App
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.core import yaml_file
from test_agent.core.exact_json import map_strings
from test_agent.core.interpolation import names_in
from test_agent.recorder.correlation import Correlator
from test_agent.tools.addresses import on_loopback, relative

_Placed = list[tuple[int, dict[str, Any]]]  # nodes, each with its step
_LOOKS = ("browser_snapshot", "browser_console_messages", "browser_network_requests", "read_file")
_CONFIRMS = re.compile(r"(?i)\b(confirm|verif|check|assert|ensure|expect|make sure|must\b|should\b)")


def drill_content(
    header: Mapping[str, Any], instructions: Instructions, outcome: ModelOutcome, midway: Mapping[AssertionSpec, int]
) -> dict[str, Any]:
    """`midway` has the assertions that passed only after some step. Raises `ValueError`."""
    on_the_app = (spec for spec in instructions.assertions if spec.source is not Source.MODEL_CALLS)  # it has no model
    due = {spec: midway.get(spec, len(instructions.steps)) for spec in on_the_app}
    by_call, own_nodes = _place_assertions(outcome.calls, due)
    nodes, seen = [], Counter[str]()
    placed = [*_call_nodes(outcome.calls, by_call, instructions.body, outcome.context.app), *own_nodes]
    for step, node in sorted(placed, key=lambda each: each[0]):
        seen[name := f"step_{step}_{node['args']['tool'].removeprefix('browser_')}"] += 1
        named = {"name": name + (f"_{seen[name]}" if seen[name] > 1 else ""), **node}
        nodes.append({key: value for key, value in named.items() if value})
    config = {"timeout": int(MODEL_STEPS_SECONDS), "auto_wait": True, "auto_wait_timeout": int(ELEMENT_SECONDS * 1000)}
    return {"type": "drill", **header, "drill_config": {**header["drill_config"], **config}, "nodes": nodes}


def unchecked_steps(instructions: Instructions, outcome: ModelOutcome) -> list[int]:
    """Those that confirm something, where the model only looked."""
    checked = {
        step for step, call in outcome.calls if call.node["assert"] or call.node["args"]["tool"] == "browser_wait_for"
    }
    steps = enumerate(instructions.steps, 1)
    return [number for number, step in steps if number not in checked and _CONFIRMS.search(step.text)]


def _place_assertions(
    calls: Sequence[tuple[int, ToolCall]], due: Mapping[AssertionSpec, int]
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
    idle = {"tool": "shell_command", "command": "true"}
    nodes = [
        (step, {"name": f"assertions_after_step_{step}", "args": idle, "assert": by_step[step]}) for step in by_step
    ]
    return by_call, nodes


def _written(spec: AssertionSpec) -> dict[str, Any]:
    """It names its golden, which the drill then shares with the scenario."""
    written = dict(map_strings(dict(spec.written or {}), str))
    expected = written.pop("expected", None) or spec.value
    if written.get("source") != "exit_code":  # there, `spec.expected` is rewritten
        keeps_its_end = spec.ends_a_line and spec.type in ("contains", "regex")
        expected = yaml_file.Block(f"{spec.expected}\n") if keeps_its_end else spec.value
    return {**written, "expected": expected}


def _call_nodes(
    calls: Sequence[tuple[int, ToolCall]], assertions: Mapping[int, list[dict[str, Any]]], scenario_text: str, app: App
) -> _Placed:
    correlator, nodes = Correlator(scenario_text), _Placed()
    last = dict(calls)
    for at, (step, call) in enumerate(calls):
        # A 404 or a 500 that the model did not expect, and then went on from, was a wrong guess.
        is_checked = call.node["assert"] or at in assertions
        if call.output.trouble and not is_checked and (call.failed or call is not last[step]):
            continue
        nodes.append((step, node := _node(call, correlator, app)))
        # As they were written: only a model copies generated values.
        node["assert"] += assertions.get(at, ())
        correlator.passed(call, node["save"])
        if call.page:  # the model saw this too, and may have copied from it
            nodes.append((step, node := {"args": {"tool": "browser_snapshot"}, "assert": [], "save": {}}))
            correlator.passed(call._replace(output=call.page, saved={}), node["save"])
    return [
        (step, node) for step, node in nodes if node["args"]["tool"] not in _LOOKS or node["assert"] or node["save"]
    ]


def _node(call: ToolCall, correlator: Correlator, app: App) -> dict[str, Any]:
    base_url = app.base_url or ""
    settings = {base_url: "{{BASE_URL}}"} | ({str(app.database): "{{APP_DB}}"} if app.database else {})

    def portable(text: str) -> str:
        for value, placeholder in settings.items():
            text = text.replace(value, placeholder)
        return correlator.placeholders_in(text)

    def path_only(text: str) -> str:
        """The browser spells the host in its own way."""
        return text.replace(base_url, "").replace(on_loopback(base_url), "") or "/"

    args, checks = dict(call.node["args"]), yaml_file.as_json(call.node["assert"])
    tool = args.pop("tool")
    if "url" in args:
        args["url"] = path_only(args["url"]) if tool == "browser_wait_for" else relative(args["url"], base_url)
    if isinstance(args.get("body"), dict | list):
        args["body"] = yaml_file.json_text(args["body"])
    for each in (each for each in checks if each["type"] == "url_contains"):
        each["expected"] = path_only(str(each["expected"]))
    # The model has seen this status or exit code, and found the step right with it.
    code, is_worth_checking = call.output.code, call.output.trouble or tool == "http_request"
    if code is not None and is_worth_checking and not any(each["type"] == "exit_code" for each in checks):
        checks.insert(0, {"type": "exit_code", "expected": code})
    return {
        "args": {"tool": tool, **map_strings(yaml_file.as_json(args), portable, keys=False)},
        "assert": map_strings(checks, portable, keys=False),
        "save": map_strings(call.node["save"], str),
        "poll": yaml_file.as_json(call.node.get("poll")),
    }
