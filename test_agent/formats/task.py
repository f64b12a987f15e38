"""`task/N`: the agent is given the task in `cases/N.yaml`, and assertions judge what it did.

A YAML list, or `cases/N.jsonl`, gives `task/N/ID` for each of its tasks.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from test_agent.actions.agent import AskAgent
from test_agent.assertions.keys import assertions_key
from test_agent.assertions.spec import AssertionSpec
from test_agent.core import exact_json, limits, values, yaml_file
from test_agent.core.errors import Diagnostics, SetupError
from test_agent.core.files import read_text
from test_agent.core.keys import Key, KeyPath
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.values import Document
from test_agent.core.yaml_tables import COUNT, table, text_key, texts_key
from test_agent.formats.assertion_files import AssertionFiles, lint_missing_goldens, paths_of
from test_agent.formats.case_assertions import read_case_assertions
from test_agent.formats.task_text import read_task
from test_agent.matchers.answer import stands_in
from test_agent.runner.case import Case

TASK_KEYS = {
    "id": Key("string", "Its name within a file of several tasks.", values.name),
    "name": text_key("A title for readers."),
    "task": text_key("What the agent is to do.", required=True),
    "tags": texts_key("For --tag."),
    "assert": assertions_key("What must hold afterwards."),
    "judge_context": texts_key("Rubrics, each of which is a `judge` assertion."),
    "max_steps": Key("integer", "For {max_steps} in the agent's command.", COUNT),
}
TASK = Key(
    "object", "What the agent is to do, and what must hold.", fields=TASK_KEYS, any_of=("assert", "judge_context")
)
_OF_A_DRILL = {"type", "nodes", "suite"}

_Entry = tuple[Any, KeyPath, Document]  # a task as it is written, and where


def load(found: Sequence[tuple[str, Path]], files: SuiteFiles) -> Iterator[Case]:
    assertion_files = AssertionFiles(files)
    for name, path in found:
        try:
            entries, is_a_list = _lines(path, files) if path.suffix.lower() == ".jsonl" else _yaml(path, files)
        except SetupError as error:
            files.diagnostics.errors += error.problems
            files.use(path)
            continue
        if entries:
            files.use(path)
        for entry in entries:
            with files.diagnostics.gathering():
                yield from _case(name, entry, is_a_list, files, assertion_files)


def _is_a_task(raw: Any) -> bool:
    """A misspelt `task` must not make a case vanish, so its other keys tell too."""
    return (
        isinstance(raw, dict)
        and bool(raw.keys() & {"task", "assert", "judge_context"})
        and not raw.keys() & _OF_A_DRILL
    )


def _yaml(path: Path, files: SuiteFiles) -> tuple[list[_Entry], bool]:
    raw, document = files.yaml(path)
    if isinstance(raw, dict) and raw.get("type") == "task":
        raise SetupError("a task has no `type`; delete this line", path, document.line_of(("type",)))
    if isinstance(raw, list) and any(map(_is_a_task, raw)):
        return [(each, (at,), document) for at, each in enumerate(raw)], True
    return [(raw, (), document)] if _is_a_task(raw) else [], False


def _lines(path: Path, files: SuiteFiles) -> tuple[list[_Entry], bool]:
    """A file whose first object has no `task` is some other data."""
    try:
        text = read_text(path)
    except SetupError:
        with suppress(OSError), open(path, "rb") as file:  # other data may be of any size
            if b'"task"' in file.readline(limits.MB):
                raise
        return [], True
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    entries: list[_Entry] = []
    for number, line in lines:
        try:
            raw = exact_json.loads(line)
        except exact_json.JsonError as error:
            if not entries and not _looks_like_tasks(text):
                break
            raise SetupError(f"is not valid JSON: {error}. Each task takes one line", path, number) from None
        if not entries and not (isinstance(raw, dict) and "task" in raw):
            break
        if re.search("[\0\ud800-\udfff]", "".join(exact_json.strings_in(raw))):
            raise SetupError("contains a NUL or half of a surrogate pair, which is not allowed", path, number)
        if len(entries) >= limits.TABLE_ROWS:
            raise SetupError(f"has more than the limit of {limits.TABLE_ROWS:,} tasks", path, number)
        document = Document(path, partial(lambda own, _: own, number), files.diagnostics)
        entries.append((yaml_file.from_json(_without_nulls(raw)), (), document))
    return entries, True


def _looks_like_tasks(text: str) -> bool:
    return '"task"' in text[:10_000]


def _without_nulls(raw: Any) -> Any:
    """A program that writes JSON gives null for a column that a task leaves empty."""
    if not isinstance(raw, dict):
        return raw
    kept = {key: value for key, value in raw.items() if value is not None}
    return (
        kept | {"assert": list(map(_without_nulls, kept["assert"]))} if isinstance(kept.get("assert"), list) else kept
    )


def _case(name: str, entry: _Entry, is_listed: bool, files: SuiteFiles, placer: AssertionFiles) -> Iterator[Case]:
    raw, keys, document = entry
    given, line = table(document, raw, keys, TASK_KEYS), document.line_of(keys)
    if not isinstance(raw, dict) or "task" not in given:
        return
    if is_listed and not given["id"]:
        if not raw.get("id"):
            document.error("a task in a file of several needs an id", keys)
        return
    case_id = f"task/{name}/{given['id']}" if is_listed else f"task/{name}"
    task = read_task(given["task"], document.path, document.line_of((*keys, "task")))
    rubrics = [{"judge": text} for text in given["judge_context"]]
    if not raw.get("assert") and not raw.get("judge_context"):
        document.error("a task needs an assertion, under `assert`", (*keys, "task"))
    specs: list[AssertionSpec] = []
    for key, written in (("assert", given["assert"]), ("judge_context", rubrics)):
        specs += read_case_assertions(written, (*keys, key), document, case_id, placer)
    yield Case(
        id=case_id,
        target=files.settings.target,
        action=AskAgent(task, given["max_steps"]),
        assertions=tuple(specs),
        files=(document.path, *paths_of(specs)),
        line=line,
        tags=given["tags"],
        facts={"title": given["name"]} if given["name"] else {},
        logs_the_app=True,
        linter=partial(_lint, task, files.root),
    )


def _lint(task: str, root: Path, case: Case, diagnostics: Diagnostics) -> None:
    lint_missing_goldens(root, case, diagnostics)
    if case.assertions and not case.mock_model and all(_is_met_by(task, spec) for spec in case.assertions):
        diagnostics.warn(
            "an answer that only repeats the task passes; check what the agent did too", case.source, case.line
        )


def _is_met_by(task: str, spec: AssertionSpec) -> bool:
    if spec.type != "answer" or spec.options["match"] not in ("contains", "substring"):
        return False
    return stands_in(task, spec.value, spec.options["match"])
