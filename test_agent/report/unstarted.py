"""A run that never started takes the place of the one before it, which would otherwise pass for its result."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from test_agent.core.errors import SetupError
from test_agent.core.files import write_file
from test_agent.core.redaction import Secrets
from test_agent.core.results import Run
from test_agent.report.report_json import report_text
from test_agent.report.run_folder import OWN_FOLDER, REPORT, RunFolder, note_as_last, read_run

_AGENT = dict.fromkeys(("name", "binary", "version", "replays", "provider", "model", "base_url"))


def unstarted_run(layer: str, why: str) -> Run:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return Run(layer, now, {**_AGENT, "direct": False, "sealed": False}, (), faults=(f"the run did not start: {why}",))


def replace_last_run(root: Path, run: Run) -> Path:
    """In one fixed folder, so that mistyped commands push no real run out of the 20 that are kept."""
    folder = root / OWN_FOLDER / "not-started"
    note_as_last(root, folder)
    with suppress(SetupError):
        write_file(folder / REPORT, report_text(run))
    return folder


def replace_earlier_run(root: Path, out: Path, run: Run) -> None:
    """Where `out` holds other files too, nothing is deleted: an earlier report only gains the fault."""
    if not os.path.exists(out / REPORT):  # then it is not green
        return
    try:
        RunFolder.create(root, out, run, Secrets()).finish(run)
    except SetupError:
        with suppress(SetupError):
            outdated = replace(read_run(out), faults=tuple(f"this report is outdated, as {why}" for why in run.faults))
            write_file(out / REPORT, report_text(outdated))
