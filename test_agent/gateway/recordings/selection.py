"""Choosing and masking the calls of a live attempt that its recording holds."""

import json
from collections.abc import Sequence
from typing import Any

from test_agent.core.sanitizer import Sanitizer
from test_agent.gateway.exchange import Exchange
from test_agent.gateway.lenient import objects
from test_agent.gateway.payloads import StreamBody, TextBody, objects_in
from test_agent.gateway.recordings import streams
from test_agent.gateway.recordings.file import ABANDONED, BROKEN, LEFT, RecordedCall
from test_agent.gateway.recordings.masks import RequestMasks


def recorded_calls(exchanges: Sequence[Exchange], sanitizer: Sanitizer) -> tuple[RecordedCall, ...]:
    """Each must have a `body`."""
    masks = RequestMasks(sanitizer)
    calls = []
    for index, exchange in enumerate(exchanges):
        if not exchange.outcome.reply and any(_is_retry(later, exchange) for later in exchanges[index + 1 :]):
            continue  # a replay need not wait through that
        assert exchange.body is not None
        path, query = sanitizer.hide(exchange.path), sanitizer.hide(exchange.query)
        asked = RecordedCall(exchange.wire, exchange.method, path, query, masks.storable(exchange.wire, exchange.body))
        calls.append(_answered(asked, exchange, sanitizer))
    return tuple(calls)


def _is_retry(later: Exchange, first: Exchange) -> bool:
    return (later.method, later.path, later.body) == (first.method, first.path, first.body)


def _answered(call: RecordedCall, exchange: Exchange, sanitizer: Sanitizer) -> RecordedCall:
    call = call._replace(status=exchange.final_status)
    if call.status is None:
        return call
    call, payload, reply = call._replace(end=_end_of(exchange)), exchange.payload, exchange.outcome.reply
    if isinstance(payload, TextBody):
        return call._replace(form="text", reply=sanitizer.hide(payload.text))
    if reply and reply.text and sanitizer.hide(reply.text) != reply.text:
        for body in objects_in(payload):
            _drop_logprobs(body)
    if isinstance(payload, StreamBody):
        return call._replace(form="stream", reply=_strict(streams.stored(payload, sanitizer)))
    return call._replace(reply=_strict(sanitizer.hide_in_reply(payload.value)))


def _end_of(exchange: Exchange) -> str | None:
    if exchange.whole or exchange.status is None:
        return None
    if exchange.refusal:
        return BROKEN
    if exchange.outcome.reply is None:
        return ABANDONED
    return LEFT if exchange.outcome.estimated else None


def _drop_logprobs(value: Any) -> None:
    """They spell a text out token by token and byte by byte, where no mask finds a secret."""
    if isinstance(value, dict):
        value.update({key: None for key in ("logprobs", "logprobsResult") if value.get(key)})
    for item in value.values() if isinstance(value, dict) else objects(value):
        _drop_logprobs(item)


def _strict(reply: Any) -> Any:
    """Some servers give a log probability of -Infinity, which JSON does not have."""
    return json.loads(json.dumps(reply), parse_constant=lambda _: None)
