"""Running the commands of `[on_failure]` that are due, at most once for each invocation."""

from pathlib import Path

from test_agent.cli.invocation import Invocation
from test_agent.cli.loop import run_loop
from test_agent.core.runs import Run
from test_agent.core.settings import DEFAULT_TARGET, Settings
from test_agent.runner.notifications import send_notifications


def notify(invocation: Invocation, settings: Settings, run: Run, folder: Path) -> None:
    if not invocation.layer or invocation.target != DEFAULT_TARGET:
        return
    if not any(settings.on_failure) or invocation.has_notified:
        return
    invocation.has_notified = True
    html = invocation.path_after("--html") if invocation.has_written else None
    report = (html or folder / "report.json").absolute()
    run_loop(
        send_notifications(
            settings, run, report, invocation.cases, lambda error: invocation.console.error(error, "warning")
        )
    )
