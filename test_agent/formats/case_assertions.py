"""Assertions on a whole case, as a task and `assert` under `[case."…"]` have them, and the set-up that they need."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from test_agent.assertions.parser import AssertionScope, read_assertions
from test_agent.assertions.spec import AssertionSpec, Source
from test_agent.core.credentials import Keyring
from test_agent.core.errors import Problem
from test_agent.core.file_names import slug
from test_agent.core.keys import KeyPath
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.values import Document
from test_agent.core.yaml_file import from_json
from test_agent.formats.assertion_files import AssertionFiles, paths_of
from test_agent.formats.preconditions import Preconditions, app_set_up
from test_agent.runner.case import Case


def read_case_assertions(
    raw: Any, keys: KeyPath, document: Document, case_id: str, assertion_files: AssertionFiles
) -> Iterator[AssertionSpec]:
    """A golden that is given no name is called after the case."""
    scope = AssertionScope(document, default_file=slug(case_id.partition("/")[2]), known=None)
    for spec in read_assertions(raw, keys, scope):
        name = "judge" if spec.type == "semantic" else spec.type
        own = replace(spec, type=name, is_checked_before=spec.source is Source.DATABASE)
        yield assertion_files.placed(own, case_id, spec.line)


def with_assertions(case: Case, raw: Any, keys: KeyPath, document: Document, assertion_files: AssertionFiles) -> Case:
    """`raw` is as TOML gives it."""
    if not raw:
        document.error("this assert is empty", keys)
    specs = tuple(read_case_assertions(from_json(raw), keys, document, case.names[-1], assertion_files))
    return replace(case, assertions=(*case.assertions, *specs), files=(*case.files, *paths_of(specs)))


def with_the_app(cases: Sequence[Case], files: SuiteFiles) -> Iterator[Case]:
    """A case that checks the database, and has no set-up of its own, runs alone and on an app that was reset."""
    settings, app = files.settings, files.settings.app
    files.declared += settings.inherited_secrets if app.reset else ()
    for case in cases:
        first = next((spec for spec in case.assertions if spec.source is Source.DATABASE), None)
        if case.set_up or first is None:
            yield case
            continue
        preconditions = Preconditions(fresh=bool(app.reset), fixtures=(), line=case.line)
        set_up = app_set_up(preconditions, case.source, settings, Keyring({}, {}))
        lacking = [] if app.db else ["a db assertion needs a database: set db under [app], or APP_DB"]
        yield replace(
            case,
            set_up=replace(
                set_up,
                name=case.id if app.reset else set_up.name,  # after a reset, no other case bears on it
                base_url=app.base_url if app.has_base_url else None,
                problems=(*set_up.problems, *(Problem(what, first.defined_in, first.line) for what in lacking)),
            ),
        )
