"""Every file format. A format's module is imported only if the suite has a file for it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from test_agent.assertions.keys import TOLERANCES, UNORDERED, VOLATILE
from test_agent.assertions.registry import ASSERTIONS
from test_agent.core import values
from test_agent.core.keys import Key
from test_agent.core.lazy import Lazy
from test_agent.core.results import DETERMINISTIC, LIVE
from test_agent.core.suite_files import SuiteFiles
from test_agent.gateway.tool_policy import TOOL_POLICY_KEYS
from test_agent.matchers.javascript import DEFAULT_CALLS
from test_agent.matchers.volatile import read_paths
from test_agent.runner.case import Case

Found = Sequence[tuple[str, Path]]  # files, each with its name


class Format(NamedTuple):
    name: str  # starts the ids of its cases
    folders: tuple[str, ...]
    endings: tuple[str, ...]
    load: Callable[[Found, SuiteFiles], Iterator[Case]]
    options: Mapping[str, Key] = {}  # its own keys under [case."…"]
    # Its cases again, for options that change their action or assertions. A case that is left out is dropped.
    apply_options: Callable[[Sequence[Case], SuiteFiles], Iterator[Case]] | None = None

    def find(self, files: SuiteFiles) -> Found:
        return [
            each
            for folder in self.folders
            for each in files.find(folder, *self.endings, outside="turns" if folder == "scripts" else None)
        ]


_GOLDEN_KEYS = {
    "volatile": VOLATILE._replace(reader=read_paths, or_one=False),
    "unordered": UNORDERED._replace(reader=read_paths, or_one=False),
    "tolerance": TOLERANCES,
}
_SCRAPE_KEYS = {
    "calls": Key("array", "Regexes that the saved script must match.", values.regexes, DEFAULT_CALLS, items=values.TEXT)
}
_PROBE_KEYS = {
    "allow_empty": ASSERTIONS["probe"].options["allow_empty"],
    "layer": values.choice("layer", (DETERMINISTIC, LIVE), "A live probe reads the real web.", DETERMINISTIC),
    "fallback": Key("string", "Another script, which runs after a failure.", values.text),
}

DRILL = Format("drill", ("cases", "drills"), (".yaml", ".yml"), Lazy("formats.drill.loader:load"), TOOL_POLICY_KEYS)
FORMATS = (
    Format(
        "replay",
        ("scripts",),
        (".js",),
        Lazy("formats.replay:load"),
        _GOLDEN_KEYS,
        Lazy("formats.replay:apply_options"),
    ),
    Format("qa", ("cases",), (".tsv", ".csv"), Lazy("formats.qa.loader:load"), TOOL_POLICY_KEYS),
    Format("task", ("cases",), (".yaml", ".yml", ".jsonl"), Lazy("formats.task:load"), TOOL_POLICY_KEYS),
    Format(
        "scrape",
        ("cases",),
        (".task",),
        Lazy("formats.scrape:load"),
        _SCRAPE_KEYS | TOOL_POLICY_KEYS,
        Lazy("formats.scrape:apply_options"),
    ),
    DRILL,
    Format("scenario", ("cases", "scenarios"), (".md",), Lazy("formats.scenario.loader:load"), TOOL_POLICY_KEYS),
    Format(
        "probe",
        ("scripts",),
        (".ts",),
        Lazy("formats.probe:load"),
        _GOLDEN_KEYS | _PROBE_KEYS,
        Lazy("formats.probe:apply_options"),
    ),
)


def load_cases(files: SuiteFiles) -> list[Case]:
    cases: list[Case] = []
    all_read = True  # of the formats that may have baselines
    for each in FORMATS:
        taken = {case.source for case in cases}  # tasks and drills share a folder and an ending
        if found := [pair for pair in each.find(files) if pair[1] not in taken]:
            errors = len(files.diagnostics.errors)
            cases += each.load(found, files)
            all_read &= each.name not in ("drill", "scenario") or len(files.diagnostics.errors) == errors
    for name, path in files.find("golden", ".json", outside="recordings"):
        files.needs_a_case(path, f"this golden has no script; restore scripts/{name}.js, or delete it")
    for name, path in files.invariants():
        files.needs_a_case(path, f"this invariant has no task; restore cases/{name}.task, or delete it")
    for path in files.baselines() if all_read else ():  # else what is unused may only be unread
        files.needs_a_case(path, "no drill has this baseline; restore its visual_match, or delete it")
    return cases


def with_options_applied(cases: Sequence[Case], files: SuiteFiles) -> list[Case]:
    for each in FORMATS:
        if each.apply_options and (own := [case for case in cases if case.kind == each.name]):
            changed = {case.id: case for case in each.apply_options(own, files)}
            cases = [changed.get(case.id, case) for case in cases if case.kind != each.name or case.id in changed]
    return list(cases)
