"""A run that never started takes the place of the one before it, which would otherwise pass for its result."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from test_agent.core.errors import SetupError
from test_agent.core.files import write_file
from test_agent.core.runs import TIME_FORMAT, Run
from test_agent.reporters.registry import remove_rendered
from test_agent.reporters.report_json import report_text
from test_agent.reporters.run_folder import OWN_FOLDER, REPORT, SIDES, note_as_last, read_run

_AGENT = dict.fromkeys(("name", "binary", "version", "replays", "provider", "model", "base_url"))


def unstarted_run(layer: str, why: str) -> Run:
    now = time.strftime(TIME_FORMAT, time.gmtime())
    return Run(layer, now, {**_AGENT, "direct": False, "sealed": False}, (), faults=(f"the run did not start: {why}",))


def replace_last_run(root: Path, run: Run) -> Path:
    """In one fixed folder, so that mistyped commands push no real run out of the 20 that are kept."""
    folder = root / OWN_FOLDER / "not-started"
    note_as_last(root, folder)
    with suppress(SetupError):
        write_file(folder / REPORT, report_text(run))
    return folder


def mark_as_outdated(out: Path, run: Run) -> None:
    """The earlier run keeps its results and files, since it may be a baseline. Only what is rendered from it goes."""
    if not os.path.exists(out / REPORT):  # then it is not green
        return
    with suppress(SetupError, OSError):
        earlier = read_run(out)
        own_faults = earlier.faults[:-1] if earlier.outdated else earlier.faults
        faults = (*own_faults, f"this report is outdated, as {run.faults[0]}")
        write_file(out / REPORT, report_text(replace(earlier, outdated=True, complete=False, faults=faults)))
        remove_rendered(out)


def mark_sides_as_outdated(out: Path, run: Run) -> None:
    """The same for the folder of a comparison."""
    for side in (out / name for name in SIDES if os.path.exists(out / name / REPORT)):
        mark_as_outdated(side, run)
        with suppress(OSError):
            remove_rendered(out)


def unless_outdated(run: Run) -> Run:
    """An outdated run stands for the one that did not start."""
    if not run.outdated:
        return run
    return replace(unstarted_run(run.layer, ""), started=run.started, faults=run.faults[-1:])
