"""A model that answers from a turn script."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from test_agent.core.isolation import Unfinished, has_match, isolated
from test_agent.core.patterns import last_match, matching
from test_agent.core.spending import Tokens
from test_agent.core.text import quoted
from test_agent.gateway.backend import Answer, MockModel, NoSuchPath, ReplayMismatch, as_asked
from test_agent.gateway.conversation import Call, Conversation, OfferedTool, Refusal, Reply
from test_agent.gateway.lenient import fields, string
from test_agent.gateway.scenario_chat import is_a_scenario, texts_for_a_script
from test_agent.gateway.traits import NO_TRAITS, AgentTraits
from test_agent.gateway.turns import Extract, Turn
from test_agent.gateway.wire import Body, Purpose, Request

_REGEX_SECONDS = 10.0


class _Mismatch(Exception):
    """The agent did not do what the script expects."""


class ScriptedModel(MockModel):
    """A retry gets the same answer. `origin` names the script in messages."""

    def __init__(
        self, turns: Sequence[Turn], origin: str, names: Sequence[str], traits: AgentTraits = NO_TRAITS
    ) -> None:
        super().__init__(names)
        self._numbered = [turn for turn in turns if turn.when is None]
        self._unnumbered = [turn for turn in turns if turn.when is not None]
        self._origin, self._traits = origin, traits
        self._in_order: list[Body] = []  # the request of each turn so far
        self._requests: Counter[str] = Counter()
        self._answered: set[str] = set()

    def check_path(self, request: Request) -> None:
        if request.purpose != Purpose.TURN:
            raise NoSuchPath(f"A turn script has no answer to {request.method} {request.path}; a recording would.")

    async def call(self, request: Request) -> Answer:
        conversation = request.conversation
        name = f"turn {conversation.turn if self._traits.sends_history else len(self._in_order)}"
        try:
            turn = await self._choose(request)
            name = turn.name
            self._requests[name] += 1
            failing = turn.times is None or self._requests[name] <= turn.times
            await asyncio.sleep(turn.delay)
            if turn.status and failing:
                raise Refusal(turn.status, f"scripted error {turn.status} at {name}")
            reply = await _reply(turn, request)
        except (_Mismatch, Unfinished) as error:
            what = f"{name}: {'a regex ' if isinstance(error, Unfinished) else ''}{error}"
            raise ReplayMismatch(self._origin, what, quoted(_newest(conversation))) from None
        self._answered.add(name)
        tokens = Tokens(turn.usage.get("input", conversation.size), turn.usage.get("output", reply.size))
        return as_asked(request, request.wire.write(conversation, reply, tokens))

    def left_over(self) -> ReplayMismatch | None:
        # An agent may get past a turn that always fails, so it is enough to have asked for that one.
        waiting = (t for t in self._numbered if t.name not in (self._requests if t.status else self._answered))
        if turn := next(waiting, None):
            return ReplayMismatch(self._origin, f"{turn.name}: the agent stopped without asking for it")
        return None if self._requests else ReplayMismatch(self._origin, "its start: the agent never called the model")

    async def _choose(self, request: Request) -> Turn:
        conversation = request.conversation
        if self._unnumbered:
            whole = "\n".join([conversation.system, *texts_for_a_script(conversation)])
            matches = await isolated(matching, [turn.when for turn in self._unnumbered], whole, timeout=_REGEX_SECONDS)
            if True in matches:
                return self._unnumbered[matches.index(True)]
        number = conversation.turn if self._traits.sends_history else self._number_in_order(request.body)
        if number < len(self._numbered):
            return self._numbered[number]
        for pattern, data in self._traits.closing_replies.items():
            if re.search(pattern, conversation.system):
                return Turn("the closing turn", json=data)
        raise _Mismatch("the agent made a call after the last turn")

    def _number_in_order(self, body: Body) -> int:
        """A retry repeats the last request, or one that has had no answer. An earlier one is a step taken again."""
        for number, earlier in enumerate(self._in_order):
            if earlier == body and (f"turn {number}" not in self._answered or number == len(self._in_order) - 1):
                return number
        self._in_order.append(body)
        return len(self._in_order) - 1


def _newest(conversation: Conversation) -> str:
    said = zip(conversation.messages, texts_for_a_script(conversation), strict=True)
    return next((text for message, text in reversed(list(said)) if message.role != "assistant"), "")


async def _reply(turn: Turn, request: Request) -> Reply:
    conversation = request.conversation
    if turn.expect and not await has_match(turn.expect, _newest(conversation), timeout=_REGEX_SECONDS):
        raise _Mismatch(f"the newest tool result or user message does not match {turn.expect!r}")
    texts = texts_for_a_script(conversation)
    text = await _fill(turn.text, texts)
    calls = []
    for call in turn.calls:
        name, args = await _fill(call.tool, texts), await _fill(call.args, texts)
        tool = _offered(name, call.namespace, conversation)
        calls.append(Call(tool.name, args, namespace=tool.namespace))
    if turn.json is not None:
        data = await _fill(turn.json, texts)
        if forced := _forced_tool(request):  # which is how some clients ask for structured output
            calls.append(Call(forced, data))
        else:
            text = json.dumps(data, ensure_ascii=False)
    return Reply(text, tuple(calls))


def _offered(name: str, namespace: str, conversation: Conversation) -> OfferedTool:
    found = sorted(tool for tool in conversation.tools if name in tool.spellings and namespace in ("", tool.namespace))
    if not found and is_a_scenario(conversation):  # which itself refuses a tool that it lacks
        return OfferedTool(name)
    if not found:
        raise _Mismatch(f"the agent did not offer the tool {OfferedTool(name, namespace).full_name!r}")
    if len(found) > 1 and found[0].namespace:
        raise _Mismatch(f"several tools have the name {name!r}; write {' or '.join(tool.full_name for tool in found)}")
    return found[0]


def _forced_tool(request: Request) -> str:
    choice, tools = request.body.get("tool_choice"), request.conversation.tools
    if len(tools) == 1 and (choice == "required" or string(choice, "type") == "any"):
        return min(tools).name
    return string(choice, "name") or string(fields(choice, "function"), "name")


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
