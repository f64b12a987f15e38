"""A model that answers from a recording, and only the requests that it holds."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any

from test_agent.core.isolation import Unfinished
from test_agent.core.redaction import Secrets
from test_agent.core.results import Cause
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.settings import RecordingRules
from test_agent.gateway.backend import Answer, MockModel, NoSuchPath, ReplayMismatch, answer_of, as_asked
from test_agent.gateway.conversation import Refusal
from test_agent.gateway.payloads import JsonBody, Payload, TextBody
from test_agent.gateway.recordings import masks, streams
from test_agent.gateway.recordings.comparer import RequestComparer, RequestDiff
from test_agent.gateway.recordings.file import ABANDONED, BROKEN, RecordedCall, Recording
from test_agent.gateway.wire import Body, Purpose, Request
from test_agent.gateway.wires import gemini_interactions, without_prefix
from test_agent.matchers.difference import as_lines, changes, differences

_MOST_DIFFERENCES = 8
_PARTS = {"system": "The system prompt", "tools": "The list of tools"}


class RecordedModel(MockModel):
    """`origin` names the file in messages, and `advice` ends a failure's evidence."""

    def __init__(
        self,
        recording: Recording,
        origin: str,
        advice: Sequence[str],
        rules: RecordingRules,
        sanitizer: Sanitizer,
    ) -> None:
        super().__init__([recording.model])
        self._waiting = dict(enumerate(recording.calls))
        self._count = len(recording.calls)
        self._origin, self._advice, self._rules, self._sanitizer = origin, advice, rules, sanitizer
        self._is_format_1 = recording.format == 1
        self._masks = masks.RequestMasks(sanitizer, joins_chunks=not self._is_format_1)
        moments = [recording.recorded, datetime.now().astimezone()]
        varying = masks.varying([*moments, *(each.astimezone(rules.zone) for each in moments)])
        if self._is_format_1 and sanitizer.common_words:
            varying += masks.masked_words(sanitizer.common_words, [call.request for call in recording.calls])
        self._comparer = RequestComparer(rules.mask, varying, sanitizer)
        self._turn = asyncio.Lock()

    def check_path(self, request: Request) -> None:
        # The agent got a 404 for these when format 1 was recorded, and carried on from there.
        is_turn = request.purpose == Purpose.TURN and request.wire is not gemini_interactions.WIRE
        if self._is_format_1 and not (is_turn and request.path == without_prefix(request.path)):
            raise NoSuchPath(f"{self._origin} has format 1, which does not store {request.method} {request.path}.")

    async def call(self, request: Request) -> Answer:
        try:
            body = self._masks.storable(request.wire, request.body)
        except Refusal:
            raise self._mismatch_at(min(self._waiting, default=self._count), "the request is not JSON") from None
        path, query = map(self._sanitizer.hide, (request.path, "" if self._is_format_1 else request.query))
        async with self._turn:
            number, moved = await self._find(RecordedCall(request.wire, request.method, path, query, body))
            recorded = self._waiting.pop(number)
        if recorded.status is None:
            await asyncio.Event().wait()  # it did not wait for this answer the first time either
        payload = self._payload(recorded, moved)
        if self._is_format_1 and recorded.status == 200 and isinstance(payload, JsonBody):
            return as_asked(request, payload.value)  # it kept a stream as one whole reply
        answer = answer_of(payload, recorded.status or 500)
        return answer._replace(body=_unfinished(answer, recorded.end)) if recorded.end else answer

    def _payload(self, call: RecordedCall, moved: dict[str, str]) -> Payload:
        def restore(value: Any, within_json: bool = False) -> Any:
            return self._sanitizer.restore_in(masks.with_ports_moved(value, moved), within_json=within_json)

        if call.form == "stream":
            return streams.streamed(call.reply, restore)
        return TextBody(restore(call.reply)) if call.form == "text" else JsonBody(restore(call.reply))

    def left_over(self) -> ReplayMismatch | None:
        for number, call in self._waiting.items():
            if call.status is not None and call.end != ABANDONED:
                return self._mismatch_at(number, "the agent never made this call")
        return None

    def _mismatch_at(self, number: int, what: str) -> ReplayMismatch:
        return ReplayMismatch(self._origin, f"turn {number}: {what}", *self._advice)

    async def _find(self, asked: RecordedCall) -> tuple[int, dict[str, str]]:
        """The number of the recorded call, and the ports that have moved since."""
        # Calls made side by side can come in another order. Those that build on each other differ in length.
        waiting = list(self._waiting.items())
        candidates = waiting[:1] + [(number, call) for number, call in waiting[1:] if _length(call) == _length(asked)]
        if not candidates:
            raise self._mismatch_at(self._count, "the agent made a call that was not recorded")
        if len(candidates) > 1:  # one that needs no mask goes first
            candidates.sort(key=lambda pair: pair[1].request != asked.request)
        misses = []
        for number, call in candidates:
            rest, ignored = await self._compare(number, call, asked)
            if rest.is_equal:
                drifted = (part for part, each in ignored.items() if not each.is_equal)
                notes = (f"note: {_PARTS[part]} differs from {self._origin}, which is ignored." for part in drifted)
                self.notes += [note for note in notes if note not in self.notes]
                return number, {old: new for each in (*ignored.values(), rest) for old, new in each.moved.items()}
            misses.append((number, rest))
        number, nearest = min(misses, key=lambda miss: (sum(1 for _ in differences(miss[1].old, miss[1].new)), miss[0]))
        rows, more = changes(nearest.old, nearest.new, Secrets(), _MOST_DIFFERENCES)
        # The first call holds nothing that the agent has read, and later ones add little else.
        cause, evidence = Cause.SITE if number else Cause.AGENT, (*as_lines(rows, more), *self._advice)
        raise ReplayMismatch(self._origin, f"turn {number}: the request differs", *evidence, cause=cause, diff=rows)

    async def _compare(
        self, number: int, call: RecordedCall, asked: RecordedCall
    ) -> tuple[RequestDiff, dict[str, RequestDiff]]:
        """What counts, and each part that is ignored."""
        old, new = (_parts(each, self._rules.ignore) for each in (call, asked))
        try:
            compared = {part: await self._comparer.compare(old[part], new[part]) for part in old}
        except Unfinished as error:
            raise ReplayMismatch(self._origin, f"turn {number}: a regex under [recordings] mask {error}") from None
        return compared.pop("rest"), compared


async def _unfinished(answer: Answer, end: str) -> AsyncIterator[bytes]:
    assert isinstance(answer.body, bytes)
    yield answer.body
    if end == BROKEN:
        raise Refusal(502, "the reply broke off, as it did when it was recorded")
    await asyncio.Event().wait()


def _length(call: RecordedCall) -> int:
    return len(messages) if isinstance(messages := call.request.get(call.wire.messages_key), list) else 0


def _parts(call: RecordedCall, ignored: Sequence[str]) -> dict[str, Body]:
    """Each ignored part of a request, and the rest."""
    address = " ".join(filter(None, ["" if call.method == "POST" else call.method, call.path, call.query]))
    rest, key = masks.without_labels(call.request) | {"(path)": address}, call.wire.messages_key
    parts = {"rest": rest}
    if "tools" in ignored:
        parts["tools"] = {"tools": rest.pop("tools", None)}
    if "system" in ignored:
        parts["system"] = {name: rest.pop(name, None) for name in call.wire.system_keys}
        if isinstance(messages := rest.get(key), list):
            parts["system"][key] = list(filter(_is_system, messages))
            rest[key] = [message for message in messages if not _is_system(message)]
    return parts


def _is_system(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role") in ("system", "developer")
