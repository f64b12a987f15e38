"""What an attempt's calls to its model say about why it failed."""

from collections.abc import Sequence

from test_agent.gateway.exchange import Exchange
from test_agent.gateway.wire import Purpose

_SHOWN_REASONS = 3


def last_failure(exchanges: Sequence[Exchange], *purposes: Purpose) -> Exchange | None:
    """The last such call that came to anything, if that was an error: the agent did not recover from it."""
    ended = (each for each in reversed(exchanges) if each.outcome.reply or each.outcome.error)
    last = next((each for each in ended if each.purpose in purposes), None)
    return last if last and last.outcome.error else None


def silence(exchanges: Sequence[Exchange]) -> float:
    """The seconds that the agent waited in vain at its end, since the provider last sent it anything."""
    heard = max((each.heard for each in exchanges), default=0.0)
    waiting = [each for each in exchanges if each.ended > heard]
    if not waiting:
        return 0.0
    return max(each.ended for each in waiting) - max(heard, min(each.started for each in waiting))


def is_half_answered(exchanges: Sequence[Exchange]) -> bool:
    """Whether the last call got the start of a reply and no more."""
    last = exchanges[-1] if exchanges else None
    return bool(last and last.heard and not last.outcome.reply and not last.outcome.error)


def stop_reasons(exchanges: Sequence[Exchange]) -> list[str]:
    """A line for each of the last replies that the provider blocked or cut short, or that the model refused."""
    replies = ((number, each.outcome.reply) for number, each in enumerate(exchanges, 1))
    return [
        f"The model's reply to call {number} of {len(exchanges)} was stopped: {reply.stop_reason}"
        for number, reply in replies
        if reply and reply.stop_reason
    ][-_SHOWN_REASONS:]
