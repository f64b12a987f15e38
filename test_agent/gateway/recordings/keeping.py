"""Choosing and masking the calls of a live attempt that its recording holds."""

import json
from collections.abc import Sequence
from typing import Any

from test_agent.core.placeholders import Placeholders
from test_agent.gateway.exchange import Exchange
from test_agent.gateway.payloads import Json, Stream
from test_agent.gateway.recordings import streams
from test_agent.gateway.recordings.file import BROKEN, OPEN, RecordedCall
from test_agent.gateway.recordings.masks import RequestMasks


def recorded_calls(exchanges: Sequence[Exchange], placeholders: Placeholders) -> tuple[RecordedCall, ...]:
    """Each must have a `body`."""
    masks = RequestMasks(placeholders)
    calls = []
    for index, exchange in enumerate(exchanges):
        if not exchange.outcome.reply and any(_is_retry(later, exchange) for later in exchanges[index + 1 :]):
            continue  # a replay need not wait through that
        assert exchange.body is not None
        path, query = placeholders.hide(exchange.path), placeholders.hide(exchange.query)
        asked = RecordedCall(exchange.wire, exchange.method, path, query, masks.storable(exchange.wire, exchange.body))
        calls.append(_answered(asked, exchange, placeholders))
    return tuple(calls)


def _is_retry(later: Exchange, first: Exchange) -> bool:
    return (later.method, later.path, later.body) == (first.method, first.path, first.body)


def _answered(call: RecordedCall, exchange: Exchange, placeholders: Placeholders) -> RecordedCall:
    call = call._replace(status=exchange.final_status)
    if call.status is None:
        return call
    if exchange.status and not exchange.whole and not exchange.outcome.reply:
        call = call._replace(end=BROKEN if exchange.refusal else OPEN)
    payload = exchange.payload
    if isinstance(payload, Stream):
        return call._replace(form="stream", reply=_strict(streams.stored(payload, placeholders)))
    if isinstance(payload, Json):
        return call._replace(reply=_strict(placeholders.hide_in_reply(payload.value)))
    return call._replace(form="text", reply=placeholders.hide(payload.text))


def _strict(reply: Any) -> Any:
    """Some servers give a log probability of -Infinity, which JSON does not have."""
    return json.loads(json.dumps(reply), parse_constant=lambda _: None)
