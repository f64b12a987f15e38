"""What `test_agent` offers to a Python program. docs/reference/python-api.md describes it."""

import asyncio
from concurrent.futures import wait
from pathlib import Path
from typing import Unpack

from test_agent.api.job import Job, QuietConsole
from test_agent.api.keywords import Keywords, StrPath, read_keyword, read_request, text_or_path
from test_agent.core.errors import SetupError
from test_agent.core.results import Verdict
from test_agent.reporters.run_folder import find_run, read_run
from test_agent.reporters.run_report import CaseReport, RunReport, run_report
from test_agent.reporters.unstarted import unless_outdated

__all__ = ["CaseReport", "RunReport", "SetupError", "Verdict", "load_run", "run", "run_async"]
__tracebackhide__ = True  # pytest would show `env`


def run(suite: StrPath = ".", **keywords: Unpack[Keywords]) -> RunReport:
    """Run a suite as the command does, and print nothing. A case that fails is in the report, and raises nothing.

    Raises `SetupError` if the run cannot be made.
    """
    job = Job(read_request(suite, keywords))
    try:
        wait([job.future])
    except BaseException:  # such as Ctrl-C
        job.stop()
        job.wait_for_the_end()
        raise
    return job.report()


async def run_async(suite: StrPath = ".", **keywords: Unpack[Keywords]) -> RunReport:
    """`run`, while your loop goes on. Cancelling it stops the run, and waits until that has cleaned up."""
    job = Job(read_request(suite, keywords))
    ended = asyncio.wrap_future(job.future)
    ended.add_done_callback(asyncio.Future.exception)  # `report` raises it, and asyncio need not log it
    try:
        await asyncio.wait([ended])
    except asyncio.CancelledError:
        job.stop()
        await asyncio.wait([ended])
        raise
    return job.report()


def load_run(folder: StrPath | None = None, *, suite: StrPath = ".") -> RunReport:
    """A finished run, from its folder or its report.json. The default is the suite's last one.

    Raises `SetupError` if there is none, or it cannot be read.
    """

    def load() -> RunReport:
        name = None if folder is None else read_keyword("folder", folder, text_or_path)
        path: Path = find_run(read_keyword("suite", suite), name).absolute()
        stored = unless_outdated(read_run(path))
        return run_report(stored, path.parent if path.is_file() else path, stored.exit_code)

    return QuietConsole({}).result_of(load)
