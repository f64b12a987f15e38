"""What an attempt's calls to its model say about why it failed."""

from collections.abc import Sequence
from typing import NamedTuple

from test_agent.gateway.exchange import Exchange

_SHOWN_REASONS = 3


class Stall(NamedTuple):
    seconds: float
    after_headers: bool
    cut_the_conversation: bool  # so that the agent's answer is not the one that it would have given


def last_failure(exchanges: Sequence[Exchange]) -> Exchange | None:
    """The last call that came to anything, if that was an error: the agent did not recover from it."""
    last = next((each for each in reversed(exchanges) if each.outcome.reply or each.outcome.error), None)
    return last if last and last.outcome.error else None


def stall(exchanges: Sequence[Exchange], allowed_seconds: float) -> Stall | None:
    """If at its end the agent had waited for longer than that since the provider last sent it anything."""
    last_received = max((each.last_received for each in exchanges), default=0.0)
    waiting = [each for each in exchanges if each.ended > last_received]
    if not waiting:
        return None
    seconds = max(each.ended for each in waiting) - max(last_received, min(each.started for each in waiting))
    last = exchanges[-1]
    cut = last in waiting and last.status is not None and _continues(last, exchanges[:-1])
    return Stall(seconds, any(each.status for each in waiting), cut) if seconds > allowed_seconds else None


def _continues(call: Exchange, earlier: Sequence[Exchange]) -> bool:
    """Whether it is the agent's work, and not one of the calls that agents leave behind, as for a session's title."""
    now, before = call.conversation, [each.conversation for each in earlier if each.conversation]
    if now is None or not before:
        return now is not None
    same_prompt = any((each.system, each.tools) == (now.system, now.tools) for each in before)
    return same_prompt and bool(now.turn or now.system or now.tools)


def stop_reasons(exchanges: Sequence[Exchange]) -> list[str]:
    """A line for each of the last replies that the provider blocked or cut short, or that the model refused."""
    replies = ((number, each.outcome.reply) for number, each in enumerate(exchanges, 1))
    return [
        f"The model's reply to call {number} of {len(exchanges)} was stopped: {reply.stop_reason}"
        for number, reply in replies
        if reply and reply.stop_reason
    ][-_SHOWN_REASONS:]
