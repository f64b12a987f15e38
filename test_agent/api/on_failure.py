"""Running the commands of `[on_failure]` that are due, at most once for each caller."""

from pathlib import Path

from test_agent.api.caller import Caller
from test_agent.core.lazy import Lazy
from test_agent.core.runs import Run
from test_agent.core.settings import DEFAULT_TARGET, Settings

_send_notifications = Lazy("runner.notifications:send_notifications")


def notify(caller: Caller, settings: Settings, run: Run, folder: Path) -> None:
    if not caller.layer or caller.target != DEFAULT_TARGET:
        return
    if not any(settings.on_failure) or caller.has_notified:
        return
    caller.has_notified = True
    html = caller.html if caller.has_written else None
    report = (html or folder / "report.json").absolute()
    caller.run_loop(
        _send_notifications(settings, run, report, caller.cases, lambda error: caller.console.error(error, "warning"))
    )
