"""Reading a scenario: its front matter, its assertions and its steps."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from test_agent.actions.model_steps.action import ModelSteps
from test_agent.actions.model_steps.instructions import Instructions
from test_agent.assertions.keys import assertions_key
from test_agent.assertions.parser import AssertionScope, read_assertions
from test_agent.assertions.registry import ASSERTIONS
from test_agent.assertions.spec import Source
from test_agent.core import limits, values, yaml_file
from test_agent.core.credentials import Keyring, variable_for
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.file_names import slug
from test_agent.core.files import line_at, read_text
from test_agent.core.interpolation import DB_NAMES, URL_NAMES, credentials_in, doubled, fill_app_names, without_base_url
from test_agent.core.keys import Key
from test_agent.core.settings import Settings
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.values import Document
from test_agent.core.yaml_tables import table, text_key, texts_key
from test_agent.formats.assertion_files import AssertionFiles, lint_missing_goldens, paths_of
from test_agent.formats.preconditions import (
    PRECONDITIONS,
    Preconditions,
    app_hosts,
    app_set_up,
    digest_of,
    read_preconditions,
)
from test_agent.formats.scenario.steps import find_steps
from test_agent.runner.case import Case


def _skip(value: Any) -> str | None:
    if str(value).strip().lower() in ("0", "null", "~", "none"):
        return None
    try:
        return "is skipped by its file" if values.boolean(value) else None
    except ValueError:
        return f"is skipped: {' '.join(values.words(value).split())}"


SCENARIO_KEYS = {
    "id": text_key("A name that no other scenario has. The default is its file's."),
    "title": text_key("Its heading for the model. The default is its file's name."),
    "description": text_key("A note for readers."),
    "tags": texts_key("For --tag."),
    "preconditions": PRECONDITIONS,
    "assertions": assertions_key("What must hold after the steps."),
    "assertions_at": values.choice("time", ("end", "any_step"), "When they count. The default is the suite's."),
    "skip": Key(("boolean", "string"), "True, or the reason to skip it.", _skip),
}


def load(found: Sequence[tuple[str, Path]], files: SuiteFiles) -> Iterator[Case]:
    ids: dict[str, Path] = {}
    assertion_files = AssertionFiles(files)
    for name, path in found:
        with files.diagnostics.gathering():
            text = read_text(path, limits.YAML_BYTES)
            # Notes that lie among the cases have neither front matter nor steps.
            is_like_one = re.search(r"\A\s*---|(?m:^ ?1[.)]\s|^assertions:)", text)
            if path.is_relative_to(files.root / "cases") and not is_like_one:
                continue
            yield _read(name, path, text, ids, files, assertion_files)
        files.use(path)
    if ids:
        files.declared += files.settings.inherited_secrets


def _read(
    name: str, path: Path, text: str, ids: dict[str, Path], files: SuiteFiles, assertion_files: AssertionFiles
) -> Case:
    settings, diagnostics = files.settings, files.diagnostics
    earlier_warnings = len(diagnostics.warnings)
    front, document, body, first_line = _split(text, path, diagnostics)
    cut_by_a_comment = {warning.line for warning in diagnostics.warnings[earlier_warnings:]}
    given = table(document, front, (), SCENARIO_KEYS)
    if (first := ids.setdefault((own_id := given["id"] or name).casefold(), path)) != path:
        document.error(f"the id {own_id} is also used by {files.shown(first)}", ("id",))

    specs = []
    scope = AssertionScope(document, default_file=slug(name), known=None, respell=_respelt)
    for spec in read_assertions(given["assertions"], ("assertions",), scope):
        if spec.line in cut_by_a_comment:
            diagnostics.error("a part of this assertion is read as a comment; put it in quotes", path, spec.line)
        specs.append(assertion_files.placed(spec, f"line {spec.line} in scenario/{name}", spec.line))
    assertions = tuple(sorted(specs, key=lambda spec: list(ASSERTIONS).index(spec.type)))  # cheapest first

    preconditions = read_preconditions(document, given["preconditions"])
    steps = find_steps(body, path, first_line, diagnostics)
    app = settings.app
    return Case(
        id=f"scenario/{name}",
        target=settings.target,
        set_up=app_set_up(preconditions, path, settings, _keyring(body, settings)),
        action=ModelSteps(
            instructions=Instructions(
                title=given["title"] or name, body=body.strip(), steps=steps, assertions=assertions
            ),
            any_step=(given["assertions_at"] or app.assertions_at) == "any_step",
            vision_model=app.vision if app.screenshots else None,
        ),
        assertions=assertions,
        files=(path, *paths_of(assertions)),
        tags=given["tags"],
        options={"retries": 1},
        facts={"steps": len(steps)},
        drill_header=_drill_header(given["title"] or name, files.shown(path), text, preconditions, given["tags"]),
        allowed_hosts=app_hosts(settings),
        skip=given["skip"],
        escalates=app.escalates,
        linter=partial(_lint, files.root),
    )


def _split(text: str, path: Path, diagnostics: Diagnostics) -> tuple[Any, Document, str, int]:
    """The front matter, and the rest with its first line."""
    if not (start := re.match(r"\s*---[ \t]*\n", text)):
        raise SetupError("has no front matter; start it with YAML between two lines of ---", path)
    if not (end := re.compile(r"(?m)^(?:---|\.\.\.)[ \t]*$").search(text, start.end())):
        line = line_at(text, start.end() - 1)
        raise SetupError("its front matter never ends; close it with a line of ---", path, line)
    front, document = yaml_file.parse(text[start.end() : end.start()], path, diagnostics, line_at(text, start.end()))
    return front, document, text[end.end() :], line_at(text, end.end())


def _respelt(text: str, name: str) -> str:
    """With each placeholder as `{{NAME}}`. In a request's path, `{name}` is any segment, and in jq an object."""
    assertion = ASSERTIONS[name]
    if assertion.source in (Source.APP, Source.DATABASE, Source.REQUESTS, Source.PAGE):
        # Paths count from the app's address anyway, which the browser may spell in another way.
        text = without_base_url(text).strip()
    else:
        text = fill_app_names(text, {each: f"{{{{{each}}}}}" for each in (*URL_NAMES, *DB_NAMES)})
    return text if name == "status_code" or assertion.language == "jq" else doubled(text)


def _keyring(body: str, settings: Settings) -> Keyring:
    """Only the credentials that the file names, so that a page cannot talk the model into using another."""
    named = set(map(variable_for, credentials_in(body)))
    return Keyring({variable: each for variable, each in settings.credentials.items() if variable in named}, {})


def _drill_header(
    title: str, file: str, text: str, preconditions: Preconditions, tags: Sequence[str]
) -> dict[str, Any]:
    state = "fresh" if preconditions.fresh else "running"
    return {
        "description": title,
        "scenario": file,
        "scenario_digest": digest_of(text),
        "preconditions": {"server_state": state, "fixtures": list(preconditions.fixtures)},
        "drill_config": {"tags": list(tags)},
    }


def _lint(root: Path, case: Case, diagnostics: Diagnostics) -> None:
    lint_missing_goldens(root, case, diagnostics)
    if case.mock_model is None and not case.assertions:
        diagnostics.warn("this scenario has no assertion, so it passes on the model's own report", case.source)
