"""A model that answers from a turn script."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from test_agent.core.isolation import Unfinished, isolated
from test_agent.core.patterns import last_match, matching
from test_agent.gateway.conversation import Call, Conversation, Refusal, Reply
from test_agent.gateway.turns import Extract, Turn

_REGEX_SECONDS = 10.0
_CHARACTERS_IN_A_TOKEN = 4


class _Mismatch(Exception):
    """The agent did not do what the script expects."""


class ScriptedModel:
    """The conversation picks the turn, so a retry gets the same answer. Only `times` needs any state."""

    def __init__(self, turns: Sequence[Turn], on_mismatch: Callable[[str], None]) -> None:
        self._numbered = [turn for turn in turns if turn.when is None]
        self._unnumbered = [turn for turn in turns if turn.when is not None]
        self._requests: Counter[str] = Counter()
        self._on_mismatch = on_mismatch

    async def answer(self, conversation: Conversation) -> Reply:
        name = f"turn {conversation.turn}"
        try:
            turn = await self._choose(conversation)
            name = turn.name
            self._requests[name] += 1
            failing = turn.times is None or self._requests[name] <= turn.times
            await asyncio.sleep(turn.delay)
            if turn.status and failing:
                raise Refusal(turn.status, f"scripted error {turn.status} at {name}")
            return await _reply(turn, conversation)
        except (_Mismatch, Unfinished) as error:
            message = f"{name}: {'a regex ' if isinstance(error, Unfinished) else ''}{error}"
            self._on_mismatch(message)
            raise Refusal(400, f"turn script, {message}") from None  # agents don't retry a 400

    async def _choose(self, conversation: Conversation) -> Turn:
        if self._unnumbered:
            whole = "\n".join([conversation.system, *(message.text for message in conversation.messages)])
            matches = await isolated(matching, [turn.when for turn in self._unnumbered], whole, timeout=_REGEX_SECONDS)
            if True in matches:
                return self._unnumbered[matches.index(True)]
        if conversation.turn >= len(self._numbered):
            raise _Mismatch("the agent asked past the last turn")
        return self._numbered[conversation.turn]


async def _reply(turn: Turn, conversation: Conversation) -> Reply:
    if turn.expect:
        newest = next((message.text for message in reversed(conversation.messages) if message.role != "assistant"), "")
        if await isolated(matching, [turn.expect], newest, timeout=_REGEX_SECONDS) != [True]:
            raise _Mismatch(f"the newest tool result or user message does not match {turn.expect!r}")
    texts = [message.text for message in conversation.messages]
    text = await _fill(turn.text, texts)
    calls = tuple([Call(await _fill(call.tool, texts), await _fill(call.args, texts)) for call in turn.calls])
    for call in calls:
        if call.tool not in conversation.tools:
            raise _Mismatch(f"the agent did not offer the tool {call.tool!r}")
    read, written = len(conversation.system) + sum(map(len, texts)), len(json.dumps([text, calls]))
    usage = {"input": read // _CHARACTERS_IN_A_TOKEN + 1, "output": written // _CHARACTERS_IN_A_TOKEN + 1, **turn.usage}
    return Reply(conversation.turn, text, calls, usage["input"], usage["output"])


async def _fill(template: Any, texts: list[str]) -> Any:
    if isinstance(template, Extract):
        found = await isolated(last_match, template.pattern, template.group, texts, timeout=_REGEX_SECONDS)
        if found is None:
            raise _Mismatch(f"$extract {template.pattern!r} finds nothing in the conversation")
        return found
    if isinstance(template, dict):
        return {key: await _fill(item, texts) for key, item in template.items()}
    if isinstance(template, list):
        return [await _fill(item, texts) for item in template]
    return template
