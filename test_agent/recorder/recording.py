"""Keeping a live attempt that passed, as its case's recording."""

from datetime import datetime

from test_agent.attempt.context import AttemptContext
from test_agent.attempt.model_access import ModelEndpoint
from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.results import CheckResult
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.text import count
from test_agent.formats.mock_models import recording_path
from test_agent.gateway.recordings.file import RecordedJudge, Recording, parse_recording, recording_text
from test_agent.gateway.recordings.selection import recorded_calls
from test_agent.runner.case import Case
from test_agent.runner.connections import Connections
from test_agent.runner.model_connector import caller_of
from test_agent.web.har.recorded import write_with_pages


def save_recording(case: Case, context: AttemptContext, connections: Connections) -> CheckResult:
    settings, sanitizer, freezer = context.settings, connections.sanitizer, connections.freezer
    assert sanitizer and freezer, "a run that records connects them"
    model, exchanges = context.model_access.endpoint.model, context.model_access.exchanges
    if not any(exchange.outcome.reply for exchange in exchanges):
        return CheckResult.error("record", "could not be recorded: no call went through the gateway")
    if not all(exchange.body is not None for exchange in exchanges):
        return CheckResult.error("record", "could not be recorded: a request is not a JSON object")
    calls, pages = recorded_calls(exchanges, sanitizer), freezer.entries(sanitizer)
    judge = _recorded_judge(context.model_access.judge, sanitizer)
    secrets = tuple(sorted(sanitizer.used & settings.agent.env.keys()))
    agent, version = caller_of(context.binaries.agent if case.needs.agent else None)
    now = datetime.now().astimezone()
    text = recording_text(
        Recording(model.provider, model.name, agent, version, now, secrets, bool(pages), calls, judge=judge)
    )
    path = recording_path(settings.root, case)
    har = path.with_suffix(".har")
    if len(text.encode(errors="replace")) > limits.FILE_BYTES:
        return CheckResult.error(
            "record", f"could not be recorded within the limit of {limits.FILE_BYTES // limits.MB} MB"
        )
    try:
        parse_recording(text, path)  # a file that cannot be read would stop every run
    except SetupError as error:
        return CheckResult.error(
            "record", f"could not be recorded: the file {error.problems[0].what.partition(';')[0]}"
        )
    write_with_pages(path, text, pages)
    named = f"It stores the name of {', '.join(secrets)} in place of the value." if secrets else ""
    kept = f", and {count(len(pages), 'request')} to public sites in {har.name}" if pages else ""
    of_the_judge = f", and {len(judge.calls)} of the judge," if judge else ""
    return CheckResult.passed(
        "record",
        f"Recorded {count(len(calls), 'call')}{of_the_judge} in {path.relative_to(settings.root)}{kept}.",
        named,
    )


def _recorded_judge(judge: ModelEndpoint | None, sanitizer: Sanitizer) -> RecordedJudge | None:
    if not (judge and judge.exchanges):
        return None
    return RecordedJudge(judge.model.provider, judge.model.name, recorded_calls(judge.exchanges, sanitizer))
