"""`[on_failure]`: running the suite's commands, once for each stretch of failures of a case or of the run."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from test_agent.core import interpolation, process
from test_agent.core.errors import SetupError
from test_agent.core.results import LIVE
from test_agent.core.runs import TIME_FORMAT, Run
from test_agent.core.settings import Settings
from test_agent.runner.case import Case
from test_agent.runner.history import History

_SECONDS = 60.0
_DAY = timedelta(hours=24)


class _Failure(NamedTuple):
    name: str  # a case's id, or the run's name
    reason: str


async def send_notifications(
    settings: Settings, run: Run, report: Path, cases: Sequence[Case], warn: Callable[[SetupError], None]
) -> None:
    """A command that fails is tried again in the next run."""
    now = datetime.now(UTC)
    steps = (
        ("told", settings.on_failure.command, now, "is failing"),
        ("escalated", settings.on_failure.escalate, now - _DAY, "has been failing for 24 hours"),
    )
    unescalated = {case.id for case in cases if not case.escalates}
    with closing(History(settings.root, cases=cases)) as history:
        for name, reason in _failures(run, history):
            for step, command, failing_by, news in steps:
                held_back = step == "escalated" and name in unescalated
                if not command or held_back or not _claim(history, name, step, failing_by):
                    continue
                values = {"title": f"test-agent: {name} {news}", "reason": reason, "report": str(report)}
                try:
                    await _run(command, values, settings)
                except BaseException as error:
                    with suppress(SetupError):
                        history.release(name, step)
                    if not isinstance(error, SetupError):
                        raise
                    warn(
                        SetupError(f"could not send the notification that {name} {news}: {error}", quoted=error.quoted)
                    )


def _failures(run: Run, history: History) -> list[_Failure]:
    """Each case that ran and failed, and the run itself if it ended early or is red with no such case."""
    failed = run.red_cases
    tried = [_Failure(case.id, f"{case.verdict}: {case.id} {case.message}") for case in failed if case.attempts]
    name = "the run" if run.layer == "all" else f"the {run.layer} run"
    why = next(iter(run.gaps), None)
    if not why and failed and not tried:
        why = f"{failed[0].id} {failed[0].message}"
    reason = why and f"ERROR: {why}"
    if not reason and run.gate and run.gate.verdict.failed and not any(case.layer == LIVE for case in failed):
        reason = f"GATE: {run.gate.summary}"
    with suppress(SetupError):
        history.set_failing(name, run.started if reason else None)
    return [*tried, _Failure(name, reason)] if reason else tried


def _claim(history: History, name: str, step: str, failing_by: datetime) -> bool:
    try:
        return history.claim(name, step, failing_by.strftime(TIME_FORMAT))
    except SetupError:
        return step == "told"  # without a history, better twice than never


async def _run(command: Sequence[str], values: Mapping[str, str], settings: Settings) -> None:
    words = [interpolation.fill_setting(word, values) for word in command]
    if not any(map(interpolation.names_in_setting, command)):
        words += values.values()
    finished = await process.run(words, cwd=settings.root, env=settings.environ, timeout=_SECONDS)
    if finished.trouble:
        raise SetupError(f"{command[0]} {finished.trouble}", quoted=finished.stderr or finished.stdout)
