"""The tools that a model called, each with the result that the agent sent back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from test_agent.gateway.conversation import Call, Conversation, Message
from test_agent.gateway.exchange import Exchange


@dataclass
class ToolUse:
    call: Call
    at: float  # when the model's reply ended
    result: Message | None = None

    def is_answered_by(self, message: Message) -> bool:
        """Gemini's calls need no id, and then go by their name and order."""
        if self.call.id and message.call_id:
            return self.call.id == message.call_id
        return message.tool in ("", self.call.tool)


def tool_uses(exchanges: Sequence[Exchange]) -> list[ToolUse]:
    uses: list[ToolUse] = []
    waiting: list[ToolUse] = []
    for exchange in _without_repeats(exchanges):
        for message in _newest_results(exchange.conversation) if exchange.conversation else ():
            if use := next((each for each in waiting if each.is_answered_by(message)), None):
                use.result = message
                waiting = [each for each in waiting if each is not use]
        reply = exchange.outcome.reply
        new = [ToolUse(call, exchange.ended) for call in reply.calls] if reply else []
        uses += new
        waiting = new + waiting  # an id may be used again, and then means the newest call
    return uses


def _without_repeats(exchanges: Sequence[Exchange]) -> Iterator[Exchange]:
    """An agent that left in the middle of a reply and asked again did not act on the first."""
    for exchange, following in zip(exchanges, [*exchanges[1:], None], strict=False):
        if exchange.whole or following is None or following.body != exchange.body:
            yield exchange


def _newest_results(conversation: Conversation) -> list[Message]:
    newest = takewhile(lambda message: message.role != "assistant", reversed(conversation.messages))
    return [message for message in newest if message.role == "tool"][::-1]
