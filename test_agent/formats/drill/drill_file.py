"""Reading a `drill`. Each entry of its parameters makes one."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core import limits, values
from test_agent.core.errors import unknown
from test_agent.core.interpolation import NAME, Values
from test_agent.core.keys import Reader
from test_agent.core.settings import Settings
from test_agent.core.values import Document
from test_agent.formats.app import DB_NAMES, App
from test_agent.formats.drill import flow
from test_agent.formats.drill.nodes import ON_FAIL, Node, name_of, read_node
from test_agent.formats.drill.origin import KEYS as ORIGIN_KEYS
from test_agent.formats.drill.origin import Origin, read_origin
from test_agent.formats.drill.suite_file import CONTAINER_IP, DrillSuite, container_ip
from test_agent.formats.tables import COUNT, SECONDS, TOP, entries, table, texts_by_name
from test_agent.tools import agent

TUTORIAL = "tutorial"


class Scene(NamedTuple):
    id: str
    visual_kind: str
    node: str | None  # the recorded one
    given: Mapping[str, Any]


class Drill(NamedTuple):
    name: str
    number: int | None  # of its entry among the parameters
    document: Document
    suite: DrillSuite
    parameters: Mapping[str, str]
    nodes: tuple[Node, ...]  # in the order of its flow
    tags: tuple[str, ...]
    timeout: float
    step_timeout: float
    on_fail: str
    retries: int | None
    auto_wait: float | None  # in seconds
    tutorial: bool
    scenes: tuple[Scene, ...]
    origin: Origin | None
    beside_tests: bool = False  # its suite has drills that are no tutorials
    entry: str | None = None  # names its entry among the parameters by what that holds

    @property
    def id(self) -> str:
        return f"drill/{self.name}/{self.number}" if self.number else f"drill/{self.name}"


_TOP = TOP | ORIGIN_KEYS | {"suite": values.words}
_TOP |= dict.fromkeys(("drill_config", "test_config", "parameters", "nodes", "flow"), values.anything)
_CONFIG: dict[str, Reader] = {
    "tags": values.one_or_more,
    **dict.fromkeys(("timeout", "step_timeout"), SECONDS),
    "on_fail": ON_FAIL,
    "max_retries": values.spelt(values.whole(0, 100)),
    "auto_wait": values.boolean,
    "auto_wait_timeout": COUNT,
    "mode": values.one_of("mode", ("test", TUTORIAL)),
    "blueprint": values.words,
    "scenes": values.anything,
}
_SCENE: dict[str, Reader] = {
    **dict.fromkeys(("id", "title", "narration", "voiceover", "visual_description", "drill_node"), values.words),
    "visual_kind": values.one_of("visual kind", ("screen", "avatar", "broll")),
    "hold_ms": COUNT,
}


def read_drills(
    name: str, raw: dict[str, Any], document: Document, suite: DrillSuite, settings: Settings
) -> Iterator[Drill]:
    top = table(document, raw, (), _TOP, "nodes")
    origin = read_origin(top, document, settings)
    always = {CONTAINER_IP: container_ip(settings)} | (
        App(suite.base_url or "", Path(DB_NAMES[0]), []).names if origin else {}
    )
    if top.keys() >= {"drill_config", "test_config"}:
        document.error("test_config is the older name of drill_config; give only one", ("test_config",))
    key = "test_config" if "test_config" in top else "drill_config"
    config = table(document, top.get(key), (key,), _CONFIG)
    raws = [entry for _, entry in entries(document, top.get("nodes"), ("nodes",))]
    names = [name_of(entry, number) for number, entry in enumerate(raws, 1)]
    order = flow.order(names, top.get("flow"), document) if _are_unique(names, document) else range(len(names))
    sets = _parameters(top.get("parameters"), document)
    if len(sets) * len(raws) > limits.DRILL_STEPS:
        document.error(f"has more than the limit of {limits.DRILL_STEPS:,} steps, over all its parameters", ("nodes",))
        return
    tutorial = config.get("mode") == TUTORIAL
    digests = list(_digests(sets))
    for number, own in enumerate(sets or [{}], 1):
        errors, parameters = len(document.diagnostics.errors), {**always, **own}
        nodes = tuple(_nodes(raws, order, parameters, document, f"{name}-{number}" if sets else name))
        if len(document.diagnostics.errors) == errors:
            _check_whole(nodes, document)
        yield Drill(
            name,
            number if sets else None,
            document,
            suite,
            parameters,
            nodes,
            tuple(dict.fromkeys([*config.get("tags", ()), *[TUTORIAL] * tutorial])),
            config.get("timeout") or 120.0,
            config.get("step_timeout") or 30.0,
            config.get("on_fail", "stop"),
            config.get("max_retries"),
            (config.get("auto_wait_timeout") or 5000) / 1000 if config.get("auto_wait") else None,
            tutorial,
            tuple(_scenes(config.get("scenes"), key, nodes, document)) if tutorial and len(nodes) == len(raws) else (),
            origin,
            entry=f"drill/{name}#{digests[number - 1]}" if sets else None,
        )


def _digests(sets: Sequence[Mapping[str, str]]) -> Iterator[str]:
    """Equal entries are told apart by their order."""
    seen: Counter[str] = Counter()
    for own in sets:
        seen[text := json.dumps(own, sort_keys=True)] += 1
        yield hashlib.sha256(f"{seen[text]} {text}".encode()).hexdigest()[:12]


def _are_unique(names: Sequence[str], document: Document) -> bool:
    first: dict[str, int] = {}
    for at, name in enumerate(names):
        if first.setdefault(name, at) != at:
            document.error(f"two nodes are named {name!r}", ("nodes", at, "name"))
    return len(first) == len(names)


def _parameters(raw: Any, document: Document) -> list[dict[str, str]]:
    sets = []
    for keys, entry in entries(document, raw, ("parameters",)):
        sets.append(own := texts_by_name(document, entry, keys))
        for name in (name for name in own if not re.fullmatch(NAME, name)):
            document.error(f"{name!r} is no name for a parameter; use letters, digits, _ and -", (*keys, name))
        # `{KEY}` would stay in the text without a word.
        for name in sets[0].keys() ^ own.keys() if isinstance(entry, dict) and len(own) == len(entry) else ():
            document.diagnostics.warn(
                f"only some entries have the parameter {name!r}", document.path, document.line_of(keys)
            )
    return sets


def _nodes(
    raws: list[Any], order: Sequence[int], parameters: Mapping[str, str], document: Document, case: str
) -> Iterator[Node]:
    saved: dict[str, str | None] = {}
    for index in order:
        if node := read_node(raws[index], index, document, Values(parameters, saved), case):
            yield node
        if isinstance(raws[index], dict) and isinstance(raws[index].get("save"), dict):
            saved |= dict.fromkeys(raws[index]["save"])


def _check_whole(nodes: Sequence[Node], document: Document) -> None:
    if not any(node.asserts for node in nodes):
        document.error(
            "this drill has no assertion, so it would pass whatever the app does; add an `assert`", ("nodes",)
        )
    steps = [node for node in nodes if node.tool.name in (agent.START, agent.WAIT)]
    if steps and [node.tool.name for node in steps] != [agent.START, agent.WAIT]:
        document.error(f"a drill may have one {agent.START}, and then needs one {agent.WAIT} after it", steps[-1].keys)


def _scenes(raw: Any, key: str, nodes: Sequence[Node], document: Document) -> Iterator[Scene]:
    """Those that the file lists, and then any recorded node that it leaves out."""
    recorded, listed = [node.name for node in nodes if node.starts_a_scene], set()
    if not recorded:
        document.error("this tutorial records nothing; give a node `narration` or `record`", (key, "mode"))
    for keys, entry in entries(document, raw, (key, "scenes")):
        given = table(document, entry, keys, _SCENE)
        name, sort = given.get("drill_node", given.get("id", "")), given.get("visual_kind", "screen")
        if sort == "screen" and name not in recorded:
            document.error(f"this scene names an {unknown('recorded node', name, recorded)}", (*keys, "drill_node"))
        listed.add(name if sort == "screen" else None)
        yield Scene(given.get("id", name), sort, name if sort == "screen" else None, given)
    yield from (Scene(name, "screen", name, {}) for name in recorded if name not in listed)
