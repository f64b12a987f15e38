"""What an attempt's calls to its model say about why it failed."""

from collections.abc import Sequence
from typing import NamedTuple

from test_agent.gateway.exchange import Exchange
from test_agent.gateway.wire import Purpose

_SHOWN_REASONS = 3


class Stall(NamedTuple):
    seconds: float
    after_headers: bool
    within_the_reply: bool  # of the last call, so that the agent's answer may rest on a part of it


def last_failure(exchanges: Sequence[Exchange], *purposes: Purpose) -> Exchange | None:
    """The last such call that came to anything, if that was an error: the agent did not recover from it."""
    ended = (each for each in reversed(exchanges) if each.outcome.reply or each.outcome.error)
    last = next((each for each in ended if each.purpose in purposes), None)
    return last if last and last.outcome.error else None


def stall(exchanges: Sequence[Exchange], patience: float) -> Stall | None:
    """If at its end the agent had waited for longer than that since the provider last sent it anything."""
    heard = max((each.heard for each in exchanges), default=0.0)
    waiting = [each for each in exchanges if each.ended > heard]
    if not waiting:
        return None
    seconds = max(each.ended for each in waiting) - max(heard, min(each.started for each in waiting))
    within_the_reply = exchanges[-1] in waiting and exchanges[-1].heard > 0
    return Stall(seconds, any(each.status for each in waiting), within_the_reply) if seconds > patience else None


def stop_reasons(exchanges: Sequence[Exchange]) -> list[str]:
    """A line for each of the last replies that the provider blocked or cut short, or that the model refused."""
    replies = ((number, each.outcome.reply) for number, each in enumerate(exchanges, 1))
    return [
        f"The model's reply to call {number} of {len(exchanges)} was stopped: {reply.stop_reason}"
        for number, reply in replies
        if reply and reply.stop_reason
    ][-_SHOWN_REASONS:]
