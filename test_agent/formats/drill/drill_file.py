"""Reading a `drill`. Each entry of its parameters makes one."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.actions.steps.action import RunSteps
from test_agent.actions.steps.node import Node, WrittenNode, read_node
from test_agent.actions.steps.tutorial import TUTORIAL, Scene, Tutorial
from test_agent.assertions.parser import ON_FAIL
from test_agent.assertions.registry import ASSERTIONS
from test_agent.core import limits, values
from test_agent.core.advice import command_for
from test_agent.core.errors import unknown
from test_agent.core.interpolation import CONTAINER_IP, DB_NAMES, NAME, Placeholders, app_placeholders
from test_agent.core.keys import Key, Table
from test_agent.core.settings import Settings
from test_agent.core.values import Document
from test_agent.core.yaml_tables import (
    COUNT,
    SECONDS,
    entries,
    limit_key,
    list_key,
    table,
    text_key,
    texts_by_name,
    texts_key,
)
from test_agent.formats.drill import flow
from test_agent.formats.drill.shared_steps import NODE, SharedSteps, expanded, have_unique_names, written_nodes
from test_agent.formats.drill.suite_file import FILE_KEYS, DrillSuite, container_ip
from test_agent.formats.preconditions import PRECONDITIONS, Preconditions, read_preconditions
from test_agent.tools import agent

_SCENE_KEYS = {
    "id": text_key("Its name in the manifest."),
    "drill_node": text_key("The node that it films. The default is its id."),
    "visual_kind": values.choice("visual kind", ("screen", "avatar", "broll"), "Only a screen is filmed.", "screen"),
    "title": text_key("A note for readers."),
    "narration": text_key("Its words, if its node has none."),
    "voiceover": text_key("The words to speak. The default is its narration."),
    "visual_description": text_key("What it shows. The default is its narration."),
    "hold_ms": Key("integer", "How long it lasts, in milliseconds.", COUNT),
}
_CONFIG_KEYS = {
    "tags": texts_key("For --tag."),
    "timeout": limit_key("Seconds for the whole drill.", SECONDS, 120.0),
    "step_timeout": limit_key("Seconds for each step.", SECONDS, 30.0),
    "on_fail": values.choice("action", ON_FAIL, "What a failed step does.", "stop"),
    "max_retries": Key("integer", "Further attempts after a failure.", values.spelt(values.whole(0, 100))),
    "auto_wait": Key("boolean", "Wait for the page to meet each assertion.", values.boolean, False),
    "auto_wait_timeout": limit_key("That wait, in milliseconds.", COUNT, 5000),
    "login": Key("boolean", "False starts its browser without the suite's login.", values.boolean, True),
    "mode": values.choice("mode", ("test", TUTORIAL), "A tutorial films its steps.", "test"),
    "blueprint": text_key("Astonish's plan for a tutorial. It changes nothing here."),
    "scenes": list_key("A tutorial's scenes, in order.", _SCENE_KEYS),
}
_SAVED_KEYS = {
    "scenario": text_key("The scenario that it was saved from."),
    "scenario_digest": text_key("Shows whether that has changed since.", ""),
    "preconditions": PRECONDITIONS,
}
_PARAMETERS = Key("object", "Values by name.", items=text_key("The value of {{NAME}}."))
DRILL_KEYS = {
    "type": Key("string", "What the file is.", required=True, choices=("drill", "test")),
    **FILE_KEYS,
    **_SAVED_KEYS,
    "suite": text_key("Its suite's file, or that one's description."),
    "drill_config": Key("object", "Its tags, limits and mode.", fields=_CONFIG_KEYS),
    "test_config": Key("object", "The older name of drill_config.", fields=_CONFIG_KEYS),
    "parameters": Key("array", "The drill runs once for each entry, with its values.", items=_PARAMETERS),
    "nodes": Key("array", "Its steps.", required=True, items=NODE),
    "flow": list_key("The order of its steps. The default is that of the file.", flow.FLOW_KEYS),
}
DRILL_FILE = Key("object", "Steps, and what must hold after each.", fields=DRILL_KEYS, any_of=("suite", "scenario"))


class Origin(NamedTuple):
    """The scenario that a drill was saved from. Such a drill has no suite, and runs on the app of `[app]`."""

    file: str  # within the suite
    digest: str
    preconditions: Preconditions


class Drill(NamedTuple):
    id: str
    line: int
    document: Document
    suite: DrillSuite | None
    origin: Origin | None
    action: RunSteps
    tags: tuple[str, ...]
    retries: int | None
    entry: str | None  # names its entry among the parameters by what that holds


def read_drills(
    name: str, raw: dict[str, Any], document: Document, suite: DrillSuite | None, settings: Settings
) -> Iterator[Drill]:
    top = table(document, raw, (), DRILL_KEYS)
    origin = _origin(top, document)
    always = {CONTAINER_IP: container_ip(settings)}
    if origin:  # the attempt has the real path of the database
        always |= app_placeholders(settings.app.base_url, Path(DB_NAMES[0]))
    if top.keys() >= {"drill_config", "test_config"}:
        document.error("test_config is the older name of drill_config; give only one", ("test_config",))
    key = "test_config" if "test_config" in top else "drill_config"
    config = table(document, top[key], (key,), _CONFIG_KEYS)
    written = written_nodes(top["nodes"], ("nodes",), document)
    if have_unique_names(written):
        written = [written[at] for at in flow.order([node.name for node in written], top["flow"], document)]
    raws = _with_shared_steps(written, suite.steps if suite else {} if origin else None)
    login = _login(suite, always) if suite and config["login"] else None
    sets = _parameters(top["parameters"], document)
    if max(1, len(sets)) * len(raws) > limits.DRILL_STEPS:
        document.error(f"has more than the limit of {limits.DRILL_STEPS:,} steps, over all its parameters", ("nodes",))
        return
    digests = list(_digests(sets))
    for number, own in enumerate(sets or [{}], 1):
        errors, parameters = len(document.diagnostics.errors), {**always, **own}
        nodes = tuple(_nodes(raws, parameters, f"{name}-{number}" if sets else name, login.nodes if login else ()))
        if len(document.diagnostics.errors) == errors and len(nodes) == len(raws):
            _check_whole(nodes, document)
        tutorial = None
        if config["mode"] == TUTORIAL:
            scenes = tuple(_scenes(config["scenes"], key, nodes, document)) if len(nodes) == len(raws) else ()
            tutorial = Tutorial(suite=(suite or document).path.stem, drill=document.path.stem, scenes=scenes)
        yield Drill(
            id=f"drill/{name}/{number}" if sets else f"drill/{name}",
            line=document.line_of(("parameters", number - 1)) if sets else 1,
            document=document,
            suite=suite,
            origin=origin,
            action=RunSteps(
                nodes=nodes,
                parameters=parameters,
                timeout=config["timeout"],
                step_timeout=config["step_timeout"],
                on_fail=config["on_fail"],
                auto_wait=config["auto_wait_timeout"] / 1000 if config["auto_wait"] else None,
                has_credentials=bool(suite and suite.set_up.has_credentials),
                tutorial=tutorial,
                login=login,
                advice=_how_to_record_again(origin, settings.root) if origin else "",
            ),
            tags=tuple(dict.fromkeys((*config["tags"], TUTORIAL) if tutorial else config["tags"])),
            retries=config["max_retries"],
            entry=f"drill/{name}#{digests[number - 1]}" if sets else None,
        )


def _origin(top: Table, document: Document) -> Origin | None:
    if "scenario" not in top:
        for key in top.keys() & _SAVED_KEYS.keys():
            document.error(f"{key} is for a drill that was saved from a scenario", (key,))
        return None
    if "suite" in top:
        document.error(
            "a drill that was saved from a scenario runs on the scenario's app, and cannot have a suite", ("suite",)
        )
    return Origin(top["scenario"], top["scenario_digest"], read_preconditions(document, top["preconditions"]))


def _digests(sets: Sequence[Mapping[str, str]]) -> Iterator[str]:
    """Equal entries are told apart by their order."""
    seen: Counter[str] = Counter()
    for own in sets:
        seen[text := json.dumps(own, sort_keys=True)] += 1
        yield hashlib.sha256(f"{seen[text]} {text}".encode()).hexdigest()[:12]


def _parameters(raw: Any, document: Document) -> list[dict[str, str]]:
    sets = []
    for keys, entry in entries(document, raw, ("parameters",)):
        sets.append(own := texts_by_name(document, entry, keys))
        for name in own:
            if not re.fullmatch(NAME, name):
                document.error(f"{name!r} is not a valid parameter name; use letters, digits, _ and -", (*keys, name))
        # `{KEY}` would stay in the text without a word.
        for name in sets[0].keys() ^ own.keys() if isinstance(entry, dict) and len(own) == len(entry) else ():
            document.diagnostics.warn(
                f"only some entries have the parameter {name!r}", document.path, document.line_of(keys)
            )
    return sets


def _how_to_record_again(origin: Origin, root: Path) -> str:
    command = command_for(root, "record", origin.file)
    return f"It was recorded from {origin.file}. If the app has changed on purpose: {command}"


def _with_shared_steps(written: Sequence[WrittenNode], shared: SharedSteps | None) -> list[WrittenNode | None]:
    """It stops just past the limit, since steps that use others can multiply."""
    every = (each for node in written for each in expanded(node, shared))
    return list(islice(every, limits.DRILL_STEPS + 1))


def _nodes(
    written: Sequence[WrittenNode | None], parameters: Mapping[str, str], case: str, before: Sequence[Node] = ()
) -> Iterator[Node]:
    """They can use what the nodes `before` them have saved."""
    saved: dict[str, str | None] = {name: None for node in before for name in node.save}
    for each in filter(None, written):
        if node := read_node(each, Placeholders(parameters, saved), case):
            yield node
        if isinstance(each.raw, dict) and isinstance(each.raw.get("save"), dict):
            saved |= dict.fromkeys(each.raw["save"])


def _login(suite: DrillSuite, parameters: Mapping[str, str]) -> RunSteps | None:
    """It runs once for many drills, so it has none of their parameters and limits."""
    if not suite.login:
        return None
    if len(written := _with_shared_steps([suite.login], suite.steps)) > limits.DRILL_STEPS:
        suite.login.document.error(
            f"the login has more than the limit of {limits.DRILL_STEPS:,} steps", suite.login.keys
        )
        return None
    nodes = tuple(_nodes(written, parameters, suite.name))
    for node in nodes:
        unfit = (spec.type for spec in node.assertions if spec.file or ASSERTIONS[spec.type].asks)
        if what := node.tool.name if node.tool.name in (agent.START, agent.WAIT) else next(unfit, None):
            node.document.error(f"a login cannot have {what}, which needs a model or a file of its own", node.keys)
    defaults = Table(_CONFIG_KEYS, {})
    return RunSteps(
        nodes=nodes,
        parameters=parameters,
        timeout=defaults["timeout"],
        step_timeout=defaults["step_timeout"],
        on_fail="stop",
        auto_wait=defaults["auto_wait_timeout"] / 1000,
        has_credentials=suite.set_up.has_credentials,
        tutorial=None,
    )


def _check_whole(nodes: Sequence[Node], document: Document) -> None:
    if not any(node.assertions for node in nodes):
        document.error(
            "this drill has no assertion, so it would pass whatever the app does; add an `assert`", ("nodes",)
        )
    steps = [node for node in nodes if node.tool.name in (agent.START, agent.WAIT)]
    if steps and [node.tool.name for node in steps] != [agent.START, agent.WAIT]:
        steps[-1].document.error(
            f"a drill may have one {agent.START}, and then needs one {agent.WAIT} after it", steps[-1].keys
        )


def _scenes(raw: Any, key: str, nodes: Sequence[Node], document: Document) -> Iterator[Scene]:
    """Those that the file lists, and then any recorded node that it leaves out."""
    recorded, listed = [node.name for node in nodes if node.starts_a_scene], set()
    if not recorded:
        document.error("this tutorial records nothing; give a node `narration` or `record`", (key, "mode"))
    for keys, entry in entries(document, raw, (key, "scenes")):
        given = table(document, entry, keys, _SCENE_KEYS)
        name, kind = given.get("drill_node", given.get("id", "")), given["visual_kind"]
        if kind == "screen" and name not in recorded:
            document.error(f"this scene names an {unknown('recorded node', name, recorded)}", (*keys, "drill_node"))
        listed.add(name if kind == "screen" else None)
        yield Scene(given.get("id", name), kind, name if kind == "screen" else None, given)
    yield from (Scene(name, "screen", name, {}) for name in recorded if name not in listed)
