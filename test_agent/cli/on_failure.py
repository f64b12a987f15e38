"""Running the commands of `[on_failure]` that are due, at most once for each invocation."""

from pathlib import Path

from test_agent.cli.invocation import Invocation
from test_agent.cli.loop import run_loop
from test_agent.core.results import Run
from test_agent.core.settings import Settings
from test_agent.runner.notifications import send_notifications


def notify(invocation: Invocation, settings: Settings, run: Run, folder: Path) -> None:
    if not invocation.layer or not any(settings.on_failure) or invocation.has_notified:
        return
    invocation.has_notified = True
    html = invocation.path_after("--html") if invocation.has_written else None
    report = (html or folder / "report.json").absolute()
    unescalated = {case.id for case in invocation.cases if not case.escalates}
    run_loop(
        send_notifications(settings, run, report, unescalated, lambda error: invocation.console.error(error, "warning"))
    )
