"""`[on_failure]`: running the suite's commands, once for each stretch of failures of a case."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from test_agent.core import process, templates
from test_agent.core.errors import SetupError
from test_agent.core.results import CaseResult, Run
from test_agent.core.settings import Settings
from test_agent.engine.history import History

_SECONDS = 60.0
_DAY = timedelta(hours=24)


async def tell(
    settings: Settings, run: Run, report: Path, unescalated: Collection[str], warn: Callable[[SetupError], None]
) -> None:
    """A command that fails is tried again in the next run. A case that never started has nothing to tell."""
    now = datetime.now(UTC)
    steps = (
        ("told", settings.on_failure.command, now, "is failing"),
        ("escalated", settings.on_failure.escalate, now - _DAY, "has been failing for 24 hours"),
    )
    with closing(History(settings.root)) as history:
        for case in (case for case in run.cases if case.verdict.failed and case.attempts):
            for step, command, failing_by, news in steps:
                held_back = step == "escalated" and case.id in unescalated
                if not command or held_back or not _claim(history, case, step, failing_by):
                    continue
                values = {
                    "title": f"test-agent: {case.id} {news}",
                    "reason": f"{case.verdict}: {case.id} {case.message}",
                }
                try:
                    await _run(command, {**values, "report": str(report)}, settings)
                except BaseException as error:
                    with suppress(SetupError):
                        history.release(case.id, step)
                    if not isinstance(error, SetupError):
                        raise
                    warn(SetupError(f"nobody was told that {case.id} {news}: {error}", quoted=error.quoted))


def _claim(history: History, case: CaseResult, step: str, failing_by: datetime) -> bool:
    try:
        return history.claim(case.id, step, failing_by.strftime("%Y-%m-%dT%H:%M:%SZ"))
    except SetupError:
        return step == "told"  # without a history, better twice than never


async def _run(command: Sequence[str], values: Mapping[str, str], settings: Settings) -> None:
    words = [templates.fill(word, values) for word in command]
    if not any(map(templates.used_in, command)):
        words += values.values()
    finished = await process.run(words, cwd=settings.root, env=settings.environ, timeout=_SECONDS)
    if finished.trouble:
        raise SetupError(f"{command[0]} {finished.trouble}", quoted=finished.stderr or finished.stdout)
