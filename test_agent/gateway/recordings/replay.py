"""A model that answers from a recording, and only the requests that it holds."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any

from test_agent.core.isolation import Unfinished
from test_agent.core.redaction import Secrets
from test_agent.core.results import Cause, CheckResult, DiffRow, Verdict
from test_agent.core.sanitizer import Sanitizer
from test_agent.core.settings import RecordingRules
from test_agent.gateway.backend import Answer, MockModel, NoSuchPath, ReplayMismatch, answer_of, as_asked
from test_agent.gateway.conversation import Refusal
from test_agent.gateway.lenient import objects
from test_agent.gateway.payloads import JsonBody, Payload, TextBody
from test_agent.gateway.recordings import masks, streams
from test_agent.gateway.recordings.comparer import RequestComparer, RequestDiff
from test_agent.gateway.recordings.drift import MOST_DIFFERENCES, Drift, request_differences
from test_agent.gateway.recordings.file import ABANDONED, BROKEN, UNSEEN, RecordedCall, Recording
from test_agent.gateway.recordings.ids import IdMap
from test_agent.gateway.recordings.parts import REST, TITLES, RequestSplitter, is_system
from test_agent.gateway.traits import NO_TRAITS, AgentTraits
from test_agent.gateway.wire import Purpose, Request, Wire
from test_agent.gateway.wires import gemini_interactions, without_prefix
from test_agent.matchers.difference import as_lines, brief, changes, differences, same

OLD_REPLIES = f"passed with old replies: {UNSEEN}"


class RecordedModel(MockModel):
    """`origin` names the file in messages, and `advice` ends a failure's evidence.

    A `tolerant` one answers a request that differs as if it did not, and adds to `drifts`.
    """

    def __init__(
        self,
        recording: Recording,
        origin: str,
        advice: Sequence[str],
        rules: RecordingRules,
        sanitizer: Sanitizer,
        traits: AgentTraits = NO_TRAITS,
        *,
        tolerant: bool = False,
    ) -> None:
        super().__init__([recording.model])
        self.drifts: list[Drift] = []
        self._waiting = dict(enumerate(recording.calls))
        self._count = len(recording.calls)
        self._origin, self._advice, self._sanitizer, self._tolerant = origin, advice, sanitizer, tolerant
        self._caveat = OLD_REPLIES if recording.replies_from else ""
        self._notes: dict[str, None] = {}
        self._splitter, self._ids = RequestSplitter(rules), IdMap(traits.ids)
        self._is_format_1 = recording.format == 1
        self._masks = masks.RequestMasks(sanitizer, joins_chunks=not self._is_format_1)
        moments = [recording.recorded, datetime.now().astimezone()]
        varying = masks.varying([*moments, *(each.astimezone(rules.zone) for each in moments)])
        if self._is_format_1 and sanitizer.common_words:
            varying += masks.masked_words(sanitizer.common_words, [call.request for call in recording.calls])
        self._comparer = RequestComparer(rules.mask, varying, sanitizer, traits)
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
            recorded = recorded._replace(reply=self._ids.in_reply(recorded.reply, body))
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

    def passed(self) -> CheckResult:
        return CheckResult("model", Verdict.PASS, self._caveat, tuple(self._notes))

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
            if rest.is_equal and not any(self._ids.clashes(rest.old_ids, rest.new_ids)):
                for part in (part for part, each in ignored.items() if not each.is_equal):
                    self._notes[f"note: {TITLES[part]} differs from {self._origin}, which is ignored."] = None
                return number, self._accept(rest, *ignored.values())
            misses.append((sum(1 for _ in differences(rest.old, rest.new)), number, rest))
        _, number, rest = min(misses)
        drift, nearest = Drift(number, rest.old, rest.new, *self._changes(rest)), self._waiting[number]
        if self._tolerant and (nearest.wire, nearest.method) == (asked.wire, asked.method):
            self.drifts.append(drift)
            return number, self._accept(rest)
        cause, evidence = _cause(number, rest, asked.wire), (*as_lines(drift.rows, drift.more), *self._advice)
        raise ReplayMismatch(
            self._origin, f"turn {number}: the request differs", *evidence, cause=cause, diff=drift.rows
        )

    def _accept(self, rest: RequestDiff, *ignored: RequestDiff) -> dict[str, str]:
        """The ports that have moved."""
        self._ids.learn(rest.old_ids, rest.new_ids)
        return {old: new for each in (*ignored, rest) for old, new in each.moved.items()}

    def _changes(self, rest: RequestDiff) -> tuple[tuple[DiffRow, ...], int]:
        if not rest.is_equal:
            return changes(rest.old, rest.new, Secrets(), MOST_DIFFERENCES, request_differences)
        rows = [
            DiffRow(f"({old.kind} id)", brief(old.shown, Secrets()), brief(new.shown, Secrets()))
            for old, new in self._ids.clashes(rest.old_ids, rest.new_ids)
        ]
        return tuple(rows[:MOST_DIFFERENCES]), len(rows[MOST_DIFFERENCES:])

    async def _compare(
        self, number: int, call: RecordedCall, asked: RecordedCall
    ) -> tuple[RequestDiff, dict[str, RequestDiff]]:
        """What counts, and each part that is ignored."""
        old, new = map(self._splitter.parts, (call, asked))
        try:
            compared = {
                part: await self._comparer.compare(old[part], new[part], call.wire.messages_key) for part in old
            }
        except Unfinished as error:
            raise ReplayMismatch(self._origin, f"turn {number}: a regex under [recordings] mask {error}") from None
        return compared.pop(REST), compared


def _cause(number: int, rest: RequestDiff, wire: Wire) -> Cause:
    """Later calls add little but what the agent has read. The first holds none of that, unless it lists a page."""
    if number:
        return Cause.SITE
    old, new = (
        side | {wire.messages_key: list(filter(is_system, objects(side.get(wire.messages_key))))}
        for side in (rest.old, rest.new)
    )
    return Cause.SITE if any(each.is_definition for each in rest.old_ids) and same(old, new) else Cause.AGENT


async def _unfinished(answer: Answer, end: str) -> AsyncIterator[bytes]:
    assert isinstance(answer.body, bytes)
    yield answer.body
    if end == BROKEN:
        raise Refusal(502, "the reply broke off, as it did when it was recorded")
    await asyncio.Event().wait()


def _length(call: RecordedCall) -> int:
    return len(messages) if isinstance(messages := call.request.get(call.wire.messages_key), list) else 0
