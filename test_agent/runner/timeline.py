"""What an agent did, in order: its tool calls, its requests, the pictures that it saw, and its answer."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from test_agent.assertions.outcome import Outcome
from test_agent.attempt import artifacts
from test_agent.attempt.context import AttemptContext
from test_agent.core.results import Picture, TimelineEntry
from test_agent.core.text import clip, count, one_line, plain
from test_agent.gateway.tool_calls import tool_uses
from test_agent.matchers.pixels import small_copy
from test_agent.web.har.masks import masked_fields, masked_url
from test_agent.web.log_file import masked_body
from test_agent.web.request_log import LoggedRequest

_SHOWN_ENTRIES = 100  # from each end
_MOST_PICTURES = 12
_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".gif")


class SeenImage(NamedTuple):
    at: float
    turn: int
    file: str | None  # None: it is withheld


def timeline(
    context: AttemptContext,
    outcome: Outcome | None,
    images: Sequence[SeenImage],
    cited: Collection[float],
    began: float,
) -> tuple[TimelineEntry, ...]:
    """Redacted and cut. Until the end, `seconds` is on the monotonic clock, as `cited` is."""
    entries = [
        *_tool_calls(context, outcome),
        *_requests(context.request_log.requests, cited),
        *_pictures(images, context.files),
    ]
    entries.sort(key=lambda entry: entry.seconds)
    exchanges = context.model.exchanges if context.model else ()
    end = max([began, *(each.ended for each in exchanges), *(entry.seconds for entry in entries)])
    if outcome and outcome.is_an_answer and outcome.output:
        entries.append(TimelineEntry(end, "answer", outcome.output.text.strip() or "It is empty."))
    entries += _artifacts(context.files, end)

    def short(text: str, width: int) -> str:
        return clip(context.secrets.redact(plain(text)), width)

    return tuple(
        entry._replace(
            seconds=round(entry.seconds - began, 2),
            title=short(entry.title, 400),
            detail=short(entry.detail, 300),
            result=one_line(short(entry.result, 160)),
            cited=entry.kind in ("tool", "request") and entry.seconds in cited,
        )
        for entry in _shortened(entries, cited)
    )


def _tool_calls(context: AttemptContext, outcome: Outcome | None) -> Iterator[TimelineEntry]:
    for use in tool_uses(context.model.exchanges if context.model else ()):
        args = json.dumps(masked_fields(use.call.args), ensure_ascii=False) if use.call.args else ""
        failed = bool(context.call_failed(use, outcome.agent if outcome else None))
        yield TimelineEntry(use.at, "tool", use.call.tool, args, use.result.text.strip() if use.result else "", failed)


def _requests(requests: Sequence[LoggedRequest], cited: Collection[float]) -> Iterator[TimelineEntry]:
    """The resources of a page that loaded well take one line."""

    def is_minor(each: LoggedRequest) -> bool:
        is_fine = (each.status or 500) < 400 or each.url.endswith("/favicon.ico")
        return each.is_resource and is_fine and each.at not in cited

    for minor, together in groupby(requests, is_minor):
        run = list(together)
        if minor:
            yield TimelineEntry(run[0].at, "note", count(len(run), "resource"))
            continue
        for each in run:
            title, status = f"{each.method} {masked_url(each.url)}", str(each.status or "no response")
            yield TimelineEntry(each.at, "request", title, masked_body(each), status, (each.status or 500) >= 400)


def _pictures(images: Sequence[SeenImage], files: Mapping[str, str | bytes]) -> Iterator[TimelineEntry]:
    """The last ones show, since a failure is likeliest there."""
    for left, (at, turn, file) in zip(range(len(images), 0, -1), images, strict=True):
        picture = _picture(file, files) if file and left <= _MOST_PICTURES else None
        detail = "" if picture else file or "It is not kept: the case was handed a secret."
        yield TimelineEntry(at, "picture", f"Sent to the model in turn {turn}", detail, picture=picture)


def _artifacts(files: Mapping[str, str | bytes], at: float) -> Iterator[TimelineEntry]:
    for number, name in enumerate(name for name in files if name.startswith(f"{artifacts.FOLDER}/")):
        shows = name.lower().endswith(_PICTURES) and number < _MOST_PICTURES
        yield TimelineEntry(at, "file", name, picture=_picture(name, files) if shows else None)
    if artifacts.LEFT_OUT in files:
        yield TimelineEntry(at, "note", "Artifacts that are not kept:", str(files[artifacts.LEFT_OUT]).strip())


def _picture(name: str, files: Mapping[str, str | bytes]) -> Picture | None:
    jpeg = small_copy(image) if isinstance(image := files[name], bytes) else None
    return Picture(name, jpeg) if jpeg else None


def _shortened(entries: list[TimelineEntry], cited: Collection[float]) -> Iterator[TimelineEntry]:
    middle = entries[_SHOWN_ENTRIES:-_SHOWN_ENTRIES]
    wanted = [entry for entry in middle if entry.seconds in cited or entry.picture][:_SHOWN_ENTRIES]
    yield from entries[:_SHOWN_ENTRIES]
    if left_out := len(middle) - len(wanted):
        what = f"{count(left_out, 'line')} left out here; see requests.har and transcript.json"
        yield TimelineEntry(middle[0].seconds, "note", what)
    yield from (*wanted, *entries[_SHOWN_ENTRIES + len(middle) :])
