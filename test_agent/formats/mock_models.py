"""`ID@scripted` and `ID@recorded`: a live case again, with a turn script or a recording in place of its model."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from test_agent.core.file_names import portable, stored_or_portable
from test_agent.core.results import LIVE
from test_agent.core.suite_files import SuiteFiles
from test_agent.runner.case import Case, Scripted
from test_agent.web.har.entry import BODIES_ENDING

if TYPE_CHECKING:
    from test_agent.web.site import Site

TURNS, RECORDINGS = "scripts/turns", "golden/recordings"


def recording_path(root: Path, case: Case) -> Path:
    return root / stored_or_portable(root, f"{RECORDINGS}/{case.names[-1]}.json", ".json")


def load(cases: Sequence[Case], files: SuiteFiles, site: "Site | None") -> Iterator[Case]:
    """`site` is the suite's frozen one."""
    live = {case.id: case for case in cases if case.layer == LIVE}
    scripts = files.find(TURNS, ".json")
    ids = {portable(f"{name}.json", ".json").removesuffix(".json"): name for name in live}
    recordings, pages = (
        [
            (ids.get(name, name), path)
            for name, path in files.find(RECORDINGS, ending)
            if name in live or name in ids or path.parent.suffix != BODIES_ENDING
        ]
        for ending in (".json", ".har")
    )
    yield from (_scripted(case, case.turns, site) for case in live.values() if case.turns)
    for name, path in scripts:
        if name in live and not ((own := live[name].turns) and own.path == path):
            files.use(path)
            with files.diagnostics.gathering():
                yield _scripted(live[name], read_script(path, files), site)
    hars = dict(pages)
    if (files.root / RECORDINGS).is_dir():
        from test_agent.web.har.writer import leftovers_under

        files.use(*leftovers_under(files.root / RECORDINGS))
    for name, path in recordings:
        if name in live:
            from test_agent.formats.recording import recorded_case

            yield from recorded_case(live[name], path, hars.get(name), files)
    for what, found in (("turn script", scripts), ("recording", recordings), ("recording's HAR file", pages)):
        for name, path in found:
            if not files.is_used(path):
                files.use(path)
                near = files.diagnostics.suggestion(name, live, 0.8)
                meant = f"; did you mean {near}?" if near else "; rename it, or delete it"
                lacks = "recording; restore that, or delete this" if name in live else f"live case {name}{meant}"
                files.diagnostics.error(f"this {what} has no {lacks}", path)


def read_script(path: Path, files: SuiteFiles) -> Scripted:
    from test_agent.gateway.turns import read_turns

    turns, used = read_turns(path)
    files.use(*used)
    return Scripted(os.path.relpath(path, files.root), path, turns, used)


def _scripted(case: Case, script: Scripted, site: "Site | None") -> Case:
    return replace(
        case, id=f"{case.id}@scripted", files=(*case.files, *script.files), mock_model=script, site=site or {}
    )
