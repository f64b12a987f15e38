"""Choosing and masking the calls of a live attempt that its recording holds."""

import json
from collections.abc import Sequence
from typing import Any

from test_agent.core.exact_json import map_strings
from test_agent.core.placeholders import Placeholders
from test_agent.gateway.exchange import Exchange
from test_agent.gateway.recordings.file import RecordedCall
from test_agent.gateway.recordings.masks import storable


def recorded_calls(exchanges: Sequence[Exchange], placeholders: Placeholders) -> tuple[RecordedCall, ...]:
    """Raises `Refusal` for a request that is not JSON."""
    calls = []
    for index, exchange in enumerate(exchanges):
        request, outcome = exchange.request, exchange.outcome
        if not outcome.reply and any(later.request.data == request.data for later in exchanges[index + 1 :]):
            continue  # the agent tried again, and a replay need not wait through that
        status = 200 if outcome.reply else None
        if outcome.error:
            status = exchange.status if exchange.status and exchange.status >= 400 else 502
        reply = map_strings(_strict(outcome.body), placeholders.hide) if status else None
        body = storable(request.wire, request.body, placeholders)
        calls.append(RecordedCall(request.wire, request.path, body, status, reply))
    return tuple(calls)


def _strict(body: Any) -> Any:
    """Some servers give a log probability of -Infinity, which JSON does not have."""
    return json.loads(json.dumps(body), parse_constant=lambda _: None)
