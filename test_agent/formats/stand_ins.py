"""`ID@scripted` and `ID@recorded`: a live case again, with a turn script or a recording in place of its model."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from test_agent.agents.providers import WIRED
from test_agent.core.errors import SetupError, unknown
from test_agent.core.file_names import portable, stored_or_portable
from test_agent.core.suite_files import SuiteFiles
from test_agent.formats.kind import LIVE, Case
from test_agent.web.har.writer import leftovers_under

if TYPE_CHECKING:
    from test_agent.gateway.recordings.file import Recording
    from test_agent.gateway.turns import Turn
    from test_agent.web.har.site import Site

TURNS, RECORDINGS = "scripts/turns", "golden/recordings"
_BODIES = ".files"  # the ending of the folder beside a recording's HAR


class Scripted(NamedTuple):
    file: str  # within the suite
    path: Path
    turns: "Sequence[Turn]"
    files: tuple[Path, ...]  # all that it was read from


class Recorded(NamedTuple):
    file: str
    recording: "Recording"


def recording_path(root: Path, case: Case[Any]) -> Path:
    return root / stored_or_portable(root, f"{RECORDINGS}/{case.id}.json", ".json")


def load(cases: Sequence[Case[Any]], files: SuiteFiles, site: "Site | None") -> Iterator[Case[Any]]:
    """`site` is the suite's frozen one."""
    live = {case.id: case for case in cases if case.layer == LIVE}
    scripts = files.find(TURNS, ".json")
    ids = {portable(f"{name}.json", ".json").removesuffix(".json"): name for name in live}
    recordings, pages = (
        [
            (ids.get(name, name), path)
            for name, path in files.find(RECORDINGS, ending)
            if name in live or name in ids or path.parent.suffix != _BODIES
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
    files.use(*leftovers_under(files.root / RECORDINGS))
    for name, path in recordings:
        if name in live:
            yield from _recorded(live[name], path, hars.get(name), files)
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


def _scripted(case: Case[Any], script: Scripted, site: "Site | None") -> Case[Any]:
    return replace(
        case, id=f"{case.id}@scripted", files=(*case.files, *script.files), mock_model=script, site=site or {}
    )


def _recorded(case: Case[Any], path: Path, har: Path | None, files: SuiteFiles) -> Iterator[Case[Any]]:
    from test_agent.gateway.recordings.file import NewerFormat, read_recording
    from test_agent.web.har.reader import read_har
    from test_agent.web.har.recorded import har_of
    from test_agent.web.har.site import site_of

    own = [path, *filter(None, [har])]
    files.use(*own)
    try:
        recording = read_recording(path)
        if recording.provider not in WIRED:
            raise SetupError(f"names an {unknown('provider', recording.provider, WIRED)}", path)
        har = har_of(path, har)
        if recording.pages and har is None:
            raise SetupError(f"its pages are gone; restore {path.stem}.har, or record the case again", path)
        pages = read_har(har, path.parent, files.diagnostics, base=path.parent) if har else None
    except SetupError as error:
        if isinstance(error, NewerFormat) or not files.updating:
            files.diagnostics.errors += error.problems
        files.use(*path.with_suffix(_BODIES).glob("*"))
        return
    entries, bodies = (pages.entries, pages.files) if pages else ([], set())
    files.use(*bodies)
    mock_model = Recorded(files.shown(path), recording)
    yield replace(
        case, id=f"{case.id}@recorded", files=(*case.files, *own), mock_model=mock_model, site=site_of(entries)
    )
