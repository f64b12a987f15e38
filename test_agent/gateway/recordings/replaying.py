"""A model that answers from a recording, and only the requests that it holds."""

import asyncio
import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from test_agent.checks.difference import as_lines, changes, differences, same
from test_agent.core.exact_json import map_strings
from test_agent.core.isolation import Unfinished, isolated
from test_agent.core.placeholders import Placeholders
from test_agent.core.redaction import Secrets
from test_agent.core.results import Cause
from test_agent.core.settings import RecordingRules
from test_agent.gateway.answers import Answer, Departure, StandIn, as_asked, plain
from test_agent.gateway.conversation import Refusal
from test_agent.gateway.recordings import masks
from test_agent.gateway.recordings.file import RecordedCall, Recording
from test_agent.gateway.wire import Request, Wire

_MASK_SECONDS = 30.0
_MOST_DIFFERENCES = 8
_PARTS = {"system": "The system prompt", "tools": "The list of tools"}


class RecordedModel(StandIn):
    """`origin` names the file in messages, and `advice` ends a failure's evidence."""

    def __init__(
        self,
        recording: Recording,
        origin: str,
        advice: Sequence[str],
        rules: RecordingRules,
        placeholders: Placeholders,
    ) -> None:
        super().__init__([recording.model])
        self._waiting = dict(enumerate(recording.calls))
        self._count = len(recording.calls)
        self._origin, self._advice, self._rules, self._placeholders = origin, advice, rules, placeholders
        self._patterns = [*rules.mask, *masks.varying([recording.recorded, datetime.now().astimezone()])]
        self._turn = asyncio.Lock()

    async def call(self, request: Request) -> Answer:
        try:
            body = masks.storable(request.wire, request.body, self._placeholders)
        except Refusal:
            raise self._departure(min(self._waiting, default=self._count), "the request is not JSON") from None
        async with self._turn:
            recorded = self._waiting.pop(await self._find(request, body))
        if recorded.status is None:
            await asyncio.Event().wait()  # it did not wait for this answer the first time either
        reply = masks.with_ports_moved(recorded.reply, json.dumps(recorded.request), json.dumps(body))
        reply = self._placeholders.restore_in(reply)
        return as_asked(request, reply) if recorded.status == 200 else plain(reply, recorded.status or 500)

    def left_over(self) -> Departure | None:
        number = next((number for number, call in self._waiting.items() if call.status is not None), None)
        return None if number is None else self._departure(number, "the agent never made this call")

    def _departure(self, number: int, what: str) -> Departure:
        return Departure(self._origin, f"turn {number}: {what}", *self._advice)

    async def _find(self, request: Request, body: dict[str, Any]) -> int:
        # Calls made side by side can come in another order. Those that build on each other differ in length.
        waiting = list(self._waiting.items())
        candidates = waiting[:1] + [
            pair for pair in waiting[1:] if _length(pair[1].wire, pair[1].request) == _length(request.wire, body)
        ]
        if not candidates:
            raise self._departure(self._count, "the agent made a call that was not recorded")
        for number, call in candidates:
            if call.path == request.path and same(call.request, body):
                return number
        nearest = []
        for number, call in candidates:
            old, new = await self._comparable(number, call, request, body)
            drifted = [part for part in self._rules.ignore if not same(old[part], new[part])]
            kept = [old["rest"], new["rest"]]
            if same(*kept):
                notes = (f"note: {_PARTS[part]} differs from {self._origin}, which is ignored." for part in drifted)
                self.notes += [note for note in notes if note not in self.notes]
                return number
            nearest.append((sum(1 for _ in differences(*kept)), number, kept))
        _, number, kept = min(nearest, key=lambda each: each[:2])
        rows, more = changes(kept[0], kept[1], Secrets(), _MOST_DIFFERENCES)
        # The first call holds nothing that the agent has read, and later ones add little else.
        cause, evidence = Cause.SITE if number else Cause.AGENT, (*as_lines(rows, more), *self._advice)
        raise Departure(self._origin, f"turn {number}: the request differs", *evidence, cause=cause, diff=rows)

    async def _comparable(self, number: int, call: RecordedCall, request: Request, body: dict[str, Any]) -> list[Any]:
        # A text that is a secret only in this run has been taken out of the request, and not of the recording.
        sides = [map_strings(call.request, self._placeholders.hide), body]
        if call.path != request.path:
            sides = [{**side, "(path)": path} for side, path in zip(sides, (call.path, request.path), strict=True)]
        try:
            sides = await isolated(masks.masked, self._patterns, sides, timeout=_MASK_SECONDS)
        except Unfinished as error:
            raise Departure(self._origin, f"turn {number}: a regex under [recordings] mask {error}") from None
        return [
            _parts(wire, side, self._rules.ignore) for wire, side in zip((call.wire, request.wire), sides, strict=True)
        ]


def _length(wire: Wire, body: dict[str, Any]) -> int:
    return len(messages) if isinstance(messages := body.get(wire.messages_key), list) else 0


def _parts(wire: Wire, body: dict[str, Any], ignored: Sequence[str]) -> dict[str, Any]:
    """Each ignored part of a request, and the rest."""
    parts: dict[str, Any] = {"rest": body}
    if "tools" in ignored:
        parts["tools"] = body.pop("tools", None)
    if "system" in ignored:
        parts["system"] = [body.pop(key, None) for key in wire.system_keys]
        if isinstance(messages := body.get(wire.messages_key), list):
            parts["system"] += filter(_is_system, messages)
            body[wire.messages_key] = [message for message in messages if not _is_system(message)]
    return parts


def _is_system(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role") in ("system", "developer")
