"""Keeping a live attempt that passed, as its case's recording."""

from datetime import datetime
from pathlib import Path

from test_agent.attempt.context import AttemptContext
from test_agent.attempt.model_access import ModelEndpoint
from test_agent.core import limits
from test_agent.core.errors import SetupError
from test_agent.core.results import CheckResult, Verdict
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.text import count
from test_agent.formats.mock_models import recording_path
from test_agent.gateway.recordings.file import RecordedJudge, Recording, parse_recording, recording_text
from test_agent.gateway.recordings.replay import OLD_REPLIES
from test_agent.gateway.recordings.selection import recorded_calls
from test_agent.runner.case import Case, Recorded
from test_agent.runner.connections import Connections
from test_agent.runner.model_connector import caller_of
from test_agent.web.har.recorded import write_keeping_pages, write_with_pages

RECORD, UNCHANGED = "record", "unchanged"  # the names of its checks


def save_recording(case: Case, context: AttemptContext, connections: Connections) -> CheckResult:
    settings, sanitizer, freezer = context.settings, connections.sanitizer, connections.freezer
    assert sanitizer, "a run that records connects it"
    model, exchanges = context.model_access.endpoint.model, context.model_access.exchanges
    if not any(exchange.outcome.reply for exchange in exchanges):
        return CheckResult.error(RECORD, "could not be recorded: no call went through the gateway")
    if not all(exchange.body is not None for exchange in exchanges):
        return CheckResult.error(RECORD, "could not be recorded: a request is not a JSON object")
    calls, pages = recorded_calls(exchanges, sanitizer), freezer.entries(sanitizer) if freezer else []
    judge = _recorded_judge(context.model_access.judge, sanitizer)
    secrets = tuple(sorted(sanitizer.used & settings.agent.env.keys()))
    agent, version = caller_of(context.binaries.agent if case.needs.agent else None)
    now = datetime.now().astimezone()
    recording = Recording(model.provider, model.name, agent, version, now, secrets, bool(pages), calls, judge=judge)
    if isinstance(case.mock_model, Recorded):
        return _with_old_replies(case, recording, case.mock_model.recording, context)
    text, path = recording_text(recording), recording_path(settings.root, case)
    if refusal := _unreadable(text, path):
        return refusal
    har = path.with_suffix(".har")
    write_with_pages(path, text, pages)
    named = f"It stores the name of {', '.join(secrets)} in place of the value." if secrets else ""
    kept = f", and {count(len(pages), 'request')} to public sites in {har.name}" if pages else ""
    of_the_judge = f", and {len(judge.calls)} of the judge," if judge else ""
    replayed = sum(exchange.is_replayed for exchange in exchanges)
    return CheckResult.passed(
        RECORD,
        f"Recorded {count(len(calls), 'call')}{of_the_judge} in {path.relative_to(settings.root)}{kept}.",
        named,
        f"The old recording answered {count(replayed, 'call')}, for free." if case.resumes else "",
    )


def _with_old_replies(case: Case, new: Recording, old: Recording, context: AttemptContext) -> CheckResult:
    """For `--keep-replies`. The pages stay as they are."""
    if not context.model_access.endpoint.drift():
        return CheckResult.passed(UNCHANGED, "Its requests are the recorded ones, so the file stays as it is.")
    secrets, since = tuple(sorted({*old.secrets, *new.secrets})), old.replies_from or old.recorded
    text = recording_text(new._replace(secrets=secrets, pages=old.pages, replies_from=since))
    path = recording_path(context.settings.root, case)
    if refusal := _unreadable(text, path):
        return refusal
    write_keeping_pages(path, text)
    stored = f"Stored the new requests with the old replies in {path.relative_to(context.settings.root)}."
    return CheckResult(RECORD, Verdict.PASS, OLD_REPLIES, (stored,))


def _unreadable(text: str, path: Path) -> CheckResult | None:
    """A file that cannot be read would stop every run."""
    if len(text.encode(errors="replace")) > limits.FILE_BYTES:
        limit = f"{limits.FILE_BYTES // limits.MB} MB"
        return CheckResult.error(RECORD, f"could not be recorded within the limit of {limit}")
    try:
        parse_recording(text, path)
    except SetupError as error:
        fault = error.problems[0].what.partition(";")[0]
        return CheckResult.error(RECORD, f"could not be recorded: the file {fault}")
    return None


def _recorded_judge(judge: ModelEndpoint | None, sanitizer: Sanitizer) -> RecordedJudge | None:
    if not (judge and judge.exchanges):
        return None
    return RecordedJudge(judge.model.provider, judge.model.name, recorded_calls(judge.exchanges, sanitizer))
