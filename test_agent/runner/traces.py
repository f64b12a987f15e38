"""What is kept of an attempt's calls and requests: the transcript, its images, `requests.har` and the timeline."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from test_agent.attempt.context import AttemptContext
from test_agent.core.exact_json import map_numbers, map_strings
from test_agent.core.results import TimelineEntry, TranscriptSummary
from test_agent.gateway.exchange import Exchange
from test_agent.gateway.images import sent_images
from test_agent.gateway.transcript import summary_of, transcript
from test_agent.runner.execution import Execution
from test_agent.runner.timeline import SeenImage, timeline
from test_agent.web.log_file import log_file


class Traces(NamedTuple):
    """The part of it that `report.json` holds."""

    talk: TranscriptSummary | None = None
    timeline: tuple[TimelineEntry, ...] = ()


def keep_traces(context: AttemptContext, execution: Execution, task: str, began: float) -> Traces:
    """It adds to the attempt's files."""
    model, request_log, talk = context.model, context.request_log, None
    images = _keep_images(model.exchanges, context, task) if model and request_log.plan.keeps_requests else {}
    if model and model.exchanges:
        files = {call: [each.file for each in own if each.file] for call, own in images.items()}
        talk = summary_of(_keep_transcript("transcript.json", model.exchanges, files, context))
    if model and model.judge and model.judge.exchanges:
        _keep_transcript("judge.json", model.judge.exchanges, {}, context)
    if request_log.plan.keeps_requests:
        context.files["requests.har"] = log_file(request_log.requests, context.secrets)
    if not request_log.plan.keeps_requests or request_log.plan.by_steps:  # steps have their own rows
        return Traces(talk)
    cited = {at for check in execution.checks for at in check.cites}
    seen = [each for own in images.values() for each in own]
    return Traces(talk, timeline(context, execution.outcome, seen, cited, began))


def _keep_images(exchanges: Sequence[Exchange], context: AttemptContext, task: str) -> dict[int, list[SeenImage]]:
    """By the index of their exchange."""
    kept: dict[int, list[SeenImage]] = {}
    images = [each for each in sent_images(exchanges) if each.ending]
    is_private = bool(images) and context.is_private(task)
    for image in images:
        own = kept.setdefault(image.call, [])
        file = None if is_private else f"images/turn-{image.call:03}-{len(own) + 1}{image.ending}"
        own.append(SeenImage(exchanges[image.call].started, image.call, file))
        if file:
            context.files[file] = image.data
    return kept


def _keep_transcript(
    name: str, exchanges: Sequence[Exchange], images: Mapping[int, Sequence[str]], context: AttemptContext
) -> dict[str, Any]:
    # Redacted first: once it is JSON, a secret within a tool's JSON would be escaped twice.
    redact = context.secrets.redact
    calls: dict[str, Any] = map_numbers(map_strings(transcript(exchanges, images), redact), redact, ("args",))
    context.files[name] = json.dumps(calls, indent=2, ensure_ascii=False) + "\n"
    return calls
