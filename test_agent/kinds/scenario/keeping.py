"""Keeping a scenario that has passed as a drill, which then runs with no model."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from test_agent.core import limits, yaml_file
from test_agent.core.errors import Findings, SetupError
from test_agent.core.exact_json import map_strings
from test_agent.core.files import read_text, write_file
from test_agent.core.results import Cause, Check
from test_agent.core.text import count
from test_agent.kinds.bench import Bench
from test_agent.kinds.drill.drafting import relative
from test_agent.kinds.drill.drill_file import read_drills
from test_agent.kinds.drill.nodes import Assert
from test_agent.kinds.drill.running import run_drill
from test_agent.kinds.drill.suite_file import no_suite
from test_agent.kinds.scenario.calls import Made
from test_agent.kinds.scenario.minted import Minted
from test_agent.kinds.scenario.running import ELEMENT_SECONDS, SECONDS, Done
from test_agent.kinds.scenario.scenario_file import Scenario

_LOOKS = ("browser_snapshot", "browser_console_messages", "browser_network_requests", "read_file")


async def keep_as_drill(scenario: Scenario, bench: Bench) -> Check:
    """It is written only once it has passed by itself, after the same preconditions."""
    root, done = bench.settings.root, bench.done
    path, source = root / "drills" / f"{scenario.name}.yaml", str(scenario.path.relative_to(root))
    name = path.relative_to(root)
    for other in (
        root / folder / f"{scenario.name}{ending}" for folder in ("drills", "cases") for ending in (".yaml", ".yml")
    ):
        if other.exists() and not (other == path and _is_from(path, source)):
            return Check.error(
                "record", f"could not be recorded: {other.relative_to(root)} is another drill; rename one"
            )
    bench.files["drill.yaml"] = text = yaml_file.dumps(_drill(scenario, done, source))
    if bench.secrets.found_in(text):
        return Check.error("record", "could not be recorded: a call holds a secret; write it as {{CREDENTIAL:NAME}}")
    findings, trial = Findings(), bench.without_model()
    raw, document = yaml_file.parse(text, path, findings)
    (drill,) = read_drills(scenario.name, raw, document, no_suite(document, bench.settings), bench.settings)
    draft = f"The draft is the run's {bench.folder}/drill.yaml."
    if findings.errors:
        return Check.error("record", f"could not be recorded: {findings.errors[0].what}", draft)
    trial.folder, trial.place = f"{bench.folder}/drill", bench.place / "drill"
    checks = await run_drill(drill, trial)
    bench.files |= {f"drill/{file}": content for file, content in trial.files.items()}
    if failure := next((check for check in checks if not check.verdict.passed), None):
        again = (
            "" if scenario.preconditions.fresh else "It met what the model had left; `server_state: fresh` avoids that."
        )
        what = f"could not be recorded: its drill {failure.message}"
        return Check.error("record", what, *failure.evidence, draft, again, cause=Cause.AGENT)
    write_file(path, text, durable=True)
    left_out = f"It leaves out {count(done.visual_checks, 'visual check')}." if done.visual_checks else ""
    return Check.passed(
        "record", f"Saved {count(len(drill.nodes), 'call')} as {name}, which has passed once.", left_out
    )


def _is_from(path: Path, source: str) -> bool:
    try:
        raw, _ = yaml_file.parse(read_text(path, limits.YAML_BYTES), path, Findings())
    except SetupError:  # such as a merge conflict, which is what recording again is for
        return path.is_file() and f"scenario: {source}\n" in path.read_text(errors="replace")
    return isinstance(raw, dict) and raw.get("scenario") == source


def _drill(scenario: Scenario, done: Done, source: str) -> dict[str, Any]:
    fresh, fixtures, _ = scenario.preconditions
    config = {"timeout": int(SECONDS), "auto_wait": True, "auto_wait_timeout": int(ELEMENT_SECONDS * 1000)}
    return {
        "type": "drill",
        "description": scenario.title,
        "scenario": source,
        "scenario_digest": scenario.digest,
        "preconditions": {"server_state": "fresh" if fresh else "running", "fixtures": list(fixtures)},
        "drill_config": {"tags": list(scenario.tags), **config},
        "nodes": [{key: value for key, value in node.items() if value} for node in _nodes(scenario, done)],
    }


def _nodes(scenario: Scenario, done: Done) -> Iterator[dict[str, Any]]:
    minted, nodes = Minted(scenario.body), list[tuple[int, dict[str, Any]]]()
    for step, made in done.made:
        nodes.append((step, node := _node(made, minted, done)))
        minted.passed(made, node["save"])
        if made.page:  # the model saw this too, and may have copied from it
            nodes.append((step, node := {"args": {"tool": "browser_snapshot"}, "assert": [], "save": {}}))
            minted.passed(made._replace(output=made.page, saved={}), node["save"])
    kept = [
        (step, node) for step, node in nodes if node["args"]["tool"] not in _LOOKS or node["assert"] or node["save"]
    ]
    for each in scenario.asserts:
        # A node of their own comes after the last one's `save`.
        step = done.midway.get(each, len(scenario.steps))
        at = next((at for at, (later, _) in enumerate(kept) if later > step), len(kept))
        name = f"assertions_after_step_{step}"
        if not at or kept[at - 1][1].get("name") != name:
            kept.insert(at, (step, {"name": name, "args": {"tool": "shell_command", "command": "true"}, "assert": []}))
            at += 1
        kept[at - 1][1]["assert"].append(_written(each))
    seen = Counter[str]()
    for step, node in kept:
        seen[name := f"step_{step}_{node['args']['tool'].removeprefix('browser_')}"] += 1
        yield {"name": name + (f"_{seen[name]}" if seen[name] > 1 else ""), **node}


def _written(each: Assert) -> dict[str, str]:
    def portable(text: str) -> str:
        return re.sub(r"\$?\{\{?(BASE_URL|PLAYER_URL)(?::?-[^}]*)?\}\}?", r"{{\1}}", text)

    return {
        "type": each.type,
        **({"request": portable(each.request)} if each.request else {}),
        "expected": portable(each.expected),
    }


def _node(made: Made, minted: Minted, done: Done) -> dict[str, Any]:
    def portable(text: str) -> str:
        text = text.replace(str(done.app.database), "{{APP_DB}}") if done.app.database else text
        return minted.placeholders_in(text.replace(done.app.base_url, "{{BASE_URL}}"))

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        return (
            [changed(item) for item in value]
            if isinstance(value, list)
            else portable(value)
            if isinstance(value, str)
            else value
        )

    args = dict(made.node["args"])
    tool = args.pop("tool")
    if "url" in args and tool != "browser_wait_for":
        args["url"] = relative(args["url"], done.app.base_url)
    if isinstance(args.get("body"), dict | list):
        args["body"] = yaml_file.json_text(args["body"])
    checks = changed(yaml_file.as_json(made.node["assert"]))
    # The model has seen this status or exit code, and found the step right with it.
    if (
        made.output.code is not None
        and (made.output.trouble or tool == "http_request")
        and not any(each["type"] == "exit_code" for each in checks)
    ):
        checks.insert(0, {"type": "exit_code", "expected": made.output.code})
    node = {
        "args": {"tool": tool, **changed(yaml_file.as_json(args))},
        "assert": checks,
        "save": map_strings(made.node["save"], str),
    }
    return node | {"poll": yaml_file.as_json(made.node.get("poll"))}
