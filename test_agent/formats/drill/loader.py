"""A suite's YAML files as cases: each drill with its suite, its goldens and its turn script."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.actions.steps.node import Node
from test_agent.actions.steps.tutorial import TUTORIAL
from test_agent.core import yaml_file
from test_agent.core.credentials import Keyring
from test_agent.core.errors import Diagnostics, SetupError, unknown
from test_agent.core.redaction import passwords_in, secrets_among
from test_agent.core.settings import Settings
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.values import Document
from test_agent.formats.assertion_files import AssertionFiles, paths_of
from test_agent.formats.drill.drill_file import DRILL_KEYS, Drill, read_drills
from test_agent.formats.drill.lint import lint_drill, verify_drill
from test_agent.formats.drill.suite_file import SUITE_KEYS, DrillSuite, read_suite
from test_agent.formats.mock_models import read_script
from test_agent.formats.preconditions import app_hosts, app_set_up
from test_agent.formats.registry import DRILL
from test_agent.gateway.turns import turns_of
from test_agent.runner.case import Case, Scripted
from test_agent.tools import agent

TYPES = dict.fromkeys(DRILL_KEYS["type"].choices, "drill") | dict.fromkeys(SUITE_KEYS["type"].choices, "suite")
_OUR_KEYS = {"nodes", "suite", "suite_config", "drill_config", "test_config"}


class _File(NamedTuple):
    name: str
    type: str | None  # None: it could not be read
    raw: dict[str, Any]
    document: Document


def load(found: Sequence[tuple[str, Path]], files: SuiteFiles) -> Iterator[Case]:
    parsed = [each for name, path in found if (each := _parse(name, path, files))]
    suites = _suites(parsed, files.settings)
    all_read = all(each.type for each in parsed)
    drills: list[Drill] = []
    for name, _, raw, document in (each for each in parsed if each.type == "drill"):
        suite = None if raw.get("scenario") else _suite_of(raw.get("suite"), suites, document, quietly=not all_read)
        drills += read_drills(name, raw, document, suite, files.settings)
    with_tests = {drill.suite.path for drill in drills if drill.suite and not drill.action.tutorial}
    assertion_files = AssertionFiles(files)
    for drill in drills:
        with files.diagnostics.gathering():
            beside_tests = bool(drill.suite and drill.suite.path in with_tests)
            yield case_of(drill, files, assertion_files, beside_tests=beside_tests)
    if drills:
        files.declared += files.settings.inherited_secrets
    files.declared += [secret for suite in suites for secret in _secrets_in(suite)]
    if all_read and all(drill.suite or drill.origin for drill in drills):
        for path in {suite.path for suite in suites} - {drill.suite.path for drill in drills if drill.suite}:
            files.diagnostics.error("this suite has no drills; give one `suite:` with its name, or delete it", path)


def drill_suites(settings: Settings) -> list[DrillSuite]:
    """Those that can be read, whatever else is wrong in the folder."""
    files = SuiteFiles(settings, Diagnostics())
    return _suites([each for name, path in DRILL.find(files) if (each := _parse(name, path, files))], settings)


def _suites(parsed: Sequence[_File], settings: Settings) -> list[DrillSuite]:
    return [read_suite(each.name, each.raw, each.document, settings) for each in parsed if each.type == "suite"]


def _secrets_in(suite: DrillSuite) -> Iterator[str]:
    set_up = suite.set_up
    checks = (set_up.ready, *(service.ready for service in set_up.services))
    yield from passwords_in([set_up.base_url or "", *(each.url or "" for each in checks if each)])
    for variables in (suite.environment, *(service.env for service in set_up.services)):
        yield from secrets_among(variables)


def _parse(name: str, path: Path, files: SuiteFiles) -> _File | None:
    """None for YAML of some other sort, such as a step's data."""
    try:
        raw, document = files.yaml(path)
    except SetupError as error:
        files.diagnostics.errors += error.problems
        files.use(path)
        return _File(name, None, {}, Document(path, lambda _: 1, files.diagnostics))
    top = raw if isinstance(raw, dict) else {}
    known_type = TYPES.get(str(top.get("type")))
    if raw is not None and not known_type and not top.keys() & _OUR_KEYS:
        return None
    files.use(path)
    if raw is None:
        document.error("is empty", ("type",))
    elif not top.get("type"):
        document.error("has no `type: drill` or `type: drill_suite`", ("type",))
    elif not known_type:
        document.error(unknown("type", str(top["type"]), TYPES), ("type",))
    return _File(name, known_type, top, document)


def _words(text: Any) -> list[str]:
    return unicodedata.normalize("NFC", str(text)).split()


def _suite_of(name: Any, suites: Sequence[DrillSuite], document: Document, *, quietly: bool) -> DrillSuite | None:
    """By its file, where the one beside the drill wins, or else by its description."""
    by_file = [suite for suite in suites if name in (suite.name, suite.path.stem)]
    beside = [suite for suite in by_file if suite.path.parent == document.path.parent]
    matches = beside or by_file or [suite for suite in suites if name and _words(name) == _words(suite.description)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        document.error(
            f"the suite {name!r} is ambiguous: it could be {' and '.join(suite.file for suite in matches)}", ("suite",)
        )
    elif not name:
        document.error("this drill names no suite; give `suite:` the stem of a `type: drill_suite` file", ("suite",))
    elif not quietly:
        stems = [suite.path.stem for suite in suites]
        document.error(f"its suite is missing: {unknown('suite', str(name), stems)}", ("suite",))
    return None


def case_of(drill: Drill, files: SuiteFiles, assertion_files: AssertionFiles, *, beside_tests: bool = False) -> Case:
    def placed(node: Node) -> Node:
        owner = f"the node {node.name!r} in {drill.id}"
        specs = (assertion_files.placed(spec, owner, node.line) for spec in node.assertions)
        return node._replace(assertions=tuple(specs))

    settings, path = files.settings, drill.document.path
    action = replace(drill.action, nodes=tuple(map(placed, drill.action.nodes)))
    set_up = drill.suite.set_up if drill.suite else None
    if drill.origin:
        set_up = app_set_up(drill.origin.preconditions, path, settings, Keyring(settings.credentials, {}))
    starting = next((node for node in action.nodes if node.tool.name == agent.START), None)
    asks_for_triage = "triage" in (action.on_fail, *(spec.on_fail for spec in action.assertions))
    return Case(
        id=drill.id,
        target=settings.target,
        set_up=set_up,
        action=action,
        files=(path, drill.suite.path if drill.suite else path, *paths_of(action.assertions)),
        line=drill.line,
        tags=drill.tags,
        options={} if drill.retries is None else {"retries": drill.retries},
        entry=drill.entry,
        turns=_turns(starting, files) if starting and starting.turns is not None else None,
        allowed_hosts=app_hosts(settings) if drill.origin else None,
        only_with_tag=TUTORIAL if action.tutorial else None,
        triage=True if asks_for_triage else False if action.tutorial else None,
        verifier=partial(verify_drill, drill),
        linter=partial(lint_drill, drill, files.root, beside_tests),
    )


def _turns(node: Node, files: SuiteFiles) -> Scripted:
    """The path of a turn script, or its turns."""
    document, keys = node.document, (*node.keys, "args", "turns")
    if isinstance(node.turns, str):
        if not (path := Path(os.path.normpath(files.root / node.turns))).is_file():
            raise SetupError(
                f"turns names {node.turns}, which does not exist in the suite", document.path, document.line_of(keys)
            )
        return read_script(path, files)
    turns, used = turns_of(yaml_file.as_json(node.turns), document.path, lambda at: document.line_of((*keys, *at)))
    files.use(*used)
    return Scripted(files.shown(document.path), document.path, turns, used)
