"""A suite's YAML files as cases: each drill with its suite, its goldens and its turn script."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core import limits, yaml_file
from test_agent.core.errors import SetupError, unknown
from test_agent.core.files import read_text
from test_agent.core.redaction import passwords_in, secrets_among
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.values import Document
from test_agent.formats import app, stand_ins
from test_agent.formats.drill.drill_file import TUTORIAL, Drill, read_drills
from test_agent.formats.drill.kept_files import with_kept_files
from test_agent.formats.drill.nodes import Node
from test_agent.formats.drill.stack import brought_up
from test_agent.formats.drill.suite_file import DrillSuite, no_suite, read_suite
from test_agent.formats.kind import Case, Kind, Needs, SetUp
from test_agent.matchers.golden import read_golden
from test_agent.tools import agent
from test_agent.tools.assertions import ASSERTIONS

TYPES = {"drill": "drill", "test": "drill", "drill_suite": "suite", "test_suite": "suite"}
_TELLTALES = {"nodes", "suite", "suite_config", "drill_config", "test_config"}


class _File(NamedTuple):
    name: str
    sort: str | None  # None: it could not be read
    raw: dict[str, Any]
    document: Document


def cases_in(found: Sequence[tuple[str, Path]], files: SuiteFiles, kind: Kind[Drill]) -> Iterator[Case[Drill]]:
    settings = files.settings
    parsed = [each for name, path in found if (each := _parse(name, path, files))]
    suites = [read_suite(f.name, f.raw, f.document, settings) for f in parsed if f.sort == "suite"]
    unread = any(each.sort is None for each in parsed)
    drills: list[Drill] = []
    for name, _, raw, document in (each for each in parsed if each.sort == "drill"):
        suite = None if raw.get("scenario") else _suite_of(raw.get("suite"), suites, document, quietly=unread)
        drills += read_drills(name, raw, document, suite or no_suite(document, settings), settings)
    with_tests = {drill.suite.path for drill in drills if not drill.tutorial}
    for drill in drills:
        with files.diagnostics.gathering():
            yield _case(drill._replace(beside_tests=drill.suite.path in with_tests), files, kind)
    files.declared += settings.inherited_secrets if drills else ()
    for suite in suites:
        checks = (suite.ready, *(part.ready for part in suite.parts))
        files.declared += passwords_in([suite.base_url or "", *(each.url or "" for each in checks if each)])
        for own in (suite.environment, *(part.environment for part in suite.parts)):
            files.declared += secrets_among(own)
    if not unread and all(drill.suite.name or drill.origin for drill in drills):
        for path in {suite.path for suite in suites} - {drill.suite.path for drill in drills}:
            files.diagnostics.error("this suite has no drills; give one `suite:` with its name, or delete it", path)


def _parse(name: str, path: Path, files: SuiteFiles) -> _File | None:
    """None for YAML of some other sort, such as a step's data."""
    try:
        raw, document = yaml_file.parse(read_text(path, limits.YAML_BYTES), path, files.diagnostics)
    except SetupError as error:
        files.diagnostics.errors += error.problems
        files.use(path)
        return _File(name, None, {}, Document(path, lambda _: 1, files.diagnostics))
    table = raw if isinstance(raw, dict) else {}
    sort = TYPES.get(str(table.get("type")))
    if raw is not None and not sort and not table.keys() & _TELLTALES:
        return None
    files.use(path)
    if not sort:
        what = (
            unknown("type", str(table["type"]), TYPES)
            if table.get("type")
            else "has no `type: drill` or `type: drill_suite`"
        )
        document.error("is empty" if raw is None else what, ("type",))
    return _File(name, sort, table, document)


def _evened(text: Any) -> list[str]:
    return unicodedata.normalize("NFC", str(text)).split()


def _suite_of(name: Any, suites: Sequence[DrillSuite], document: Document, *, quietly: bool) -> DrillSuite | None:
    """By its file, where the one beside the drill wins, or else by its description."""
    by_file = [suite for suite in suites if name in (suite.name, suite.path.stem)]
    beside = [suite for suite in by_file if suite.path.parent == document.path.parent]
    matches = beside or by_file or [suite for suite in suites if name and _evened(name) == _evened(suite.description)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        paths = " and ".join(os.path.relpath(suite.path, suite.root) for suite in matches)
        document.error(f"the suite {name!r} may be {paths}", ("suite",))
    elif not name:
        document.error("this drill names no suite; give `suite:` the stem of a `type: drill_suite` file", ("suite",))
    elif not quietly:
        document.error(
            f"its suite is missing: {unknown('suite', str(name), [s.path.stem for s in suites])}", ("suite",)
        )
    return None


def _case(drill: Drill, files: SuiteFiles, kind: Kind[Drill]) -> Case[Drill]:
    drill = with_kept_files(drill, files)
    asserts = [each for node in drill.nodes for each in node.asserts]
    goldens = tuple(dict.fromkeys(files.root / each.file for each in asserts if each.file))
    for golden in (golden for golden in goldens if golden.suffix == ".json" and not files.updating):
        with files.diagnostics.gathering():
            read_golden(golden)
    starting = next((node for node in drill.nodes if node.tool.name == agent.START), None)
    asks_for_triage = "triage" in (drill.on_fail, *(each.on_fail for each in asserts))
    own_stack = SetUp(f"drills of {files.shown(drill.suite.path)}", partial(brought_up, drill.suite))
    return Case(
        drill.id,
        kind,
        drill,
        (drill.document.path, drill.suite.path, *goldens),
        drill.document.line_of(("parameters", drill.number - 1)) if drill.number else 1,
        drill.tags,
        {} if drill.retries is None else {"retries": drill.retries},
        own_needs=Needs(bool(starting), any(ASSERTIONS[each.type].asks_a_model for each in asserts)),
        turns=_turns(starting, drill.document, files) if starting and starting.turns is not None else None,
        set_up=app.SET_UP if drill.origin else own_stack,
        allowed_hosts=app.reach_of(files.settings) if drill.origin else None,
        goldens=goldens,
        entry=drill.entry,
        only_with_tag=TUTORIAL if drill.tutorial else None,
        triage=True if asks_for_triage else False if drill.tutorial else None,
    )


def _turns(node: Node, document: Document, files: SuiteFiles) -> stand_ins.Scripted:
    """The path of a turn script, or its turns."""
    from test_agent.gateway.turns import turns_of

    keys = (*node.keys, "args", "turns")
    if isinstance(node.turns, str):
        if not (path := Path(os.path.normpath(files.root / node.turns))).is_file():
            raise SetupError(f"turns names {node.turns}, which the suite lacks", document.path, document.line_of(keys))
        return stand_ins.read_script(path, files)
    turns, used = turns_of(yaml_file.as_json(node.turns), document.path, lambda at: document.line_of((*keys, *at)))
    files.use(*used)
    return stand_ins.Scripted(files.shown(document.path), document.path, turns, used)
