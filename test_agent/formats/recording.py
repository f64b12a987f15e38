"""`ID@recorded`: a live case with its recording and the pages of that."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from test_agent.agents.providers import WIRED
from test_agent.core.errors import SetupError, unknown
from test_agent.core.suite_files import SuiteFiles
from test_agent.gateway.recordings.file import NewerFormat, read_recording
from test_agent.runner.case import Case, Recorded
from test_agent.web.har.entry import BODIES_ENDING
from test_agent.web.har.reader import read_har
from test_agent.web.har.recorded import har_of
from test_agent.web.site import site_of


def recorded_case(case: Case, path: Path, har: Path | None, files: SuiteFiles) -> Iterator[Case]:
    """Nothing, if it cannot be read."""
    own = [path, *filter(None, [har])]
    files.use(*own)
    try:
        recording = read_recording(path)
        if recording.provider not in WIRED:
            raise SetupError(f"names an {unknown('provider', recording.provider, WIRED)}", path)
        har = har_of(path, har)
        if recording.pages and har is None:
            raise SetupError(f"its pages are missing; restore {path.stem}.har, or record the case again", path)
        pages = read_har(har, path.parent, files.diagnostics, base=path.parent) if har else None
    except SetupError as error:
        if isinstance(error, NewerFormat) or not files.updating:
            files.diagnostics.errors += error.problems
        files.use(*path.with_suffix(BODIES_ENDING).glob("*"))
        return
    entries, bodies = (pages.entries, pages.files) if pages else ([], set())
    files.use(*bodies)
    mock_model = Recorded(files.shown(path), recording)
    yield replace(
        case, id=f"{case.id}@recorded", files=(*case.files, *own), mock_model=mock_model, site=site_of(entries)
    )
