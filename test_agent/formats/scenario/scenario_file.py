"""Reading a scenario: its front matter, its assertions and its steps."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from test_agent.core import limits, values, yaml_file
from test_agent.core.errors import Diagnostics, SetupError, unknown
from test_agent.core.files import line_at, read_text
from test_agent.core.interpolation import NAME
from test_agent.core.keys import KeyPath, Reader
from test_agent.core.settings import Settings
from test_agent.core.suite_files import SuiteFiles
from test_agent.core.values import Document
from test_agent.formats import app
from test_agent.formats.drill.nodes import Assert
from test_agent.formats.drill.origin import digest_of
from test_agent.formats.kind import Case, Kind, Needs
from test_agent.formats.scenario.steps import WrittenStep, find_steps
from test_agent.formats.tables import entries, table
from test_agent.matchers import jq_filter
from test_agent.matchers.pixels import THRESHOLD
from test_agent.tools.app_assertions import ASSERTIONS, request_line


class Scenario(NamedTuple):
    name: str
    path: Path
    settings: Settings
    digest: str
    title: str
    tags: tuple[str, ...]
    preconditions: app.Preconditions
    asserts: tuple[Assert, ...]  # cheapest first
    any_step: bool
    body: str
    steps: Sequence[WrittenStep]

    @property
    def wanted_values(self) -> list[str]:
        """Those that its assertions need the model to save."""
        names = (name for each in self.asserts for name in re.findall(_PLACEHOLDER, f"{each.request} {each.expected}"))
        return [name for name in dict.fromkeys(names) if ":" not in name and name not in app.DB_NAMES]

    def place(self, line: int) -> str:
        return f"At {self.path.relative_to(self.settings.root)}:{line}"


_PLACEHOLDER = r"\{\{([\w:-]+)\}\}"


def _skip(value: Any) -> str | None:
    if str(value).strip().lower() in ("0", "null", "~", "none"):
        return None
    try:
        return "is skipped by its file" if values.boolean(value) else None
    except ValueError:
        return f"is skipped: {' '.join(values.words(value).split())}"


FRONT: dict[str, Reader] = {
    **dict.fromkeys(("id", "title", "description"), values.words),
    **dict.fromkeys(("preconditions", "assertions"), values.anything),
    "tags": values.one_or_more,
    "assertions_at": values.one_of("time", ("end", "any_step")),
    "skip": _skip,
}


def cases_in(found: Sequence[tuple[str, Path]], files: SuiteFiles, kind: Kind[Scenario]) -> Iterator[Case[Scenario]]:
    settings, own = files.settings, files.settings.scenarios
    taken: dict[str, Path] = {}
    for name, path in found:
        with files.diagnostics.gathering():
            text = read_text(path, limits.YAML_BYTES)
            # Notes that lie among the cases have neither front matter nor steps.
            if path.is_relative_to(files.root / "cases") and not re.search(
                r"\A\s*---|(?m:^ ?1[.)]\s|^assertions:)", text
            ):
                continue
            earlier = len(files.diagnostics.warnings)
            front, document, body, first_line = _split(text, path, files.diagnostics)
            cut_short = {warning.line for warning in files.diagnostics.warnings[earlier:]}
            given = table(document, front, (), FRONT)
            if (first := taken.setdefault(given.get("id", name).casefold(), path)) != path:
                document.error(f"the id {given.get('id', name)} is also that of {files.shown(first)}", ("id",))
            listed = (
                _assertion(entry, keys, document, cut_short)
                for keys, entry in entries(document, given.get("assertions"), ("assertions",))
            )
            asserts = tuple(sorted(filter(None, listed), key=lambda each: list(ASSERTIONS).index(each.type)))
            preconditions = app.read_preconditions(document, given.get("preconditions"), ("preconditions",))
            steps = find_steps(body, path, first_line, files.diagnostics)
            tags, any_step = given.get("tags", ()), given.get("assertions_at", own.assertions_at) == "any_step"
            facts = (name, path, settings, digest_of(text), given.get("title", name), tags, preconditions, asserts)
            yield Case(
                f"scenario/{name}",
                kind,
                Scenario(*facts, any_step, body.strip(), steps),
                (path,),
                tags=tags,
                own_needs=Needs(model=True, vision_model=own.vision if own.screenshots else None),
                set_up=app.SET_UP,
                allowed_hosts=app.reach_of(settings),
                skip=given.get("skip"),
                escalates=own.escalates,
                facts={"steps": len(steps)},
            )
        files.use(path)
    if taken:
        files.declared += settings.inherited_secrets


def _split(text: str, path: Path, diagnostics: Diagnostics) -> tuple[Any, Document, str, int]:
    """The front matter, and the rest with its first line."""
    if not (start := re.match(r"\s*---[ \t]*\n", text)):
        raise SetupError("has no front matter; start it with YAML between two lines of ---", path)
    if not (end := re.compile(r"(?m)^(?:---|\.\.\.)[ \t]*$").search(text, start.end())):
        raise SetupError(
            "its front matter never ends; close it with a line of ---", path, line_at(text, start.end() - 1)
        )
    front, document = yaml_file.parse(text[start.end() : end.start()], path, diagnostics, line_at(text, start.end()))
    return front, document, text[end.end() :], line_at(text, end.end())


def _assertion(entry: Any, keys: KeyPath, document: Document, cut_short: set[int]) -> Assert | None:
    """`cut_short` has the lines of which YAML took a part for a comment."""
    if not isinstance(entry, dict) or len(entry) != 1:
        document.error("an assertion is one key with its value, such as `- url_contains: /home`", keys)
        return None
    ((sort, raw),), request = entry.items(), None
    if sort not in ASSERTIONS:
        document.error(unknown("assertion", sort, ASSERTIONS), keys)
        return None
    if sort == "json":
        parts = table(
            document,
            raw,
            (*keys, sort),
            {"request": lambda text: request_line(_as_in_a_drill(text, sort)), "jq": values.words},
            "request",
            "jq",
        )
        if len(parts) < 2:
            return None
        raw, request = parts["jq"], parts["request"]
    reader, line = ASSERTIONS[sort].reader, document.line_of(keys)
    if line in cut_short:
        document.error("a part of this assertion is taken for a comment; put it in quotes", keys)
    read = document.table({sort: raw}, keys, {sort: lambda value: _checked(_as_in_a_drill(value, sort), reader)})
    source = str(ASSERTIONS[sort].source)
    return Assert(sort, read[sort], source, None, THRESHOLD, (), line, None, request) if read else None


def _as_in_a_drill(raw: Any, sort: str) -> str:
    """With each placeholder as `{{NAME}}`. In a request's path, `{name}` is any segment, and in jq an object."""
    urls = "|".join(app.URL_NAMES)
    # Paths count from the app's address anyway, which the browser may spell in another way.
    text = re.sub(rf"\$(?:{urls})\b|\$?\{{\{{?(?:{urls})(?::?-[^}}]{{0,2000}})?\}}\}}?", "", values.words(raw)).strip()
    single = rf"(?<!\{{)\{{({NAME})\}}"
    return values.text(text if sort in ("status_code", "json") else re.sub(single, r"{{\1}}", text))


def _checked(text: str, reader: Reader) -> str:
    reader(re.sub(_PLACEHOLDER, "0", text))
    return text


def verify_scenario(scenario: Scenario, diagnostics: Diagnostics) -> None:
    app.verify(scenario.preconditions, scenario.path, scenario.settings, diagnostics)
    for each in (each for each in scenario.asserts if each.type == "json"):
        with diagnostics.gathering():
            jq_filter.verify(re.sub(_PLACEHOLDER, "0", each.expected), scenario.path, each.line, {"step": None})
