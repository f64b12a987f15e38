"""What a model did in a scenario, as the content of a drill."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from test_agent.core import yaml_file
from test_agent.core.exact_json import map_strings
from test_agent.formats.scenario.calls import ToolCall
from test_agent.formats.scenario.minted import Correlator
from test_agent.formats.scenario.running import ELEMENT_SECONDS, SECONDS, Done
from test_agent.formats.scenario.scenario_file import Scenario
from test_agent.tools.addresses import on_loopback, relative

_Placed = list[tuple[int, dict[str, Any]]]  # nodes, each with its step
_LOOKS = ("browser_snapshot", "browser_console_messages", "browser_network_requests", "read_file")
_CONFIRMS = re.compile(r"(?i)\b(confirm|verif|check|assert|ensure|expect|make sure|must\b|should\b)")


def as_drill(scenario: Scenario, done: Done) -> dict[str, Any]:
    fresh, fixtures, _ = scenario.preconditions
    config = {"timeout": int(SECONDS), "auto_wait": True, "auto_wait_timeout": int(ELEMENT_SECONDS * 1000)}
    nodes, seen = [], Counter[str]()
    for step, node in _with_assertions(list(_calls(scenario, done)), scenario, done):
        seen[name := f"step_{step}_{node['args']['tool'].removeprefix('browser_')}"] += 1
        named = {"name": name + (f"_{seen[name]}" if seen[name] > 1 else ""), **node}
        nodes.append({key: value for key, value in named.items() if value})
    return {
        "type": "drill",
        "description": scenario.title,
        "scenario": str(scenario.path.relative_to(scenario.settings.root)),
        "scenario_digest": scenario.digest,
        "preconditions": {"server_state": "fresh" if fresh else "running", "fixtures": list(fixtures)},
        "drill_config": {"tags": list(scenario.tags), **config},
        "nodes": nodes,
    }


def unchecked_steps(scenario: Scenario, done: Done) -> list[int]:
    """Those that confirm something, where the model only looked."""
    checked = {
        step for step, made in done.made if made.node["assert"] or made.node["args"]["tool"] == "browser_wait_for"
    }
    return [at for at, step in enumerate(scenario.steps, 1) if at not in checked and _CONFIRMS.search(step.text)]


def _calls(scenario: Scenario, done: Done) -> Iterator[tuple[int, dict[str, Any]]]:
    correlator, nodes = Correlator(scenario.body), _Placed()
    last = dict(done.made)
    for step, made in done.made:
        # A 404 or a 500 that the model did not expect, and then went on from, was a wrong guess.
        if made.output.trouble and not made.node["assert"] and (made.failed or made is not last[step]):
            continue
        nodes.append((step, node := _node(made, correlator, done)))
        correlator.passed(made, node["save"])
        if made.page:  # the model saw this too, and may have copied from it
            nodes.append((step, node := {"args": {"tool": "browser_snapshot"}, "assert": [], "save": {}}))
            correlator.passed(made._replace(output=made.page, saved={}), node["save"])
    return (
        (step, node) for step, node in nodes if node["args"]["tool"] not in _LOOKS or node["assert"] or node["save"]
    )


def _with_assertions(nodes: _Placed, scenario: Scenario, done: Done) -> _Placed:
    """In nodes of their own, which come after the last call's `save`."""
    by_step: dict[int, list[dict[str, str]]] = {}
    for each in scenario.asserts:
        written = {"type": each.type, **({"request": each.request} if each.request else {}), "expected": each.expected}
        by_step.setdefault(done.midway.get(each, len(scenario.steps)), []).append(written)
    idle = {"tool": "shell_command", "command": "true"}
    own = [
        (step, {"name": f"assertions_after_step_{step}", "args": idle, "assert": each})
        for step, each in by_step.items()
    ]
    return sorted([*nodes, *own], key=lambda placed: placed[0])


def _node(made: ToolCall, correlator: Correlator, done: Done) -> dict[str, Any]:
    app = done.app
    settings = {app.base_url: "{{BASE_URL}}"} | ({str(app.database): "{{APP_DB}}"} if app.database else {})

    def portable(text: str) -> str:
        for value, placeholder in settings.items():
            text = text.replace(value, placeholder)
        return correlator.placeholders_in(text)

    def path_only(text: str) -> str:
        """The browser spells the host in its own way."""
        return text.replace(app.base_url, "").replace(on_loopback(app.base_url), "") or "/"

    args, checks = dict(made.node["args"]), yaml_file.as_json(made.node["assert"])
    tool = args.pop("tool")
    if "url" in args:
        args["url"] = path_only(args["url"]) if tool == "browser_wait_for" else relative(args["url"], app.base_url)
    if isinstance(args.get("body"), dict | list):
        args["body"] = yaml_file.json_text(args["body"])
    for each in (each for each in checks if each["type"] == "url_contains"):
        each["expected"] = path_only(str(each["expected"]))
    # The model has seen this status or exit code, and found the step right with it.
    code, is_telling = made.output.code, made.output.trouble or tool == "http_request"
    if code is not None and is_telling and not any(each["type"] == "exit_code" for each in checks):
        checks.insert(0, {"type": "exit_code", "expected": code})
    return {
        "args": {"tool": tool, **map_strings(yaml_file.as_json(args), portable, keys=False)},
        "assert": map_strings(checks, portable, keys=False),
        "save": map_strings(made.node["save"], str),
        "poll": yaml_file.as_json(made.node.get("poll")),
    }
