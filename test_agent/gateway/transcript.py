"""An attempt's calls to its model, in one shape for every provider. docs/reports.md describes it."""

from collections.abc import Sequence
from typing import Any

from test_agent.gateway.conversation import Conversation
from test_agent.gateway.exchange import Exchange

FORMAT = 1


def transcript(exchanges: Sequence[Exchange]) -> dict[str, Any]:
    calls = []
    before = Conversation("", "", (), frozenset())
    for exchange in exchanges:
        conversation, outcome = exchange.conversation, exchange.outcome
        reply = outcome.reply
        calls.append(
            {
                "turn": conversation and conversation.turn,
                **(_news(before, conversation) if conversation else {"messages": []}),
                "text": reply and reply.text,
                "tool_calls": [call._asdict() for call in reply.calls] if reply else [],
                "tokens": reply.tokens._asdict() if reply and not outcome.estimated else None,
                "status": exchange.status or (exchange.refusal and exchange.refusal.status),
                "error": outcome.error,
                "seconds": exchange.seconds,
            }
        )
        before = conversation or before
    return {"format": FORMAT, "calls": calls}


def _news(before: Conversation, now: Conversation) -> dict[str, Any]:
    """Every request repeats the one before it, and the model's own words."""
    pairs = zip(before.messages, now.messages, strict=False)
    shared = next((at for at, (old, new) in enumerate(pairs) if old != new), len(before.messages))
    changed = {key: getattr(now, key) for key in ("model", "system") if getattr(now, key) != getattr(before, key)}
    tools = {} if now.tools == before.tools else {"tools": sorted(now.tools)}
    messages = [message._asdict() for message in now.messages[shared:] if message.role != "assistant"]
    return {**changed, **tools, "messages": messages}
